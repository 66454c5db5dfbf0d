"""What all plots share."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ..._utils import nearest_names
from ...results import Profile

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Scores: TypeAlias = Profile | pd.DataFrame | Mapping[str, ArrayLike]


def labelled_axes(ax: Axes | None, *, xlabel: str = "", ylabel: str = "") -> Axes:
    """Label and return the given axes or, if there are none, those of a new figure."""
    if ax is None:
        from matplotlib import pyplot  # late, so that writing a report never pays for it

        _, ax = pyplot.subplots(layout="constrained")
    ax.set(xlabel=xlabel, ylabel=ylabel)
    return ax


def score_table(scores: Scores, *needed: str) -> pd.DataFrame:
    """Return the scores as a table, after checking that each ``needed`` column holds numbers.

    ``scores`` is a profile, a table, or columns by name. The result has a row for each neuron, and
    all of the columns. One that is needed but missing or not numeric raises a ValueError.
    """
    table = scores.scores if isinstance(scores, Profile) else pd.DataFrame(scores)
    for name in needed:
        if name not in table:
            nearest = nearest_names(name, table)
            raise ValueError(f"This plot needs a column {name!r}. The nearest are: {nearest}.")
        if not pd.api.types.is_numeric_dtype(table[name].infer_objects()):
            remedy = "plot_verdicts draws it" if name == "verdict" else "choose another"
            raise ValueError(f"This plot needs numbers, which {name!r} does not hold: {remedy}.")
    return table


def jitter(n_points: int, reach: float) -> np.ndarray:
    """Return ``n_points`` offsets within ``reach`` of 0. They are the same at every call."""
    return np.random.default_rng(0).uniform(-reach, reach, n_points)
