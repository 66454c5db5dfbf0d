"""All that is kept of the range of one end of one neuron."""

from typing import NamedTuple

import numpy as np

from ..._utils import kernel
from ._firings import NeuronFirings
from ._grouping import group_cells
from ._inputs import RangeInputs

# This many of a concept's strong inputs are drawn as its examples.
N_EXAMPLES = 6
# A description is proposed on this many of a concept's inputs, and tested on as many others.
N_MEMBERS = 20


class Peak(NamedTuple):
    """The concepts of one end's peak."""

    directions: np.ndarray  # (n_peak, n_dimensions): their centres, at unit length
    floors: np.ndarray  # (n_peak,): the least cosine of a member


class EndRange(NamedTuple):
    """All arrays but the last run over the end's concepts, those of its peak first."""

    range_share: np.ndarray
    precision: np.ndarray  # NaN where no unseen input lay in its cells
    cohesion: np.ndarray
    n_documents: np.ndarray
    n_cells: np.ndarray
    # (n_concepts, 2, N_MEMBERS): strong inputs from two halves of the documents; -1 is none.
    members: np.ndarray
    examples: np.ndarray  # (n_concepts, N_EXAMPLES): observations, strongest first; -1 is none
    example_values: np.ndarray
    cells: np.ndarray  # those of the first concept, then those of the second, and so on
    explained: float
    spread: float


def end_range(
    inputs: RangeInputs, firings: NeuronFirings, peak: Peak, min_documents: int
) -> EndRange:
    """Return the concepts of one end of a neuron, those of its ``peak`` first.

    ``inputs`` are the layer's, cut into cells. ``firings`` says on which of them the neuron is
    strong, and ``peak`` has the centres and least cosines of the concepts that its peak gave. Any
    further concept must recur in ``min_documents`` folds of the documents, or in all of them.

    For each concept, the result has its ``range_share`` of the strong inputs, its ``precision`` on
    unseen documents, ``cohesion``, ``n_documents``, ``n_cells`` and ``cells``. Its ``members`` and
    ``examples`` are indices of observations, padded with -1. ``explained`` is the share of strong
    inputs in any concept on unseen documents, and ``spread`` is 1 less their mean cosine.
    """
    places = firings.places
    grouped = group_cells(inputs, places, peak.directions, min_documents)
    n_concepts = len(grouped.n_tested)
    owner_of_cell = np.full(len(inputs.centres), -1, np.int8)
    owner_of_cell[grouped.cells] = grouped.owners

    # The last row of the sums is for the strong inputs that are in no concept.
    concepts = owner_of_cell[inputs.cells[places]]
    sums = np.zeros((n_concepts + 1, inputs.codes.shape[1]), np.float32)
    _assign(inputs.codes, places, peak.directions, peak.floors, concepts, sums)
    sizes = np.bincount(concepts[concepts >= 0], minlength=n_concepts)

    valued_concepts = concepts[places.searchsorted(firings.valued_places)]
    examples, values = _examples(inputs, firings, valued_concepts, n_concepts)

    n_strong = max(len(places), 1)
    is_explained = grouped.is_tested[inputs.cells[places], inputs.folds[places]]
    was_tested = grouped.n_tested > 0
    return EndRange(
        range_share=sizes / n_strong,
        precision=np.where(was_tested, grouped.n_hits / grouped.n_tested.clip(min=1), np.nan),
        cohesion=_mean_cosine(sums[:-1], sizes),
        n_documents=_n_documents(concepts, inputs.documents[places], n_concepts),
        n_cells=np.bincount(grouped.owners, minlength=n_concepts),
        members=_members(inputs, places, concepts, n_concepts),
        examples=examples,
        example_values=values,
        cells=grouped.cells[np.argsort(grouped.owners, kind="stable")].astype(np.uint16),
        explained=np.count_nonzero(is_explained) / n_strong,
        spread=float(np.clip(1 - _mean_cosine(sums.sum(axis=0), len(places)), 0, 1)),
    )


def _mean_cosine(sums: np.ndarray, sizes: np.ndarray | int) -> np.ndarray:
    """Return the mean cosine of two different members, for each of some groups of unit vectors.

    ``sums``, (..., n_dimensions), has the sum of each group's vectors, and ``sizes`` their number.
    The result has the shape of ``sizes``.
    """
    # The squared length of a sum is 1 for each vector, plus the cosine of every pair.
    return ((sums.astype(float) ** 2).sum(axis=-1) - sizes) / np.maximum(sizes * (sizes - 1), 1)


