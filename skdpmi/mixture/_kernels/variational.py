"""Mean-field updates for a Dirichlet-process mixture of Gaussians on weighted points.

The state of a fit is ``stats``, one row of sufficient statistics to a component. The M-step is
conjugate, so they determine the whole posterior. The updates are scikit-learn's; the paper's
Eqs. 31 and 32 have slips.
"""

import math
from typing import NamedTuple

import numpy as np

from ..._utils import inlined, kernel
from .. import _model
from .._model import COUNT, SQUARES, SUM, Prior
from .special import LOG_2PI, exp, log, log_gamma_and_digamma

# Points that the E-step takes at a time, so that its arrays stay in the first-level cache.
BLOCK = 256
# A component's log responsibility, up to normalisation: offset - curvature * (x - mean)**2.
OFFSET, CURVATURE, MEAN = range(3)

posterior = inlined(_model.posterior)


class Scratch(NamedTuple):
    """Working memory of one thread."""

    parabolas: np.ndarray  # (max_components, 3)
    densities: np.ndarray  # (max_components, BLOCK): responsibilities before normalisation
    peak: np.ndarray  # (BLOCK,)
    total: np.ndarray  # (BLOCK,): what normalises them

    @classmethod
    def allocate(cls, max_components: int) -> "Scratch":
        rows = np.empty((max_components + 2, BLOCK))
        return cls(np.empty((max_components, 3)), rows[2:], rows[0], rows[1])


@kernel
def expected_logs(stats: np.ndarray, k: int, prior: Prior, parabolas: np.ndarray) -> float:
    """Write each E[log weight + log density] (Eq. 28), and return KL(posterior || prior).

    The sticks are Beta(1 + n_j, alpha + later counts), so sums over them telescope:
    E[log weight_j] = digamma(1 + n_j) - digamma(alpha + N) - sum_{i <= j} 1 / (alpha + n_{>=i}).
    The KL divergence is E[log likelihood of the statistics] - log of their marginal likelihood.
    """
    remaining = 0.0
    for j in range(k):
        remaining += stats[j, COUNT]
    log_gamma_all, digamma_all = log_gamma_and_digamma(prior.alpha + remaining)
    prior_normaliser = (
        prior.degrees_of_freedom / 2 * log(prior.variance / 2)
        - log_gamma_and_digamma(prior.degrees_of_freedom / 2)[0]
    )
    log_marginal = log_gamma_and_digamma(prior.alpha)[0] - log_gamma_all + k * prior_normaliser
    expected, broken_off = 0.0, 0.0
    for j in range(k):
        count, total, squares = stats[j, COUNT], stats[j, SUM], stats[j, SQUARES]
        mean, beta, nu, scatter = posterior(count, total, squares, prior)
        log_gamma_count, digamma_count = log_gamma_and_digamma(1 + count)
        log_gamma_nu, digamma_nu = log_gamma_and_digamma(nu / 2)
        log_rate = log(scatter / 2)
        stick = prior.alpha + max(remaining, 0.0)
        remaining -= count
        broken_off += 1 / stick

        log_weight = digamma_count - digamma_all - broken_off
        log_precision = digamma_nu - log_rate
        offset = log_weight + (log_precision - LOG_2PI - 1 / beta) / 2
        curvature = nu / scatter / 2
        parabolas[j, OFFSET], parabolas[j, CURVATURE], parabolas[j, MEAN] = offset, curvature, mean

        expected += count * offset - curvature * (squares - 2 * mean * total + count * mean**2)
        log_marginal += log_gamma_count + log_gamma_nu - nu / 2 * log_rate - count / 2 * LOG_2PI
        log_marginal += log((prior.alpha / stick) ** 2 * prior.mean_precision / beta) / 2
    return expected - log_marginal


@kernel
def e_step(x: np.ndarray, w: np.ndarray, k: int, scratch: Scratch, stats: np.ndarray) -> float:
    """Write the statistics that ``scratch.parabolas`` imply; return the summed log normaliser."""
    parabolas, densities, peak, total = scratch
    for j in range(k):
        stats[j, COUNT], stats[j, SUM], stats[j, SQUARES] = 0.0, 0.0, 0.0
    log_normaliser = 0.0
    for start in range(0, len(x), BLOCK):
        xs, ws = x[start : start + BLOCK], w[start : start + BLOCK]
        n = len(xs)
        for i in range(n):
            peak[i], total[i] = -math.inf, 0.0
        for j in range(k):
            offset, curvature, mean = parabolas[j, 0], parabolas[j, 1], parabolas[j, 2]
            for i in range(n):
                height = offset - curvature * (xs[i] - mean) ** 2
                densities[j, i] = height
                peak[i] = height if height > peak[i] else peak[i]
        for j in range(k):
            for i in range(n):
                density = exp(densities[j, i] - peak[i])
                densities[j, i] = density
                total[i] += density
        for i in range(n):
            log_normaliser += ws[i] * (peak[i] + log(total[i]))
            peak[i] = ws[i] / total[i]
        for j in range(k):
            count, first, second = 0.0, 0.0, 0.0
            for i in range(n):
                share = densities[j, i] * peak[i]
                count += share
                first += share * xs[i]
                second += share * xs[i] * xs[i]
            stats[j, COUNT] += count
            stats[j, SUM] += first
            stats[j, SQUARES] += second
    return log_normaliser


@kernel
def update(
    x: np.ndarray,
    w: np.ndarray,
    stats: np.ndarray,
    k: int,
    prior: Prior,
    scratch: Scratch,
    updated: np.ndarray,
) -> float:
    """One coordinate-ascent update, into ``updated``. Returns the evidence bound of ``stats``."""
    divergence = expected_logs(stats, k, prior, scratch.parabolas)
    return e_step(x, w, k, scratch, updated) - divergence


@kernel
def copy_components(source: np.ndarray, k: int, target: np.ndarray) -> None:
    """``target[:k] = source[:k]``, which numba would route through a temporary array."""
    for j in range(k):
        for column in range(3):
            target[j, column] = source[j, column]
