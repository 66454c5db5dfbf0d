"""Each neuron's strongest inputs, and a random sample that all neurons share."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from ...concepts import Ranked
from ._contents import Contents


class LabelledExamples(NamedTuple):
    """Holds examples with a number each. -1 is none.

    The arrays have the shape (n_neurons, n_examples), or (n_examples,) for one neuron.
    """

    observations: np.ndarray
    values: np.ndarray
    labels: np.ndarray

    def of(self, row: int) -> "LabelledExamples":
        """Return the examples of the neuron at this row of the scores, as arrays of (n_examples,).

        They are the numbers of the ``observations``, the activations as ``values``, and ``labels``.
        -1 is none.
        """
        return LabelledExamples(self.observations[row], self.values[row], self.labels[row])

    def labels_of(self, observations: np.ndarray) -> np.ndarray:
        """Return each observation's label among one neuron's examples, or -1: (n_observations,).

        These examples must be of one neuron. ``observations`` are numbers of observations, and one
        that is not among the examples gets -1.
        """
        label_of = dict(zip(self.observations, self.labels))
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
        """Return the examples that a profile's contents hold.

        ``strongest`` has each neuron's strongest observations, by number, with their values.
        ``sampled`` has the numbers of a random sample that all share, and ``sampled_values`` the
        activations there: (n_neurons, n_sampled). ``labelled`` has any others, by the column that
        shows their labels.
        """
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
