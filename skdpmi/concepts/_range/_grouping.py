"""Choose the cells in which one end of one neuron is often strong, and group them into concepts."""

from typing import NamedTuple

import numpy as np

from ..._utils import allocating, dot, kernel, prefetch
from .._linkage import cluster
from ._firings import RANGE_SHARE
from ._inputs import BYTE_ONE, N_FOLDS, Layer

# A cell is chosen if the neuron is strong on at least this many of its inputs,
MIN_STRONG = 2
# and on this share of them, when it counts as having this many more. A neuron that fires on less
# than its 3% needs a share that is lower in proportion.
MIN_RATE = 0.18
PRIOR_INPUTS = 2
# Grouping costs the square of the number of cells, so only this many of the best take part.
MAX_GROUPED = 300
# Groups of cells join while the mean cosine of their centres is above this.
RELATED = 0.12
# A concept of the peak takes in a group whose cells have this mean cosine with its centre.
LIKE_PEAK = 0.2
# Any other group is a concept if it holds this share of the strong inputs, and if on unseen
# documents the neuron is strong in it this many times as often as anywhere.
MIN_RANGE_SHARE = 0.01
MIN_LIFT = 3.0
# An end has at most this many concepts besides those of its peak.
MAX_RANGE_CONCEPTS = 20


class Grouped(NamedTuple):
    """One end's concepts, of which those of the peak come first. A concept of -1 is none."""

    owners: np.ndarray  # (n_cells,): each cell's concept
    tested_owners: np.ndarray  # (n_cells, N_FOLDS): the concept that the other folds give it
    # For each concept, in its cells and on the documents that did not choose those:
    n_tested: np.ndarray  # the inputs
    n_hits: np.ndarray  # those of them on which the neuron is strong


class Counts(NamedTuple):
    """The inputs of each cell on which one neuron is strong."""

    by_fold: np.ndarray  # (n_cells, N_FOLDS)
    total: np.ndarray  # (n_cells,)
    free: np.ndarray  # (n_cells,): those that fit no concept of the peak


class Chosen(NamedTuple):
    """The cells that all documents choose for a neuron, or all but those of one fold."""

    cells: np.ndarray  # the indices of the best
    by_all: np.ndarray  # (n_cells,): whether all documents together choose a cell
    by_others: np.ndarray  # (n_cells, N_FOLDS): whether all but each fold do


class Tallies(NamedTuple):
    """What speaks for each group of cells."""

    n_free: np.ndarray  # its strong inputs that fit no concept of the peak
    n_tested: np.ndarray  # as in ``Grouped``
    n_hits: np.ndarray
    is_right: np.ndarray  # (n_groups, N_FOLDS): whether it has a hit in each fold


@allocating
def group_cells(
    layer: Layer, places: np.ndarray, by_peak: np.ndarray, peak: np.ndarray, min_documents: int
) -> Grouped:
    """Return the concepts of a neuron, as groups of the cells in which it is often strong.

    ``places`` are its strong inputs in the ``layer``. ``peak``, (n_peak, n_dimensions), has the
    unit centres of its peak's concepts, which come first, and ``by_peak`` the one that each place
    fits, or -1. Any other concept must recur in ``min_documents`` folds, or in all of them.
    """
    rate = min(len(places) / len(layer.cells), RANGE_SHARE)
    counts = _counts(layer, places, by_peak)
    chosen = _chosen(counts, layer.sizes, MIN_RATE * rate / RANGE_SHARE)
    groups = _groups(layer, chosen.cells, counts.total, peak)
    tallies = _tallies(chosen, counts, layer.sizes, groups, len(peak) + len(groups))
    kept = _concepts_among(tallies, len(peak), len(places), rate, min(min_documents, N_FOLDS))

    grouped = Grouped(
        owners=np.full(len(layer.sizes), -1, np.int8),
        tested_owners=np.full(layer.sizes.shape, -1, np.int8),
        n_tested=np.zeros(len(kept)),
        n_hits=np.zeros(len(kept)),
    )
    concept_of_group = np.full(len(tallies.n_free), -1, np.int8)
    for concept, group in enumerate(kept):
        concept_of_group[group] = concept
        grouped.n_tested[concept] = tallies.n_tested[group]
        grouped.n_hits[concept] = tallies.n_hits[group]
    for number, cell in enumerate(chosen.cells):
        if chosen.by_all[cell]:
            grouped.owners[cell] = concept_of_group[groups[number]]
        for fold in range(N_FOLDS):
            if chosen.by_others[cell, fold]:
                grouped.tested_owners[cell, fold] = concept_of_group[groups[number]]
    return grouped


@allocating
def _counts(layer: Layer, places: np.ndarray, by_peak: np.ndarray) -> Counts:
    """Return how many of ``places`` lie in each cell. Those with a ``by_peak`` of -1 are free."""
    counts = Counts(
        by_fold=np.zeros(layer.sizes.shape, np.int32),
        total=np.zeros(len(layer.sizes)),
        free=np.zeros(len(layer.sizes)),
    )
    for number, place in enumerate(places):
        cell = layer.cells[place]
        counts.by_fold[cell, layer.folds[place]] += 1
        counts.total[cell] += 1
        if by_peak[number] < 0:
            counts.free[cell] += 1
    return counts


