"""Read activations that users saved as a table: .csv, .tsv or .parquet."""

import re
import warnings
from collections import Counter
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd

from ..._utils import INPUT, NEURON
from ...corpus import SEPARATORS, open_text, sniff_separator, split_cells

_GROUPED = "\\s*[+-]?\\d{1,3}(?:[,.' \u00a0\u202f]\\d{3})+(?:[.,]\\d+)?\\s*"  # as in 1,234.5
_INDEX_NAME = re.compile(
    rf"|unnamed: \d+|index|level_\d+|__index_level_\d+__|{INPUT}|{NEURON}", re.I
)


@dataclass
class Saved:
    """A matrix as it lies in its file, and what was decided in reading it."""

    values: np.ndarray
    row_labels: pd.Index | pd.Series | None = None
    column_labels: pd.Index | pd.Series | None = None
    rows: str | None = None  # what the file itself says that its rows are
    notes: list[str] = field(default_factory=list)
    is_bfloat16: bool = False  # the values are its bits
    mask: np.ndarray | None = None  # an attention mask that was saved beside them


def read_parquet(path: Path, key: str | None) -> Saved:
    try:
        frame = pd.read_parquet(path)
    except (ValueError, OSError) as error:
        raise ValueError(f"{path} is truncated or not a Parquet file: {error}") from error
    return _from_frame(frame, path, key, [])


def _is_vector(cell: object) -> bool:
    if isinstance(cell, str):  # as pandas writes one into a CSV
        return bool(re.match(r"\s*\[\s*[+-]?(\d|\.\d)[^\]]*[ ,]", cell))
    if isinstance(cell, np.ndarray) and cell.dtype == object:
        return bool(len(cell)) and _is_vector(cell[0])
    return isinstance(cell, np.ndarray) and cell.dtype.kind in "biuf"


def _from_vectors(column: pd.Series, path: Path, notes: list[str]) -> Saved:
    """Each cell holds one vector, or one for each token of a text."""
    blocks = []
    for number, cell in enumerate(column, 1):
        try:
            if isinstance(cell, str):
                cell = np.array(cell.strip("[] ").replace(",", " ").split(), np.float64)
            blocks.append(np.stack(cell) if cell.dtype == object else cell[None])
            if blocks[-1].shape[1:] != blocks[0].shape[1:]:
                raise ValueError(f"it has {blocks[-1].shape[1]} values, not {blocks[0].shape[1]}")
        except (ValueError, AttributeError) as error:
            raise ValueError(
                f"Data row {number} of {path} has no whole vector in {column.name!r} ({error})."
            ) from error
    return Saved(np.concatenate(blocks), notes=[*notes, f"the vectors in {column.name!r}"])


def _from_frame(frame: pd.DataFrame, path: Path, key: str | None, notes: list[str]) -> Saved:
    """Leave out the columns that label rows: an index that pandas saved, and text."""
    names = [str(name).strip() for name in frame.columns]
    is_index = np.array([bool(_INDEX_NAME.fullmatch(name)) for name in names], bool)
    is_number = np.array([dtype.kind in "biuf" for dtype in frame.dtypes], bool)
    if len(names) > 1 and len(frame) > 2 and frame.dtypes.iloc[0].kind in "iu":
        is_index[0] |= frame.iloc[:, 0].diff().iloc[1:].eq(1).all()  # a row counter, by any name
    first_row = frame.iloc[:1].to_numpy(object).ravel()
    vectors = [name for name, cell in zip(names, first_row) if _is_vector(cell)]
    is_alone = len(vectors) == 1 and not (is_number & ~is_index).any()
    if key in vectors or (is_alone and key is None):
        return _from_vectors(frame.iloc[:, names.index(key or vectors[0])], path, notes)
    if vectors:
        raise ValueError(
            f"{path} has vectors in {vectors}, beside other numbers. Choose with --key."
        )
    for position in np.flatnonzero(~is_number & ~is_index):
        cells = frame.iloc[:, position].astype(str)
        unread = pd.to_numeric(cells.str.replace(",", "."), errors="coerce").isna()
        if (unread & ~cells.str.fullmatch(_GROUPED)).mean() < 0.5:  # so not a column of text
            row = int(unread.argmax())
            raise ValueError(
                f"Column {names[position]!r} of {path} has {cells.iloc[row]!r} in data row "
                f"{row + 1}; expected a number, without a separator of thousands."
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
        re.fullmatch(_GROUPED, cell)
        or re.fullmatch(r"[+-]?((\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?|nan|inf)", cell.strip(), re.I)
    )


