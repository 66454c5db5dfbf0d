"""Read activations that users saved: .npy, .safetensors, .csv or .parquet."""

import json
import re
import warnings
from collections import Counter
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd

from .._files import open_text
from .._validation import INPUT, NEURON
from ._separator import SEPARATORS, sniff_separator, split_cells

_INDEX_NAME = re.compile(
    rf"|unnamed: \d+|index|level_\d+|__index_level_\d+__|{INPUT}|{NEURON}", re.I
)
_TENSOR_TYPES = {"F64": "f8", "F32": "f4", "F16": "f2", "BF16": "u2", "BOOL": "u1", "U8": "u1"}
_TENSOR_TYPES |= {f"I{8 * size}": f"i{size}" for size in (1, 2, 4, 8)}


@dataclass
class Saved:
    """A matrix as it lies in its file, and what was decided in reading it."""

    values: np.ndarray
    row_labels: pd.Index | pd.Series | None = None
    column_labels: pd.Index | pd.Series | None = None
    rows: str | None = None  # what the file itself says that its rows are
    notes: list[str] = field(default_factory=list)


def read_activations(
    path: Path, *, rows: str | None = None, key: str | None = None, header: bool | None = None
) -> tuple[np.ndarray, pd.Index, str]:
    """Values of shape (n_neurons, n_observations), the neurons' labels, and how they were read."""
    readers = {
        ".npy": _npy,
        ".safetensors": lambda path: _safetensors(path, key),
        ".csv": lambda path: _csv(path, header),
        ".tsv": lambda path: _csv(path, header),
        ".parquet": _parquet,
    }
    if not path.is_file():
        raise ValueError(f"{path} is {'not a file' if path.exists() else 'missing'}.")
    if path.suffix.lower() not in readers:
        raise ValueError(f"{path} is not one of {', '.join(readers)}. Pickles are never read.")
    saved = readers[path.suffix.lower()](path)
    values, notes = saved.values, saved.notes
    if values.dtype.kind not in "biuf" or values.ndim < 2 or not values.size:
        raise ValueError(
            f"{path} holds {values.dtype} of shape {values.shape}; expected a matrix of numbers."
        )
    if saved.rows and (rows or "inputs") != saved.rows:
        raise ValueError(
            f"The labels in {path} show that its rows are {saved.rows}. Pass --rows {saved.rows}."
        )
    by_neuron = rows == "neurons"
    if values.ndim > 2:
        notes.append(
            f"the shape {values.shape} taken with neurons {'first' if by_neuron else 'last'}"
        )
    if by_neuron:
        values, labels = values.reshape(len(values), -1), saved.row_labels
    else:
        values, labels = values.reshape(-1, values.shape[-1]).T, saved.column_labels
    shape = f"{len(values):,} neurons on {values.shape[1]:,} inputs"
    shape += f", one row per {NEURON if by_neuron else INPUT}"
    labels = pd.Index(range(len(values)) if labels is None else labels, name=NEURON)
    return values, labels, f"Read {path.name} as {'; '.join([shape, *notes])}."


def _npy(path: Path) -> Saved:
    try:
        return Saved(np.lib.format.open_memmap(path, "r"))
    except (ValueError, EOFError) as error:
        raise ValueError(
            f"{path} is truncated, holds objects, or is not a .npy file ({error})."
        ) from error


def _safetensors(path: Path, key: str | None) -> Saved:
    from safetensors import SafetensorError, safe_open

    try:
        with safe_open(path, "numpy") as file:  # it validates the header and the size
            names = file.keys()
    except SafetensorError as error:
        raise ValueError(f"{path} is truncated or not a safetensors file ({error}).") from error
    key = names[0] if key is None and len(names) == 1 else key
    if key not in names:
        raise ValueError(f"{path} holds the tensors {names[:20]}. Choose one with --key.")
    # The library cannot map a tensor, nor give numpy one in bfloat16.
    with path.open("rb") as raw:
        size = int.from_bytes(raw.read(8), "little")
        entry = json.loads(raw.read(size))[key]
    if entry["dtype"] not in _TENSOR_TYPES:
        raise ValueError(f"{key!r} in {path} has the type {entry['dtype']}. Save it as float32.")
    offset = 8 + size + entry["data_offsets"][0]
    dtype = np.dtype(f"<{_TENSOR_TYPES[entry['dtype']]}")
    values: np.ndarray = np.memmap(path, dtype, "r", offset, tuple(entry["shape"]))
    if entry["dtype"] == "BF16":
        values = np.left_shift(values, 16, dtype=np.uint32).view(np.float32)
    return Saved(values, notes=[f"tensor {key!r}"])


def _parquet(path: Path) -> Saved:
    try:
        frame = pd.read_parquet(path)
    except (ValueError, OSError) as error:
        raise ValueError(f"{path} is truncated or not a Parquet file: {error}") from error
    return _from_frame(frame, path, [])


