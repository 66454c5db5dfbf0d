"""Whole rows of activations, as a part of a measurement."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ..._utils import Array, NumberedRows, dense, like
from ._parts import Part


@dataclass(frozen=True)
class Sample(NumberedRows, Part):
    """Holds a block's values on some observations, on the host, with a row for each observation."""

    @classmethod
    def of(cls, observations: np.ndarray, rows: Array, is_chosen: np.ndarray) -> Self:
        """Return a sample with a copy of the ``rows`` that the mask ``is_chosen`` picks.

        ``rows`` is (n_observations, n_neurons). ``observations`` holds each row's index in the
        plan, and the sample keeps those of the chosen rows. It and the mask are (n_observations,).
        """
        chosen_rows = rows[like(np.flatnonzero(is_chosen), rows)]
        return cls.holding(observations[is_chosen], dense(chosen_rows))
