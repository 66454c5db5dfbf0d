"""The context score: how many pairs of a neuron's strongest inputs point apart."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from .._typing import Array, Sparse
from ._grouping import find_groups
from ._strongest import Strongest
from ._whitener import Whitener, effective_dimensions

TOP_K, N_COMPONENTS = 200, 640
# Just short of full whitening (0.5), which also inflates directions that hold only noise.
WHITENING = 0.45
# Groups are sought among this many of the strongest inputs.
N_GROUPED = 100


@dataclass(frozen=True)
class Contexts:
    """Neurons' context scores, and the groups among their strongest inputs."""

    scores: np.ndarray  # (n_neurons,)
    observations: np.ndarray  # (n_neurons, at most N_GROUPED), strongest first; -1 is none
    values: np.ndarray  # the activations there
    groups: np.ndarray  # each one's group, counted from the largest; -1 is none

    @classmethod
    def join(cls, blocks: Sequence[Self]) -> Self:
        return cls(
            np.concatenate([block.scores for block in blocks]),
            np.concatenate([block.observations for block in blocks]),
            np.concatenate([block.values for block in blocks]),
            np.concatenate([block.groups for block in blocks]),
        )

    def columns(self) -> dict[str, np.ndarray]:
        counts = self.groups.max(axis=1).clip(min=0).astype(np.int64) + 1
        return {"context": self.scores, "n_contexts": counts}


@dataclass(frozen=True)
class ContextSpace:
    """Embedded observations, among which any neuron's strongest can be compared."""

    embeddings: np.ndarray  # (n_observations, n_dimensions)
    dimensions: float  # the effective number

    @classmethod
    def fit(cls, units: Array | Sparse, n_components: int = N_COMPONENTS) -> Self:
        embeddings = Whitener.fit(units, n_components, WHITENING).embed(units)
        return cls(embeddings, effective_dimensions(embeddings))

    @staticmethod
    def n_strongest(n_observations: int, top_k: int = TOP_K) -> int:
        """The inputs to compare, and one more, whose activation is the floor."""
        n_compared = min(top_k, max(n_observations // 10, 10))
        return min(n_compared + 1, n_observations)

    def compare(self, strongest: Strongest, *, with_groups: bool = True) -> Contexts:
        scores = np.zeros(len(strongest.values))
        shown = strongest.observations[:, :N_GROUPED].copy()
        groups = np.full(shown.shape, -1, np.int8)
        for row in range(len(scores)):
            n = strongest.n_firing(row)
            shown[row, n:] = -1
            groups[row, :n] = 0
            if n < 2:
                continue
            vectors = self.embeddings[strongest.observations[row, :n]]
            cosines = vectors @ vectors.T
            np.fill_diagonal(cosines, 0)
            # Weighting by rank, not by height, keeps the neuron's histogram out of the score.
            values = strongest.values[row, :n]
            ranks = values[::-1].searchsorted(values, "right")
            scores[row] = _unrelated_share(cosines, ranks)
            if with_groups:
                groups[row, :n] = find_groups(cosines[:N_GROUPED, :N_GROUPED], self.dimensions)
        return Contexts(scores, shown, strongest.values[:, :N_GROUPED], groups)


def _unrelated_share(cosines: np.ndarray, weights: np.ndarray) -> float:
    """Twice the weighted share of negative pairs, averaged over two measures of similarity.

    The second passes through a third input, so it joins inputs that share neighbours.
    """
    weights = weights / weights.sum()
    single = weights.astype(np.float32)
    rooted = cosines * np.sqrt(single)
    negative = (cosines < 0).astype(np.float32) + (rooted @ rooted.T < 0)
    return min(float(single @ negative @ single) / max(1 - weights @ weights, 1e-12), 1.0)
