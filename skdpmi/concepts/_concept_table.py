"""The concepts of many neurons as arrays, with all that is needed to find them in new inputs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse

from .._utils import concatenate
from ._embedding._whitener import unit_rows
from ._peak._ends import POSITIVE, end_names

# The fields that a frame holds under their own names.
COLUMNS = "peak", "share", "range_share", "precision", "cohesion", "n_documents", "floor", "n_cells"


@dataclass(frozen=True)
class ConceptTable:
    """All arrays but the last two have an entry for each concept, in the order of the neurons."""

    neuron: np.ndarray  # the position of its neuron
    sign: np.ndarray  # 1 at the neuron's positive end, and -1 at its negative
    peak: np.ndarray  # whether it is a concept of the peak, and so counts for the verdict
    share: np.ndarray  # of the inputs of that end's peak
    range_share: np.ndarray  # of all inputs on which that end is strong
    precision: np.ndarray  # on unseen documents, the chance of being strong in its cells
    cohesion: np.ndarray  # the mean cosine of two members
    n_documents: np.ndarray
    floor: np.ndarray  # the least cosine of a member with the centre; NaN beyond the peak
    n_cells: np.ndarray
    centres: np.ndarray  # a row for each concept of a peak, in bytes and of any length
    cells: np.ndarray  # those of the first concept, then those of the second, and so on

    @classmethod
    def join(cls, tables: Sequence[Self], n_neurons: Sequence[int]) -> Self:
        """Return one table for the ``tables`` of consecutive blocks of neurons.

        ``n_neurons`` has each block's number of neurons, with or without concepts. In the result, a
        block's neurons are numbered on from those before it.
        """
        firsts = np.cumsum([0, *n_neurons])
        shifted = [
            replace(table, neuron=table.neuron + first) for table, first in zip(tables, firsts)
        ]
        return cls.from_arrays(concatenate(table.to_arrays() for table in shifted))

    def take(self, concepts: np.ndarray) -> Self:
        """Return the concepts at the positions ``concepts``, in that order."""
        by_concept = {name: getattr(self, name)[concepts] for name in ("neuron", "sign", *COLUMNS)}
        centre_rows = np.cumsum(self.peak) - 1
        counts = by_concept["n_cells"]
        old_starts = (self.n_cells.cumsum() - self.n_cells)[concepts]
        shifts = old_starts - (counts.cumsum() - counts)
        return type(self)(
            **by_concept,
            centres=self.centres[centre_rows[concepts][by_concept["peak"]]],
            cells=self.cells[np.arange(counts.sum()) + shifts.repeat(counts)],
        )

    def cell_matrix(self, n_cells: int) -> sparse.csr_array:
        """Return which concept has which of a layer's cells: a mask of (n_concepts, n_cells)."""
        starts = np.concatenate([[0], self.n_cells.cumsum()])
        has_cell = np.ones(len(self.cells), bool), self.cells.astype(np.int32), starts
        return sparse.csr_array(has_cell, (len(self.neuron), n_cells))

    def numbers(self) -> np.ndarray:
        """Return each concept's number within its neuron, from 0."""
        first_of_neuron = self.neuron.searchsorted(self.neuron)
        return np.arange(len(self.neuron)) - first_of_neuron

    @cached_property
    def directions(self) -> np.ndarray:
        """The centres at unit length, with a row for each concept of a peak."""
        return unit_rows(self.centres.astype(np.float32))

    def of_neurons(self, positions: np.ndarray) -> Self:
        """Return the concepts of the neurons at the ascending ``positions``, numbered anew.

        In the result, a concept's ``neuron`` is an index into ``positions``.
        """
        kept = self.take(np.flatnonzero(np.isin(self.neuron, positions)))
        return replace(kept, neuron=positions.searchsorted(kept.neuron))

    def to_arrays(self) -> dict[str, np.ndarray]:
        """Return the fields by name, which ``from_arrays`` takes."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        """Return the table whose fields are among ``arrays``."""
        return cls(**{field.name: arrays[field.name] for field in fields(cls)})

    def to_frame(self, labels: pd.Index) -> pd.DataFrame:
        """Return a row for each concept, without centres and cells. ``labels`` name the neurons.

        The index has the label of each concept's neuron. The columns are ``concept``, which is its
        number within that neuron, ``end``, which is "positive" or "negative", and the fields in
        ``COLUMNS``.
        """
        columns = {"concept": self.numbers(), "end": pd.array(end_names(self.sign), "str")}
        columns |= {name: getattr(self, name) for name in COLUMNS}
        return pd.DataFrame(columns, labels[self.neuron])

    @classmethod
    def from_frame(
        cls, frame: pd.DataFrame, labels: pd.Index, centres: np.ndarray, cells: np.ndarray
    ) -> Self:
        """Return the table that ``to_frame`` gave for these ``labels``, with its other arrays.

        ``frame`` has a row for each concept, under its neuron's label, and ``labels`` name all
        neurons in order. ``centres`` has a row in bytes for each concept of a peak. ``cells`` has
        the indices of the first concept's cells, then those of the second, and so on.
        """
        return cls(
            neuron=labels.get_indexer(frame.index),
            sign=np.where(frame["end"] == POSITIVE, 1, -1),
            centres=centres,
            cells=cells,
            **{name: frame[name].to_numpy() for name in COLUMNS},
        )
