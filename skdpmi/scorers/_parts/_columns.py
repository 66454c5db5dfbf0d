"""Choose columns of a matrix by position, by label or by glob."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from numbers import Integral
from typing import TypeAlias

import numpy as np
import pandas as pd

ColumnChoice: TypeAlias = int | str | slice | Sequence[int | str] | np.ndarray | pd.Index | None


def choose_columns(name: str, choice: ColumnChoice, labels: pd.Index) -> np.ndarray:
    """Return the positions among ``labels`` that ``choice`` names, each once, in the order given.

    ``choice`` is None for all, a slice, a mask, or one or more positions, labels and globs.
    ``name`` is the parameter that holds it, for errors.
    """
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
        positions: list[int] = []
        # As objects, the positions in a list that also has labels do not become strings.
        for item in np.asarray(choice, object).ravel():
            positions.extend(_matching(name, item, labels))
        chosen = pd.unique(np.array(positions, int))
    if len(chosen) == 0:
        raise ValueError(f"{name}={choice!r} chooses no column.")
    return chosen


def _matching(name: str, item: object, labels: pd.Index) -> np.ndarray:
    """Return the positions among ``labels`` of one position, label or glob, or raise if none.

    That is ``item``, and ``name`` is the parameter that holds it, for errors.
    """
    if isinstance(item, Integral) and -len(labels) <= int(item) < len(labels):
        return np.array([int(item) % len(labels)])
    if not isinstance(item, str):
        raise ValueError(f"{name} has {item!r}, and X has {len(labels):,} columns.")
    if item in labels:  # even if it has the brackets or stars of a glob
        return labels.get_indexer_for([item])
    matches = np.flatnonzero([fnmatchcase(label, item) for label in labels])
    if len(matches) == 0:
        first_and_last = np.unique([0, len(labels) - 1])
        examples = ", ".join(labels[first_and_last])
        raise ValueError(f"{name} has {item!r}, which matches no column. They are like {examples}.")
    return matches
