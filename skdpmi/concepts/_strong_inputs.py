"""Some neurons' strong inputs: their weights, how related they are, and the score.

Every array has a row for each neuron. The large ones may be on a device; the rest are numpy's.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from .._compile import kernel
from .._optional import like, namespace
from .._typing import Array
from ._batches import gathered, gram, product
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
    value: np.ndarray
    error: np.ndarray


def strength_weights(strongest: Strongest, threshold: float) -> np.ndarray:
    """How much each of a neuron's kept inputs counts: less with rank, and nothing if weak."""
    rest = np.maximum(threshold, strongest.minima.astype(np.float64))
    heights = strongest.values - rest[:, None]
    # Where few inputs fire a neuron they are all there is, and the others are its resting noise.
    of_few = heights > np.maximum(heights[:, :1] / 10, 0)
    if heights.shape[1] < MIN_INPUTS:
        return of_few.astype(float)
    n_firing = np.count_nonzero(heights > 0, axis=1)
    has_few = (n_firing < MIN_INPUTS) | (heights[:, MIN_INPUTS - 1] < heights[:, 2] / 10)
    reference = np.take_along_axis(
        heights, (n_firing[:, None] // 2).clip(max=REFERENCE_RANK - 1), 1
    )
    reference[has_few] = 1
    by_height = ((heights / reference - WEAK) / (STRONG - WEAK)).clip(0, 1)
    return np.where(has_few[:, None], of_few, np.linspace(1, 0.2, heights.shape[1]) * by_height)


def local_codes(documents: np.ndarray) -> np.ndarray:
    """Each row's documents, numbered from 0."""
    order = documents.argsort(axis=1)
    ordered = np.take_along_axis(documents, order, 1)
    codes = np.empty(documents.shape, np.int16)
    np.put_along_axis(codes, order, (np.diff(ordered, prepend=ordered[:, :1]) > 0).cumsum(1), 1)
    return codes


def by_document(documents: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The sums of ``values`` for each of the ``local_codes``, in an array of their shape.

    ``values`` has the shape (n_neurons, n_inputs, n_columns).
    """
    sums = np.zeros(values.shape)
    _add_by_document(documents, np.ascontiguousarray(values, np.float32), sums)
    return sums


@kernel
def _add_by_document(documents: np.ndarray, values: np.ndarray, sums: np.ndarray) -> None:
    for row in range(values.shape[0]):
        for i in range(values.shape[1]):
            for column in range(values.shape[2]):
                sums[row, documents[row, i], column] += values[row, i, column]


@dataclass(frozen=True)
class StrongInputs:
    """Only pairs from different documents are compared: one passage is related to itself."""

    observations: np.ndarray  # (n_neurons, n)
    weights: np.ndarray  # (n_neurons, n): they sum to 1, and are 0 where an input is not strong
    documents: np.ndarray  # (n_neurons, n): local codes
    embeddings: Array  # (n_neurons, n, n_dimensions)
    cosines: Array  # (n_neurons, n, n): 0 within a document
    related: Array  # (n_neurons, n, n): the cosines, saturating beyond those of random pairs

    @classmethod
    def of(
        cls, space: ConceptSpace, observations: np.ndarray, weights: np.ndarray, codes: np.ndarray
    ) -> Self:
        embeddings = gathered(space.embeddings, observations)
        cosines, documents = gram(embeddings), like(codes, embeddings)
        cosines *= documents[:, :, None] != documents[:, None]
        related = cosines * space.dimensions**0.5
        namespace(related).tanh(related, out=related)
        return cls(observations, weights, codes, embeddings, cosines, related)

    def apart(self, weights: np.ndarray) -> np.ndarray:
        """For each input, the sum of each column of ``weights`` over the other documents."""
        sums = by_document(self.documents, weights)
        rows = np.arange(len(sums))[:, None]
        return (sums.sum(axis=1, keepdims=True) - sums[rows, self.documents]).clip(min=0)

    def with_others(self) -> np.ndarray:
        """Each input's weighted relatedness to all the others."""
        return product(self.related, self.weights[..., None])[..., 0]

    def polysemanticity(self, space: ConceptSpace, with_others: np.ndarray) -> Estimate:
        """One minus the mean relatedness of a pair, with a jackknife over documents."""
        columns = np.stack([self.weights * with_others, self.weights], axis=-1)
        own, shares = np.moveaxis(by_document(self.documents, columns), -1, 0)
        alike = np.zeros(shares.shape)
        scratch = np.empty((shares.shape[1] + 1, space.anchors.shape[1]), np.float32)
        _anchor_sums(space.anchors, self.observations, self.weights, self.documents, scratch, alike)
        sums, pairs = OWN_SHARE * own + (1 - OWN_SHARE) * alike, shares * (1 - shares)
        total, all_pairs = sums.sum(axis=1, keepdims=True), pairs.sum(axis=1, keepdims=True)
        # A document takes its pairs away twice: once as the first of each, once as the second.
        without = (total - 2 * sums) / (all_pairs - 2 * pairs).clip(min=1e-6)
        is_present = shares > 0
        variance = without.var(axis=1, where=is_present)
        error = np.sqrt((is_present.sum(axis=1) - 1) * variance)
        return Estimate((1 - total / all_pairs)[:, 0].clip(0, 1), error.clip(max=0.5))


@kernel
def _anchor_sums(
    anchors: np.ndarray,
    observations: np.ndarray,
    weights: np.ndarray,
    documents: np.ndarray,
    sums: np.ndarray,
    alike: np.ndarray,
) -> None:
    """Each document's weighted cosines with the others. A sum of cosines needs no pairs."""
    width, total = anchors.shape[1], sums[-1]
    for row in range(len(observations)):
        for document in range(len(sums)):
            for column in range(width):
                sums[document, column] = 0
        for i in range(observations.shape[1]):
            weight, own = weights[row, i], sums[documents[row, i]]
            if weight == 0:
                continue
            anchor = anchors[observations[row, i]]
            for column in range(width):
                own[column] += weight * anchor[column]
                total[column] += weight * anchor[column]
        for document in range(alike.shape[1]):
            own, cosines = sums[document], np.float32(0)
            for column in range(width):
                cosines += own[column] * (total[column] - own[column])
            alike[row, document] = cosines
