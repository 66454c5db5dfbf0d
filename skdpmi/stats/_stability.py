"""Judge a score against itself, on subsets of the observations."""

from itertools import combinations

import numpy as np
import pandas as pd
from sklearn.utils import check_random_state

from .._utils import Matrix, Scorer, Seed, check_integer, check_neurons, check_real, spearman
from ..scorers import score_columns


def score_stability(
    scorer: Scorer,
    X: Matrix,
    *,
    n_resamples: int = 10,
    fraction: float = 0.5,
    random_state: Seed = 0,
) -> pd.DataFrame:
    """Score each neuron on random subsets of its observations, drawn without replacement.

    Parameters
    ----------
    scorer : scorer
        One that compares inputs is fitted again on each subset of ``X``.
    X : array of shape (n_neurons, n_observations)
        One row per neuron.
    n_resamples : int, default=10
        Subsets.
    fraction : float, default=0.5
        Share of the observations in each. Subsets overlap, which flatters the result.
    random_state : int, RandomState or None, default=0
        Seeds the subsets.

    Returns
    -------
    DataFrame
        One row per neuron: ``mean``, ``std``, ``min`` and ``max``. ``attrs["rank_agreement"]`` is
        the mean Spearman rho between the rankings of two subsets. A neuron that fires too seldom
        for a score in any one of the subsets has NaN, and is in no ranking.

    Examples
    --------
    >>> from skdpmi import DPMIScorer
    >>> from skdpmi.stats import score_stability
    >>> score_stability(DPMIScorer(), [[0, 1] * 500]).round(2)
            mean  std  min  max
    neuron
    0        0.5  0.0  0.5  0.5
    """
    check_integer("n_resamples", n_resamples, 2)
    check_real("fraction", fraction, 0, 1)
    neurons = check_neurons(X)
    rng = check_random_state(random_state)
    n_neurons, n_observations = neurons.values.shape
    subset_size = max(2, round(fraction * n_observations))

    scores = np.empty((n_resamples, n_neurons))
    for resample in range(n_resamples):
        subset = np.sort(rng.permutation(n_observations)[:subset_size])
        # A frame stays one, for its labels and documents.
        part = X.iloc[:, subset] if isinstance(X, pd.DataFrame) else neurons.values[:, subset]
        _, scores[resample] = score_columns(scorer, part.T)

    summary = {
        "mean": scores.mean(axis=0),
        "std": scores.std(axis=0, ddof=1),
        "min": scores.min(axis=0),
        "max": scores.max(axis=0),
    }
    table = pd.DataFrame(summary, index=neurons.labels)
    table.attrs["rank_agreement"] = _rank_agreement(scores)
    return table


def _rank_agreement(scores: np.ndarray) -> float:
    """Return the mean Spearman rho between two rows of ``scores``, (n_resamples, n_neurons).

    Neurons with a NaN are left out, and if all have one, the result is NaN.
    """
    is_complete = ~np.isnan(scores).any(axis=0)
    if not is_complete.any():
        return np.nan
    rhos = [spearman(first, second) for first, second in combinations(scores[:, is_complete], 2)]
    return float(np.mean(rhos))
