"""Choose the cells in which one end of one neuron is often strong, group them, and test them."""

from typing import NamedTuple

import numpy as np

from ..._utils import kernel
from .._linkage import average_linkage
from ._firings import RANGE_SHARE
from ._inputs import BYTE_ONE, RangeInputs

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
    """One end's concepts, of which those of the peak come first."""

    cells: np.ndarray  # the cells that belong to a concept, ascending
    owners: np.ndarray  # the concept of each of those
    # For each concept, on the documents that did not choose its cells:
    n_tested: np.ndarray  # the inputs in it
    n_hits: np.ndarray  # those of them on which the neuron is strong
    is_tested: np.ndarray  # (n_cells, N_FOLDS): whether a fold's inputs in a cell are in a concept


def group_cells(
    inputs: RangeInputs, places: np.ndarray, peak_directions: np.ndarray, min_documents: int
) -> Grouped:
    """Return the concepts of a neuron, as groups of the cells in which it is often strong.

    ``places`` are the indices of its strong inputs among the layer's ``inputs``.
    ``peak_directions``, (n_peak, n_dimensions), are the unit centres of its peak's concepts, which
    come first. Any other must recur in ``min_documents`` folds of the documents, or in all of them.

    The result has the indices of the ``cells`` in any concept, and the concept of each as
    ``owners``. On documents that did not choose its cells, a concept has ``n_tested`` inputs, of
    which ``n_hits`` are strong. The mask ``is_tested``, (n_cells, N_FOLDS), marks the cells that
    the other folds put in a concept.
    """
    counts = inputs.counts(places)
    rate = min(len(places) / len(inputs.cells), RANGE_SHARE)
    cells, is_chosen, is_tested = _chosen_cells(counts, inputs.sizes, MIN_RATE * rate / RANGE_SHARE)
    n_strong = counts[cells].sum(axis=1)
    n_peak = len(peak_directions)
    groups = _groups(inputs, cells, n_strong, peak_directions)

    n_groups = n_peak + len(cells)
    sizes = np.bincount(groups, np.where(is_chosen, n_strong, 0), n_groups)
    n_hits = np.bincount(groups, counts[cells].sum(axis=1, where=is_tested), n_groups)
    n_tested = np.bincount(groups, inputs.sizes[cells].sum(axis=1, where=is_tested), n_groups)
    # Folds hold different documents, so a group that is right in several of them recurs.
    right_cells, right_folds = np.nonzero(is_tested & (counts[cells] > 0))
    is_right = np.zeros((n_groups, counts.shape[1]), bool)
    is_right[groups[right_cells], right_folds] = True
    recurs = is_right.sum(axis=1) >= min(min_documents, counts.shape[1])

    is_concept = (sizes >= MIN_RANGE_SHARE * len(places)) & (n_hits >= MIN_LIFT * rate * n_tested)
    others = n_peak + np.flatnonzero((is_concept & recurs & (sizes > 0))[n_peak:])
    largest = others[np.argsort(-sizes[others], kind="stable")][:MAX_RANGE_CONCEPTS]
    kept = np.concatenate([np.arange(n_peak), largest])
    numbers = np.full(n_groups, -1)
    numbers[kept] = np.arange(len(kept))
    owners = numbers[groups]

    in_concept = np.zeros(counts.shape, bool)
    in_concept[cells] = is_tested & (owners >= 0)[:, None]
    is_kept = is_chosen & (owners >= 0)
    return Grouped(cells[is_kept], owners[is_kept], n_tested[kept], n_hits[kept], in_concept)


def _chosen_cells(
    counts: np.ndarray, sizes: np.ndarray, min_rate: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the ascending cells that all documents or all but one fold choose, and two masks.

    ``counts`` and ``sizes``, each (n_cells, N_FOLDS), count a neuron's strong inputs and all
    inputs. A cell is chosen if it has a few strong inputs, and they make up the share ``min_rate``
    of it. The cells are returned as indices, and at most ``MAX_GROUPED`` of them. The first mask,
    (n_chosen,), marks the choice of all documents. The second, (n_chosen, N_FOLDS), marks that of
    all but each fold.
    """
    n_strong = counts.sum(axis=1)
    cells = np.flatnonzero(n_strong >= MIN_STRONG)
    n_strong, n_inputs = n_strong[cells], sizes[cells].sum(axis=1) + PRIOR_INPUTS
    is_chosen = n_strong >= min_rate * n_inputs
    n_strong_without = n_strong[:, None] - counts[cells]
    n_inputs_without = n_inputs[:, None] - sizes[cells]
    is_tested = (n_strong_without >= MIN_STRONG) & (n_strong_without >= min_rate * n_inputs_without)

    relevant = np.flatnonzero(is_chosen | is_tested.any(axis=1))
    if len(relevant) > MAX_GROUPED:
        merit = n_strong[relevant] ** 2 / n_inputs[relevant]
        relevant = np.sort(relevant[np.argsort(-merit, kind="stable")[:MAX_GROUPED]])
    return cells[relevant], is_chosen[relevant], is_tested[relevant]


def _groups(
    inputs: RangeInputs, cells: np.ndarray, weights: np.ndarray, peak_directions: np.ndarray
) -> np.ndarray:
    """Return each cell's group: the index of a concept of the peak, or else a number beyond those.

    ``cells`` are indices among the cells of ``inputs``, and ``weights`` their numbers of strong
    inputs. ``peak_directions``, (n_peak, n_dimensions), are the unit centres of the peak's
    concepts. The result has the shape of ``cells``, and its numbers have gaps. A group that is like
    several concepts of the peak is shared out among them, cell by cell.
    """
    n_peak = len(peak_directions)
    cosines = np.empty((1, len(cells), len(cells)))
    _gather_cosines(inputs.cosines, cells, cosines[0])
    clusters = average_linkage(cosines, RELATED * BYTE_ONE)[0]
    if not n_peak:
        return clusters

    to_peak = inputs.directions[cells] @ peak_directions.T
    sums = np.zeros(to_peak.shape)
    np.add.at(sums, clusters, to_peak * weights[:, None])
    totals = np.bincount(clusters, weights, len(cells))
    is_like = (sums >= LIKE_PEAK * totals[:, None])[clusters]
    nearest = np.where(is_like, to_peak, -np.inf).argmax(axis=1)
    return np.where(is_like.any(axis=1), nearest, n_peak + clusters)


@kernel
def _gather_cosines(cosines: np.ndarray, cells: np.ndarray, gathered: np.ndarray) -> None:
    """Fill ``gathered`` with the rows and the columns ``cells`` of ``cosines``.

    ``cells`` are indices into the square matrix ``cosines``, and ``gathered`` has the shape
    (len(cells), len(cells)).
    """
    for i in range(len(cells)):
        row = cosines[cells[i]]
        for j in range(len(cells)):
            gathered[i, j] = row[cells[j]]
