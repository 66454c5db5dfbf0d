"""Judge scores against a known truth."""

import time
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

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


class _Agreement(NamedTuple):
    """Scores agree with the truth this well. Each field's last axis runs over the scores."""

    rho: np.ndarray
    auroc: np.ndarray
    delta_rho: np.ndarray  # rho, less that of the first score


def spearman_scorer(estimator: Scorer, X: Matrix, y: ArrayLike) -> float:
    """Return Spearman's rho of ``estimator.score_samples(X)`` with ``y``, for ``scoring=``.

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
    by_name = _named(scorers)
    neurons = check_neurons(X)
    n_neurons = len(neurons.labels)
    check_truth(y, n_neurons)  # before the scorers' work

    scores = {}
    seconds_per_neuron = []
    for name, scorer in by_name.items():
        requires_fit = get_tags(scorer).requires_fit
        if not requires_fit:
            scorer.score_samples(neurons.values[:1])  # so that compilation is not timed
        start = time.perf_counter()
        if requires_fit and not hasattr(scorer, "n_features_in_"):
            scorer = clone(scorer).fit(X)
        scores[name] = scorer.score_samples(X)
        seconds_per_neuron.append((time.perf_counter() - start) / n_neurons)
    return evaluate_scores(scores, y, **options).assign(seconds_per_neuron=seconds_per_neuron)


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
        One column for each score. The first is the reference. A neuron that lacks any score (NaN)
        is left out, so that all are judged on the same neurons.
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
    is_complete = table.notna().all(axis=1).to_numpy()
    if table.empty or not is_complete.any():
        raise ValueError("Expected one or more columns of scores, and neurons that have them all.")
    truth = check_truth(y, len(table))
    is_positive = truth > 1 if polysemantic is None else np.asarray(polysemantic, bool)

    values = table[is_complete].to_numpy(float).T
    truth = check_truth(truth[is_complete], is_complete.sum())  # what is left must vary too
    observed, resampled = _bootstrap(
        values, truth, is_positive[is_complete], n_resamples, check_random_state(random_state)
    )

    columns = {}
    levels = [(1 - confidence) / 2, (1 + confidence) / 2]
    for name in _Agreement._fields:
        # pandas skips the NaN of a resample that has only one class, and does not warn.
        low, high = pd.DataFrame(getattr(resampled, name)).quantile(levels).to_numpy()
        columns[name] = getattr(observed, name)
        columns[f"{name}_low"] = low
        columns[f"{name}_high"] = high
    columns["delta_p"] = _two_sided_p(resampled.delta_rho)
    if groups is not None:
        columns["rho_within"] = _rho_within(values, truth, np.asarray(groups)[is_complete])
    return pd.DataFrame(columns, index=pd.Index(table.columns, name="scorer"))


def _named(scorers: Mapping[str, Scorer] | Sequence[Scorer]) -> Mapping[str, Scorer]:
    """Return the scorers by name. Those in a list are named after their output column."""
    if isinstance(scorers, Mapping):
        return scorers
    names = [scorer.get_feature_names_out()[0] for scorer in scorers]
    if len(set(names)) < len(names):
        raise ValueError(f"The scorers' names repeat ({names}). Pass a dict that names them.")
    return dict(zip(names, scorers))


def _bootstrap(
    scores: np.ndarray,
    truth: np.ndarray,
    is_positive: np.ndarray,
    n_resamples: int,
    rng: np.random.RandomState,
) -> tuple[_Agreement, _Agreement]:
    """Return the agreement of ``scores``, (n_scores, n_neurons), with ``truth``, (n_neurons,).

    The first result is of all neurons, with fields of shape (n_scores,). The second is of resamples
    of them, with fields of shape (n_resamples, n_scores). The fields are Spearman's ``rho``, the
    ``auroc`` for the neurons in the mask ``is_positive``, and ``delta_rho``, which is rho less that
    of the first score.
    """
    # Ranks in a resample follow from counts of tied codes, so each score is sorted only once.
    score_codes = stats.rankdata(scores, method="dense", axis=1)
    truth_codes = stats.rankdata(truth, method="dense")
    draws = []
    for _ in range(n_resamples):
        sample = rng.randint(len(truth), size=len(truth))
        draws.append(_agreement(score_codes[:, sample], truth_codes[sample], is_positive[sample]))
    resampled = _Agreement(
        rho=np.array([draw.rho for draw in draws]),
        auroc=np.array([draw.auroc for draw in draws]),
        delta_rho=np.array([draw.delta_rho for draw in draws]),
    )
    return _agreement(score_codes, truth_codes, is_positive), resampled


def _agreement(
    score_codes: np.ndarray, truth_codes: np.ndarray, is_positive: np.ndarray
) -> _Agreement:
    """Return how well each row of ``score_codes``, (n_scores, n_neurons), agrees with the truth.

    Codes are small integers in the order of the values. ``truth_codes`` and the mask
    ``is_positive``, which is the AUROC's class, have the shape (n_neurons,). The result has
    Spearman's ``rho``, the ``auroc`` (NaN if a class is missing) and ``delta_rho``, which is rho
    less that of the first row, each (n_scores,).
    """
    ranks = np.array([_ranks(codes) for codes in score_codes])
    rho = correlation(ranks, _ranks(truth_codes))

    # The AUROC is the share of pairs of a positive and a negative that the positive wins.
    n_positive = is_positive.sum()
    n_pairs = n_positive * (len(is_positive) - n_positive)
    auroc = np.full(len(ranks), np.nan)
    if n_pairs > 0:
        wins = ranks[:, is_positive].sum(axis=1) - n_positive * (n_positive + 1) / 2
        auroc = wins / n_pairs
    return _Agreement(rho=rho, auroc=auroc, delta_rho=rho - rho[0])


def _ranks(codes: np.ndarray) -> np.ndarray:
    """Return the rank, from 1, of each of the small integers ``codes``. Ties get their mean."""
    counts = np.bincount(codes)
    rank_of_code = counts.cumsum() - (counts - 1) / 2
    return rank_of_code[codes]


def _two_sided_p(differences: np.ndarray) -> np.ndarray:
    """Return p-values against 0, (n_scores,), from ``differences`` (n_resamples, n_scores)."""
    n_below = (differences <= 0).sum(axis=0)
    n_above = (differences >= 0).sum(axis=0)
    n_on_rarer_side = np.minimum(n_below, n_above)
    return (2 * (n_on_rarer_side + 1) / (len(differences) + 1)).clip(max=1)


def _rho_within(scores: np.ndarray, truth: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Return the mean rho of each row of ``scores``, over the groups in which ``truth`` varies.

    ``scores`` has the shape (n_scores, n_neurons), and the result (n_scores,). It is NaN if there
    is no such group. ``truth`` and ``groups`` have each neuron's true value and the label of its
    group.
    """
    rhos = []
    for members in pd.Series(truth).groupby(groups).indices.values():
        if np.ptp(truth[members]) > 0:
            rhos.append(spearman(scores[:, members], truth[members]))
    if not rhos:
        return np.full(len(scores), np.nan)
    return np.mean(rhos, axis=0)