def read_csv(path: Path, header: bool | None, key: str | None) -> Saved:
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
    decimal, thousands = _number_format([cell.strip() for cell in cells], path)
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
                thousands=thousands,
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
    return _from_frame(frame, path, key, notes)


def _number_format(cells: list[str], path: Path) -> tuple[str, str | None]:
    """The decimal mark, and any separator of thousands."""
    for decimal, thousands in (".,", ",."):
        group = rf"\{thousands}\d{{3}}"
        if any(re.fullmatch(rf"[+-]?\d{{1,3}}({group})+({group}|\{decimal}\d+)", c) for c in cells):
            return decimal, thousands
    with_comma = [cell for cell in cells if "," in cell and _is_number(cell)]
    may_be_thousands = all(re.fullmatch(r"[+-]?[1-9]\d{0,2},\d{3}", cell) for cell in with_comma)
    if with_comma and may_be_thousands:
        raise ValueError(
            f"In {path}, {with_comma[0]!r} may have a decimal comma or a separator of thousands. "
            "Save it with a decimal point, and without such separators."
        )
    return "," if with_comma else ".", None


def _separator_and_head(path: Path) -> tuple[str, list[tuple[int, list[str]]]]:
    """The separator, and the first rows that hold anything, by line number."""
    with open_text(path) as file:
        lines = list(islice(file, 30))
    # The last line may be cut short.
    separator = sniff_separator(lines[:-1] if len(lines) > 2 else lines, SEPARATORS + " ")
    rows = [(number, split_cells(line, separator)) for number, line in enumerate(lines)]
    rows = [(number, row) for number, row in rows if any(cell.strip() for cell in row)]
    if not any(_is_number(cell) or _is_vector(cell) for _, row in rows[-5:] for cell in row):
        raise ValueError(f"{path} is empty, or its first rows hold no numbers.")
    return separator, rows


def _is_header(first: list[str], body: list[list[str]], path: Path) -> bool:
    below = [_is_number(cell) or _is_vector(cell) for cell in (body[-1] if body else first)]
    if any(is_data and not _is_number(cell) for cell, is_data in zip(first, below)):
        return True
    names = [cell.strip() for cell in first if _is_number(cell)]
    if names == [str(i) for i in range(len(names))] and len(names) > 1:
        return True  # as pandas names the columns of an array
    if (
        body
        and all(map(str.isdigit, names))
        and len(set(names)) == len(names)
        and _stands_out(first, body)
    ):
        raise ValueError(
            f"The first row of {path} may be neuron numbers or data. Pass --header or --no-header."
        )
    return False


def _stands_out(first: list[str], body: list[list[str]]) -> bool:
    """Whether a row of distinct whole numbers is unlike the rows below it."""
    table = pd.DataFrame([first, *body]).map(lambda cell: str(cell).strip().replace(",", "."))
    numbers = table.apply(pd.to_numeric, errors="coerce")
    numbers = numbers.loc[:, numbers.iloc[0].notna()]
    top, rest = numbers.iloc[0], numbers.iloc[1:]
    if numbers.empty or (rest % 1 > 0).any(axis=None):
        return not numbers.empty
    ascending = numbers.diff(axis=1).iloc[:, 1:].gt(0).all(axis=1)
    is_outside = (top > rest.max()) | (top < rest.min())
    return bool(is_outside.mean() > 0.5 or (ascending.iloc[0] and not ascending.iloc[1:].any()))
