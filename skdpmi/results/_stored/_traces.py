"""Chosen neurons' activations on whole passages, as a profile holds them."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from ..._utils import Columns
from ._contents import Contents


@dataclass(frozen=True)
class StoredTraces:
    """A passage is known by its first observation."""

    activations: pd.Series  # by the neuron's row, and the passage
    tokens: pd.Series  # by the passage

    @classmethod
    def read(cls, contents: Contents) -> Self | None:
        if "traces" not in contents.tables:
            return None
        traces = contents.tables["traces"].set_index(["row", "first"])
        return cls(traces["activations"], contents.tables["traced_passages"]["tokens"])

    def of(self, row: int, observations: np.ndarray) -> Columns:
        """For some of a neuron's examples."""
        tokens = self.tokens.iloc[self.tokens.index.searchsorted(observations, "right") - 1]
        activations = self.activations.loc[row].loc[tokens.index]
        return {"tokens": tokens.map(list).to_numpy(), "activations": activations.to_numpy()}
