"""Judge scores against a known truth, and against themselves."""

import time
from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import stats
from sklearn.base import clone
from sklearn.utils import check_random_state, get_tags

from .._utils import (
    Matrix,
    Scorer,
    Seed,
    check_integer,
    check_neurons,
    check_real,
    check_truth,
    correlation,
    spearman,
)


def spearman_scorer(estimator: Scorer, X: Matrix, y: ArrayLike) -> float:
    """Spearman's rho of ``estimator.score_samples(X)`` with ``y``; pass it as ``scoring=``.

    Parameters
    ----------
    estimator : scorer or pipeline
        Anything with ``score_samples``.
    X : array of shape (n_neurons, n_observations)
        One row per neuron.
    y : array of shape (n_neurons,)
        The true counts, which must not all be equal.

    Returns
    -------
    float
        The correlation; 0 if the scores are constant.

    Examples
    --------
    >>> from skdpmi import DPMIScorer, spearman_scorer
    >>> X = [[0, 0, 0] * 200, [0, 1, 1] * 200, [0, 1, 2] * 200]
    >>> spearman_scorer(DPMIScorer(), X, [1, 2, 3])
    1.0
    """
    scores = estimator.score_samples(X)
    return float(spearman(scores, check_truth(y, len(scores))))


def evaluate_scorers(
    scorers: Mapping[str, Scorer] | Sequence[Scorer], X: Matrix, y: ArrayLike, **options: Any
) -> pd.DataFrame:
    """Run several scorers on neurons of known truth, and compare them.

    Parameters
    ----------
    scorers : dict or list of scorers
        The first is the reference. One that compares inputs is fitted on ``X`` unless it has
        been fitted already.
    X : array of shape (n_neurons, n_observations)
        One row per neuron.
    y : array of shape (n_neurons,)
        The true counts.
    **options
        Those of :func:`evaluate_scores`, such as ``groups``.

    Returns
    -------
    DataFrame
        That of :func:`evaluate_scores`, with ``seconds_per_neuron``.

    Examples
    --------
    >>> from skdpmi import DPMIScorer, KurtosisScorer
    >>> from skdpmi.datasets import make_planted_neurons
    >>> from skdpmi.stats import evaluate_scorers
    >>> X, k_true = make_planted_neurons(200, random_state=0)
    >>> evaluate_scorers([DPMIScorer(), KurtosisScorer()], X, k_true)["rho"].idxmax()
    'dpmi'
    """
    if not isinstance(scorers, Mapping):
        names = [scorer.get_feature_names_out()[0] for scorer in scorers]
        if len(set(names)) < len(names):
            raise ValueError(f"The scorers' names repeat ({names}). Pass a dict that names them.")
        scorers = dict(zip(names, scorers))
    neurons = check_neurons(X)
    check_truth(y, len(neurons.labels))
    scores, seconds = {}, []
    for name, scorer in scorers.items():
        if not get_tags(scorer).requires_fit:
            scorer.score_samples(neurons.values[:1])  # so that compilation is not timed
        start = time.perf_counter()
        if get_tags(scorer).requires_fit and not hasattr(scorer, "n_features_in_"):
            scorer = clone(scorer).fit(X)
        scores[name] = scorer.score_samples(X)
        seconds.append((time.perf_counter() - start) / len(neurons.labels))
    return evaluate_scores(scores, y, **options).assign(seconds_per_neuron=seconds)


