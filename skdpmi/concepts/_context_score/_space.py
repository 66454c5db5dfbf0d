"""The context score: how many pairs of a neuron's strongest inputs point apart."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from sklearn.utils import gen_batches

from ..._utils import Array, Columns, Sparse, concatenate, kernel
from .._embedding._whitener import Whitener
from .._peak._top import Ranked
from ._groups import context_groups

# Just short of full whitening (0.5), which also inflates directions that hold only noise.
WHITENING = 0.45
# A neuron's strongest inputs are at most one in this many observations, but at least as many.
ONE_IN = 10
# Groups are sought among this many of the strongest inputs.
N_GROUPED = 100
# The matrices of one batch should stay in the processor's cache.
CACHE_BYTES = 2**22


@dataclass(frozen=True)
class Contexts:
    """Neurons' context scores, and the groups among their strongest inputs."""

    scores: np.ndarray  # (n_neurons,)
    observations: np.ndarray  # (n_neurons, at most N_GROUPED), strongest first; -1 is none
    values: np.ndarray  # the activations there
    groups: np.ndarray  # each one's group, counted from the largest; -1 is none

    @classmethod
    def join(cls, blocks: Sequence[Self]) -> Self:
        """Return the contexts of the neurons of all ``blocks``, in their order."""
        return cls(**concatenate(vars(block) for block in blocks))

    def columns(self) -> Columns:
        """Return the columns that ``ContextScorer.describe`` documents.

        They are the score ``context`` and the number of groups ``n_contexts``, which is at least 1,
        each (n_neurons,).
        """
        n_groups = self.groups.max(axis=1).clip(min=0).astype(np.int64) + 1
        return {"context": self.scores, "n_contexts": n_groups}


