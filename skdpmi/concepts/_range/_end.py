"""All that is kept of the range of one end of one neuron.

A model has tens of thousands of ends. Each is one call of a kernel, so that threads can share them.
"""

from typing import NamedTuple

import numpy as np

from ..._utils import add_to, allocating, dot, kernel, prefetch, short_kernel
from ._grouping import Grouped, group_cells
from ._inputs import Layer
from ._log import NeuronFirings

# This many of a concept's strong inputs are drawn as its examples.
N_EXAMPLES = 6
# A description is proposed on this many of a concept's inputs, and tested on as many others.
N_MEMBERS = 20
# An input's code is fetched from memory this many inputs before it is needed.
PLACES_AHEAD = 8


class Peak(NamedTuple):
    """The concepts of one end's peak."""

    directions: np.ndarray  # (n_peak, n_dimensions): their centres, at unit length
    floors: np.ndarray  # (n_peak,): the least cosine of a member
    documents: np.ndarray  # those of the inputs that defined them
    background_cosines: np.ndarray  # (n_peak, n_background): with the layer's ``background``


class EndRange(NamedTuple):
    """One end's concepts, those of its peak first. An input is named by its place; -1 is none."""

    owners: np.ndarray  # (n_cells,): each cell's concept, or -1
    n_strong: np.ndarray  # (n_concepts,), as are the next four: its strong inputs
    n_documents: np.ndarray  # that those lie in
    cohesion: np.ndarray  # the mean cosine of two of them
    n_hits: np.ndarray  # its strong inputs in the documents that did not define it
    n_misses: np.ndarray  # its other inputs there, which is in part an estimate
    members: np.ndarray  # (2 * n_concepts, N_MEMBERS): from two halves of the documents, in turn
    examples: np.ndarray  # (n_concepts, N_EXAMPLES): indices into the firings' ``values``
    spread: float  # how unlike one another all strong inputs are, from 0 to 1


class _Summary(NamedTuple):
    """The fields of ``EndRange`` that come from the sums of the strong inputs' vectors."""

    sizes: np.ndarray
    n_documents: np.ndarray
    cohesion: np.ndarray
    spread: float


@allocating
def end_range(layer: Layer, firings: NeuronFirings, peak: Peak, min_documents: int) -> EndRange:
    """Return the concepts of one end of a neuron, with their tests and their examples.

    ``firings`` says on which inputs of the ``layer`` the neuron is strong, and ``peak`` has the
    concepts that its peak gave. Any further one must recur in ``min_documents`` folds of the
    documents, or in all of them.
    """
    places = firings.places
    by_peak = np.full(len(places), -1, np.int8)
    if len(peak.floors):
        _fit_to_peak(layer, places, peak, np.zeros(len(peak.floors), np.float32), by_peak)
    grouped = group_cells(layer, places, by_peak, peak.directions, min_documents)
    n_concepts = len(grouped.n_hits)

    concept_of_place = np.full(len(layer.cells), -1, np.int8)
    halves = np.full(len(places), -1, np.int8)
    for number, place in enumerate(places):
        concept = by_peak[number] if by_peak[number] >= 0 else grouped.owners[layer.cells[place]]
        concept_of_place[place] = concept
        if concept >= 0:
            halves[number] = 2 * concept + layer.folds[place] % 2
    members = _spread_over(halves, 2 * n_concepts, N_MEMBERS)
    for half in members:
        for slot, number in enumerate(half):
            half[slot] = places[number] if number >= 0 else -1
    valued_concepts = np.full(len(firings.valued_places), -1, np.int8)
    for number, place in enumerate(firings.valued_places):
        valued_concepts[number] = concept_of_place[place]

    summary = _summary(layer, places, concept_of_place, n_concepts)
    n_hits, n_misses = _tested(layer, places, by_peak, peak, grouped)
    return EndRange(
        owners=grouped.owners,
        n_strong=summary.sizes,
        n_documents=summary.n_documents,
        cohesion=summary.cohesion,
        n_hits=n_hits,
        n_misses=n_misses,
        members=members,
        examples=_spread_over(valued_concepts, n_concepts, N_EXAMPLES),
        spread=summary.spread,
    )


@kernel
def _fit_to_peak(
    layer: Layer, places: np.ndarray, peak: Peak, cosines: np.ndarray, concepts: np.ndarray
) -> None:
    """Fill ``concepts`` with the nearest of the ``peak`` that each of ``places`` fits, or -1.

    ``cosines`` is room for a float32 for each concept.
    """
    for number, place in enumerate(places):
        prefetch(layer.codes[places[min(number + PLACES_AHEAD, len(places) - 1)]])
        for concept in range(len(cosines)):
            product = dot(layer.codes[place], peak.directions[concept])
            cosines[concept] = product * layer.scales[place]
        concepts[number] = _nearest_fitting(cosines, peak.floors)


@allocating
def _summary(
    layer: Layer, places: np.ndarray, concept_of_place: np.ndarray, n_concepts: int
) -> _Summary:
    """Return each concept's number of ``places`` and of documents, its cohesion, and the spread."""
    # The last row is of the places that are in no concept.
    sizes, n_documents = np.zeros(n_concepts + 1), np.zeros(n_concepts + 1)
    sums = np.zeros((n_concepts + 1, layer.codes.shape[1]), np.float32)
    _sum_by_concept(layer, places, concept_of_place, sums)
    found_in = np.zeros(layer.n_documents, np.int32)  # a bit for each concept
    for place in places:
        row = concept_of_place[place] if concept_of_place[place] >= 0 else n_concepts
        sizes[row] += 1
        if not found_in[layer.documents[place]] & (1 << row):
            found_in[layer.documents[place]] |= 1 << row
            n_documents[row] += 1

    cohesion = np.zeros(n_concepts)
    for concept in range(n_concepts):
        cohesion[concept] = _mean_cosine(sums[concept], sizes[concept])
        add_to(sums[-1], sums[concept], np.float32(1))
    # The embedding was centred on a few documents. What all inputs still share is taken away, or
    # the luck of that choice would count for the neurons that happen to lean the same way.
    shared = 2 * dot(sums[-1], layer.mean) / max(len(places), 1) - dot(layer.mean, layer.mean)
    spread = 1 - (_mean_cosine(sums[-1], float(len(places))) - float(shared))
    return _Summary(sizes[:-1], n_documents[:-1], cohesion, min(1.0, max(0.0, spread)))


