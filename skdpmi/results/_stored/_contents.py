"""All that a profile stores, as plain data. ``doc/format.md`` says what each part means."""

from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

Manifest: TypeAlias = dict[str, Any]
"""The record of a run, as it is read from JSON."""

# The table that is true for each cell of the scores that the user has changed.
EDITED = "edited"


@dataclass(frozen=True)
class Contents:
    """Holds all that a profile stores, by name, whether or not this release knows what it means."""

    manifest: Manifest
    tables: dict[str, pd.DataFrame]
    arrays: dict[str, np.ndarray]
    other_files: dict[str, bytes] = field(default_factory=dict)

    @property
    def scores(self) -> pd.DataFrame:
        """Return the table with a row for each neuron."""
        return self.tables["scores"]

    @property
    def added_columns(self) -> list[str]:
        """Return the names of the columns of the scores that the user made."""
        return self.manifest.get("added_columns", [])

    @property
    def edited_cells(self) -> pd.DataFrame:
        """Return whether the user changed each neuron's value, in each column with a change.

        It is a mask with the index of the scores, and has no columns if nothing was changed.
        """
        return self.tables.get(EDITED, pd.DataFrame(index=self.scores.index))
