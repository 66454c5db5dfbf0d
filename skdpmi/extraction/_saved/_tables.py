"""Find the activations in a saved table, among its labels and its other columns."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from ..._utils import INPUT, NEURON
from ...corpus import matching_names
from ._csv import is_number, is_written_vector
from ._records import FileContents

# The names under which pandas saves an index, or reads one back, and those of our own axes.
_INDEX_NAME = re.compile(
    rf"|unnamed: \d+|index|level_\d+|__index_level_\d+__|{INPUT}|{NEURON}", re.IGNORECASE
)
# What the rows are, by the name that an extractor gives to their axis.
_ROWS_BY_AXIS = {INPUT: "inputs", NEURON: "neurons"}


def read_parquet(path: Path) -> pd.DataFrame:
    """Return the table in a Parquet file."""
    try:
        return pd.read_parquet(path)
    except (ValueError, OSError) as error:
        raise ValueError(f"{path} is truncated or not a Parquet file: {error}") from error


def contents_of_table(
    frame: pd.DataFrame, path: Path, *, key: str | None, documents: str | None, notes: list[str]
) -> FileContents:
    """Return the activations in the table from ``path``: its numbers, or a column of vectors.

    ``key`` names the column of vectors, and ``documents`` the column of each row's document.
    ``notes`` say how the table was read, and are passed on.

    The result holds the matrix ``values`` with a row for each row or vector of the table, any
    labels of its axes, each row's id in ``documents`` or None, and the longer ``notes``.
    """
    frame = frame.set_axis([str(name).strip() for name in frame.columns], axis="columns")
    document_ids = None
    if documents is not None:
        document_ids = _documents_in(frame, documents, path)
        frame = frame.drop(columns=matching_names(frame.columns, documents))

    is_index = _index_columns(frame)
    is_numeric = np.array([dtype.kind in "biuf" for dtype in frame.dtypes], bool)
    is_scored = is_numeric & ~is_index
    vector_column = _vector_column(frame, key, path, has_numbers=bool(is_scored.any()))
    row_labels = _row_labels(frame, is_scored)
    if vector_column is not None:
        notes = [*notes, f"the vectors in {vector_column!r}"]
        return _contents_of_vectors(frame[vector_column], row_labels, document_ids, path, notes)

    for position in np.flatnonzero(~is_numeric & ~is_index):
        _check_is_text(frame.iloc[:, position], path)
    left_out = [repr(name or "(unnamed)") for name in frame.columns[~is_scored]]
    if left_out:
        notes = [*notes, f"not scored, being an index or text: {', '.join(left_out[:10])}"]

    scored = frame.loc[:, is_scored]
    is_float32 = set(scored.dtypes) == {np.dtype(np.float32)}
    return FileContents(
        scored.to_numpy(np.float32 if is_float32 else np.float64, na_value=np.nan),
        row_labels=row_labels,
        column_labels=scored.columns,
        rows=_ROWS_BY_AXIS.get(str(row_labels.name).lower()),
        documents=document_ids,
        notes=tuple(notes),
    )


def _documents_in(frame: pd.DataFrame, name: str, path: Path) -> np.ndarray:
    """Return the column or the level of the index that is called ``name``, as (n_rows,).

    Its values are the ids of the rows' documents, and none may be missing. ``path`` names the file
    in errors.
    """
    levels = [level for level in frame.index.names if level is not None]
    names = [*frame.columns, *levels]
    found = matching_names(frame.columns, name) or matching_names(levels, name)
    if len(found) != 1:
        raise ValueError(
            f"{path} has {len(found) or 'no'} columns {name!r} for --documents among {names[:20]}."
        )
    if found[0] in frame.columns:
        document_ids = frame[found[0]].to_numpy()
    else:
        document_ids = frame.index.get_level_values(found[0]).to_numpy()
    is_missing = pd.isna(document_ids)
    if is_missing.any():
        raise ValueError(f"Data row {is_missing.argmax() + 1} of {path} has no {found[0]!r}.")
    return document_ids


def _index_columns(frame: pd.DataFrame) -> np.ndarray:
    """Return which columns only number or label the rows, as booleans of shape (n_columns,)."""
    is_index = np.array([bool(_INDEX_NAME.fullmatch(name)) for name in frame.columns], bool)
    n_rows, n_columns = frame.shape
    if n_columns > 1 and n_rows > 2 and frame.dtypes.iloc[0].kind in "iu":
        steps = frame.iloc[:, 0].diff().iloc[1:]
        if steps.eq(1).all():  # a row counter, by any name
            is_index[0] = True
    return is_index


def _row_labels(frame: pd.DataFrame, is_scored: np.ndarray) -> pd.Index:
    """Return the rows' labels: an extractor's axis, an unscored first column, or the index.

    ``is_scored`` is a mask of shape (n_columns,), which is true for the columns of activations.
    """
    if frame.index.name in _ROWS_BY_AXIS:
        return frame.index
    for position, name in enumerate(frame.columns):
        if name.lower() in _ROWS_BY_AXIS:
            return pd.Index(frame.iloc[:, position])
    if len(is_scored) and not is_scored[0] and not _holds_vectors(frame.iloc[:, 0]):
        return pd.Index(frame.iloc[:, 0])
    return frame.index


def _check_is_text(column: pd.Series, path: Path) -> None:
    """Refuse a column that was not read as numbers, although most of its cells are numbers."""
    cells = column.dropna().astype(str)
    if cells.empty or cells.map(is_number).mean() <= 0.5:
        return
    is_unread = pd.to_numeric(cells.str.replace(",", "."), errors="coerce").isna()
    position = int(is_unread.argmax())
    row_number = np.flatnonzero(column.notna())[position] + 1
    raise ValueError(
        f"Column {column.name!r} of {path} has {cells.iloc[position]!r} in data row {row_number}; "
        "expected a number, with one decimal mark throughout and no separator of thousands."
    )


def _is_vector(cell: object) -> bool:
    """Tell whether a cell holds one vector of numbers, or one for each token of a text."""
    if isinstance(cell, str):
        return is_written_vector(cell)
    if not isinstance(cell, np.ndarray):
        return False
    if cell.dtype == object:
        return len(cell) > 0 and _is_vector(cell[0])
    return cell.dtype.kind in "biuf"


def _holds_vectors(column: pd.Series) -> bool:
    """Tell whether a column holds vectors, by its first cell."""
    return len(column) > 0 and _is_vector(column.iloc[0])


def _vector_column(
    frame: pd.DataFrame, key: str | None, path: Path, *, has_numbers: bool
) -> str | None:
    """Return the name of the column of vectors to read, or None if the table has none.

    The user's ``key`` must name it if there are several, or if other columns hold numbers, which
    ``has_numbers`` says. ``path`` names the file in the error.
    """
    first_row = frame.iloc[:1].to_numpy(object).ravel()
    names = [name for name, cell in zip(frame.columns, first_row) if _is_vector(cell)]
    if not names:
        return None
    if key in names:
        return key
    if key is None and len(names) == 1 and not has_numbers:
        return names[0]
    raise ValueError(f"{path} has vectors in {names}, beside other numbers. Choose with --key.")


def _contents_of_vectors(
    column: pd.Series,
    row_labels: pd.Index,
    document_ids: np.ndarray | None,
    path: Path,
    notes: list[str],
) -> FileContents:
    """Return the vectors in a column's cells as the rows of one matrix.

    ``row_labels`` and ``document_ids`` have one item for each cell. Without the latter, a cell with
    one vector for each token is a document.

    The result holds ``values`` of shape (n_vectors, n_neurons), each vector's id in ``documents``
    or None, and the ``notes`` on how the file ``path`` was read. It keeps ``row_labels`` only if
    each cell has one vector.
    """
    blocks: list[np.ndarray] = []
    for number, cell in enumerate(column, start=1):
        try:
            block = _vectors_in(cell)
            if blocks and block.shape[1:] != blocks[0].shape[1:]:
                raise ValueError(f"it has {block.shape[1]} values, not {blocks[0].shape[1]}")
        except (ValueError, AttributeError) as error:
            raise ValueError(
                f"Data row {number} of {path} has no whole vector in {column.name!r} ({error})."
            ) from error
        blocks.append(block)

    values = np.concatenate(blocks)
    if len(values) == len(column):
        return FileContents(values, row_labels, documents=document_ids, notes=tuple(notes))
    if document_ids is None:
        document_ids = np.arange(len(column))
    n_tokens = [len(block) for block in blocks]
    return FileContents(values, documents=document_ids.repeat(n_tokens), notes=tuple(notes))


def _vectors_in(cell: str | np.ndarray) -> np.ndarray:
    """Return the vector or the vectors in one cell, as (n_vectors, n_neurons)."""
    if isinstance(cell, str):
        numbers = cell.strip("[] ").replace(",", " ").split()
        return np.array([numbers], np.float64)
    if cell.dtype == object:
        return np.stack(list(cell))
    return cell[np.newaxis]
