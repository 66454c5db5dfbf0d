"""Find neurons' concepts in inputs that were never seen."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ._concept_table import ConceptTable
from ._embedding._whitener import Whitener


@dataclass(frozen=True)
class Split:
    """Some neurons whose inputs the same units describe. Both are columns of one matrix."""

    context: np.ndarray  # (n_units,): the columns that describe an input
    neurons: np.ndarray  # (n_neurons,): the columns that are split
    whitener: Whitener
    concepts: ConceptTable  # its neurons are positions in ``neurons``
    activity_threshold: float

    def n_concepts(self) -> np.ndarray:
        """Return each neuron's number of concepts, of shape (n_neurons,)."""
        return np.bincount(self.concepts.neuron, minlength=len(self.neurons))

    def of_neurons(self, positions: np.ndarray) -> Self:
        """Return the split of the neurons at the ascending ``positions``."""
        concepts = self.concepts.of_neurons(positions)
        return replace(self, neurons=self.neurons[positions], concepts=concepts)

    def assign(self, units: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Return, for each input and neuron, the nearest concept that the input fits, or -1.

        ``units`` has the shape (n_inputs, n_units). ``values`` and the result have the shape
        (n_inputs, n_neurons). An input fits no concept at an end that it does not fire.
        """
        embeddings = self.whitener.embed(units.T).T
        by_neuron = np.ascontiguousarray(values.T)
        floors = self.concepts.floor.astype(np.float32)[:, None]
        signs = self.concepts.sign.astype(np.float32)[:, None]
        assigned = np.full(by_neuron.shape, -1, np.int8)
        nearest = np.zeros(by_neuron.shape, np.float32)

        # All neurons' first concepts, then their second ones, and so on.
        numbers = self.concepts.numbers()
        for number in np.unique(numbers):
            is_chosen = numbers == number
            neurons = self.concepts.neuron[is_chosen]
            cosines = self.concepts.directions[is_chosen] @ embeddings
            is_nearest = cosines >= np.maximum(nearest[neurons], floors[is_chosen])
            fires = by_neuron[neurons] * signs[is_chosen] > self.activity_threshold
            fits = is_nearest & fires
            assigned[neurons] = np.where(fits, number, assigned[neurons])
            nearest[neurons] = np.where(fits, cosines, nearest[neurons])
        return assigned.T

    def to_arrays(self) -> dict[str, np.ndarray]:
        """Return the split as the named arrays of a splitter's file."""
        arrays = {
            "context": self.context,
            "neurons": self.neurons,
            "activity_threshold": np.array(self.activity_threshold),
        }
        return arrays | self.whitener.to_arrays() | self.concepts.to_arrays()

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        """Return the split that ``to_arrays`` gave."""
        return cls(
            context=arrays["context"],
            neurons=arrays["neurons"],
            whitener=Whitener.from_arrays(arrays),
            concepts=ConceptTable.from_arrays(arrays),
            activity_threshold=float(arrays["activity_threshold"]),
        )
