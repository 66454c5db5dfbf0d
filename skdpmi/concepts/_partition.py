"""Divide neurons' strong inputs into groups. Every array has a row for each neuron."""

import numpy as np

from ._batches import product
from ._strong_inputs import StrongInputs

MAX_CONCEPTS = 6
# Inputs divide where a contrast among them reaches this share of what they all have in common.
CONTRAST = 0.8
# A further contrast makes a further group only if it is this strong beside the first.
FURTHER_CONTRAST = 0.6
# Two groups are one if their inputs are this related, and this share as related as those within
# the neuron's loosest group.
RELATED, RELATED_SHARE = 0.1, 0.25

_START = np.random.default_rng(0).standard_normal((2000, MAX_CONCEPTS + 2)).astype(np.float32)


def divide(inputs: StrongInputs, with_others: np.ndarray) -> np.ndarray:
    """Each input's group, by the leading eigenvectors of their relatedness.

    Eigenvalues move smoothly with the sample, where the merges of a linkage do not.
    """
    common = (inputs.weights * with_others).sum(axis=1, keepdims=True)
    values, vectors = _leading_eigenvectors(inputs)
    contrasts = values[:, 1:MAX_CONCEPTS]
    is_strong = (contrasts > CONTRAST * common) & (contrasts >= FURTHER_CONTRAST * contrasts[:, :1])
    exists = np.arange(MAX_CONCEPTS) <= is_strong.sum(axis=1, keepdims=True)
    exists = exists[:, None, : exists.sum(axis=1).max()]
    if exists.shape[2] == 1:
        return np.zeros(inputs.weights.shape, int)

    # Start from the inputs that differ most (Damle et al., 2019), then move to the nearest centre.
    leading = vectors[..., : exists.shape[2]] * exists
    groups = _nearest(leading @ _unit_columns(_pivots(leading)), exists)
    for _ in range(3):
        weights = memberships(inputs, groups)
        centres = _unit_columns(product(inputs.embeddings.mT, weights))
        groups = _nearest(product(inputs.embeddings, centres), weights.sum(axis=1)[:, None] > 0)
    return _join_related(inputs, groups)


def memberships(inputs: StrongInputs, groups: np.ndarray) -> np.ndarray:
    """The inputs' weights, in a column for each group. Other neurons never change the shape."""
    return (groups[..., None] == np.arange(MAX_CONCEPTS)) * inputs.weights[..., None]


def _leading_eigenvectors(inputs: StrongInputs) -> tuple[np.ndarray, np.ndarray]:
    """By subspace iteration, in descending order: a full decomposition costs ten times as much."""
    weights = inputs.weights[..., None]
    roots = np.sqrt(weights)
    basis = _START[: weights.shape[1]]
    for _ in range(2):
        basis = product(inputs.related, roots * basis)
        for _ in range(2):
            basis = product(inputs.related, weights * basis)
        basis = np.linalg.qr(roots * basis).Q
    scaled = roots * basis
    values, rotation = np.linalg.eigh(scaled.mT @ product(inputs.related, scaled))
    return values[:, ::-1], basis @ np.ascontiguousarray(rotation[..., ::-1])


def _pivots(leading: np.ndarray) -> np.ndarray:
    """As columns, the rows that a QR decomposition with pivoting would choose."""
    rows, left, pivots = np.arange(len(leading)), leading.copy(), []
    for _ in range(leading.shape[2]):
        chosen = np.einsum("bik,bik->bi", left, left).argmax(axis=1)
        pivots.append(leading[rows, chosen])
        direction = _unit_columns(left[rows, chosen, :, None])
        left -= (left @ direction) * direction.mT
    return np.stack(pivots, axis=-1)


def _unit_columns(matrices: np.ndarray) -> np.ndarray:
    lengths = np.sqrt(np.einsum("bik,bik->bk", matrices, matrices))
    return matrices / lengths[:, None].clip(min=1e-30)


def _nearest(closeness: np.ndarray, exists: np.ndarray) -> np.ndarray:
    return np.where(exists, closeness, -np.inf).argmax(axis=2)


def _join_related(inputs: StrongInputs, groups: np.ndarray) -> np.ndarray:
    """Beside a loose group, the words of a tight one look like groups too. Two always remain."""
    weights = memberships(inputs, groups)
    rows = np.flatnonzero(weights.any(axis=1).sum(axis=1) > 2)
    if not len(rows):
        return groups
    sums = weights.mT @ product(inputs.related, weights)
    pairs = weights.mT @ inputs.apart(weights)
    for row in rows:
        numbers = np.flatnonzero(weights[row].any(axis=0)).tolist()
        while len(numbers) > 2:
            between = (sums[row] / pairs[row].clip(min=1e-9))[np.ix_(numbers, numbers)]
            loosest = between.diagonal().min()
            np.fill_diagonal(between, -1)
            if between.max() < max(RELATED, RELATED_SHARE * loosest):
                break
            kept, gone = (numbers[i] for i in np.unravel_index(between.argmax(), between.shape))
            for table in (sums[row], pairs[row]):
                table[kept] += table[gone]
                table[:, kept] += table[:, gone]
            groups[row, groups[row] == gone] = kept
            numbers.remove(gone)
    return groups
