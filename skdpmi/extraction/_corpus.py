"""Read users' texts and images, lazily."""

from __future__ import annotations

import csv
import json
import os
import warnings
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from .._files import open_text
from .._optional import require
from ._separator import sniff_separator, split_cells

if TYPE_CHECKING:
    from PIL.Image import Image


def builtin_texts() -> list[str]:
    """Paragraphs of the language reference that ships with Python."""
    from pydoc_data.topics import topics

    paragraphs = (
        " ".join(part.split()) for topic in topics.values() for part in topic.split("\n\n")
    )
    return list(dict.fromkeys(text for text in paragraphs if len(text) > 80))


def read_texts(path: str | os.PathLike, *, column: str = "text") -> Iterator[str]:
    """Yield the texts in a UTF-8 file, without holding it in memory.

    Parameters
    ----------
    path : path
        A .jsonl, .csv, .tsv or .parquet file with one text to a record, or any other file with
        one text to a line.
    column : str, default="text"
        The column or key that holds the text, in any letter case. A missing value is empty.

    Examples
    --------
    >>> from pathlib import Path
    >>> from tempfile import TemporaryDirectory
    >>> from skdpmi.extraction import read_texts
    >>> with TemporaryDirectory() as folder:
    ...     _ = Path(folder, "corpus.csv").write_text("id;Body\\n1;Hello, world")
    ...     list(read_texts(Path(folder, "corpus.csv"), column="body"))
    ['Hello, world']
    """
    path = Path(path)
    if not path.exists() or path.is_dir():
        raise ValueError(
            f"{path} is {'a folder, not a file of texts' if path.exists() else 'missing'}."
        )
    readers = {
        ".jsonl": _jsonl,
        ".ndjson": _jsonl,
        ".json": _jsonl,
        ".csv": _csv,
        ".tsv": _csv,
        ".parquet": _parquet,
    }
    return readers.get(path.suffix.lower(), _lines)(path, column)


def _lines(path: Path, _: str) -> Iterator[str]:
    with open_text(path) as lines:
        yield from (line.rstrip("\r\n") for line in lines)


def _matches(names: Iterable[str], column: str) -> list[str]:
    names = list(names)
    alike = [name for name in names if name.strip().casefold() == column.strip().casefold()]
    return [name for name in names if name == column] or alike


def _find(names: Iterable[str], column: str, where: str | Path) -> str:
    found = _matches(names, column)
    if len(found) != 1:
        raise ValueError(
            f"{where} has {len(found) or 'no'} columns {column!r} among {list(names)[:20]}. "
            "Choose one with --column."
        )
    return found[0]


def _as_text(value: object, where: str) -> str:
    if not isinstance(value, str | None):
        raise ValueError(
            f"{where} holds a {type(value).__name__}, not text. Choose another --column."
        )
    return value or ""


def _jsonl(path: Path, column: str) -> Iterator[str]:
    for number, line in enumerate(_lines(path, column), 1):
        where = f"Line {number} of {path}"
        if line.strip():
            try:
                record = json.loads(line)
            except json.JSONDecodeError as error:
                raise ValueError(
                    f"{where} is cut short, or not one JSON object ({error.msg})."
                ) from error
            yield _as_text(
                record[_find(record, column, where)] if isinstance(record, dict) else record, where
            )


def _header(head: list[str], column: str, path: Path) -> tuple[int, str, list[str]]:
    """The first line that names the column: its index, its separator and its cells."""
    for number, line in enumerate(head):
        if column.strip().casefold() not in line.casefold():
            continue
        separator = sniff_separator([line])
        cells = split_cells(line, separator)
        if _matches(cells, column):
            return number, separator, cells
    raise ValueError(
        f"No header in {path} names a column {column!r}; "
        f"it begins {''.join(head[:1])[:200]!r}. Choose one with --column."
    )


def _csv(path: Path, column: str) -> Iterator[str]:
    with open_text(path) as lines:
        head = list(islice(lines, 50))
        skipped, separator, header = _header(head, column, path)
        index = header.index(_find(header, column, path))
        body = chain(head[skipped + 1 :], lines)
        rows = csv.reader(body, delimiter=separator, skipinitialspace=True, strict=True)
        try:
            for row in rows:
                if any(cell.strip() for cell in row):
                    if len(row) <= index or any(row[len(header) :]):
                        raise csv.Error(f"{len(row)} fields under a header of {len(header)}")
                    yield row[index]
        except csv.Error as error:
            line = skipped + 1 + rows.line_num
            raise ValueError(
                f"Line {line} of {path} is cut short or badly quoted: {error}."
            ) from error


def _parquet(path: Path, column: str) -> Iterator[str]:
    from pyarrow import ArrowException, parquet

    try:
        with parquet.ParquetFile(path) as file:
            name = _find(file.schema_arrow.names, column, path)
            for batch in file.iter_batches(1024, columns=[name]):
                yield from (_as_text(value, f"Column {name!r}") for value in batch[0].to_pylist())
    except ArrowException as error:
        raise ValueError(f"{path} is truncated or not a Parquet file: {error}") from error


def is_image_name(path: str | os.PathLike) -> bool:
    pillow = require("PIL.Image")
    return pillow.registered_extensions().get(Path(path).suffix.lower()) in pillow.OPEN


def list_images(folder: str | os.PathLike) -> list[Path]:
    """The images below ``folder``, sorted. Other visible files are named in a warning."""
    folder = Path(folder)
    if not folder.is_dir():
        raise ValueError(f"{folder} is not a folder of images.")
    files = sorted(
        path
        for path in folder.rglob("*")
        if path.is_file()
        and not any(part.startswith(".") for part in path.relative_to(folder).parts)
    )
    others = [path.name for path in files if not is_image_name(path)]
    if others:
        more = f" and {len(others) - 5} more" if len(others) > 5 else ""
        warnings.warn(f"Not images, so left out: {', '.join(others[:5])}{more}.", stacklevel=2)
    if len(others) == len(files):
        raise ValueError(f"There are no images in {folder}.")
    return [path for path in files if is_image_name(path)]


def read_image(source: object) -> Image:
    """An RGB image as a viewer shows it: upright, and on white where it is transparent."""
    pillow, upright = require("PIL.Image"), require("PIL.ImageOps").exif_transpose
    if not isinstance(source, str | os.PathLike | pillow.Image):
        raise TypeError(f"Expected a path or a PIL image; got a {type(source).__name__}.")
    try:
        with (
            nullcontext(source) if isinstance(source, pillow.Image) else pillow.open(source) as file
        ):
            image = upright(file)
    except (OSError, SyntaxError, pillow.DecompressionBombError) as error:
        raise ValueError(f"{source} is corrupt or not an image ({error}).") from error
    if image.mode.startswith("I;16"):  # converting would clip at 255
        image = pillow.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    if image.has_transparency_data:
        image = pillow.alpha_composite(
            pillow.new("RGBA", image.size, "white"), image.convert("RGBA")
        )
    return image.convert("RGB")
