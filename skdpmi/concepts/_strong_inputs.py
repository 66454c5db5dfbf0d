"""One neuron's strong inputs: their weights, how related they are, and the score."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from ._space import ConceptSpace
from ._strongest import Strongest

MIN_INPUTS = 10
# Heights are measured against this strongest input, so that a few outliers do not set the scale.
REFERENCE_RANK = 20
# An input counts from a quarter of the reference's height, and in full from three quarters.
# Otherwise a selective neuron would be judged on inputs that hardly fire it.
WEAK, STRONG = 0.25, 0.75
# The share of a pair's relatedness that comes from the neuron's own layer, not from the anchors.
OWN_SHARE = 0.12


class Estimate(NamedTuple):
    value: float
    error: float


def strength_weights(strongest: Strongest, row: int, threshold: float) -> np.ndarray:
    """How much each of a neuron's kept inputs counts: less with rank, and nothing if weak."""
    heights = strongest.values[row].astype(np.float64) - max(threshold, strongest.minima[row])
    n_firing = np.count_nonzero(heights > 0)
    if n_firing < MIN_INPUTS or heights[MIN_INPUTS - 1] < heights[2] / 10:
        # The few inputs that fire it are all there is; the rest are its resting noise.
        return (heights > max(heights[0] / 10, 0)).astype(float)
    reference = heights[min(REFERENCE_RANK - 1, n_firing // 2)]
    by_height = ((heights / reference - WEAK) / (STRONG - WEAK)).clip(0, 1)
    return np.linspace(1, 0.2, len(heights)) * by_height


@dataclass(frozen=True)
class StrongInputs:
    """Only pairs from different documents are compared: one passage is related to itself."""

    observations: np.ndarray  # (n,)
    weights: np.ndarray  # (n,): they sum to 1
    documents: np.ndarray  # (n,): codes from 0
    embeddings: np.ndarray  # (n, n_dimensions)
    apart: np.ndarray  # (n, n): 1 for a pair from different documents, else 0
    cosines: np.ndarray  # (n, n): 0 within a document
    related: np.ndarray  # (n, n): the cosines, saturating beyond those of random pairs

    @classmethod
    def of(cls, space: ConceptSpace, observations: np.ndarray, weights: np.ndarray) -> Self:
        embeddings = space.embeddings[observations]
        documents = np.unique(space.documents[observations], return_inverse=True)[1]
        apart = (documents[:, None] != documents).astype(np.float32)
        cosines = embeddings @ embeddings.T
        cosines *= apart
        related = np.tanh(cosines * np.float32(np.sqrt(space.dimensions)))
        weights = (weights / weights.sum()).astype(np.float32)
        return cls(observations, weights, documents, embeddings, apart, cosines, related)

    def polysemanticity(self, space: ConceptSpace) -> Estimate:
        """One minus the mean relatedness of a pair, with a jackknife over documents."""
        anchors = space.anchors[self.observations]
        alike = anchors @ anchors.T
        alike *= self.apart
        with_others = OWN_SHARE * (self.related @ self.weights)
        with_others += (1 - OWN_SHARE) * (alike @ self.weights)
        sums = np.bincount(self.documents, self.weights * with_others)
        shares = np.bincount(self.documents, self.weights)
        pairs = shares * (1 - shares)
        # A document takes its pairs away twice: once as the first of each, once as the second.
        without = (sums.sum() - 2 * sums) / (pairs.sum() - 2 * pairs).clip(min=1e-6)
        error = np.sqrt((len(without) - 1) * without.var())
        return Estimate(float(np.clip(1 - sums.sum() / pairs.sum(), 0, 1)), min(float(error), 0.5))
