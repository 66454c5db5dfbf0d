"""The context score: how many pairs of a neuron's strongest inputs point apart."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from .._compile import kernel
from .._optional import is_tensor, like, to_numpy
from .._typing import Array, Sparse
from ._batches import batches, gathered, gram, product
from ._grouping import find_groups
from ._strongest import Strongest
from ._whitener import Spectrum, effective_dimensions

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

    embeddings: Array  # (n_observations, n_dimensions)
    dimensions: float  # the effective number

    @classmethod
    def fit(
        cls,
        units: Array | Sparse,
        n_components: int = N_COMPONENTS,
        spectrum: Spectrum | None = None,
    ) -> Self:
        whitener = (spectrum or Spectrum.fit(units)).whitener(n_components, WHITENING)
        embeddings = whitener.embed(units)
        return cls(embeddings, effective_dimensions(embeddings))

    def moved(self, move: Callable[[Array], Array]) -> Self:
        return type(self)(move(self.embeddings), self.dimensions)

    @staticmethod
    def n_strongest(n_observations: int, top_k: int = TOP_K) -> int:
        """The inputs to compare, and one more, whose activation is the floor."""
        n_compared = min(top_k, max(n_observations // 10, 10))
        return min(n_compared + 1, n_observations)

    def compare(self, strongest: Strongest, *, with_groups: bool = True) -> Contexts:
        n_firing, weights = strongest.n_firing(), _rank_weights(strongest)
        fires = np.arange(weights.shape[1]) < n_firing[:, None]
        groups = np.where(fires, 0, -1).astype(np.int8)[:, :N_GROUPED]
        scores, compared = np.zeros(len(weights)), np.flatnonzero(n_firing > 1)
        for batch in batches(len(compared), weights.shape[1], self.embeddings):
            rows = compared[batch]
            cosines = gram(gathered(self.embeddings, strongest.observations[rows]))
            cosines.reshape(len(rows), -1)[:, :: weights.shape[1] + 1] = 0  # the diagonals
            scores[rows] = _unrelated_shares(cosines, weights[rows])
            if with_groups:
                for row, own in zip(rows, to_numpy(cosines[:, :N_GROUPED, :N_GROUPED])):
                    n = n_firing[row]
                    groups[row, :n] = find_groups(own[:n, :n], self.dimensions)
        shown = np.where(fires, strongest.observations, -1)[:, :N_GROUPED]
        return Contexts(scores, shown, strongest.values[:, :N_GROUPED], groups)


def _rank_weights(strongest: Strongest) -> np.ndarray:
    """Weighting by rank, not by height, keeps the neuron's histogram out of the score."""
    values = strongest.values
    is_new = np.diff(values, prepend=np.inf) < 0
    n_stronger = np.maximum.accumulate(is_new * np.arange(values.shape[1]), axis=1)
    ranks = (strongest.n_firing()[:, None] - n_stronger).clip(min=0)
    return ranks / ranks.sum(axis=1, keepdims=True).clip(min=1)


def _unrelated_shares(cosines: Array, weights: np.ndarray) -> np.ndarray:
    """Twice the weighted share of negative pairs, averaged over two measures of similarity.

    The second passes through a third input, so it joins inputs that share neighbours.
    """
    single = weights.astype(np.float32)
    through = gram(cosines * like(np.sqrt(single)[:, None], cosines))
    if is_tensor(cosines):
        negative = (cosines < 0).float() + (through < 0)
        shares = (single * product(negative, single[..., None])[..., 0]).sum(axis=1)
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
