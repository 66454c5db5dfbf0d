"""Find neurons' concepts in inputs that were never seen."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Self

import numpy as np

from ._concept_table import ConceptTable
from ._whitener import Whitener


@dataclass(frozen=True)
class Split:
    """Some neurons whose inputs the same units describe. Both are columns of one matrix."""

    context: np.ndarray  # (n_units,): the columns that describe an input
    neurons: np.ndarray  # (n_neurons,): the columns that are split
    whitener: Whitener
    concepts: ConceptTable  # its neurons are positions in ``neurons``
    activity_threshold: float

    def n_concepts(self) -> np.ndarray:
        return np.bincount(self.concepts.neuron, minlength=len(self.neurons))

    def of_neurons(self, positions: np.ndarray) -> Self:
        """For some of the neurons, whose ``positions`` ascend."""
        concepts = self.concepts.of_neurons(positions)
        return replace(self, neurons=self.neurons[positions], concepts=concepts)

    def assign(self, units: np.ndarray, values: np.ndarray) -> np.ndarray:
        """For each input and neuron, the nearest of its concepts that the input fits, or -1.

        ``units`` has the shape (n_inputs, n_units), and ``values`` (n_inputs, n_neurons).
        """
        embeddings = self.whitener.embed(units.T).T
        values = np.ascontiguousarray(values.T)
        assigned = np.full(values.shape, -1, np.int8)
        nearest = np.zeros(values.shape, np.float32)
        numbers = self.concepts.numbers()
        for number in np.unique(numbers):
            chosen = numbers == number
            rows = self.concepts.neuron[chosen]
            cosines = self.concepts.directions[chosen] @ embeddings
            fits = cosines >= np.maximum(nearest[rows], self._floors[chosen])
            fits &= values[rows] * self._signs[chosen] > self.activity_threshold
            assigned[rows] = np.where(fits, number, assigned[rows])
            nearest[rows] = np.where(fits, cosines, nearest[rows])
        return assigned.T

    @cached_property
    def _floors(self) -> np.ndarray:
        return self.concepts.floor.astype(np.float32)[:, None]

    @cached_property
    def _signs(self) -> np.ndarray:
        return self.concepts.sign.astype(np.float32)[:, None]

    def to_arrays(self) -> dict[str, np.ndarray]:
        own = {"context": self.context, "neurons": self.neurons}
        own["activity_threshold"] = np.array(self.activity_threshold)
        return own | vars(self.whitener) | self.concepts.arrays()

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        return cls(
            arrays["context"],
            arrays["neurons"],
            Whitener(*(arrays[field.name] for field in fields(Whitener))),
            ConceptTable(*(arrays[field.name] for field in fields(ConceptTable))),
            float(arrays["activity_threshold"]),
        )