def _n_documents(concepts: np.ndarray, documents: np.ndarray, n_concepts: int) -> np.ndarray:
    """Return the number of distinct documents in each concept, of shape (n_concepts,).

    ``concepts`` and ``documents``, each (n_inputs,), number each input's concept, or -1 for none,
    and its document.
    """
    has_document = np.zeros((n_concepts + 1, documents.max(initial=0) + 1), bool)
    has_document[concepts, documents] = True  # -1, for no concept, lands on the extra row
    return np.count_nonzero(has_document[:-1], axis=1)


def _members(
    inputs: RangeInputs, places: np.ndarray, concepts: np.ndarray, n_concepts: int
) -> np.ndarray:
    """Return observations of shape (n_concepts, 2, N_MEMBERS), spread over each concept and half.

    ``places`` are the indices among ``inputs`` of a neuron's strong inputs, and ``concepts`` has
    the concept of each, or -1. The second axis is the half of the documents. The result holds
    indices of observations in the corpus, padded with -1.
    """
    keys = np.where(concepts < 0, 2 * n_concepts, 2 * concepts + inputs.folds[places] % 2)
    drawn = _spread_over(keys, 2 * n_concepts, N_MEMBERS)
    members = np.append(inputs.observations[places], -1)[drawn]
    return members.reshape(n_concepts, 2, N_MEMBERS)


def _spread_over(groups: np.ndarray, n_groups: int, n_drawn: int) -> np.ndarray:
    """Return indices of (n_groups, n_drawn) into ``groups``, evenly spaced within each group.

    ``groups`` has each input's group, or ``n_groups`` for none. A small group is padded with -1.
    The passages come in a random order, so every input is as likely to be drawn as any other, and
    a passage gives two only if it holds a large share of the group.
    """
    order = np.argsort(groups.astype(np.uint8), kind="stable")
    counts = np.bincount(groups, minlength=n_groups + 1)[:-1, None]
    starts = counts.cumsum(axis=0) - counts
    steps = np.arange(n_drawn)
    # The middle of each of n_drawn equal stretches.
    ranks = (2 * steps + 1) * np.maximum(counts, n_drawn) // (2 * n_drawn)
    return np.append(order, -1)[np.where(steps < counts, starts + ranks, -1)]


def _examples(
    inputs: RangeInputs, firings: NeuronFirings, concepts: np.ndarray, n_concepts: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return each concept's examples and their values, both of shape (n_concepts, N_EXAMPLES).

    ``firings.valued_places`` are the indices among ``inputs`` of the strong inputs whose
    activations were kept, and ``concepts`` has the concept of each, or -1. The examples are indices
    of observations in the corpus, strongest first; none is -1, with a value of 0. Values are those
    of ``firings``, and so negated at a negative end.
    """
    drawn = _spread_over(np.where(concepts < 0, n_concepts, concepts), n_concepts, N_EXAMPLES)
    examples = np.append(inputs.observations[firings.valued_places], -1)[drawn]
    values = np.append(firings.values, np.float32(0))[drawn]
    strongest_first = np.argsort(np.where(examples < 0, np.inf, -values), axis=1, kind="stable")
    rows = np.arange(n_concepts)[:, None]
    return examples[rows, strongest_first], values[rows, strongest_first]


@kernel
def _assign(
    codes: np.ndarray,
    places: np.ndarray,
    directions: np.ndarray,
    floors: np.ndarray,
    concepts: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Give each of ``places`` to the nearest concept of the peak that it fits, as ``Split`` does.

    ``places`` are indices into ``codes``, the (n_inputs, n_dimensions) embeddings in bytes.
    ``directions``, (n_peak, n_dimensions), are the peak's centres at unit length, and an input fits
    one if their cosine reaches its entry of ``floors``.

    ``concepts`` has an entry for each place, and changes in place. An input that fits no centre
    keeps its entry, which is its cell's concept or -1. Its unit vector is then added to its
    concept's row of ``sums``, (n_concepts + 1, n_dimensions), whose last row is for -1.
    """
    for number in range(len(places)):
        code = codes[places[number]]
        squared_length = np.float32(0)
        for dimension in range(len(code)):
            squared_length += np.float32(code[dimension]) ** 2
        scale = np.float32(1) / np.sqrt(max(squared_length, np.float32(1)))

        nearest = np.float32(0)
        for concept in range(len(directions)):
            product = np.float32(0)
            for dimension in range(len(code)):
                product += np.float32(code[dimension]) * directions[concept, dimension]
            if product * scale >= max(nearest, floors[concept]):
                nearest = product * scale
                concepts[number] = concept

        total = sums[concepts[number]]
        for dimension in range(len(code)):
            total[dimension] += scale * np.float32(code[dimension])
