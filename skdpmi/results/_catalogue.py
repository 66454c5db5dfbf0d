"""Every concept of a profile in one table, with the examples that belong to each."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from .._utils import NEURON
from ._evidence import Evidence


@dataclass(frozen=True)
class Catalogue:
    """Lists all concepts of a profile, and each membership of an example in a concept.

    A concept is known by its position in ``table``. An example is known by its place, which is its
    row in ``StoredExcerpts.places``.
    """

    table: pd.DataFrame  # as ``Profile.concepts`` documents it
    rows: np.ndarray  # (n_concepts,): the row of each concept's neuron
    owners: np.ndarray  # (n_memberships,): the concept
    places: np.ndarray  # (n_memberships,): the example
    sizes: np.ndarray  # (n_concepts,): each concept's number of examples
    least_size: int  # a search counts at least this many examples for a concept

    @classmethod
    def of(cls, evidence: Evidence) -> Self:
        """Return the catalogue of a profile, which must have concepts."""
        stored = evidence.stored_concepts()
        rows = np.repeat(np.arange(len(evidence.neurons)), np.diff(stored.starts))
        table = stored.table.drop(columns=["floor", "n_cells"]).rename_axis(NEURON).reset_index()
        table.insert(0, "part", evidence.short_names(rows) + "/" + table["concept"].astype(str))
        table.insert(2, "layer", evidence.neurons["layer"].to_numpy()[rows])

        examples = stored.examples
        is_member = examples.concepts >= 0
        # An example has its concept's number within the neuron. 32 bits halve the memory.
        first_concepts = stored.starts[:-1, None].astype(np.int32)
        owners = (first_concepts + examples.concepts)[is_member]
        return cls(
            table=table,
            rows=rows,
            owners=owners,
            places=evidence.excerpts.rows_of(examples.observations[is_member]),
            sizes=np.bincount(owners, minlength=len(table)),
            least_size=stored.least_size(),
        )
