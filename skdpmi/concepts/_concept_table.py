"""The concepts of many neurons as arrays, with all that is needed to find them in new inputs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from .._utils import concatenate
from ._embedding._whitener import unit_rows
from ._peak._ends import POSITIVE, Ends, end_names


@dataclass(frozen=True)
class ConceptTable:
    """Every array has an entry for each concept, in the order of the neurons."""

    neuron: np.ndarray  # the position of its neuron
    sign: np.ndarray  # 1 at the neuron's positive end, and -1 at its negative
    share: np.ndarray  # of that end's strong inputs
    cohesion: np.ndarray  # the mean cosine of two members
    n_documents: np.ndarray
    floor: np.ndarray  # the least cosine of a member with the centre
    centres: np.ndarray  # (n_concepts, n_dimensions), in one byte each and of any length

    @classmethod
    def of(cls, blocks: Sequence[Ends]) -> Self:
        """Return the concepts of blocks of neurons, which are numbered one block after the other.

        A neuron's concepts at its other end follow those at its main one.
        """
        tables = []
        first_neuron = 0
        for ends in blocks:
            judged = ends.judged
            exists = judged.share > 0
            neurons, sides, _ = np.nonzero(exists)
            table = cls(
                neuron=first_neuron + neurons,
                sign=ends.signs[neurons, sides],
                share=judged.share[exists],
                cohesion=judged.cohesion[exists],
                n_documents=judged.n_documents[exists],
                floor=judged.floor[exists],
                centres=judged.centres[exists],
            )
            tables.append(table.to_arrays())
            first_neuron += ends.n_neurons
        return cls.from_arrays(concatenate(tables))

    def numbers(self) -> np.ndarray:
        """Return each concept's number within its neuron, from 0."""
        first_of_neuron = self.neuron.searchsorted(self.neuron)
        return np.arange(len(self.neuron)) - first_of_neuron

    @cached_property
    def directions(self) -> np.ndarray:
        """The centres at unit length, of shape (n_concepts, n_dimensions)."""
        return unit_rows(self.centres.astype(np.float32))

    def of_neurons(self, positions: np.ndarray) -> Self:
        """Return the concepts of the neurons at the ascending ``positions``, numbered anew."""
        is_kept = np.isin(self.neuron, positions)
        kept = self.from_arrays({name: array[is_kept] for name, array in self.to_arrays().items()})
        return replace(kept, neuron=positions.searchsorted(kept.neuron))

    def to_arrays(self) -> dict[str, np.ndarray]:
        """Return the fields by name, which ``from_arrays`` takes."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        """Return the table whose fields are among ``arrays``."""
        return cls(**{field.name: arrays[field.name] for field in fields(cls)})

    def to_frame(self, labels: pd.Index) -> pd.DataFrame:
        """Return a row for each concept, without its centre. ``labels`` name the neurons."""
        columns = {
            "concept": self.numbers(),
            "end": pd.array(end_names(self.sign), "str"),
            "share": self.share,
            "cohesion": self.cohesion,
            "n_documents": self.n_documents,
            "floor": self.floor,
        }
        return pd.DataFrame(columns, labels[self.neuron])

    @classmethod
    def from_frame(cls, frame: pd.DataFrame, labels: pd.Index, centres: np.ndarray) -> Self:
        """Return the table that ``to_frame`` gave for these ``labels``, with its ``centres``."""
        return cls(
            neuron=labels.get_indexer(frame.index),
            sign=np.where(frame["end"] == POSITIVE, 1, -1),
            share=frame["share"].to_numpy(),
            cohesion=frame["cohesion"].to_numpy(),
            n_documents=frame["n_documents"].to_numpy(),
            floor=frame["floor"].to_numpy(),
            centres=centres,
        )
