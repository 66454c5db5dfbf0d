"""Collect the passages and thumbnails behind a profile's examples."""

import numpy as np
import pandas as pd

from ...extraction import Located, Places
from ...results import MARK, of_one_type


def excerpt_tables(
    places: Places, shown: list[np.ndarray], elsewhere: list[Located]
) -> dict[str, pd.DataFrame]:
    """Return, by name, the tables from which a profile shows its examples.

    ``shown`` holds arrays of any shape with the numbers of observations, where -1 is none.
    ``elsewhere`` holds further places, whose numbers go on from the plan's last.

    The table "observations" says where each of them lies, and "sources" has the texts or
    thumbnails. "documents" has the corpus's kept columns, if there are any.
    """
    plan = places.plan
    observed = _distinct(shown, len(plan))
    located = [*plan.locate(observed), *elsewhere]
    numbers = np.append(observed, len(plan) + np.arange(len(elsewhere)))
    blobs, blob_numbers, marks = places.excerpts(located)

    columns = {
        "source": [place.piece.input for place in located],
        **places.origins(located),
        "blob": blob_numbers,
        **dict(zip(MARK, marks.T)),
    }
    columns.pop("token", None)  # the mark gives it
    has_positions = not plan.pooled and bool(places.reader.taps[0].grid)
    if not has_positions:
        del columns["position"]

    tables = {
        "observations": pd.DataFrame(columns, pd.Index(numbers, name="observation")),
        "sources": pd.DataFrame({"blob": blobs}),
    }
    documents = plan.kept_columns()
    if len(documents.columns):
        tables["documents"] = documents.apply(of_one_type)
    return tables


def _distinct(arrays: list[np.ndarray], n_observations: int) -> np.ndarray:
    """Return the numbers of observations in any of the arrays, ascending and without -1.

    The arrays have any shape, and hold indices below ``n_observations``, where -1 is none.
    """
    is_present = np.zeros(n_observations + 1, bool)  # -1 lands on the extra entry
    for observations in arrays:
        is_present[observations] = True
    return np.flatnonzero(is_present[:-1])
