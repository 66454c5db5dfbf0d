"""Read the documents in users' files, lazily."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path

from tqdm.auto import tqdm

from ._chats import Chat
from ._compression import CODECS, TABLES, format_suffix, open_text
from ._documents import Picker, TokenIds, is_id_row, unpacked
from ._folders import expanded, visible_files, warn_left_out
from ._spreadsheets import csv_records

FORMATS = {
    **dict.fromkeys([".jsonl", ".ndjson", ".jl", ".jsonlines", ".json"], "JSON"),
    **dict.fromkeys(TABLES, "CSV"),
    **dict.fromkeys([".parquet", ".pq"], "Parquet"),
    **dict.fromkeys([".txt", ".text", ".md"], "text"),
}
FILE_COLUMN = "file"  # it can be kept from any file that has no such column of its own
_NOT_DATA = ("readme", "license", "licence", "dataset_info")

Count = Callable[[int], object]


def read_texts(path: str | os.PathLike, *, column: str = "text") -> Iterator[str]:
    """Yield the texts in UTF-8 files, without holding them in memory.

    Parameters
    ----------
    path : path
        A .jsonl, .csv, .tsv or .parquet file with one text to a record, or any other file with
        one text to a line; or a folder or a glob of such files. They may be compressed as .gz,
        .zst, .bz2 or .xz.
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

    def checked(item: object) -> str:
        if not isinstance(item, str):
            raise ValueError(f"{path} holds chats, ids or images, not text. Give profile the path.")
        return item

    return map(checked, read_files(corpus_files(expanded([path])), Picker(column), verbose=False))


def is_corpus_name(path: str | os.PathLike) -> bool:
    return format_suffix(Path(path)) in FORMATS or Path(path).suffix.lower() in CODECS


def corpus_files(paths: Iterable[Path]) -> list[Path]:
    """The files themselves, and those within each folder."""
    return [file for path in paths for file in (_within(path) if path.is_dir() else [path])]


def _within(folder: Path) -> list[Path]:
    files = [path for path in visible_files(folder) if not path.name.lower().startswith(_NOT_DATA)]
    found = [path for path in files if is_corpus_name(path)]
    if not found:
        raise ValueError(f"There are no files of text in {folder}, such as .txt or .jsonl.")
    examples = {FORMATS.get(format_suffix(path)): path.name for path in found}
    if len(examples) > 1:
        raise ValueError(
            f"{folder} holds files of several formats, such as {' and '.join(examples.values())}. "
            "Name those to read, or give a glob."
        )
    warn_left_out([path for path in files if not is_corpus_name(path)], "files of text")
    return found


def read_files(files: list[Path], picker: Picker, *, verbose: bool) -> Iterator[object]:
    """Each document, one file after another."""
    total = sum(path.stat().st_size for path in files)
    with tqdm(
        desc="corpus", total=total, unit="B", unit_scale=True, delay=1, disable=not verbose
    ) as bar:
        for path in files:
            reader = _Reader(path, picker, bar.update)
            yield from reader.documents()


class _Reader:
    def __init__(self, path: Path, picker: Picker, count: Count) -> None:
        self.path, self.picker, self.count = path, picker, count
        self.name: str | None = None  # of the column, once a record has shown it

    def documents(self) -> Iterator[object]:
        kind = FORMATS.get(format_suffix(self.path))
        if kind == "Parquet":
            yield from self._parquet()
            return
        with open_text(self.path, self.count) as file:
            head = list(islice(file, 1))
            lines = chain(head, file)
            if kind == "CSV":
                for number, record in csv_records(lines, self.picker, self.path):
                    yield self._item(record, f"Line {number}")
            elif kind == "JSON" or (kind is None and _is_json_object("".join(head))):
                yield from self._json(lines, "".join(head))
            elif self.picker.keep:
                for number, line in enumerate(lines, 1):
                    yield self._item({self.picker.column: line.rstrip("\r\n")}, f"Line {number}")
            else:
                yield from (line.rstrip("\r\n") for line in lines)

    def _item(self, record: object, place: str) -> object:
        where = f"{place} of {self.path}"
        if not isinstance(record, Mapping):
            record = {self.picker.column: record}
        if self.picker.keep:
            record = {FILE_COLUMN: self.path.name, **record}
        if self.name is None:
            self.picker.check_kept(record, where)
        if self.name is None or self.name not in record:
            self.name = self.picker.name(record, where)
        item = self.picker.item(record, self.name, where)
        content, _ = unpacked(item)
        if not (isinstance(content, str | bytes | Chat | TokenIds) or is_id_row(content)):
            raise ValueError(
                f"{where} holds a {type(content).__name__}, not text. Choose another --column."
            )
        return item

    def _json(self, lines: Iterator[str], first: str) -> Iterator[object]:
        is_whole = format_suffix(self.path) == ".json" and not _is_json_object(first)
        if is_whole or first.strip() == "[":
            whole = list(lines)
            lines = iter(whole)
            records = self._json_array("".join(whole))
            if records is not None:
                yield from (self._item(r, f"Record {n}") for n, r in enumerate(records, 1))
                return
        is_plain, decode = not self.picker.keep, json.JSONDecoder().decode
        for number, line in enumerate(lines, 1):
            if line.isspace():
                continue
            try:
                record = decode(line)
            except json.JSONDecodeError as error:
                raise ValueError(
                    f"Line {number} of {self.path} is cut short, or not one JSON object "
                    f"({error.msg})."
                ) from error
            # Nearly every record of a large corpus takes this short way.
            if is_plain and type(record) is dict and type(text := record.get(self.name)) is str:
                yield text
            else:
                yield self._item(record, f"Line {number}")

    def _json_array(self, text: str) -> list | None:
        """The records of a file that is one JSON array; None if it has a value on each line."""
        try:
            records = json.loads(text)
        except json.JSONDecodeError as error:
            if error.msg == "Extra data" or not text.strip():
                return None
            raise ValueError(
                f"Line {error.lineno} of {self.path} is cut short, or not JSON ({error.msg})."
            ) from error
        return records if isinstance(records, list) else [records]

    def _parquet(self) -> Iterator[object]:
        from pyarrow import ArrowException, parquet

        try:
            with parquet.ParquetFile(self.path) as file:
                stored = file.schema_arrow.names
                needed = self.picker.needed([*stored, *{FILE_COLUMN} - set(stored)], str(self.path))
                names = [name for name in needed if name in stored]
                batches = file.iter_batches(1024, columns=names)
                records = chain.from_iterable(batch.to_pylist() for batch in batches)
                for number, record in enumerate(records, 1):
                    yield self._item(record, f"Row {number}")
        except ArrowException as error:
            raise ValueError(f"{self.path} is truncated or not a Parquet file: {error}") from error
        self.count(self.path.stat().st_size)


def _is_json_object(line: str) -> bool:
    with suppress(json.JSONDecodeError):
        return isinstance(json.loads(line), dict)
    return False