def _from_frame(frame: pd.DataFrame, path: Path, notes: list[str]) -> Saved:
    """Leave out the columns that label rows: an index that pandas saved, and text."""
    names = [str(name).strip() for name in frame.columns]
    is_index = np.array([bool(_INDEX_NAME.fullmatch(name)) for name in names], bool)
    is_number = np.array([dtype.kind in "biuf" for dtype in frame.dtypes], bool)
    if len(names) > 1 and len(frame) > 2 and frame.dtypes.iloc[0].kind in "iu":
        is_index[0] |= frame.iloc[:, 0].diff().iloc[1:].eq(1).all()  # a row counter, by any name
    for position in np.flatnonzero(~is_number & ~is_index):
        cells = frame.iloc[:, position].astype(str)
        unread = pd.to_numeric(cells.str.replace(",", "."), errors="coerce").isna()
        if unread.mean() < 0.5:  # mostly numbers, so not a column of text
            row = int(unread.argmax())
            raise ValueError(
                f"Column {names[position]!r} of {path} has {cells.iloc[row]!r} in data row "
                f"{row + 1}; expected a number."
            )
    kept = is_number & ~is_index
    left_out = [name or "(unnamed)" for name, keep in zip(names, kept) if not keep]
    if left_out:
        notes.append(f"not scored, being an index or text: {', '.join(map(repr, left_out[:10]))}")
    row_labels = frame.index if kept[:1].all() else frame.iloc[:, 0]
    axis = {INPUT: "inputs", NEURON: "neurons"}.get(str(row_labels.name).strip().lower())
    values = frame.loc[:, kept]
    dtype = np.float32 if set(values.dtypes) == {np.dtype(np.float32)} else np.float64
    return Saved(
        values.to_numpy(dtype, na_value=np.nan), row_labels, np.array(names)[kept], axis, notes
    )


def _is_number(cell: str) -> bool:
    return bool(
        re.fullmatch(r"[+-]?((\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?|nan|inf)", cell.strip(), re.I)
    )


def _csv(path: Path, header: bool | None) -> Saved:
    separator, head = _separator_and_head(path)
    width = Counter(len(row) for _, row in head[::-1]).most_common(1)[0][0]
    # A title has fewer cells than the table, or is padded with empty ones.
    table = [
        (line, row) for line, row in head if len(row) >= width - 1 and (any(row[1:]) or width == 1)
    ]
    (line, first), body = table[0], [row for _, row in table[1:]]
    if header is None:
        header = _is_header(first, body, path)
    cells = [cell for row in body for cell in row]
    decimal = "," if any("," in cell and _is_number(cell) for cell in cells) else "."
    try:
        with (
            open_text(path) as file,
            warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning),
        ):
            for _ in range(line):
                file.readline()
            frame = pd.read_csv(
                file,
                sep=separator,
                decimal=decimal,
                header=0 if header else None,
                skipinitialspace=True,
            )
    except pd.errors.ParserError as error:
        raise ValueError(f"{path} has rows of different lengths: {error}") from error
    frame = frame.dropna(how="all")
    # A separator at the end of each line makes a column without a name or values.
    nameless = frame.columns.astype(str).str.fullmatch(r"Unnamed: \d+" if header else ".*")
    frame = frame.loc[:, frame.notna().any() | ~nameless]
    if len(frame) > 1 and frame.iloc[-1].isna().iloc[-1] and frame.iloc[:-1, -1].notna().all():
        raise ValueError(f"The last row of {path} lacks values. Is the file truncated?")
    notes = [f"separator {separator!r}", f"header on line {line + 1}" if header else "no header"]
    if decimal == ",":
        notes.append("decimal commas")
    return _from_frame(frame, path, notes)


def _separator_and_head(path: Path) -> tuple[str, list[tuple[int, list[str]]]]:
    """The separator, and the first rows that hold anything, by line number."""
    with open_text(path) as file:
        lines = list(islice(file, 30))
    # The last line may be cut short.
    separator = sniff_separator(lines[:-1] if len(lines) > 2 else lines, SEPARATORS + " ")
    rows = [(number, split_cells(line, separator)) for number, line in enumerate(lines)]
    rows = [(number, row) for number, row in rows if any(cell.strip() for cell in row)]
    if not any(_is_number(cell) for _, row in rows[-5:] for cell in row):
        raise ValueError(f"{path} is empty, or its first rows hold no numbers.")
    return separator, rows


def _is_header(first: list[str], body: list[list[str]], path: Path) -> bool:
    numeric_below = map(_is_number, body[-1] if body else first)
    if any(below and not _is_number(cell) for cell, below in zip(first, numeric_below)):
        return True
    names = [cell.strip() for cell in first if _is_number(cell)]
    if names == [str(i) for i in range(len(names))] and len(names) > 1:
        return True  # as pandas names the columns of an array
    if (
        all(map(str.isdigit, names))
        and len(set(names)) == len(names) > 2
        and body
        and not any(cell.strip().isdigit() for cell in body[0][1:])
    ):
        raise ValueError(
            f"The first row of {path} may be neuron numbers or data. Pass --header or --no-header."
        )
    return False
