"""Chosen neurons' activations on whole passages, as a profile holds them."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from ..._utils import Columns
from ._contents import Contents


@dataclass(frozen=True)
class StoredTraces:
    """Holds the activations on each token of some passages, known by their first observations."""

    activations: pd.Series  # by the neuron's row, and the passage
    tokens: pd.Series  # by the passage, ascending

    @classmethod
    def read(cls, contents: Contents) -> Self | None:
        """Return the traces that a profile's contents hold, or None if no neurons were chosen.

        A passage is known by the number of its first observation. ``tokens`` has each passage's,
        and ``activations`` has a neuron's on them, by its row in the scores and the passage.
        """
        if "traces" not in contents.tables:
            return None
        traces = contents.tables["traces"].set_index(["row", "first"])
        passages = contents.tables["traced_passages"]
        return cls(activations=traces["activations"], tokens=passages["tokens"])

    def of(self, row: int, observations: np.ndarray) -> Columns:
        """Return the ``tokens`` and ``activations`` of the passage of each of a neuron's examples.

        ``row`` is the neuron's position in the scores, and ``observations`` are the examples'
        numbers. Both columns are (n_observations,), and each entry is as long as its passage.
        """
        # An observation lies in the last passage that does not begin after it.
        passages = self.tokens.index.searchsorted(observations, "right") - 1
        tokens = self.tokens.iloc[passages]
        activations = self.activations.loc[row].loc[tokens.index]
        return {"tokens": tokens.map(list).to_numpy(), "activations": activations.to_numpy()}
