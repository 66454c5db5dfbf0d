"""Neurons of known K on real inputs: merged from a real layer, or built on labelled concepts."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils import check_random_state

from .._utils import Matrix, Seed, check_choice, check_integer, check_neurons, dense
from ._design import balanced_design

# A source is scaled by this quantile, which a few massive values cannot move.
_PEAK_QUANTILE = 0.999


def make_merged_neurons(
    activations: Matrix,
    n_neurons: int = 500,
    *,
    n_features: Sequence[int] = (1, 2, 3, 4, 5),
    pool: str = "selective",
    match_histograms: bool = False,
    n_groups: int = 5,
    random_state: Seed = None,
    return_groups: bool = False,
) -> tuple[np.ndarray, ...]:
    """Make neurons that each merge K real ones.

    Each source is scaled by its 99.9th percentile, and a merged neuron is their pointwise
    maximum. The sources may be polysemantic themselves, so K is a lower bound.

    Parameters
    ----------
    activations : array, DataFrame or tensor of shape (n_sources, n_observations)
        A real layer, after its nonlinearity.
    n_neurons : int, default=500
        Merged neurons to make.
    n_features : sequence of int, default=(1, 2, 3, 4, 5)
        The values of K, used equally often.
    pool : {"selective", "all"}, default="selective"
        Draw sources from the quarter with the lowest scaled mean activity, or from all whose
        99.9th percentile is positive.
    match_histograms : bool, default=False
        Map every neuron, rank by rank, onto their mean distribution. No score of the histogram
        can then tell them apart.
    n_groups : int, default=5
        Replicates, each with every K.
    random_state : int, RandomState or None, default=None
        Seed.
    return_groups : bool, default=False
        Also return each neuron's replicate.

    Returns
    -------
    X : ndarray of shape (n_neurons, n_observations)
        The neurons, in random order, on the same observations as ``activations``.
    k_true : ndarray of shape (n_neurons,)
        Each one's K.
    groups : ndarray of shape (n_neurons,)
        Only with ``return_groups``.

    Examples
    --------
    >>> import numpy as np
    >>> from skdpmi.datasets import make_merged_neurons
    >>> layer = np.random.default_rng(0).exponential(size=(40, 1000))
    >>> make_merged_neurons(layer, 10, random_state=0)[0].shape
    (10, 1000)
    """
    check_choice("pool", pool, ("selective", "all"))
    rng = check_random_state(random_state)
    design = balanced_design(n_neurons, n_features, n_groups, rng)
    layer = dense(check_neurons(activations).take(slice(None)))
    peaks = np.quantile(layer, _PEAK_QUANTILE, axis=1).astype(layer.dtype)
    sources = np.flatnonzero(peaks > 0)
    if pool == "selective":
        activity = layer.clip(min=0).mean(axis=1)[sources] / peaks[sources]
        quietest_first = sources[activity.argsort(kind="stable")]
        sources = quietest_first[: len(sources) // 4]
    if len(sources) < max(n_features):
        raise ValueError(
            f"Merging {max(n_features)} neurons needs as many in the pool; it has {len(sources)}."
        )

    X = np.empty((n_neurons, layer.shape[1]), layer.dtype)
    for neuron, k in enumerate(design.k_true):
        chosen = rng.choice(sources, k, replace=False)
        X[neuron] = (layer[chosen] / peaks[chosen, None]).max(axis=0)
    if match_histograms:
        _match_histograms(X, rng)
    return design.with_neurons(X, return_groups=return_groups)


def _match_histograms(X: np.ndarray, rng: np.random.RandomState) -> None:
    """Replace each value of ``X``, in place, by the mean over all rows of the value of its rank."""
    shuffled = rng.permutation(X.shape[1])  # breaks ties at random
    ascending = shuffled[X[:, shuffled].argsort(axis=1)]
    mean_by_rank = np.take_along_axis(X, ascending, axis=1).mean(axis=0)
    np.put_along_axis(X, ascending, mean_by_rank, axis=1)


def make_concept_neurons(
    concepts: ArrayLike,
    n_neurons: int = 500,
    *,
    n_features: Sequence[int] = (1, 2, 3, 4, 5),
    n_firing: int = 100,
    n_groups: int = 5,
    random_state: Seed = None,
    return_groups: bool = False,
) -> tuple[np.ndarray, ...]:
    """Make neurons that fire on K labelled concepts, all equally often and equally strongly.

    Parameters
    ----------
    concepts : array of shape (n_observations,)
        Each observation's concept, such as a word group or an image class, or None for none.
    n_neurons : int, default=500
        Neurons to make.
    n_features : sequence of int, default=(1, 2, 3, 4, 5)
        The values of K, used equally often.
    n_firing : int, default=100
        Observations on which a neuron fires, shared evenly among its concepts. Only concepts
        with that many observations are used.
    n_groups : int, default=5
        Replicates, each with every K.
    random_state : int, RandomState or None, default=None
        Seed.
    return_groups : bool, default=False
        Also return each neuron's replicate.

    Returns
    -------
    X : ndarray of shape (n_neurons, n_observations)
        Uniform on [0.5, 1.5] where a neuron fires, and 0 elsewhere.
    k_true : ndarray of shape (n_neurons,)
        Each one's K.
    groups : ndarray of shape (n_neurons,)
        Only with ``return_groups``.

    Examples
    --------
    >>> from skdpmi.datasets import make_concept_neurons
    >>> concepts = ["month", "colour", None] * 50
    >>> X, k_true = make_concept_neurons(concepts, 4, n_features=[1, 2], n_firing=20)
    >>> (X > 0).sum(axis=1)
    array([20, 20, 20, 20])
    """
    rng = check_random_state(random_state)
    design = balanced_design(n_neurons, n_features, n_groups, rng)
    check_integer("n_firing", n_firing, max(n_features))
    codes, names = pd.factorize(pd.Series(concepts))
    usable = []  # the observations of each concept that has enough
    for code in range(len(names)):
        members = np.flatnonzero(codes == code)
        if len(members) >= n_firing:
            usable.append(members)
    if len(usable) < max(n_features):
        raise ValueError(
            f"{max(n_features)} concepts need {n_firing} observations each; "
            f"{len(usable)} have them."
        )

    X = np.zeros((n_neurons, len(codes)), np.float32)
    for row, k in zip(X, design.k_true):
        strengths_by_concept = np.array_split(rng.uniform(0.5, 1.5, n_firing), k)
        chosen = rng.choice(len(usable), k, replace=False)
        for concept, strengths in zip(chosen, strengths_by_concept):
            firing = rng.choice(usable[concept], len(strengths), replace=False)
            row[firing] = strengths
    return design.with_neurons(X, return_groups=return_groups)
