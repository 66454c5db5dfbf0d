"""Writing files: in little room, and so that neither a crash nor a spreadsheet does harm."""

import os
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile

import numpy as np
import pandas as pd

# Ends the name of a file that is being written, so that one left by a kill is known to be ours.
PARTIAL = ".skdpmi-partial"


def first_bytes(path: Path, count: int) -> bytes:
    """Enough of a file to tell who wrote it; nothing if there is no such file."""
    if not path.is_file():
        return b""
    with path.open("rb") as file:
        return file.read(count)


def check_writable(folder: Path) -> None:
    """Refuse a folder that cannot be written to or made, without making it."""
    existing = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    try:
        # Not with tempfile: on Windows, it would try billions of names where writing is denied.
        trial = existing / f".{uuid.uuid4().hex}{PARTIAL}"
        os.close(os.open(trial, os.O_CREAT | os.O_EXCL | os.O_WRONLY))
        trial.unlink(missing_ok=True)
    except OSError as error:
        raise OSError(
            error.errno, f"Cannot write to {folder}: {error.strerror}. Choose another place."
        ) from error


@contextmanager
def atomic_write(path: Path) -> Iterator[BinaryIO]:
    """A file that replaces ``path`` only once it is whole."""
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}{PARTIAL}")
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise OSError(error.errno, f"Could not write {path}: {error.strerror or error}") from error
    finally:
        if partial.exists():
            partial.unlink()


def csv_bytes(table: pd.DataFrame) -> bytes:
    """A table with its index. An apostrophe goes before text that could run as a formula."""
    table = table.reset_index()
    for name in table.select_dtypes(exclude=["number", "bool"]):
        cells = table[name].astype(str)
        table[name] = cells.mask(cells.str.match(r"\s*[=+\-@]|[\t\r]"), "'" + cells)
    return table.to_csv(index=False, lineterminator="\r\n").encode()


def write_csv(table: pd.DataFrame, path: Path) -> None:
    with atomic_write(path) as file:
        file.write(csv_bytes(table))


def write_npz(file: BinaryIO, arrays: Iterable[tuple[str, np.ndarray]], *, compress: bool) -> None:
    """As ``numpy.savez``, but it holds one array at a time, and compresses quickly."""
    with ZipFile(file, "w", ZIP_DEFLATED if compress else ZIP_STORED, compresslevel=1) as archive:
        for name, array in arrays:
            with archive.open(f"{name}.npy", "w", force_zip64=True) as entry:
                np.lib.format.write_array(entry, np.asarray(array))


def rounded(values: np.ndarray, n_bits: int) -> np.ndarray:
    """As float32 with a mantissa of ``n_bits``, which compresses better."""
    n_dropped, bits = 23 - n_bits, values.astype(np.float32, order="C").view(np.uint32)
    return ((bits + (1 << n_dropped - 1)) >> n_dropped << n_dropped).view(np.float32)
