"""Every concept of a profile in one table, with the examples that belong to each."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from .._utils import NEURON
from ..concepts import RANGE_SHARE
from ._evidence import Evidence
from ._stored._concepts import INTERNAL_COLUMNS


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
    is_drawn: np.ndarray  # (n_memberships,): whether it is a random draw, and not of the peak
    sizes: np.ndarray  # (n_concepts,): each concept's number of examples
    n_drawn: np.ndarray  # (n_concepts,): how many of those are random draws
    n_inputs: np.ndarray  # (n_concepts,): as ``n_strong_inputs`` gives it
    least_size: int  # where that is NaN, a search counts at least this many examples

    @classmethod
    def of(cls, evidence: Evidence) -> Self:
        """Return the catalogue of a profile, which must have concepts."""
        stored = evidence.stored_concepts()
        rows = np.repeat(np.arange(len(evidence.neurons)), np.diff(stored.starts))
        table = stored.table.drop(columns=INTERNAL_COLUMNS).rename_axis(NEURON).reset_index()
        names = evidence.short_names(np.arange(len(evidence.neurons))) + "/"
        numbers = table["concept"].to_numpy()
        numerals = pd.Series(np.arange(numbers.max(initial=0) + 1)).astype(str)
        table.insert(0, "part", names.array.take(rows) + numerals.array.take(numbers))
        table.insert(2, "layer", evidence.neurons["layer"].to_numpy()[rows])

        members = stored.members(slice(0, len(evidence.neurons)))
        return cls(
            table=table,
            rows=rows,
            owners=members.owners,
            places=evidence.excerpts.rows_of(members.observations),
            is_drawn=members.is_drawn,
            sizes=np.bincount(members.owners, minlength=len(table)),
            n_drawn=np.bincount(members.owners[members.is_drawn], minlength=len(table)),
            n_inputs=n_strong_inputs(evidence),
            least_size=stored.least_size(),
        )


def n_strong_inputs(evidence: Evidence) -> np.ndarray:
    """Return on about how many observations each concept is strong: (n_concepts,).

    They are whole numbers, or NaN where the concept's ``range_share`` is.
    """
    stored = evidence.stored_concepts()
    sketch = evidence.mixtures.sketch
    threshold = stored.scorer["activity_threshold"]
    totals = sketch.weights.sum(axis=1)
    above = sketch.weights.sum(axis=1, where=sketch.points > threshold) / totals
    below = sketch.weights.sum(axis=1, where=-sketch.points > threshold) / totals

    counts = np.diff(stored.starts)
    is_negative = stored.table["end"] == "negative"
    firing_shares = np.where(is_negative, below.repeat(counts), above.repeat(counts))
    # A sparse neuron is strong wherever it fires.
    n_strong = firing_shares.clip(max=RANGE_SHARE) * evidence.run.n_observations
    return np.rint(stored.table["range_share"].to_numpy() * n_strong).astype(np.float32)
