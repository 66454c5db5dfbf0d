"""The context score: how many pairs of a neuron's strongest inputs point apart."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from .._utils import Array, Sparse, concatenate, device_bytes, is_tensor, kernel, like, to_numpy
from ._context_groups import find_groups
from ._top import Ranked
from ._whitener import Whitener

TOP_K, N_COMPONENTS = 200, 640
# Just short of full whitening (0.5), which also inflates directions that hold only noise.
WHITENING = 0.45
# Groups are sought among this many of the strongest inputs.
N_GROUPED = 100
# On the processor, the matrices of one batch should stay in its cache.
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
        return cls(**concatenate(map(vars, blocks)))

    def columns(self) -> dict[str, np.ndarray]:
        counts = self.groups.max(axis=1).clip(min=0).astype(np.int64) + 1
        return {"context": self.scores, "n_contexts": counts}


@dataclass(frozen=True)
class ContextSpace:
    """Embedded observations, among which any neuron's strongest can be compared."""

    embeddings: Array  # (n_observations, n_dimensions)
    dimensions: float  # the effective number

    @classmethod
    def fit(cls, units: Array | Sparse, n_components: int = N_COMPONENTS) -> Self:
        whitener = Whitener.fit(units, n_components, WHITENING)
        embeddings = whitener.embed(units)
        return cls(embeddings, effective_dimensions(embeddings))

    def moved(self, move: Callable[[Array], Array]) -> Self:
        return type(self)(move(self.embeddings), self.dimensions)

    @staticmethod
    def n_strongest(n_observations: int, top_k: int = TOP_K) -> int:
        """The inputs to compare, and one more, whose activation is the floor."""
        n_compared = min(top_k, max(n_observations // 10, 10))
        return min(n_compared + 1, n_observations)

    def compare(
        self, strongest: Ranked, minima: np.ndarray, *, with_groups: bool = True
    ) -> Contexts:
        """``minima`` are the neurons' lowest values on any observation."""
        n_firing = _n_firing(strongest.values, minima)
        weights = _rank_weights(strongest.values, n_firing)
        fires = np.arange(weights.shape[1]) < n_firing[:, None]
        groups = np.where(fires, 0, -1).astype(np.int8)[:, :N_GROUPED]
        scores, compared = np.zeros(len(weights)), np.flatnonzero(n_firing > 1)
        for batch in _batches(len(compared), weights.shape[1], self.embeddings):
            rows = compared[batch]
            vectors = _gathered(self.embeddings, strongest.observations[rows])
            cosines = vectors @ vectors.mT
            cosines.reshape(len(rows), -1)[:, :: weights.shape[1] + 1] = 0  # the diagonals
            scores[rows] = _unrelated_shares(cosines, weights[rows])
            if with_groups:
                for row, own in zip(rows, to_numpy(cosines[:, :N_GROUPED, :N_GROUPED])):
                    n = n_firing[row]
                    groups[row, :n] = find_groups(own[:n, :n], self.dimensions)
        shown = np.where(fires, strongest.observations, -1)[:, :N_GROUPED]
        return Contexts(scores, shown, strongest.values[:, :N_GROUPED], groups)


def _n_firing(values: np.ndarray, minima: np.ndarray) -> np.ndarray:
    """How many of each neuron's strongest values stand out from the last, which is the floor."""
    floors = values[:, -1]
    n_above = np.count_nonzero(values > floors[:, None], axis=1)
    is_saturated = (n_above == 0) & (floors > minima)  # on more inputs than were kept
    return np.where(is_saturated, values.shape[1], n_above)


def _rank_weights(values: np.ndarray, n_firing: np.ndarray) -> np.ndarray:
    """Weighting by rank, not by height, keeps the neuron's histogram out of the score."""
    is_new = np.diff(values, prepend=np.inf) < 0
    n_stronger = np.maximum.accumulate(is_new * np.arange(values.shape[1]), axis=1)
    ranks = (n_firing[:, None] - n_stronger).clip(min=0)
    return ranks / ranks.sum(axis=1, keepdims=True).clip(min=1)


def _unrelated_shares(cosines: Array, weights: np.ndarray) -> np.ndarray:
    """Twice the weighted share of negative pairs, averaged over two measures of similarity.

    The second passes through a third input, so it joins inputs that share neighbours.
    """
    single = weights.astype(np.float32)
    weighted = cosines * like(np.sqrt(single)[:, None], cosines)
    through = weighted @ weighted.mT
    if is_tensor(cosines):
        negative = (cosines < 0).float() + (through < 0)
        weighted_sums = to_numpy(negative @ like(single[..., None], negative))[..., 0]
        shares = (single * weighted_sums).sum(axis=1)
    else:
        shares = np.empty(len(weights))
        _negative_shares(cosines, through, single, shares)
    return (shares / (1 - (weights**2).sum(axis=1)).clip(min=1e-12)).clip(max=1)


@kernel
def _negative_shares(
    first: np.ndarray, second: np.ndarray, weights: np.ndarray, shares: np.ndarray
) -> None:
    for row in range(len(weights)):
        shares[row] = 0
        for i in range(weights.shape[1]):
            total = np.float32(0)
            for j in range(weights.shape[1]):
                count = np.float32(first[row, i, j] < 0) + np.float32(second[row, i, j] < 0)
                total += count * weights[row, j]
            shares[row] += total * weights[row, i]


def effective_dimensions(embeddings: np.ndarray) -> float:
    """One over the mean squared cosine of two random observations."""
    second_moments = embeddings.T @ embeddings / len(embeddings)
    return 1 / float((second_moments**2).sum() or 1)


def _batches(n_neurons: int, n_inputs: int, embeddings: Array) -> list[slice]:
    """For neurons that each hold ``n_inputs`` embeddings, and a few matrices of their pairs."""
    room = device_bytes(embeddings.device) if is_tensor(embeddings) else CACHE_BYTES
    size = max(1, room // (4 * n_inputs * (embeddings.shape[1] + 3 * n_inputs)))
    return [slice(start, start + size) for start in range(0, n_neurons, size)]


def _gathered(embeddings: Array, observations: np.ndarray) -> Array:
    if is_tensor(embeddings):
        return embeddings[like(observations.astype(np.int64), embeddings)]
    return embeddings.take(observations, axis=0)