def evaluate_scores(
    scores: pd.DataFrame | Mapping[str, ArrayLike],
    y: ArrayLike,
    *,
    groups: ArrayLike | None = None,
    polysemantic: ArrayLike | None = None,
    n_resamples: int = 1000,
    confidence: float = 0.95,
    random_state: Seed = 0,
) -> pd.DataFrame:
    """Compare scores that are already computed with a known truth.

    Parameters
    ----------
    scores : DataFrame or dict of arrays
        One column for each score. The first is the reference.
    y : array of shape (n_neurons,)
        The true counts.
    groups : array of shape (n_neurons,), default=None
        Also give the mean rho within groups, which removes what the group alone explains.
    polysemantic : array of bool, default=None
        The positive class of the AUROC; by default ``y > 1``.
    n_resamples : int, default=1000
        Bootstrap resamples of neurons, the same for every score.
    confidence : float, default=0.95
        Level of the percentile intervals.
    random_state : int, RandomState or None, default=0
        Seeds the bootstrap.

    Returns
    -------
    DataFrame
        One row per score: ``rho``, ``auroc`` (NaN if one class is missing) and ``delta_rho`` from
        the reference, each with ``_low`` and ``_high``; ``delta_p``, two-sided; and, given
        groups, ``rho_within``.

    Examples
    --------
    >>> from skdpmi.stats import evaluate_scores
    >>> evaluate_scores({"up": [1, 2, 3, 4], "down": [4, 3, 2, 1]}, [1, 2, 3, 4])[["rho", "auroc"]]
            rho  auroc
    scorer
    up      1.0    1.0
    down   -1.0    0.0
    """
    check_integer("n_resamples", n_resamples)
    check_real("confidence", confidence, 0, 1)
    table = pd.DataFrame(scores)
    if table.empty or table.isna().any(axis=None):
        raise ValueError("Expected one or more columns of scores, with no missing value.")
    values, truth = table.to_numpy(float).T, check_truth(y, len(table))
    positive = truth > 1 if polysemantic is None else np.asarray(polysemantic, bool)
    # Ranks in a resample follow from counts of tied codes, so each score is sorted only once.
    codes = stats.rankdata(np.vstack([truth, values]), method="dense", axis=1)

    def measure(sample: np.ndarray) -> np.ndarray:
        ranks = np.array([_ranks(row[sample]) for row in codes])
        rho, chosen = correlation(ranks[1:], ranks[0]), positive[sample]
        n_positive, n_negative = chosen.sum(), (~chosen).sum()
        wins = ranks[1:, chosen].sum(axis=1) - n_positive * (n_positive + 1) / 2
        return np.array([rho, wins / (n_positive * n_negative or np.nan), rho - rho[0]])

    rng, n = check_random_state(random_state), len(truth)
    resampled = np.array([measure(rng.randint(n, size=n)) for _ in range(n_resamples)])
    columns: dict[str, np.ndarray] = {}
    for name, point, draws in zip(
        ("rho", "auroc", "delta_rho"), measure(np.arange(n)), resampled.swapaxes(0, 1)
    ):
        low, high = (
            pd.DataFrame(draws).quantile([(1 - confidence) / 2, (1 + confidence) / 2]).to_numpy()
        )
        columns |= {name: point, f"{name}_low": low, f"{name}_high": high}
    rarer_side = np.minimum((resampled[:, 2] <= 0).sum(axis=0), (resampled[:, 2] >= 0).sum(axis=0))
    columns["delta_p"] = (2 * (rarer_side + 1) / (n_resamples + 1)).clip(max=1)
    if groups is not None:
        columns["rho_within"] = _within(values, truth, groups)
    return pd.DataFrame(columns, index=pd.Index(table.columns, name="scorer"))


def _ranks(codes: np.ndarray) -> np.ndarray:
    counts = np.bincount(codes)
    return (counts.cumsum() - (counts - 1) / 2)[codes]


def _within(values: np.ndarray, truth: np.ndarray, groups: ArrayLike) -> np.ndarray:
    """The mean rho over those groups in which the truth varies."""
    members = pd.Series(truth).groupby(np.asarray(groups)).indices.values()
    rhos = [spearman(values[:, rows], truth[rows]) for rows in members if np.ptp(truth[rows])]
    return np.mean(rhos, axis=0) if rhos else np.full(len(values), np.nan)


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
        the mean Spearman rho between the rankings of two subsets.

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
    neurons, rng = check_neurons(X), check_random_state(random_state)
    n = neurons.values.shape[1]
    subsets = (
        np.sort(rng.permutation(n)[: max(2, round(fraction * n))]) for _ in range(n_resamples)
    )
    parts = (neurons.values[:, subset] for subset in subsets)
    scores = [clone(scorer).fit(part).score_samples(part) for part in parts]
    summary = {
        "mean": np.mean(scores, 0),
        "std": np.std(scores, 0, ddof=1),
        "min": np.min(scores, 0),
        "max": np.max(scores, 0),
    }
    table = pd.DataFrame(summary, index=neurons.labels)
    table.attrs["rank_agreement"] = float(
        np.mean([spearman(*pair) for pair in combinations(scores, 2)])
    )
    return table
