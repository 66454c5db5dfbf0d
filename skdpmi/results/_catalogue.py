"""Every concept of a profile in one table, with the examples that belong to each."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from .._utils import NEURON
from ._evidence import Evidence


@dataclass(frozen=True)
class Catalogue:
    """A concept is known by its position in ``table``, and an example by its row of the places."""

    table: pd.DataFrame  # as ``Profile.concepts`` documents it
    rows: np.ndarray  # each concept's neuron
    owners: np.ndarray  # for each membership, the concept
    places: np.ndarray  # and the example
    sizes: np.ndarray  # each concept's number of examples
    least_size: int

    @classmethod
    def of(cls, evidence: Evidence) -> Self:
        stored = evidence.stored_concepts()
        rows = np.repeat(np.arange(len(evidence.neurons)), np.diff(stored.starts))
        table = stored.table.drop(columns="floor").rename_axis(NEURON).reset_index()
        table.insert(0, "part", evidence.short_names(rows) + "/" + table["concept"].astype(str))
        table.insert(2, "layer", evidence.neurons["layer"].to_numpy()[rows])

        examples = stored.examples
        is_member = examples.concepts >= 0
        owners = (stored.starts[:-1, None].astype(np.int32) + examples.concepts)[is_member]
        places = evidence.excerpts.rows_of(examples.observations[is_member])
        sizes = np.bincount(owners, minlength=len(table))
        return cls(table, rows, owners, places, sizes, stored.least_size())
