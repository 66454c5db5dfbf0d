"""Each neuron's strongest inputs, and a random sample that all neurons share."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from ...concepts import Ranked
from ._contents import Contents


class LabelledExamples(NamedTuple):
    """Holds examples with a number each, in arrays of (n_neurons, n_examples). -1 is none."""

    observations: np.ndarray
    values: np.ndarray
    labels: np.ndarray

    def labels_of(self, row: int, observations: np.ndarray) -> np.ndarray:
        """Return the label that each observation has for one neuron, or -1: (n_observations,)."""
        label_of = dict(zip(self.observations[row], self.labels[row]))
        return np.array([label_of.get(observation, -1) for observation in observations], np.int64)


@dataclass(frozen=True)
class StoredExamples:
    """Holds the numbers of the observations that were kept as examples, and their activations."""

    strongest: Ranked  # (n_neurons, n_strongest) each
    sampled: np.ndarray  # (n_sampled,): observations
    sampled_values: np.ndarray  # (n_neurons, n_sampled)
    labelled: dict[str, LabelledExamples]  # any others, by the column that shows their labels

    @classmethod
    def read(cls, contents: Contents) -> Self:
        """Return the examples that a profile's contents hold."""
        arrays = contents.arrays
        labelled = {}
        for column, array_names in contents.manifest.get("labelled_examples", {}).items():
            labelled[column] = LabelledExamples(
                observations=arrays[array_names["observations"]],
                values=arrays[array_names["values"]],
                labels=arrays[array_names["labels"]],
            )
        return cls(
            strongest=Ranked(arrays["strongest_observations"], arrays["strongest_values"]),
            sampled=arrays["sample_observations"],
            sampled_values=arrays["sample_values"],
            labelled=labelled,
        )
