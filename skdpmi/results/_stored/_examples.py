"""Each neuron's strongest inputs, and a random sample that all neurons share."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ...concepts import Ranked
from .._store._storage import Contents


@dataclass(frozen=True)
class StoredExamples:
    strongest: Ranked
    sampled: np.ndarray  # (N_SAMPLED,): observations
    sampled_values: np.ndarray  # (n_neurons, N_SAMPLED)

    @classmethod
    def read(cls, contents: Contents) -> Self:
        arrays = contents.arrays
        strongest = Ranked(arrays["strongest_observations"], arrays["strongest_values"])
        return cls(strongest, arrays["sample_observations"], arrays["sample_values"])
