"""Read the records of a CSV or TSV file of texts."""

from __future__ import annotations

import csv
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from .._picking import Picker, matching_names
from ._compression import format_suffix

if TYPE_CHECKING:
    from _csv import Reader

# In order of preference: decimal commas are as regular as the separator that they lie between.
SEPARATORS = "\t;|,"
# The header is sought in this many lines, since a title may stand above it.
_MAX_TITLE_LINES = 50
# The most that csv accepts on any platform. Its default is shorter than many a document.
_MAX_CELL_LENGTH = 2**31 - 1


class _Header(NamedTuple):
    """Holds a table's header, and where it was found."""

    line_number: int  # counted from 1
    separator: str
    names: list[str]


class _Lines:
    """Iterates over lines, while it knows the latest one's number and shows the one after it."""

    def __init__(self, lines: Iterator[str], n_before: int) -> None:
        """Wrap ``lines``, which follow ``n_before`` other lines of their file."""
        self.lines = lines
        self.number = n_before
        self.following = next(lines, None)

    def __iter__(self) -> Iterator[str]:
        """Return this iterator itself."""
        return self

    def __next__(self) -> str:
        """Return the next line, and count it."""
        line = self.following
        if line is None:
            raise StopIteration
        self.following = next(self.lines, None)
        self.number += 1
        return line


def csv_rows(lines: Iterable[str], separator: str, *, strict: bool = False) -> Reader:
    """Return an iterator over the rows' cells. If ``strict``, bad quotes raise ``csv.Error``."""
    csv.field_size_limit(_MAX_CELL_LENGTH)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def csv_records(lines: Iterator[str], picker: Picker, path: Path) -> Iterator[tuple[int, dict]]:
    """Yield each row of the file ``path`` as the number of its last line and a dict of cells.

    ``lines`` are all the lines of that CSV or TSV file. Its header is the first line that names
    ``picker.column``. The numbers count from 1, and the cells go by the header's names.
    """
    first_lines = list(islice(lines, _MAX_TITLE_LINES))
    header = _find_header(first_lines, picker.column, path)
    width = len(header.names)
    text_position = header.names.index(picker.document_column(header.names, str(path)))

    body = _Lines(chain(first_lines[header.line_number :], lines), n_before=header.line_number)
    if header.separator == "\t":
        rows = _tab_rows(body, width)
    else:
        rows = csv_rows(body, header.separator, strict=True)
    try:
        for cells in rows:
            if not any(cell.strip() for cell in cells):
                continue
            if len(cells) <= text_position or any(cells[width:]):
                raise csv.Error(f"{len(cells)} fields under a header of {width}")
            padded_cells = cells + [""] * (width - len(cells))
            yield body.number, dict(zip(header.names, padded_cells))
    except csv.Error as error:
        raise ValueError(
            f"Line {body.number} of {path} is cut short or badly quoted: {error}."
        ) from error


def _find_header(first_lines: list[str], column: str, path: Path) -> _Header:
    """Return the first of a file's lines that some separator splits into cells with ``column``.

    The result has its ``line_number``, counted from 1, the ``separator``, and the cells as
    ``names``. The file's ``path`` gives the separator to try first, and is named in an error.
    """
    # Any separator fits a header of one name, so the one that the suffix stands for comes first.
    usual_separator = "," if format_suffix(path) == ".csv" else "\t"
    for line_number, line in enumerate(first_lines, start=1):
        for separator in usual_separator + SEPARATORS:
            names = next(csv_rows([line], separator), [])
            if matching_names(names, column):
                return _Header(line_number, separator, names)
    first_line = "".join(first_lines[:1])
    raise ValueError(
        f"No header in {path} names a column {column!r}; it begins {first_line[:200]!r}. "
        "Choose one with --column."
    )


def _tab_rows(lines: _Lines, width: int) -> Iterator[list[str]]:
    """Yield the cells of each row of a TSV file that has ``width`` columns.

    Many TSV files quote nothing, so that a quotation mark is only text. That is how a line is read
    whose quotes do not pair up, if it and the next are whole rows.
    """
    for line in lines:
        try:
            yield next(csv_rows([line], "\t", strict=True), [])
        except csv.Error:
            cells = line.rstrip("\r\n").split("\t")
            is_next_whole = lines.following is None or lines.following.count("\t") == width - 1
            if len(cells) == width and is_next_whole:
                yield cells
            else:  # a quoted cell goes on in the next lines
                yield next(csv_rows(chain([line], lines), "\t", strict=True))
