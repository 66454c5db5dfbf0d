"""The ranges of all ends of some neurons, as one table."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
from joblib import delayed
from sklearn.utils import gen_batches

from ..._utils import Columns, concatenate, threads
from .._embedding._whitener import unit_rows
from .._peak._classes import N_SAMPLED
from .._peak._ends import Ends
from .._peak._inputs import PeakInputs
from .._peak._judge import Judge
from .._peak._verdict import RARE
from ._end import N_MEMBERS, EndRange, Peak, end_range
from ._firings import RANGE_SHARE
from ._inputs import RangeInputs
from ._log import NeuronFirings, StrongInputs

# What a rare end counts as having: too little to group.
_SILENT = NeuronFirings(np.empty(0, np.int32), np.empty(0, np.int32), np.empty(0, np.float32))
# This many ends are worked on at once.
ENDS_AT_ONCE = 128


class Ranges(NamedTuple):
    """Every end's range, joined: neuron by neuron, and the main end first."""

    # ``range_share``, ``precision``, ``cohesion``, ``n_documents``, ``n_cells`` and ``cells`` as in
    # a ``ConceptTable``, and ``members``, ``examples`` and ``example_values`` as in ``Listed``.
    by_concept: Columns
    n_concepts: np.ndarray  # (n_neurons, n_ends)
    explained: np.ndarray  # likewise; NaN at a rare end
    spread: np.ndarray  # likewise
    # In the shape of ``Ends.observations``: each one's concept within its end, or -1.
    of_peak_inputs: np.ndarray


def with_range(peaks: PeakInputs, strong: StrongInputs, observations: np.ndarray) -> PeakInputs:
    """Return ``peaks`` with a sample of the same neurons' ``strong`` inputs, and their density.

    ``observations`` has the index in the corpus of each place of the range.
    """
    sample = np.append(observations, -1)[strong.sample(N_SAMPLED)]  # -1, for none, stays
    density = np.diff(strong.starts) / (RANGE_SHARE * len(observations))
    return peaks._replace(strong=sample, density=density)


