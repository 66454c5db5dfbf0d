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
    # (n_places,): whether it was drawn for any concept, be it an input of a peak too.
    is_in_sample: np.ndarray
    sizes: np.ndarray  # (n_concepts,): each concept's number of examples
    n_drawn: np.ndarray  # (n_concepts,): how many of those are random draws
    n_inputs: np.ndarray  # (n_concepts,): about how many strong inputs it holds, or NaN
    least_size: int  # where that is NaN, a search counts at least this many examples

    @classmethod
    def of(cls, evidence: Evidence) -> Self:
        """Return the catalogue of a profile, which must have concepts.

        ``table`` has a row for each concept, and ``rows`` the row of its neuron in the scores. For
        each membership of an example in a concept, ``owners`` has the concept's position in
        ``table``, and ``places`` the example's row in ``evidence.excerpts.places``. ``sizes``
        counts each concept's examples, and ``n_inputs`` estimates its strong inputs.
        """
        stored = evidence.stored_concepts()
        rows = np.repeat(np.arange(len(evidence.neurons)), np.diff(stored.starts))
        table = stored.table.drop(columns=INTERNAL_COLUMNS).rename_axis(NEURON).reset_index()
        names = evidence.short_names(np.arange(len(evidence.neurons))) + "/"
        numbers = table["concept"].to_numpy()
        numerals = pd.Series(np.arange(numbers.max(initial=0) + 1)).astype(str)
        table.insert(0, "part", names.array.take(rows) + numerals.array.take(numbers))
        table.insert(2, "layer", evidence.neurons["layer"].to_numpy()[rows])

        members = stored.members(slice(0, len(evidence.neurons)))
        n_strong = n_strong_inputs(evidence, np.arange(len(evidence.neurons)))
        n_at_end = np.where(table["end"] == "negative", n_strong[rows, 1], n_strong[rows, 0])
        # The page has the shares in 32 bits, and must come to the same numbers.
        range_shares = table["range_share"].to_numpy(np.float32)
        draws = stored.range_observations
        is_in_sample = np.zeros(len(evidence.excerpts.places), bool)
        is_in_sample[evidence.excerpts.rows_of(draws[draws >= 0])] = True
        return cls(
            table=table,
            rows=rows,
            owners=members.owners,
            places=evidence.excerpts.rows_of(members.observations),
            is_drawn=members.is_drawn,
            is_in_sample=is_in_sample,
            sizes=np.bincount(members.owners, minlength=len(table)),
            n_drawn=np.bincount(members.owners[members.is_drawn], minlength=len(table)),
            n_inputs=range_shares * n_at_end,
            least_size=stored.least_size(),
        )


def n_strong_inputs(evidence: Evidence, rows: np.ndarray) -> np.ndarray:
    """Return on about how many observations each end of some neurons is strong.

    ``rows`` are the neurons' positions in the profile's scores. The result has whole numbers in the
    shape (n_rows, 2), with the positive end first.
    """
    sketch = evidence.mixtures.sketch[rows]
    threshold = evidence.stored_concepts().scorer["activity_threshold"]
    n_above = sketch.weights.sum(axis=1, where=sketch.points > threshold)
    n_below = sketch.weights.sum(axis=1, where=-sketch.points > threshold)
    # A sparse neuron is strong wherever it fires.
    n_strong = np.column_stack([n_above, n_below]).clip(
        max=RANGE_SHARE * evidence.run.n_observations
    )
    return np.rint(n_strong).astype(np.int64)
