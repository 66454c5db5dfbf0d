"""Read a CSV or TSV file of numbers as spreadsheets, pandas, R and numpy write it.

The file's first rows show its separator, any title, its header and its decimal mark. pandas then
reads it. Where those rows could mean two things, the file is refused.
"""

import re
import warnings
from collections import Counter
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from ...corpus import SEPARATORS, csv_rows, open_text

# This many lines are looked at. A title must be well shorter.
_N_FIRST_LINES = 50
# Of their rows, so many at the end are taken to lie below any title.
_N_LOWEST_ROWS = 5
# A number with a decimal point or a decimal comma.
_PLAIN_NUMBER = re.compile(r"[+-]?((\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?|nan|inf)", re.IGNORECASE)
# A number with separators of thousands, as in 1,234.5 or 1 234,5.
_GROUPED_NUMBER = re.compile(r"[+-]?\d{1,3}([,.'\s]\d{3})+([.,]\d+)?")
# A number like 1,234, whose comma may be either.
_DOUBTFUL_NUMBER = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")
# The beginning of a list or an array, as pandas writes one into a cell.
_WRITTEN_VECTOR = re.compile(r"\s*\[\s*[+-]?(\d|\.\d)[^\]]*[ ,]")


class _Row(NamedTuple):
    """Holds one of the first rows of a file."""

    n_lines_above: int
    cells: list[str]  # without the spaces around them


class _NumberFormat(NamedTuple):
    """Holds the marks with which a file writes its numbers."""

    decimal: str
    thousands: str | None = None


def is_number(cell: str) -> bool:
    """Tell whether a cell is a number in any country's spelling."""
    cell = cell.strip().replace("\N{MINUS SIGN}", "-")
    return bool(_PLAIN_NUMBER.fullmatch(cell) or _GROUPED_NUMBER.fullmatch(cell))


def is_written_vector(cell: str) -> bool:
    """Tell whether a cell is a vector that was written out as text, as in "[0.5, 2.0]"."""
    return bool(_WRITTEN_VECTOR.match(cell))


def read_csv(path: Path, header: bool | None) -> tuple[pd.DataFrame, list[str]]:
    """Return the table in a file, and some phrases that say how it was read.

    ``header`` says whether the table's first row holds names. None leaves that to the row.
    """
    separator = _find_separator(path)
    first_row, *other_rows = _table_rows(path, separator)
    body = [row.cells for row in other_rows]
    if header is None:
        header = _is_header(first_row.cells, body, path)
    data_rows = body if header else [first_row.cells, *body]
    number_format = _number_format(data_rows, path)

    # pandas warns of a column of mixed types, which is refused later with the cell at fault.
    without_warning = warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning)
    try:
        with open_text(path) as file, without_warning:
            for _ in range(first_row.n_lines_above):
                file.readline()
            frame = pd.read_csv(
                file,
                sep=separator,
                decimal=number_format.decimal,
                thousands=number_format.thousands,
                header=0 if header else None,
                skipinitialspace=True,
            )
    except pd.errors.ParserError as error:
        raise ValueError(f"{path} has rows of different lengths: {error}") from error
    frame = _without_empty_rows_and_columns(frame)
    _check_last_row(frame, path)

    notes = [f"separator {separator!r}"]
    notes.append(f"header on line {first_row.n_lines_above + 1}" if header else "no header")
    if number_format.decimal == ",":
        notes.append("decimal commas")
    return frame, notes


def _first_rows(path: Path, separator: str) -> list[_Row]:
    """Return the first rows of a file that hold anything, as ``separator`` splits them.

    Each row holds the number of the file's lines above it, and its cells without spaces around
    them.
    """
    with open_text(path) as file:
        lines = list(islice(file, _N_FIRST_LINES))
    rows = []
    n_lines_above = 0
    reader = csv_rows(lines, separator)
    for cells in reader:
        stripped_cells = [cell.strip() for cell in cells]
        if any(stripped_cells):
            rows.append(_Row(n_lines_above, stripped_cells))
        n_lines_above = reader.line_num  # a quoted cell may span several lines
    return rows


def _find_separator(path: Path) -> str:
    """Return the first separator that splits most of a file's lowest first rows, or a comma."""
    for separator in SEPARATORS + " ":  # numpy.savetxt writes spaces
        rows = _first_rows(path, separator)[-_N_LOWEST_ROWS:]
        split_rows = [row for row in rows if len(row.cells) > 1]
        # The spaces of an unquoted vector, as in [0.5 2.0], separate no cells.
        cuts_a_vector = separator == " " and any(row.cells[0].startswith("[") for row in rows)
        if 2 * len(split_rows) > len(rows) and not cuts_a_vector:
            return separator
    return ","


def _is_data(cell: str) -> bool:
    """Tell whether a cell holds a number or a vector."""
    return is_number(cell) or is_written_vector(cell)


