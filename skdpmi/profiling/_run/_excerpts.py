"""The passages and thumbnails behind a profile's examples: storing them, and looking them up."""

import numpy as np
import pandas as pd

from ...extraction import Located, Places
from ...results import MARK, of_one_type


def excerpt_tables(
    places: Places, shown: list[np.ndarray], elsewhere: list[Located]
) -> dict[str, pd.DataFrame]:
    """Where each of the ``shown`` observations lies, and the texts or thumbnails."""
    plan = places.plan
    is_shown = np.zeros(len(plan) + 1, bool)  # -1, for none, lands on the extra entry
    for observations in shown:
        is_shown[observations] = True
    numbers = np.flatnonzero(is_shown[:-1])
    located = [*plan.locate(numbers), *elsewhere]
    numbers = np.append(numbers, len(plan) + np.arange(len(elsewhere)))
    blobs, index, marks = places.excerpts(located)
    columns = {
        "source": [own.piece.input for own in located],
        **places.origins(located),
        "blob": index,
    }
    columns.pop("token", None)  # the mark gives it
    if plan.pooled or not places.reader.taps[0].grid:
        del columns["position"]
    table = pd.DataFrame(columns | dict(zip(MARK, marks.T)), pd.Index(numbers, name="observation"))
    tables = {"observations": table, "sources": pd.DataFrame({"blob": blobs})}
    kept = plan.kept_columns()
    if len(kept.columns):
        tables["documents"] = kept.apply(of_one_type)
    return tables
