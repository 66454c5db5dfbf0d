"""Decide which groups of strong inputs are concepts. Every array has a row for each neuron."""

from typing import NamedTuple

import numpy as np
from scipy import special

from ._batches import product
from ._partition import MAX_CONCEPTS, memberships
from ._space import ConceptSpace
from ._strong_inputs import StrongInputs, by_document

MIN_SHARE = 0.1
# An input is a stray if it fits its group less than this share as well as the average member.
MIN_FIT = 0.5
# Beyond this share from one document, a group is one passage with a few echoes elsewhere.
MAX_FROM_ONE = 0.8
# A concept is this many times as common among the strong inputs as in the corpus.
MIN_ENRICHMENT = 2.0
# The top of any direction is alike in that direction. A concept is this many times as alike.
MIN_COHESION = 2.0
# Together, a neuron's concepts must hold this share of its strong inputs.
MIN_COVERAGE = 0.5


class Concepts(NamedTuple):
    """Each neuron has ``MAX_CONCEPTS`` columns, largest first; those of no concept have share 0."""

    members: np.ndarray  # (n_neurons, n_inputs): each strong input's concept, or -1
    coverage: np.ndarray  # (n_neurons,): also where it is too low for any concept to count
    clarity: np.ndarray  # (n_neurons,)
    share: np.ndarray  # of the strong inputs' weight
    cohesion: np.ndarray  # the mean cosine of two members from different documents
    n_documents: np.ndarray
    floor: np.ndarray  # the cosine with the centre below which a new input is no member
    centres: np.ndarray  # (n_neurons, MAX_CONCEPTS, n_dimensions), in bytes and of any length

    @classmethod
    def none(cls, n_neurons: int, n_inputs: int, n_dimensions: int) -> "Concepts":
        shape = n_neurons, MAX_CONCEPTS
        return cls(
            members=np.full((n_neurons, n_inputs), -1, np.int8),
            coverage=np.zeros(n_neurons),
            clarity=np.zeros(n_neurons),
            share=np.zeros(shape),
            cohesion=np.zeros(shape),
            n_documents=np.zeros(shape, int),
            floor=np.zeros(shape),
            centres=np.zeros((*shape, n_dimensions), np.int8),
        )


def find_concepts(inputs: StrongInputs, space: ConceptSpace, groups: np.ndarray) -> Concepts:
    """The groups, without their strays, that recur across documents and beat chance."""
    weights = memberships(inputs, groups)
    # Each input's mean cosine with a group's inputs in other documents.
    fit = _ratio(product(inputs.cosines, weights), inputs.apart(weights))
    typical = _ratio(_column_sums(weights, fit), weights.sum(axis=1))
    weights *= fit > MIN_FIT * typical[:, None]

    sums, pairs = product(inputs.cosines, weights), inputs.apart(weights)
    between = _ratio(weights.mT @ sums, weights.mT @ pairs)
    cohesion = between.diagonal(axis1=1, axis2=2)
    shares = by_document(inputs.documents, weights)
    share, n_documents = shares.sum(axis=1), np.count_nonzero(shares, axis=1)
    means = _ratio(product(inputs.embeddings.mT, weights).mT, share[..., None])

    is_concept = (share >= MIN_SHARE) & (n_documents >= space.recipe.min_documents)
    is_concept &= shares.max(axis=1) <= MAX_FROM_ONE * share
    rows, numbers = np.nonzero(is_concept)
    members_fit = np.where(weights[rows, :, numbers] > 0, _ratio(sums, pairs)[rows, :, numbers], 9)
    extent = _extents(space, means[rows, numbers], members_fit)
    deviation = np.sqrt(extent * (inputs.weights**2).sum(axis=1)[rows])
    by_chance = np.maximum(MIN_ENRICHMENT * extent, extent + 3 * deviation)
    is_tight = cohesion[rows, numbers] >= _least_cohesion(extent, space.dimensions)
    is_concept[rows, numbers] = (0.75 * share[rows, numbers] >= by_chance) & is_tight

    coverage = (share * is_concept).sum(axis=1)
    share *= is_concept & (coverage[:, None] >= MIN_COVERAGE)
    order = np.argsort(-share, axis=1, kind="stable")
    each = np.arange(len(order))[:, None]
    is_member = ((weights > 0) & (share[:, None] > 0)).any(axis=2)
    # A new input gets the benefit of a random cosine's deviation, since it does fire the neuron.
    strict = MIN_FIT * _ratio(cohesion, np.linalg.norm(means, axis=2))
    floor = np.maximum(strict - space.dimensions**-0.5, strict / 2)
    # A byte changes a cosine by about 0.001, and a whole model's centres then fit in a profile.
    centres = np.rint(127 * _ratio(means, abs(means).max(axis=2, keepdims=True))).astype(np.int8)
    first_two = between[each[:, 0], order[:, 0], order[:, 1]]
    return Concepts(
        np.where(is_member, order.argsort(axis=1)[each, groups], -1),
        coverage,
        _clarity(share[each, order], cohesion[each, order], first_two),
        *(array[each, order] for array in (share, cohesion, n_documents, floor, centres)),
    )


def _ratio(sums: np.ndarray, totals: np.ndarray) -> np.ndarray:
    return sums / np.maximum(totals, 1e-9)


def _column_sums(weights: np.ndarray, values: np.ndarray) -> np.ndarray:
    return np.einsum("bik,bik->bk", weights, values)


def _extents(space: ConceptSpace, means: np.ndarray, fits: np.ndarray) -> np.ndarray:
    """The share of the corpus that is as close to a group as three quarters of its members are.

    ``fits`` are over 1 where an input is no member.
    """
    quartiles = np.count_nonzero(fits < 2, axis=1)[:, None] // 4
    lower_quartile = np.take_along_axis(np.sort(fits, axis=1), quartiles, 1)
    closeness = product(space.background, means.T).T
    return (np.count_nonzero(closeness >= lower_quartile, axis=1) + 1) / (closeness.shape[1] + 2)


def _least_cohesion(extent: np.ndarray, dimensions: float) -> np.ndarray:
    """For groups that take in the share ``extent`` of the corpus.

    Even among Gaussian noise, the inputs at the top of a direction have that direction in common.
    A neuron is such a direction, so a concept must have more in common than that.
    """
    tail_mean = np.exp(-(special.ndtri(extent) ** 2) / 2) / np.sqrt(2 * np.pi) / extent
    shared = MIN_COHESION * tail_mean**2
    return shared / (shared + dimensions)


def _clarity(share: np.ndarray, cohesion: np.ndarray, between: np.ndarray) -> np.ndarray:
    """How plainly a verdict shows: tight concepts that cover much and have little in common."""
    coverage = share.sum(axis=1)
    balance = _ratio(4 * share[:, 1], coverage).clip(max=1)
    gap = cohesion[:, :2].min(axis=1) - between.clip(min=0)
    return (coverage * np.where(share[:, 1] > 0, balance * gap, cohesion[:, 0])).clip(min=0)
