from itertools import pairwise, product

import numpy as np
import pytest
from scipy import integrate, special, stats

from skdpmi.mixture._divergence import jsd_monte_carlo, jsd_quadrature

PAIRS = np.array(
    [(0, 1, mean, ratio) for mean, ratio in product([0, 0.4, 2, 7], [1e-3, 0.1, 0.7, 1, 30])]
)


def integrated(mean_a, deviation_a, mean_b, deviation_b):
    def integrand(x):
        p, q = stats.norm.pdf(x, [mean_a, mean_b], [deviation_a, deviation_b])
        return special.rel_entr([p, q], max((p + q) / 2, 1e-300)).sum() / np.log(4)

    steps = np.array([-9, -3, 0, 3, 9])
    knots = np.unique([mean_a + steps * deviation_a, mean_b + steps * deviation_b])
    return sum(integrate.quad(integrand, a, b, epsabs=1e-6)[0] for a, b in pairwise(knots))


def test_quadrature_matches_scipy():
    assert jsd_quadrature(*PAIRS.T) == pytest.approx(
        [integrated(*pair) for pair in PAIRS], abs=1e-4
    )
    assert jsd_quadrature(*PAIRS.T[[2, 3, 0, 1]]) == pytest.approx(
        jsd_quadrature(*PAIRS.T), abs=1e-4
    )


def test_monte_carlo_approaches_quadrature():
    draws = np.random.default_rng(0).standard_normal(200_000)
    assert jsd_monte_carlo(*PAIRS.T, draws) == pytest.approx(jsd_quadrature(*PAIRS.T), abs=0.005)
