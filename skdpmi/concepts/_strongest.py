"""The inputs that fire each neuron most."""

from dataclasses import dataclass
from typing import Self

import numpy as np


@dataclass(frozen=True)
class Strongest:
    """Each neuron's strongest observations, in descending order. The last one is the floor."""

    observations: np.ndarray  # (n_neurons, size)
    values: np.ndarray  # (n_neurons, size)
    minima: np.ndarray  # (n_neurons,): the lowest value on any observation

    @classmethod
    def of(cls, values: np.ndarray, size: int) -> Self:
        """From ``values`` of shape (n_neurons, n_observations)."""
        observations = np.empty((len(values), size), np.int64)
        for own, row in zip(observations, values):
            floor = np.partition(row, -size)[-size]
            above, tied = np.flatnonzero(row > floor), np.flatnonzero(row == floor)
            # Ties are taken from across the corpus, not from its head.
            spread = np.linspace(0, len(tied) - 1, size - len(above)).astype(int)
            own[:] = np.concatenate([above[np.argsort(-row[above], kind="stable")], tied[spread]])
        return cls(observations, np.take_along_axis(values, observations, 1), values.min(axis=1))

    def __getitem__(self, rows: slice) -> "Strongest":
        return Strongest(self.observations[rows], self.values[rows], self.minima[rows])

    def n_firing(self) -> np.ndarray:
        """How many of each neuron's kept inputs stand out from its others."""
        floors = self.values[:, -1]
        n_above = np.count_nonzero(self.values > floors[:, None], axis=1)
        is_saturated = (n_above == 0) & (floors > self.minima)  # on more inputs than were kept
        return np.where(is_saturated, self.values.shape[1], n_above)