def _table_rows(path: Path, separator: str) -> list[_Row]:
    """Return the first rows of a file's table, from its header on: at least one, and no title.

    Each row holds the number of the file's lines above it, and its cells as ``separator`` splits
    them.
    """
    rows = _first_rows(path, separator)
    lowest_rows = rows[-_N_LOWEST_ROWS:]
    if not any(_is_data(cell) for row in lowest_rows for cell in row.cells):
        raise ValueError(f"{path} is empty, or its first rows hold no numbers.")
    # Counting from below gives a tie to the rows that are further from any title.
    widths = Counter(len(row.cells) for row in reversed(rows))
    width = widths.most_common(1)[0][0]
    if separator == "," and width == 2:
        _check_not_one_column(rows, path)

    for position, row in enumerate(rows):
        # A title has fewer cells than the table, or is padded with empty ones. R's header has one
        # cell less, since it leaves out that of the rows' names.
        n_filled = len([cell for cell in row.cells if cell])
        is_wide = len(row.cells) >= width - 1
        if is_wide and (width == 1 or any(row.cells[1:])) and 2 * n_filled >= width - 1:
            return rows[position:]
    return rows


def _check_not_one_column(rows: list[_Row], path: Path) -> None:
    """Refuse pairs of integers under one name, which may be one column with decimal commas.

    ``rows`` are the file's first rows, split at commas. ``path`` names the file in the error.
    """
    first_row, *body = rows
    written_rows = [",".join(row.cells) for row in body]
    if len(first_row.cells) == 1 and all(_PLAIN_NUMBER.fullmatch(row) for row in written_rows):
        raise ValueError(
            f"In {path}, {written_rows[-1]!r} may be two numbers, or one with a decimal comma. "
            "Save it with decimal points, and with a name for each column."
        )


def _is_header(first_cells: list[str], body: list[list[str]], path: Path) -> bool:
    """Tell whether a table's first row holds names, given the cells of the rows below it.

    ``path`` names the file in the error for a row that may be either names or data.
    """
    lowest_cells = body[-1] if body else first_cells
    for cell, cell_below in zip(first_cells, lowest_cells):
        if _is_data(cell_below) and not _is_data(cell):
            return True
    numbers = [cell for cell in first_cells if is_number(cell)]
    counting = [str(number) for number in range(len(numbers))]
    if len(numbers) > 1 and numbers == counting:  # as pandas names the columns of an array
        return True
    are_distinct = len(set(numbers)) == len(numbers)
    if body and numbers and are_distinct and all(number.isdigit() for number in numbers):
        raise ValueError(
            f"The first row of {path} may be neuron numbers or data. Pass --header or --no-header."
        )
    return False


def _number_format(rows: list[list[str]], path: Path) -> _NumberFormat:
    """Return the decimal mark and any separator of thousands that these rows of cells show.

    The result's ``thousands`` is None if they show none. ``path`` names the file in the error for a
    comma that may be either.
    """
    numbers = [cell for cells in rows for cell in cells if is_number(cell)]
    for candidate in (_NumberFormat(".", thousands=","), _NumberFormat(",", thousands=".")):
        # Two marks in one number show which is which, as in 1,234.5 or 1,234,567.
        group = rf"\{candidate.thousands}\d{{3}}"
        with_two_marks = rf"[+-]?\d{{1,3}}({group})+({group}|\{candidate.decimal}\d+)"
        if any(re.fullmatch(with_two_marks, number) for number in numbers):
            return candidate

    with_comma = [number for number in numbers if "," in number]
    if not with_comma:
        return _NumberFormat(".")
    if all(_DOUBTFUL_NUMBER.fullmatch(number) for number in with_comma):
        raise ValueError(
            f"In {path}, {with_comma[0]!r} may have a decimal comma or a separator of thousands. "
            "Save it with a decimal point, and without such separators."
        )
    return _NumberFormat(",")


def _without_empty_rows_and_columns(frame: pd.DataFrame) -> pd.DataFrame:
    """Return a table without its empty rows, and without columns that have no name or value."""
    frame = frame.dropna(how="all")
    # A separator at the end of each line makes such a column. Without a header, pandas numbers it.
    has_name = [isinstance(name, str) and not name.startswith("Unnamed: ") for name in frame]
    has_value = frame.notna().any().to_numpy()
    return frame.loc[:, has_value | has_name]


def _check_last_row(frame: pd.DataFrame, path: Path) -> None:
    """Refuse a table whose very last cell is the only one missing from its column."""
    if len(frame) < 2:
        return
    is_missing = frame.iloc[:, -1].isna()
    if is_missing.iloc[-1] and is_missing.sum() == 1:
        raise ValueError(f"The last row of {path} lacks values. Is the file truncated?")
