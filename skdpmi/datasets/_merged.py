"""Neurons of known K on real inputs: merged from a real layer, or built on labelled concepts."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils import check_random_state

from .._utils import Matrix, Seed, check_choice, check_integer, check_neurons, dense
from ._design import balanced_design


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
    k_true, groups = balanced_design(n_neurons, n_features, n_groups, rng)
    layer = dense(check_neurons(activations).take(slice(None)))
    peaks = np.quantile(layer, 0.999, axis=1).astype(layer.dtype)
    sources = np.flatnonzero(peaks > 0)
    if pool == "selective":
        activity = layer.clip(min=0).mean(axis=1)[sources] / peaks[sources]
        sources = sources[activity.argsort(kind="stable")[: len(sources) // 4]]
    if len(sources) < max(n_features):
        raise ValueError(
            f"Merging {max(n_features)} neurons needs as many in the pool; it has {len(sources)}."
        )
    parts = (rng.choice(sources, k, replace=False) for k in k_true)
    X = np.array([(layer[part] / peaks[part, None]).max(axis=0) for part in parts])
    if match_histograms:
        shuffled = rng.permutation(X.shape[1])  # breaks ties at random
        order = shuffled[X[:, shuffled].argsort(axis=1)]
        np.put_along_axis(X, order, np.take_along_axis(X, order, 1).mean(axis=0), 1)
    return (X, k_true, groups) if return_groups else (X, k_true)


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
    k_true, groups = balanced_design(n_neurons, n_features, n_groups, rng)
    check_integer("n_firing", n_firing, max(n_features))
    codes, names = pd.factorize(pd.Series(concepts))
    members = [np.flatnonzero(codes == code) for code in range(len(names))]
    members = [found for found in members if len(found) >= n_firing]
    if len(members) < max(n_features):
        raise ValueError(
            f"{max(n_features)} concepts need {n_firing} observations each; "
            f"{len(members)} have them."
        )
    X = np.zeros((n_neurons, len(codes)), np.float32)
    for row, k in zip(X, k_true):
        strengths = np.array_split(rng.uniform(0.5, 1.5, n_firing), k)
        for concept, share in zip(rng.choice(len(members), k, replace=False), strengths):
            row[rng.choice(members[concept], len(share), replace=False)] = share
    return (X, k_true, groups) if return_groups else (X, k_true)
