"""What all plots share."""

from typing import Any

import pandas as pd

from ..profiling import Profile


def labelled_axes(ax: Any, xlabel: str, ylabel: str) -> Any:
    if ax is None:
        from matplotlib import pyplot  # late, so that writing a report never pays for it

        ax = pyplot.subplots(layout="constrained")[1]
    ax.set(xlabel=xlabel, ylabel=ylabel)
    return ax


def score_table(scores: Any, *needed: str) -> pd.DataFrame:
    """A profile's scores, or any table of scores, with the columns that a plot needs."""
    table = scores.scores if isinstance(scores, Profile) else pd.DataFrame(scores)
    if missing := [name for name in needed if name not in table]:
        raise ValueError(f"This plot needs a column {missing[0]!r}; got {list(table)[:20]}.")
    return table
