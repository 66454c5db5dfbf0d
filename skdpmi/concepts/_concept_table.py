"""The concepts of many neurons as arrays, with all that is needed to find them in new inputs."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from .._utils import concatenate
from ._ends import END_NAMES, Ends
from ._whitener import unit_rows

SAME_CONCEPT = 0.5  # the least cosine of their centres


class Pairs(NamedTuple):
    """Positions in a table of concepts, nearest first for each of ``concepts``."""

    concepts: np.ndarray
    others: np.ndarray
    cosines: np.ndarray


@dataclass(frozen=True)
class ConceptTable:
    """Every array has an entry for each concept, in the order of the neurons."""

    neuron: np.ndarray  # the position of its neuron
    sign: np.ndarray  # 1 at the neuron's positive end, and -1 at its negative
    share: np.ndarray  # of that end's strong inputs
    cohesion: np.ndarray
    n_documents: np.ndarray
    floor: np.ndarray  # the least cosine of a member with the centre
    centres: np.ndarray  # (n_concepts, n_dimensions), in one byte each and of any length

    @classmethod
    def of(cls, ends: Ends) -> Self:
        """A neuron's concepts at its other end follow those at its main one."""
        judged = ends.judged
        at = neurons, sides, _ = np.nonzero(judged.share)
        kept = judged.share, judged.cohesion, judged.n_documents, judged.floor, judged.centres
        return cls(neurons, ends.signs[neurons, sides], *(array[at] for array in kept))

    @classmethod
    def join(cls, tables: Sequence[Self], n_neurons: Sequence[int]) -> Self:
        """Of blocks of neurons, one after the other."""
        firsts = np.cumsum([0, *n_neurons])
        shifted = [replace(own, neuron=own.neuron + first) for own, first in zip(tables, firsts)]
        return cls(**concatenate(own.arrays() for own in shifted))

    def arrays(self) -> dict[str, np.ndarray]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def numbers(self) -> np.ndarray:
        """Each concept's number within its neuron."""
        return np.arange(len(self.neuron)) - self.neuron.searchsorted(self.neuron)

    @cached_property
    def directions(self) -> np.ndarray:
        """The centres, at unit length."""
        return unit_rows(self.centres.astype(np.float32))

    def of_neurons(self, positions: np.ndarray) -> Self:
        """The concepts of some neurons, whose ``positions`` ascend. They are numbered anew."""
        kept = np.isin(self.neuron, positions)
        arrays = {name: array[kept] for name, array in self.arrays().items()}
        return type(self)(**arrays | {"neuron": positions.searchsorted(arrays["neuron"])})

    def nearest(self, concepts: np.ndarray, k: int) -> Pairs:
        """For each of some concepts, up to ``k`` of other neurons that are the same concept."""
        directions, found = self.directions, []
        for block in np.array_split(concepts, 1 + len(concepts) // 512):
            cosines = directions[block] @ directions.T
            rows, others = np.nonzero(cosines >= SAME_CONCEPT)
            pairs = Pairs(block[rows], others, cosines[rows, others])
            order = np.lexsort((-pairs.cosines, rows))
            order = order[(self.neuron[pairs.concepts] != self.neuron[others])[order]]
            order = order[np.arange(len(order)) - rows[order].searchsorted(rows[order]) < k]
            found.append([column[order] for column in pairs])
        return Pairs(*map(np.concatenate, zip(*found)))

    def to_frame(self, labels: pd.Index) -> pd.DataFrame:
        """Without the centres. ``labels`` name the neurons."""
        columns = {
            "concept": self.numbers(),
            "end": pd.array([END_NAMES[sign] for sign in self.sign], "str"),
            "share": self.share,
            "cohesion": self.cohesion,
            "n_documents": self.n_documents,
            "floor": self.floor,
        }
        return pd.DataFrame(columns, labels[self.neuron])

    @classmethod
    def from_frame(cls, frame: pd.DataFrame, labels: pd.Index, centres: np.ndarray) -> Self:
        return cls(
            neuron=labels.get_indexer(frame.index),
            sign=np.where(frame["end"] == END_NAMES[1], 1, -1),
            share=frame["share"].to_numpy(),
            cohesion=frame["cohesion"].to_numpy(),
            n_documents=frame["n_documents"].to_numpy(),
            floor=frame["floor"].to_numpy(),
            centres=centres,
        )