@allocating
def _chosen(counts: Counts, sizes: np.ndarray, min_rate: float) -> Chosen:
    """Return the cells that have a few strong inputs, which make up the share ``min_rate`` of them.

    ``sizes``, (n_cells, N_FOLDS), counts all inputs.
    """
    by_all = np.zeros(len(sizes), np.bool_)
    by_others = np.zeros(sizes.shape, np.bool_)
    merits = np.zeros(len(sizes))
    for cell, n_strong in enumerate(counts.total):
        if n_strong < MIN_STRONG:
            continue
        n_inputs = PRIOR_INPUTS
        for fold in range(N_FOLDS):
            n_inputs += sizes[cell, fold]
        by_all[cell] = n_strong >= min_rate * n_inputs
        is_ever_chosen = by_all[cell]
        for fold in range(N_FOLDS):
            n_needed = max(MIN_STRONG, min_rate * (n_inputs - sizes[cell, fold]))
            by_others[cell, fold] = n_strong - counts.by_fold[cell, fold] >= n_needed
            is_ever_chosen |= by_others[cell, fold]
        if is_ever_chosen:
            merits[cell] = n_strong * n_strong / n_inputs
    return Chosen(_largest_first(merits)[:MAX_GROUPED], by_all, by_others)


@allocating
def _groups(layer: Layer, cells: np.ndarray, n_strong: np.ndarray, peak: np.ndarray) -> np.ndarray:
    """Return the group of each of ``cells``: a concept of the ``peak``, or a number beyond those.

    ``n_strong`` counts the strong inputs of all cells. The numbers have gaps. A group that is like
    several concepts of the peak is shared out among them, cell by cell.
    """
    clusters = _clusters(layer.cosines, cells)
    to_peak = np.zeros((len(cells), len(peak)))
    # By cluster, how far the cosines of its strong inputs' cells exceed what is needed.
    surplus = np.zeros((len(cells), len(peak)))
    for number, cell in enumerate(cells):
        for concept in range(len(peak)):
            to_peak[number, concept] = dot(layer.directions[cell], peak[concept])
            excess = to_peak[number, concept] - LIKE_PEAK
            surplus[clusters[number], concept] += n_strong[cell] * excess

    groups = np.zeros(len(cells), np.int64)
    for number in range(len(cells)):
        groups[number] = len(peak) + clusters[number]
        nearest = -np.inf
        for concept in range(len(peak)):
            if surplus[clusters[number], concept] >= 0 and to_peak[number, concept] > nearest:
                nearest = to_peak[number, concept]
                groups[number] = concept
    return groups


@allocating
def _clusters(cosines: np.ndarray, cells: np.ndarray) -> np.ndarray:
    """Return the cluster of each of ``cells``, given the ``cosines`` of all pairs of cells.

    A cluster goes by the position of its first member.
    """
    means = np.empty((len(cells), len(cells)))
    _fill_pairs(cosines, cells, means)
    clusters = np.arange(len(cells))
    chain = np.zeros(len(cells), np.int64)
    cluster(means, RELATED * BYTE_ONE, clusters, np.ones(len(cells)), chain)
    return clusters


@kernel
def _fill_pairs(cosines: np.ndarray, cells: np.ndarray, pairs: np.ndarray) -> None:
    """Fill the square matrix ``pairs`` with the rows and columns ``cells`` of ``cosines``."""
    for number, cell in enumerate(cells):
        prefetch(cosines[cells[min(number + 1, len(cells) - 1)]])
        for other in range(len(cells)):
            pairs[number, other] = cosines[cell, np.uint64(cells[other])]


@allocating
def _tallies(
    chosen: Chosen, counts: Counts, sizes: np.ndarray, groups: np.ndarray, n_groups: int
) -> Tallies:
    """Return the tallies of ``n_groups``, among which ``groups`` has that of each chosen cell."""
    tallies = Tallies(
        n_free=np.zeros(n_groups),
        n_tested=np.zeros(n_groups),
        n_hits=np.zeros(n_groups),
        is_right=np.zeros((n_groups, N_FOLDS), np.bool_),
    )
    for number, cell in enumerate(chosen.cells):
        group = groups[number]
        if chosen.by_all[cell]:
            tallies.n_free[group] += counts.free[cell]
        for fold in range(N_FOLDS):
            if chosen.by_others[cell, fold]:
                tallies.n_tested[group] += sizes[cell, fold]
                tallies.n_hits[group] += counts.by_fold[cell, fold]
                tallies.is_right[group, fold] |= counts.by_fold[cell, fold] > 0
    return tallies


@allocating
def _concepts_among(
    tallies: Tallies, n_peak: int, n_strong: int, rate: float, min_folds: int
) -> np.ndarray:
    """Return the groups that are concepts: the first ``n_peak``, and then others, largest first.

    The neuron has ``n_strong`` strong inputs, which are the share ``rate`` of all.
    """
    sizes = np.zeros(len(tallies.n_free))
    for group in range(len(sizes)):
        # Folds hold different documents, so a group that is right in several of them recurs.
        n_right = 0
        for fold in range(N_FOLDS):
            if tallies.is_right[group, fold]:
                n_right += 1
        is_large = tallies.n_free[group] >= MIN_RANGE_SHARE * n_strong
        is_precise = tallies.n_hits[group] >= MIN_LIFT * rate * tallies.n_tested[group]
        if group < n_peak:
            sizes[group] = np.inf
        elif is_large and is_precise and n_right >= min_folds:
            sizes[group] = tallies.n_free[group]
    return _largest_first(sizes)[: n_peak + MAX_RANGE_CONCEPTS]


@allocating
def _largest_first(values: np.ndarray) -> np.ndarray:
    """Return the indices of the ``values`` above 0, from the largest on. Ties keep their order."""
    order = np.zeros(len(values), np.int64)
    n_found = 0
    for index, value in enumerate(values):
        if value > 0:
            # Few are above 0, so an insertion sort will do.
            place = n_found
            while place > 0 and values[order[place - 1]] < value:
                order[place] = order[place - 1]
                place -= 1
            order[place] = index
            n_found += 1
    return order[:n_found]