@kernel
def _sum_by_concept(
    layer: Layer, places: np.ndarray, concept_of_place: np.ndarray, sums: np.ndarray
) -> None:
    """Add the unit vector at each of ``places`` to its concept's row of ``sums``; -1 is last."""
    for number, place in enumerate(places):
        prefetch(layer.codes[places[min(number + PLACES_AHEAD, len(places) - 1)]])
        add_to(sums[concept_of_place[place]], layer.codes[place], layer.scales[place])


@kernel
def _mean_cosine(total: np.ndarray, size: float) -> float:
    """Return the mean cosine of two of ``size`` unit vectors, whose sum is ``total``."""
    # The squared length of a sum is 1 for each vector, plus the cosine of every pair.
    return (float(dot(total, total)) - size) / max(size * (size - 1), 1)


@allocating
def _tested(
    layer: Layer, places: np.ndarray, by_peak: np.ndarray, peak: Peak, grouped: Grouped
) -> tuple[np.ndarray, np.ndarray]:
    """Return each concept's strong inputs and its others, in documents that did not define it.

    ``grouped`` has counted them by their cells. But an input that fits a concept of the ``peak``
    goes there, so it is moved, unless its document helped to define those concepts. ``by_peak`` has
    that concept, or -1, for each of the strong ``places``. The background stands for all others.
    """
    n_hits, n_misses = np.zeros(len(grouped.n_hits)), np.zeros(len(grouped.n_hits))
    for concept in range(len(n_hits)):
        n_hits[concept] = grouped.n_hits[concept]
        n_misses[concept] = grouped.n_tested[concept] - grouped.n_hits[concept]
    is_defining = np.zeros(layer.n_documents, np.bool_)
    for document in peak.documents:
        is_defining[document] = True

    is_strong = np.zeros(len(layer.cells), np.bool_)
    for number, place in enumerate(places):
        is_strong[place] = True
        if by_peak[number] >= 0 and not is_defining[layer.documents[place]]:
            earlier = grouped.tested_owners[layer.cells[place], layer.folds[place]]
            _move(n_hits, earlier, by_peak[number], 1.0)

    _move_misses(layer, peak, grouped, is_strong, is_defining, n_misses)
    return n_hits, n_misses


@kernel
def _move_misses(
    layer: Layer,
    peak: Peak,
    grouped: Grouped,
    is_strong: np.ndarray,
    is_defining: np.ndarray,
    n_misses: np.ndarray,
) -> None:
    """Move, within ``n_misses``, the other inputs that fit a concept of the ``peak`` to that one.

    The masks mark the places that are strong, and the documents that defined the peak's concepts.
    """
    weight = len(layer.cells) / len(layer.background)
    for number, place in enumerate(layer.background):
        concept = _nearest_fitting(peak.background_cosines[:, number], peak.floors)
        if concept >= 0 and not is_strong[place] and not is_defining[layer.documents[place]]:
            earlier = grouped.tested_owners[layer.cells[place], layer.folds[place]]
            _move(n_misses, earlier, concept, weight)


@short_kernel
def _move(counts: np.ndarray, earlier: int, concept: int, weight: float) -> None:
    """Move ``weight`` in ``counts`` to a ``concept``, from the ``earlier`` one, or -1 for none."""
    counts[concept] += weight
    if earlier >= 0:
        counts[earlier] = max(0.0, counts[earlier] - weight)


@allocating
def _spread_over(groups: np.ndarray, n_groups: int, n_drawn: int) -> np.ndarray:
    """Return indices of (n_groups, n_drawn) into ``groups``, evenly spaced within each group.

    ``groups`` has each input's group, or -1 for none. A small group is padded with -1. The passages
    come in a random order, so every input is as likely to be drawn as any other, and a passage
    gives two only if it holds a large share of the group.
    """
    sizes = np.zeros(n_groups, np.int64)
    for group in groups:
        if group >= 0:
            sizes[group] += 1
    drawn = np.full((n_groups, n_drawn), -1, np.int32)
    n_seen, n_taken = np.zeros(n_groups, np.int64), np.zeros(n_groups, np.int64)
    for index, group in enumerate(groups):
        if group < 0 or n_taken[group] == n_drawn:
            continue
        n_seen[group] += 1
        # Whether this input holds the middle of the next of n_drawn equal stretches.
        if 2 * n_drawn * n_seen[group] > (2 * n_taken[group] + 1) * sizes[group]:
            drawn[group, n_taken[group]] = index
            n_taken[group] += 1
    return drawn


@short_kernel
def _nearest_fitting(cosines: np.ndarray, floors: np.ndarray) -> int:
    """Return the index of the highest of some ``cosines`` that reach their ``floors``, or -1.

    This is how ``Split`` gives an input to a concept of the peak.
    """
    nearest, highest = -1, np.float32(0)
    for concept in range(len(floors)):
        if cosines[concept] >= max(highest, floors[concept]):
            nearest, highest = concept, cosines[concept]
    return nearest
