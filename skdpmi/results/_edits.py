"""Take a user's edits of a profile into its contents, or refuse them by name. None is dropped."""

from dataclasses import replace

import pandas as pd

from .._utils import NEURON
from ..concepts import VERDICTS
from ._stored._contents import EDITED, Contents, Manifest
from ._stored._excerpts import of_one_type

# These columns of the scores repeat what another part of the profile holds, and must agree with it.
TIED_COLUMNS = {
    "layer": "sites",
    "n_components": "components",
    "n_concepts": "concepts",
    "end": "concepts",
}


def check_unedited(contents: Contents, manifest: Manifest, components: pd.DataFrame) -> None:
    """Raise a ValueError unless a user's copies of the manifest and components are as stored.

    ``contents`` is the profile as stored. ``manifest`` and ``components`` are the user's copies.
    """
    stored = contents.manifest
    if manifest != stored:
        changed = sorted(stored.keys() ^ manifest.keys(), key=str)  # added or deleted
        changed += [key for key in stored if key in manifest and manifest[key] != stored[key]]
        raise ValueError(
            f"manifest was edited at {changed[0]!r}, but it records the run, and cannot change. "
            "Undo that, and edit a copy."
        )
    if not components.equals(contents.tables["components"]):
        raise ValueError(
            "components was edited, but it is the fit behind the scores, and only rescore can "
            "change it. Undo that, and edit a copy."
        )


def with_scores(contents: Contents, scores: pd.DataFrame) -> Contents:
    """Return the contents with a user's table of scores: the same object, if nothing differs.

    Rows are matched by their labels, and columns by their names. The new columns are listed in the
    manifest, and the changed cells in the table ``EDITED``. An edit that cannot be kept raises a
    ValueError.
    """
    if scores.equals(contents.scores):
        return contents
    given = _with_named_columns(_in_order(scores, contents.scores.index))
    measured = contents.scores.drop(columns=contents.added_columns)
    edited_cells = contents.edited_cells.copy()
    for name in measured.columns:
        if name not in given:
            raise ValueError(
                f"The column {name!r} was deleted from scores, and only columns that you added "
                "can be. Put it back, and choose columns in a copy."
            )
        column = _in_type_of(measured[name], given[name])
        is_changed = ~_are_same(column, measured[name])
        if is_changed.any():
            _check_new_values(name, column[is_changed])
            measured[name] = column
            edited_cells[name] = is_changed | edited_cells.get(name, False)

    added = {name: of_one_type(given[name]) for name in given if name not in measured}
    tables = contents.tables | {"scores": measured.join(pd.DataFrame(added, measured.index))}
    if len(edited_cells.columns):
        tables[EDITED] = edited_cells
    manifest = contents.manifest
    if list(added) != contents.added_columns:
        manifest = manifest | {"added_columns": list(added)}
    return replace(contents, manifest=manifest, tables=tables)


def _in_order(scores: pd.DataFrame, labels: pd.Index) -> pd.DataFrame:
    """Return the rows of ``scores`` in the order of ``labels``, each of which it must have once."""
    if scores.index.equals(labels):
        return scores.set_axis(labels)
    strangers = scores.index[~scores.index.isin(labels) | scores.index.duplicated()]
    if len(strangers):
        raise ValueError(
            "scores must keep the neurons' labels as its index, each once; it has a row for "
            f"{strangers.tolist()[0]!r} that does not belong."
        )
    missing = labels[~labels.isin(scores.index)]
    if len(missing):
        raise ValueError(
            f"scores has lost the rows of {len(missing):,} neurons, such as {missing[0]!r}, and a "
            "profile cannot. Put them back, and choose rows in a copy, or mark them in a column."
        )
    return scores.reindex(labels)


def _with_named_columns(scores: pd.DataFrame) -> pd.DataFrame:
    """Return ``scores`` with the distinct text names that a file needs for its columns."""
    named = scores.rename(columns=str)
    if named.columns.has_duplicates:
        repeated = named.columns[named.columns.duplicated()]
        raise ValueError(f"scores has two columns called {repeated[0]!r}. Rename one.")
    if NEURON in named and named[NEURON].tolist() != named.index.tolist():
        raise ValueError(f"The column {NEURON!r} has the name of the scores' index. Rename it.")
    return named.drop(columns=NEURON, errors="ignore")  # at most a copy of the index


def _in_type_of(stored: pd.Series, given: pd.Series) -> pd.Series:
    """Return a user's column in the type of the stored one, which must hold each value exactly."""
    refusal = ValueError(
        f"The column {stored.name!r} holds values of the type {stored.dtype}, and was given "
        "others. Put those in a new column."
    )
    try:
        converted = given.astype(stored.dtype)
    except (ValueError, TypeError) as error:
        raise refusal from error
    if not _are_same(converted, given).all():
        raise refusal
    return converted


def _are_same(first: pd.Series, second: pd.Series) -> pd.Series:
    """Return, for each row, whether two columns are equal or both are missing."""
    are_equal = (first == second).fillna(False).astype(bool)
    return are_equal | (first.isna() & second.isna())


def _check_new_values(name: str, values: pd.Series) -> None:
    """Raise a ValueError unless the column ``name`` may take the values that a user has set.

    ``name`` is a measured column of the scores, and ``values`` are only its changed cells.
    """
    if name in TIED_COLUMNS:
        raise ValueError(
            f"The column {name!r} was edited, but it must agree with the profile's "
            f"{TIED_COLUMNS[name]}. Undo that, and put your values in a new column."
        )
    if name == "verdict" and not values.isin(VERDICTS).all():
        unknown = values[~values.isin(VERDICTS)].tolist()
        raise ValueError(
            f"The column 'verdict' takes {', '.join(VERDICTS)}; got {unknown[0]!r}. Put other "
            "labels in a new column."
        )
    if name == "flags" and values.isna().any():
        raise ValueError("The column 'flags' takes text. For no flag, give an empty string.")
