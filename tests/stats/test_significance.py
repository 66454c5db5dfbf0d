import numpy as np
import pytest
import torch
from scipy import stats

from skdpmi import mixture_test


@pytest.mark.parametrize("n", [100, 1000])
def test_p_values_are_uniform_under_the_gaussian_null(n):
    tested = mixture_test(np.random.default_rng(n).normal(3, 2, size=(1000, n)))
    assert stats.kstest(tested["p_value"], "uniform").pvalue > 0.001
    assert tested["q_value"].to_numpy() == pytest.approx(
        stats.false_discovery_control(tested["p_value"])
    )


@pytest.mark.parametrize("null", ["gaussian", "unimodal"])
def test_false_discoveries_and_power(null):
    rng = np.random.default_rng(0)
    bimodal = np.arange(100) < 50
    gaps = np.where(bimodal, 4, 0)[:, None]
    false_shares, powers = [], []
    for _ in range(30):
        X = rng.normal(size=(100, 1000)) + gaps * rng.integers(2, size=(100, 1000))
        called = mixture_test(X, null=null)["significant"].to_numpy()
        false_shares.append((called & ~bimodal).sum() / called.sum())
        powers.append(called[bimodal].mean())
    assert np.mean(false_shares) <= 0.1
    assert np.mean(powers) > 0.9


@pytest.mark.parametrize("n", [1000, 20_000])
def test_skew_tails_and_ties_are_not_modes(n):
    rng = np.random.default_rng(0)
    z = rng.normal(size=(40, n))
    rounded = [torch.tensor(z + shift).bfloat16().float() for shift in (0, 20)]
    kinds = [
        np.exp(z),
        rng.standard_t(3, z.shape),
        *rounded,
        (z + np.linspace(-2, 2, 40)[:, None]).clip(min=0),
    ]
    tested = mixture_test(np.vstack(kinds), null="unimodal", n_simulations=999)
    assert (tested["p_value"].to_numpy().reshape(5, 40) < 0.05).mean(axis=1).max() <= 0.05
    assert not tested["significant"].any()
    assert mixture_test(kinds[0], n_simulations=999)["significant"].all()


@pytest.mark.parametrize("null", ["gaussian", "unimodal"])
def test_extreme_neurons(null):
    far = np.random.default_rng(0).normal(size=1000) + 50 * (np.arange(1000) % 2)
    assert mixture_test([far, np.arange(1000) % 2, 0 * far], null=null)["p_value"].tolist() == [
        1e-4,
        1e-4,
        1,
    ]


@pytest.mark.parametrize("step", [0.02, 0.3, 0.7])
def test_rounding_makes_no_modes_and_hides_none(step):
    gaussian = np.random.default_rng(1).normal(size=(6, 4000))
    rectified = gaussian.clip(min=0) * 3
    two_modes = gaussian + 5 * (np.arange(4000) % 2)
    rounded = np.round(np.concatenate([gaussian, rectified, two_modes]) / step) * step
    found = mixture_test(rounded, null="unimodal", n_simulations=999)["significant"]
    assert found.tolist() == [False] * 12 + [True] * 6
