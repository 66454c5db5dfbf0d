"""Divide a neuron's strong inputs into concepts."""

from typing import NamedTuple

import numpy as np
from scipy import linalg, special

from ._space import ConceptSpace
from ._strong_inputs import StrongInputs
from ._whitener import unit_rows

MAX_CONCEPTS = 6
# Inputs divide where a contrast among them reaches this share of what they all have in common.
CONTRAST = 0.8
# A further contrast makes a further group only if it is this strong beside the first.
FURTHER_CONTRAST = 0.6
# Two groups are one if their inputs are this related, on average.
RELATED = 0.1
MIN_SHARE = 0.1
# An input is a stray if it fits its group less than this share as well as the average member.
MIN_FIT = 0.5
# A concept is this many times as common among the strong inputs as in the corpus.
MIN_ENRICHMENT = 2.0
# The top of any direction is alike in that direction. A concept is this many times as alike.
MIN_COHESION = 2.0

_START = np.random.default_rng(0).standard_normal((2000, MAX_CONCEPTS + 2)).astype(np.float32)


class Concept(NamedTuple):
    members: np.ndarray  # a mask over the strong inputs
    share: float  # of their weight
    cohesion: float  # the mean cosine of two members from different documents
    n_documents: int
    centre: np.ndarray  # (n_dimensions,): the direction of its members' mean
    floor: float  # the cosine with the centre below which a new input is no member


def find_concepts(inputs: StrongInputs, space: ConceptSpace) -> list[Concept]:
    """The groups that recur across documents and beat chance, largest first."""
    groups = _divide(inputs)
    candidates = (_as_concept(inputs, space, groups == group) for group in np.unique(groups))
    concepts = [concept for concept in candidates if concept is not None]
    return sorted(concepts, key=lambda concept: -concept.share)


def _divide(inputs: StrongInputs) -> np.ndarray:
    """Each input's group, by the leading eigenvectors of their relatedness.

    Eigenvalues move smoothly with the sample, where the merges of a linkage do not.
    """
    roots = np.sqrt(inputs.weights)
    common = inputs.weights @ inputs.related @ inputs.weights
    values, vectors = _leading_eigenvectors(inputs.related * roots * roots[:, None])
    contrasts = values[1:MAX_CONCEPTS]
    is_strong = (contrasts > CONTRAST * common) & (contrasts >= FURTHER_CONTRAST * contrasts[0])
    n_groups = 1 + np.count_nonzero(is_strong)
    if n_groups == 1:
        return np.zeros(len(roots), int)

    # Start from the inputs that differ most (Damle et al., 2019), then move to the nearest centre.
    leading = vectors[:, :n_groups]
    pivots = linalg.qr(leading.T, mode="r", pivoting=True, check_finite=False)[1][:n_groups]
    groups = (leading @ unit_rows(leading[pivots]).T).argmax(axis=1)
    for _ in range(3):
        centres = unit_rows(_memberships(inputs, groups).T @ inputs.embeddings)
        groups = (inputs.embeddings @ centres.T).argmax(axis=1)
    return _join_related(inputs, groups)


def _join_related(inputs: StrongInputs, groups: np.ndarray) -> np.ndarray:
    """Beside a loose group, the words of a tight one look like groups too. Two always remain."""
    while len(numbers := np.unique(groups)) > 2:
        members = _memberships(inputs, groups)
        between = members.T @ inputs.related @ members
        between /= (members.T @ inputs.apart @ members).clip(min=1e-9)
        np.fill_diagonal(between, -1)
        first, second = np.unravel_index(between.argmax(), between.shape)
        if between[first, second] < RELATED:
            break
        groups = np.where(groups == numbers[second], numbers[first], groups)
    return groups


def _leading_eigenvectors(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """By subspace iteration, in descending order: a full decomposition costs ten times as much."""
    basis = _START[: len(matrix)]
    for _ in range(2):
        basis = np.linalg.qr(matrix @ (matrix @ (matrix @ basis)))[0]
    values, rotation = np.linalg.eigh(basis.T @ matrix @ basis)
    return values[::-1], basis @ rotation[:, ::-1]


def _memberships(inputs: StrongInputs, groups: np.ndarray) -> np.ndarray:
    """The inputs' weights, in a column for each group that has any."""
    return (groups[:, None] == np.unique(groups)) * inputs.weights[:, None]


def _as_concept(inputs: StrongInputs, space: ConceptSpace, group: np.ndarray) -> Concept | None:
    """The group without its strays, unless it is small, local or no more than the corpus holds."""
    weights = inputs.weights * group
    # Each input's mean cosine with the group's inputs in other documents.
    fit = inputs.cosines @ weights / (inputs.apart @ weights).clip(min=1e-9)
    members = group & (fit > MIN_FIT * (weights @ fit) / weights.sum())
    weights = inputs.weights * members
    share = float(weights.sum())
    by_document = np.bincount(inputs.documents, weights)
    n_documents = np.count_nonzero(by_document)
    if share < MIN_SHARE or n_documents < space.recipe.min_documents:
        return None
    if by_document.max() > 0.8 * share:  # one passage, with a few echoes elsewhere
        return None

    pairs = inputs.apart @ weights
    fit = inputs.cosines @ weights / pairs.clip(min=1e-9)
    cohesion = float(weights @ (fit * pairs) / (weights @ pairs))
    # Three quarters of the members are at least this close. How much of the corpus is?
    lower_quartile = np.sort(fit[members])[np.count_nonzero(members) // 4]
    mean = weights @ inputs.embeddings / share
    closeness = space.background @ mean
    extent = (np.count_nonzero(closeness >= lower_quartile) + 1) / (len(closeness) + 2)
    deviation = np.sqrt(extent * (inputs.weights @ inputs.weights))
    if 0.75 * share < max(MIN_ENRICHMENT * extent, extent + 3 * deviation):
        return None
    if cohesion < _least_cohesion(extent, space.dimensions):
        return None
    length = float(np.linalg.norm(mean))
    # A new input gets the benefit of a random cosine's deviation, since it does fire the neuron.
    strict = MIN_FIT * cohesion / length
    floor = max(strict - space.dimensions**-0.5, strict / 2)
    return Concept(members, share, cohesion, int(n_documents), mean / length, floor)


def _least_cohesion(extent: float, dimensions: float) -> float:
    """For a group that takes in the share ``extent`` of the corpus.

    Even among Gaussian noise, the inputs at the top of a direction have that direction in common.
    A neuron is such a direction, so a concept must have several times as much in common.
    """
    tail_mean = np.exp(-(special.ndtri(extent) ** 2) / 2) / np.sqrt(2 * np.pi) / extent
    shared = MIN_COHESION * tail_mean**2
    return float(shared / (shared + dimensions))
