"""What all plots share."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, TypeAlias

import pandas as pd
from numpy.typing import ArrayLike

from .._utils import nearest_names
from ..results import Profile

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Scores: TypeAlias = Profile | pd.DataFrame | Mapping[str, ArrayLike]


def labelled_axes(ax: Axes | None, xlabel: str, ylabel: str) -> Axes:
    if ax is None:
        from matplotlib import pyplot  # late, so that writing a report never pays for it

        ax = pyplot.subplots(layout="constrained")[1]
    ax.set(xlabel=xlabel, ylabel=ylabel)
    return ax


def score_table(scores: Scores, *needed: str) -> pd.DataFrame:
    """A profile's scores, or any table of scores, with the columns that a plot needs."""
    table = scores.scores if isinstance(scores, Profile) else pd.DataFrame(scores)
    missing = [name for name in needed if name not in table]
    if missing:
        near = nearest_names(missing[0], table)
        raise ValueError(f"This plot needs a column {missing[0]!r}. The nearest are: {near}.")
    for name in needed:
        if not pd.api.types.is_numeric_dtype(table[name].infer_objects()):
            remedy = "plot_verdicts draws it" if name == "verdict" else "choose another"
            raise ValueError(f"This plot needs numbers, which {name!r} does not hold: {remedy}.")
    return table