@dataclass(frozen=True)
class ContextSpace:
    """Embedded observations, among which any neuron's strongest can be compared."""

    embeddings: np.ndarray  # (n_observations, n_dimensions)
    dimensions: float  # the effective number: one over the mean squared cosine of two observations

    @classmethod
    def fit(cls, units: Array | Sparse, n_components: int) -> Self:
        """Return the space of the columns of ``units``, of shape (n_units, n_observations).

        Its ``embeddings`` are a whitened unit vector for each observation, in at most
        ``n_components`` dimensions. Its ``dimensions`` are their effective number.
        """
        embeddings = Whitener.fit(units, n_components, WHITENING).embed(units)
        second_moments = embeddings.T @ embeddings / len(embeddings)
        mean_squared_cosine = float((second_moments**2).sum())
        return cls(embeddings, dimensions=1 / (mean_squared_cosine or 1))

    def n_strongest(self, top_k: int) -> int:
        """Return the number of inputs to compare, plus one, whose activation is the floor.

        At most ``top_k`` inputs are compared, and fewer among few observations.
        """
        n_observations = len(self.embeddings)
        n_compared = min(top_k, max(n_observations // ONE_IN, ONE_IN))
        return min(n_compared + 1, n_observations)

    def compare(self, strongest: Ranked, minima: np.ndarray, *, with_groups: bool) -> Contexts:
        """Return the contexts of some neurons. ``minima`` are their lowest values anywhere.

        ``strongest`` has each neuron's top ``observations``, as rows of the embeddings, and their
        ``values``, each (n_neurons, n_inputs) and strongest first. The result has the ``scores``,
        (n_neurons,), and for up to ``N_GROUPED`` inputs of each neuron their ``observations``,
        ``values`` and ``groups``. An observation or a group of -1 is none. Unless ``with_groups``
        is set, all inputs that fire are in group 0.
        """
        n_firing = _n_firing(strongest.values, minima)
        weights = _rank_weights(strongest.values, n_firing)
        n_neurons, n_inputs = weights.shape
        fires = np.arange(n_inputs) < n_firing[:, None]
        scores = np.zeros(n_neurons)
        groups = np.where(fires, 0, -1).astype(np.int8)[:, :N_GROUPED]

        for batch in gen_batches(n_neurons, self._batch_size(n_inputs)):
            neurons = batch.start + np.flatnonzero(n_firing[batch] > 1)
            vectors = self.embeddings.take(strongest.observations[neurons], axis=0)
            cosines = vectors @ vectors.mT
            cosines[:, np.arange(n_inputs), np.arange(n_inputs)] = 0
            scores[neurons] = _unrelated_shares(cosines, weights[neurons])
            if not with_groups:
                continue
            for neuron, matrix in zip(neurons, cosines):
                grouped = slice(min(n_firing[neuron], N_GROUPED))
                groups[neuron, grouped] = context_groups(matrix[grouped, grouped], self.dimensions)

        return Contexts(
            scores=scores,
            observations=np.where(fires, strongest.observations, -1)[:, :N_GROUPED],
            values=strongest.values[:, :N_GROUPED],
            groups=groups,
        )

    def _batch_size(self, n_inputs: int) -> int:
        """Return how many neurons fit in the cache, with their embeddings and three matrices."""
        n_floats = n_inputs * (self.embeddings.shape[1] + 3 * n_inputs)
        return max(1, CACHE_BYTES // (4 * n_floats))


def _n_firing(values: np.ndarray, minima: np.ndarray) -> np.ndarray:
    """Return how many of each neuron's descending ``values`` stand out from its last, the floor.

    ``values`` has the shape (n_neurons, n_inputs). ``minima``, like the result (n_neurons,), are
    the lowest values anywhere. If a row is flat but above its minimum, all of it counts.
    """
    floors = values[:, -1]
    n_above = np.count_nonzero(values > floors[:, None], axis=1)
    is_saturated = (n_above == 0) & (floors > minima)  # on more inputs than were kept
    return np.where(is_saturated, values.shape[1], n_above)


def _rank_weights(values: np.ndarray, n_firing: np.ndarray) -> np.ndarray:
    """Return weights for the descending ``values``, which fall with rank and add up to 1 in a row.

    ``values`` and the weights have the shape (n_neurons, n_inputs). Only the first ``n_firing``,
    (n_neurons,), of a row get any weight. Weighting by rank, not by height, keeps the neuron's
    histogram out of the score.
    """
    is_new = np.diff(values, prepend=np.inf) < 0
    # Equal values share the rank of the first of them.
    n_stronger = np.maximum.accumulate(np.where(is_new, np.arange(values.shape[1]), 0), axis=1)
    ranks = (n_firing[:, None] - n_stronger).clip(min=0)
    return ranks / ranks.sum(axis=1, keepdims=True).clip(min=1)


def _unrelated_shares(cosines: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return twice each neuron's weighted share of negative pairs, of shape (n_neurons,).

    It is averaged over two measures of similarity. The second passes through a third input, so it
    joins inputs that share neighbours. ``cosines`` has the shape (n_neurons, n_inputs, n_inputs).
    ``weights``, (n_neurons, n_inputs), are the inputs' and add up to 1 in a row. The result is at
    most 1.
    """
    single = weights.astype(np.float32)
    weighted = cosines * np.sqrt(single)[:, None]
    through_a_third = weighted @ weighted.mT
    shares = np.empty(len(weights))
    _weigh_negative_pairs(cosines, through_a_third, single, shares)
    weight_of_pairs = 1 - (weights**2).sum(axis=1)
    return (shares / weight_of_pairs.clip(min=1e-12)).clip(max=1)


@kernel
def _weigh_negative_pairs(
    first: np.ndarray, second: np.ndarray, weights: np.ndarray, totals: np.ndarray
) -> None:
    """Fill ``totals`` with the weight of each neuron's negative pairs in its two matrices.

    ``first`` and ``second`` are similarities, (n_neurons, n_inputs, n_inputs). A pair weighs the
    product of its inputs' ``weights``, (n_neurons, n_inputs). ``totals`` is (n_neurons,).
    """
    for neuron in range(len(weights)):
        totals[neuron] = 0
        for i in range(weights.shape[1]):
            of_input = np.float32(0)
            for j in range(weights.shape[1]):
                in_first = weights[neuron, j] if first[neuron, i, j] < 0 else np.float32(0)
                in_second = weights[neuron, j] if second[neuron, i, j] < 0 else np.float32(0)
                of_input += in_first + in_second
            totals[neuron] += of_input * weights[neuron, i]
