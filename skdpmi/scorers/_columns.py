"""Choose columns of a matrix by position, by label or by glob."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from numbers import Integral
from typing import TypeAlias

import numpy as np
import pandas as pd

ColumnChoice: TypeAlias = int | str | slice | Sequence[int | str] | np.ndarray | pd.Index | None


def choose_columns(name: str, choice: ColumnChoice, labels: pd.Index) -> np.ndarray:
    """The positions that the parameter ``name`` chooses, each once, in the order given."""
    everything = np.arange(len(labels))
    if choice is None:
        return everything
    if isinstance(choice, slice):
        chosen = everything[choice]
    elif isinstance(choice, str | Integral):
        chosen = _matching(name, choice, labels)
    elif np.asarray(choice).dtype == bool:
        if np.shape(choice) != everything.shape:
            raise ValueError(
                f"As a mask, {name} needs {len(labels):,} entries, one for each column."
            )
        chosen = np.flatnonzero(choice)
    else:
        found = [_matching(name, item, labels) for item in np.asarray(choice, object).ravel()]
        chosen = pd.unique(np.concatenate([everything[:0], *found]))
    if not len(chosen):
        raise ValueError(f"{name}={choice!r} chooses no column.")
    return chosen


def _matching(name: str, item: object, labels: pd.Index) -> np.ndarray:
    if isinstance(item, Integral) and -len(labels) <= int(item) < len(labels):
        return np.array([int(item) % len(labels)])
    if not isinstance(item, str):
        raise ValueError(f"{name} has {item!r}, and X has {len(labels):,} columns.")
    if item in labels:
        return labels.get_indexer_for([item])
    matches = np.flatnonzero([fnmatchcase(label, item) for label in labels])
    if not len(matches):
        examples = ", ".join(labels[np.unique([0, len(labels) - 1])])
        raise ValueError(f"{name} has {item!r}, which matches no column. They are like {examples}.")
    return matches
