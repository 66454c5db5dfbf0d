"""Reading text, and writing files so that neither a crash nor a spreadsheet does harm."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, TextIO

import pandas as pd

SEPARATORS = (",", ";", "\t", "|")


@contextmanager
def open_text(path: Path) -> Iterator[TextIO]:
    """A UTF-8 file, with or without a byte-order mark."""
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            yield file
    except UnicodeDecodeError as error:
        raise ValueError(f"{path} is not UTF-8 text ({error.reason}). Save it as UTF-8.") from error


@contextmanager
def atomic_write(path: Path) -> Iterator[BinaryIO]:
    """A file that replaces ``path`` only once it is whole."""
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.partial")
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise OSError(error.errno, f"Could not write {path}: {error.strerror or error}") from error
    finally:
        partial.unlink(missing_ok=True)


def write_csv(table: pd.DataFrame, path: Path) -> None:
    """Write a table with its index. An apostrophe goes before text that could run as a formula."""
    table = table.reset_index()
    for name in table.select_dtypes(exclude=["number", "bool"]):
        cells = table[name].astype(str)
        table[name] = cells.mask(cells.str.match(r"\s*[=+\-@]|[\t\r]"), "'" + cells)
    with atomic_write(path) as file:
        table.to_csv(file, index=False, lineterminator="\r\n")
