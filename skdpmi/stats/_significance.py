"""Tests of whether a neuron is more than one Gaussian, or more than one mode."""

from functools import lru_cache

import numpy as np
import pandas as pd
from diptest import dipstat
from scipy import stats
from sklearn.utils import check_random_state

from .._utils import Matrix, Seed, check_choice, check_integer, check_neurons, check_real
from ..scorers import dithered_dips, gaussian_gains, split_gains

# Beyond this many observations, sqrt(N) times the dip is at its limiting distribution.
_DIP_ASYMPTOTIC = 10_000


def mixture_test(
    X: Matrix,
    *,
    null: str = "gaussian",
    fdr: float = 0.1,
    random_state: Seed = 0,
    n_simulations: int | None = None,
    n_jobs: int | None = None,
) -> pd.DataFrame:
    """Test each neuron's distribution, and control the false discovery rate over all of them.

    Neither null is monosemanticity. Skew or a heavy tail rejects ``"gaussian"``, and a GELU alone
    can make one feature bimodal. Both assume independent observations, which tokens of one text
    are not.

    Parameters
    ----------
    X : array, DataFrame, tensor or sparse matrix of shape (n_neurons, n_observations)
        One row per neuron.
    null : {"gaussian", "unimodal"}, default="gaussian"
        ``"gaussian"`` compares the gain in the evidence bound from a second component with that
        of simulated Gaussian neurons. ``"unimodal"`` is the dip test, after setting aside a pile
        of exact zeros and dithering rounded values.
    fdr : float, default=0.1
        The Benjamini-Hochberg level.
    random_state : int, RandomState or None, default=0
        Seeds the simulation and the dither.
    n_simulations : int, default=None
        Null neurons. No p-value is below ``1 / (n_simulations + 1)``. By default 9,999, or up to
        99,999 where that is needed for a lone neuron among many to be called.
    n_jobs : int, default=None
        Threads, or workers of the active joblib back end.

    Returns
    -------
    DataFrame
        One row per neuron: ``statistic``, ``p_value``, ``q_value`` and ``significant``.

    Examples
    --------
    >>> import numpy as np
    >>> from skdpmi import mixture_test
    >>> X = np.random.default_rng(0).normal(size=(3, 500))
    >>> X[2, :250] += 5
    >>> mixture_test(X)["significant"].tolist()
    [False, False, True]
    """
    check_choice("null", null, ("gaussian", "unimodal"))
    check_real("fdr", fdr, 0, 1)
    check_integer("n_simulations", n_simulations, 1, 10**7, optional=True)
    neurons = check_neurons(X)
    n_neurons, n = neurons.values.shape
    n_simulations = n_simulations or _enough_simulations(n_neurons, fdr)
    seed = check_random_state(random_state).randint(2**31)
    if null == "gaussian":
        statistic = split_gains(X, n_jobs)
        simulated = gaussian_gains(n, n_simulations, seed, n_jobs)
    else:
        statistic = dithered_dips(X, seed, n_jobs)
        simulated = _uniform_dips(min(n, _DIP_ASYMPTOTIC), n_simulations, seed)
    return _decisions(statistic, simulated, fdr, neurons.labels)


def gain_test(
    gains: np.ndarray,
    n_observations: int,
    labels: pd.Index,
    *,
    fdr: float = 0.1,
    n_jobs: int | None = None,
) -> pd.DataFrame:
    """``mixture_test`` with its defaults, for gains that were computed from a sketch."""
    seed = check_random_state(0).randint(2**31)
    simulated = gaussian_gains(n_observations, _enough_simulations(len(gains), fdr), seed, n_jobs)
    return _decisions(gains, simulated, fdr, labels)


def _enough_simulations(n_neurons: int, fdr: float) -> int:
    return int(np.clip(np.ceil(n_neurons / fdr), 9_999, 99_999))


def _decisions(
    statistic: np.ndarray, simulated: np.ndarray, fdr: float, labels: pd.Index
) -> pd.DataFrame:
    as_extreme = len(simulated) - np.searchsorted(np.sort(simulated), statistic)
    p_value = (as_extreme + 1) / (len(simulated) + 1)
    q_value = stats.false_discovery_control(p_value)
    columns = {"statistic": statistic, "p_value": p_value, "q_value": q_value}
    return pd.DataFrame(columns | {"significant": q_value <= fdr}, index=labels)


@lru_cache(maxsize=8)
def _uniform_dips(n: int, n_simulations: int, seed: int) -> np.ndarray:
    """The scaled dip of uniform samples, the unimodal case that is hardest to reject.

    It grows with ``n``, so it also serves, conservatively, neurons whose zeros were set aside.
    """
    rng = np.random.default_rng([seed, 1])
    sorted_samples = (rng.standard_exponential(n).cumsum() for _ in range(n_simulations))
    return np.sqrt(n) * np.array([dipstat(sample, sort_x=False) for sample in sorted_samples])