def ranges_of(
    ends: Ends, strong_by_sign: Mapping[int, StrongInputs], inputs: RangeInputs, judge: Judge
) -> Ranges:
    """Return the range of every end of every neuron.

    ``ends`` has the judged peaks. ``strong_by_sign`` says, by an end's sign, on which of the
    layer's ``inputs`` each neuron is strong. ``judge`` has the embeddings of the peaks' inputs, and
    the documents that a concept needs.
    """
    is_rare = ends.judged.verdict == RARE
    cells_of_peaks = _cells_of(ends.observations, inputs, judge).reshape(is_rare.size, -1)

    def columns_of(batch: slice) -> tuple[Columns, Columns]:
        """Return the columns of the concepts of some ends, and those of the ends themselves."""
        firings = []
        for end in range(batch.start, batch.stop):
            strong = strong_by_sign[int(ends.signs.flat[end])]
            firings.append(_SILENT if is_rare.flat[end] else strong.of(end // ends.n_ends))
        found = [
            end_range(inputs.layer, of_end, peak, judge.min_documents)
            for of_end, peak in zip(firings, _peaks(ends, batch, inputs))
        ]
        of_concepts = _concept_columns(found, firings, inputs)
        return of_concepts, _end_columns(found, firings, cells_of_peaks[batch])

    tasks = [delayed(columns_of)(batch) for batch in gen_batches(is_rare.size, ENDS_AT_ONCE)]
    by_concept, by_end = zip(*threads(judge.n_jobs)(tasks))
    columns = concatenate(by_end)
    # An input of the peak that is in none of its concepts may lie in a cell of another.
    members = ends.judged.members
    by_cell = columns["by_cell"].reshape(members.shape)
    return Ranges(
        by_concept=concatenate(by_concept),
        n_concepts=columns["n_concepts"].reshape(is_rare.shape),
        explained=np.where(is_rare, np.nan, columns["explained"].reshape(is_rare.shape)),
        spread=np.where(is_rare, np.nan, columns["spread"].reshape(is_rare.shape)),
        of_peak_inputs=np.where(members < 0, by_cell, members),
    )


def _peaks(ends: Ends, batch: slice, inputs: RangeInputs) -> Iterator[Peak]:
    """Yield the concepts of the peaks of a ``batch`` of ends, which count neuron by neuron."""
    chosen = np.unravel_index(np.arange(batch.start, batch.stop), ends.signs.shape)
    exists = ends.judged.share[chosen] > 0
    directions = unit_rows(ends.judged.centres[chosen][exists].astype(np.float32))
    floors = ends.judged.floor[chosen][exists]
    cosines = directions @ inputs.background_vectors.T
    documents = inputs.documents_of(ends.observations[chosen].clip(min=0))
    is_member = ends.judged.members[chosen] >= 0

    stops = exists.sum(axis=1).cumsum().tolist()
    for end, (start, stop) in enumerate(zip([0, *stops], stops)):
        yield Peak(
            directions=directions[start:stop],
            floors=floors[start:stop],
            documents=documents[end, is_member[end]],
            background_cosines=cosines[start:stop],
        )


def _concept_columns(
    found: list[EndRange], firings: list[NeuronFirings], inputs: RangeInputs
) -> Columns:
    """Return ``Ranges.by_concept`` for some ends, from what was ``found`` in their ``firings``."""
    names = "n_strong", "n_documents", "cohesion", "n_hits", "n_misses", "members", "examples"
    joined = concatenate({name: getattr(end, name) for name in names} for end in found)
    n_concepts = np.array([len(end.n_hits) for end in found])
    n_strong = np.array([len(of_end.places) for of_end in firings]).repeat(n_concepts)
    n_tested = joined["n_hits"] + joined["n_misses"]

    owners = np.array([end.owners for end in found])
    rows, cells = np.nonzero(owners >= 0)
    concepts = (n_concepts.cumsum() - n_concepts)[rows] + owners[rows, cells]

    members = np.where(joined["members"] < 0, -1, inputs.observations[joined["members"]])
    columns = {
        "range_share": joined["n_strong"] / n_strong.clip(min=1),
        "precision": joined["n_hits"] / np.where(n_tested > 0, n_tested, np.nan),
        "cohesion": joined["cohesion"],
        "n_documents": joined["n_documents"].astype(int),
        "n_cells": np.bincount(concepts, minlength=len(n_tested)),
        "cells": cells[np.argsort(concepts, kind="stable")].astype(np.uint16),
        "members": members.reshape(-1, 2, N_MEMBERS),
    }
    return columns | _examples(joined["examples"], n_concepts, firings, inputs)


def _examples(
    drawn: np.ndarray, n_concepts: np.ndarray, firings: list[NeuronFirings], inputs: RangeInputs
) -> Columns:
    """Return the concepts' ``examples`` and ``example_values``, strongest first.

    ``drawn`` has the ``examples`` of some ``EndRange``, of which each has ``n_concepts`` rows. The
    examples are observations; none is -1, with a value of 0. Values are those of ``firings``, and
    so negated at a negative end.
    """
    n_values = np.array([len(of_end.values) for of_end in firings])
    firsts = (n_values.cumsum() - n_values).repeat(n_concepts)
    positions = np.where(drawn < 0, -1, firsts[:, None] + drawn)
    places = np.concatenate([of_end.valued_places for of_end in firings])
    examples = np.append(inputs.observations[places], np.int32(-1))[positions]
    values = np.concatenate([*(of_end.values for of_end in firings), np.zeros(1, np.float32)])
    values = values[positions]
    order = np.argsort(np.where(drawn < 0, np.inf, -values), axis=1, kind="stable")
    return {
        "examples": np.take_along_axis(examples, order, axis=1),
        "example_values": np.take_along_axis(values, order, axis=1),
    }


def _end_columns(
    found: list[EndRange], firings: list[NeuronFirings], cells_of_peaks: np.ndarray
) -> Columns:
    """Return some ends' ``n_concepts``, ``explained`` and ``spread``, and ``by_cell``.

    The last is the concept that has each of ``cells_of_peaks``, (n_ends, n_inputs), or else -1.
    """
    n_strong = np.array([len(of_end.places) for of_end in firings])
    owners = np.take_along_axis(np.array([end.owners for end in found]), cells_of_peaks, axis=1)
    return {
        "n_concepts": np.array([len(end.n_hits) for end in found]),
        "explained": np.array([end.n_hits.sum() for end in found]) / n_strong.clip(min=1),
        "spread": np.array([end.spread for end in found]),
        "by_cell": np.where(cells_of_peaks < 0, -1, owners),
    }


def _cells_of(observations: np.ndarray, inputs: RangeInputs, judge: Judge) -> np.ndarray:
    """Return the cell of each of ``observations``, which the ``judge`` knows; -1 stays -1.

    ``observations`` are indices in the corpus, of any shape, and the result has indices among the
    cells of ``inputs`` in that shape. One that is not among ``inputs`` gets the cell that is
    nearest to its embedding in ``judge``.
    """
    needed = np.unique(observations[observations >= 0])
    places = inputs.places_of(needed)
    cells = inputs.layer.cells[places]
    outside = judge.observations.searchsorted(needed[places < 0])
    if len(outside):
        cells[places < 0] = inputs.cells.of(judge.codes[outside, 0])
    return np.where(observations < 0, -1, np.append(cells, -1)[needed.searchsorted(observations)])
