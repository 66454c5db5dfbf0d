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
# By default at least this many null neurons are simulated, for p-values down to 1e-4.
_MIN_SIMULATIONS = 9_999
# And at most this many, which bounds the time.
_MAX_SIMULATIONS = 99_999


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
    n_neurons, n_observations = neurons.values.shape
    if n_simulations is None:
        n_simulations = _enough_simulations(n_neurons, fdr)
    seed = _draw_seed(random_state)
    if null == "gaussian":
        statistics = split_gains(X, n_jobs)
        simulated = gaussian_gains(n_observations, n_simulations, seed, n_jobs)
    else:
        statistics = dithered_dips(X, seed, n_jobs)
        simulated = _uniform_dips(min(n_observations, _DIP_ASYMPTOTIC), n_simulations, seed)
    return _decisions(statistics, simulated, fdr, neurons.labels)


def gain_test(
    gains: np.ndarray,
    n_observations: int,
    labels: pd.Index,
    *,
    fdr: float = 0.1,
    n_jobs: int | None = None,
) -> pd.DataFrame:
    """Return the table of ``mixture_test`` with its defaults, for gains that are already known.

    ``gains`` are what a second component adds to each neuron's evidence bound, on
    ``n_observations``. They are compared with those of simulated Gaussian neurons, on ``n_jobs``
    threads. The table is indexed by the neurons' ``labels``, and has ``statistic``, ``p_value``,
    ``q_value`` and ``significant``, at the false discovery rate ``fdr``.
    """
    n_simulations = _enough_simulations(len(gains), fdr)
    simulated = gaussian_gains(n_observations, n_simulations, _draw_seed(0), n_jobs)
    return _decisions(gains, simulated, fdr, labels)


def _draw_seed(random_state: Seed) -> int:
    """Return an integer drawn from ``random_state``, by which a simulation can be cached."""
    return check_random_state(random_state).randint(2**31)


def _enough_simulations(n_neurons: int, fdr: float) -> int:
    """Return how many null neurons to simulate, so that a lone neuron can be significant.

    ``n_neurons`` are tested together, at the false discovery rate ``fdr``.
    """
    # Benjamini-Hochberg asks the smallest p-value to be at most fdr / n_neurons.
    needed = np.ceil(n_neurons / fdr)
    return int(np.clip(needed, _MIN_SIMULATIONS, _MAX_SIMULATIONS))


def _decisions(
    statistics: np.ndarray, simulated: np.ndarray, fdr: float, labels: pd.Index
) -> pd.DataFrame:
    """Return the table of ``mixture_test``, for neurons' ``statistics`` against ``simulated``.

    ``simulated`` are statistics under the null, and higher is more extreme. The table is indexed by
    the neurons' ``labels``, and has ``statistic``, ``p_value``, ``q_value`` and ``significant``, at
    the false discovery rate ``fdr``.
    """
    n_as_extreme = len(simulated) - np.searchsorted(np.sort(simulated), statistics)
    # The neuron itself counts as one draw from the null, which keeps the test valid.
    p_values = (n_as_extreme + 1) / (len(simulated) + 1)
    q_values = stats.false_discovery_control(p_values)
    columns = {
        "statistic": statistics,
        "p_value": p_values,
        "q_value": q_values,
        "significant": q_values <= fdr,
    }
    return pd.DataFrame(columns, index=labels)


@lru_cache(maxsize=8)
def _uniform_dips(n_observations: int, n_simulations: int, seed: int) -> np.ndarray:
    """Return sqrt(N) times the dip of simulated uniform samples, as (n_simulations,).

    The uniform is the unimodal case that is hardest to reject. The scaled dip grows with N, so it
    also serves, conservatively, neurons whose zeros were set aside.
    """
    rng = np.random.default_rng([seed, 1])  # another stream than the dither's
    dips = np.empty(n_simulations)
    for simulation in range(n_simulations):
        # Running sums of exponentials are a sorted uniform sample, but for a scale.
        sorted_sample = rng.standard_exponential(n_observations).cumsum()
        dips[simulation] = dipstat(sorted_sample, sort_x=False)
    return np.sqrt(n_observations) * dips
