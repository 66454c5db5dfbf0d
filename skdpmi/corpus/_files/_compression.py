"""Open a text file that may be compressed."""

import io
import lzma
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, TextIO, cast

import pyarrow
from tqdm.utils import CallbackIOWrapper

# The compression that each suffix stands for, by pyarrow's name for it.
CODECS = {
    ".gz": "gzip",
    ".gzip": "gzip",
    ".zst": "zstd",
    ".zstd": "zstd",
    ".bz2": "bz2",
    ".xz": "xz",
}
# The suffixes of tables that are stored as text.
TABLE_SUFFIXES = (".csv", ".tsv", ".tab")
# Reading this much at a time makes the calls into Python negligible.
_BUFFER_BYTES = 2**20

Progress = Callable[[int], object]
"""A function that is told how many more bytes have been read from the disk."""


def format_suffix(path: Path) -> str:
    """Return the suffix before any that names a compression, in lower case."""
    if path.suffix.lower() in CODECS:
        path = Path(path.stem)
    return path.suffix.lower()


@contextmanager
def open_text(path: Path, progress: Progress = lambda n_bytes: None) -> Iterator[TextIO]:
    """Open a UTF-8 file for reading, and decompress it as its suffix says.

    It yields the open file, and calls ``progress`` with the number of bytes in each read from the
    disk.
    """
    codec = CODECS.get(path.suffix.lower())
    # Only a table's cells may hold line ends. Elsewhere, translating them is quicker.
    newline = "" if format_suffix(path) in TABLE_SUFFIXES else None
    with path.open("rb") as stored:
        counted = CallbackIOWrapper(progress, stored)
        buffered = io.BufferedReader(_decompressed(counted, codec), _BUFFER_BYTES)
        try:
            with io.TextIOWrapper(buffered, encoding="utf-8-sig", newline=newline) as file:
                yield file
        except UnicodeDecodeError as error:
            excerpt = error.object[max(0, error.start - 20) : error.end + 20]
            raise ValueError(
                f"{path} is not UTF-8 text: {error.reason} in {excerpt!r}. Save it as UTF-8."
            ) from error
        except (OSError, EOFError, lzma.LZMAError) as error:
            raise ValueError(
                f"{path} is truncated or not a {codec or 'readable'} file ({error})."
            ) from error


def _decompressed(stored: BinaryIO, codec: str | None) -> io.RawIOBase:
    """Return a stream of the bytes in ``stored`` with ``codec`` undone. None leaves them be."""
    if codec == "xz":  # the only one that pyarrow lacks
        return cast(io.RawIOBase, lzma.LZMAFile(stored))
    return pyarrow.input_stream(stored, codec)
