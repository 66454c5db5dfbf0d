"""The one place that turns what users have into documents."""

from __future__ import annotations

import os
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence, Sized
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path

import numpy as np
import pandas as pd
from tqdm.auto import tqdm

from .._optional import is_tensor
from .._validation import check_integer
from ._corpus import corpus_files, is_corpus_name, read_files
from ._folders import expanded, visible_files
from ._image_files import is_image_name, list_images
from ._items import (
    DEFAULT_COLUMN,
    Chat,
    Picker,
    TokenIds,
    chat_of,
    is_id_row,
    is_image,
    is_messages,
    unpacked,
)
from ._tables import (
    Named,
    dataset_records,
    is_instance,
    is_saved_dataset,
    loader_items,
    one_split,
    open_dataset,
    picked,
    records_of,
)

# The documents that are read of a stream, and of any other iterator, since either may be endless.
MAX_STREAMED, MAX_ITERATED = 100_000, 10_000_000
N_LOOKED_AT = 20  # strings are taken as file names only if this many look like them
TOKENS = "tokens"  # rows of integers: text for a language model, and else arrays


@dataclass
class Corpus:
    """Documents that have not been read yet."""

    items: Iterator[object]
    name: str | None = None
    index: pd.Index | None = None  # the user's own labels of the documents
    usual_bound: int | None = None
    has_progress_bar: bool = False
    head: list[object] = field(default_factory=list)  # the first document, if there is one
    stopped_at: int | None = None  # the bound, once a document beyond it has been met

    def kind(self) -> str:
        """``"text"``, ``"image"``, ``"array"`` or ``TOKENS``, by the first document."""
        if not self.head:
            raise ValueError("The corpus is empty.")
        first, _ = unpacked(self.head[0])
        if isinstance(first, str):
            return "image" if _is_image_path(first) else "text"
        if isinstance(first, Chat | TokenIds):
            return "text"
        if isinstance(first, os.PathLike | bytes) or is_image(first):
            return "image"
        return TOKENS if is_id_row(first) else "array"


def open_corpus(
    inputs: object,
    kind: str | None,
    *,
    column: str | None,
    keep: str | Sequence[str] | None,
    max_documents: int | None,
    verbose: bool,
) -> Corpus:
    """``kind`` is what the caller needs, or None if the inputs are to decide."""
    check_integer("max_documents", max_documents, optional=True)
    kept = (keep,) if isinstance(keep, str) else tuple(keep or ())
    corpus = _open(inputs, kind, Picker(column or DEFAULT_COLUMN, kept), verbose)
    bound, items = max_documents or corpus.usual_bound, corpus.items
    if bound is not None:
        items = _bounded(items, bound, corpus, warn=max_documents is None)
    corpus.head = list(islice(items, 1))
    corpus.items = chain(corpus.head, items)
    if verbose and not corpus.has_progress_bar:
        corpus.items = _with_progress(corpus.items)
    return corpus


def _with_progress(items: Iterator[object]) -> Iterator[object]:
    yield from tqdm(items, desc="corpus", unit=" documents", delay=1)


def _bounded(
    items: Iterator[object], bound: int, corpus: Corpus, *, warn: bool
) -> Iterator[object]:
    yield from islice(items, bound)
    if list(islice(items, 1)):
        corpus.stopped_at = bound
        if warn:
            warnings.warn(
                f"Only the first {bound:,} documents of the stream were read. Set max_documents "
                "for another bound.",
                stacklevel=2,
            )


def _open(inputs: object, kind: str | None, picker: Picker, verbose: bool) -> Corpus:
    if isinstance(inputs, Named):
        corpus = _open(inputs.inputs, kind, picker, verbose)
        corpus.name = inputs.name
        return corpus
    if isinstance(inputs, str | os.PathLike) and kind != "array":
        is_path = _is_corpus_path(inputs) or os.access(inputs, os.F_OK)
        if kind == "text" and not is_path:
            raise ValueError(
                "Expected an iterable of texts, or a pathlib.Path to a file; got a single str."
            )
        return _from_paths([inputs], kind, picker, verbose)
    if is_instance(inputs, "datasets", "DatasetDict", "IterableDatasetDict"):
        inputs = one_split(inputs, None)
    if is_instance(inputs, "datasets", "Dataset", "IterableDataset"):
        items = picked(dataset_records(inputs, picker), picker, "The data set")
        bound = None if isinstance(inputs, Sized) else MAX_STREAMED
        return Corpus(items, inputs.info.dataset_name, usual_bound=bound)  # type: ignore[attr-defined]
    if hasattr(inputs, "to_pandas"):  # a table of pyarrow or polars
        inputs = inputs.to_pandas()
    if isinstance(inputs, pd.Series | pd.DataFrame):
        return _from_pandas(inputs, kind, picker)
    if isinstance(inputs, Mapping):
        what = f"The {type(inputs).__name__}"
        return Corpus(picked(records_of(inputs, picker, what), picker, what))
    if isinstance(inputs, str | bytes) or not np.iterable(inputs):
        expected = {"array": "an array or a tensor of inputs", "text": "an iterable of texts"}
        wanted = expected.get(kind or "", "a path or an iterable")
        raise ValueError(f"Expected {wanted}; got a {type(inputs).__name__}.")
    return _from_iterable(inputs, kind, picker, verbose)


def _from_pandas(table: pd.Series | pd.DataFrame, kind: str | None, picker: Picker) -> Corpus:
    index = None if table.index.equals(pd.RangeIndex(len(table))) else table.index
    if isinstance(table, pd.Series):
        if table.dtype.kind in "biuf" and kind != "text":
            return Corpus(iter(table.to_numpy()), index=index)
        table = table.to_frame(picker.column)
    elif picker.column == DEFAULT_COLUMN:
        rows = table.drop(columns=list(picker.keep), errors="ignore")
        is_numeric = all(dtype.kind in "biuf" for dtype in rows.dtypes)
        has_column = bool(picker.candidates(table.columns))
        if is_numeric or (kind == "array" and not has_column):  # each row is one input
            if not picker.keep:
                return Corpus(iter(rows.to_numpy()), index=index)
            table = table.assign(**{picker.column: list(rows.to_numpy())})
        elif len(rows.columns) == 1 and not has_column:  # as a ColumnTransformer gives it
            table = table.rename(columns={rows.columns[0]: picker.column})
    items = picked(records_of(table, picker, "The frame"), picker, "The frame")
    return Corpus(items, index=index)


def _from_iterable(inputs: Iterable, kind: str | None, picker: Picker, verbose: bool) -> Corpus:
    source = inputs
    items: Iterator
    if is_instance(inputs, "torch.utils.data", "DataLoader"):
        source, items = inputs.dataset, loader_items(inputs, picker)  # type: ignore[attr-defined]
    else:
        items = iter(inputs)
    head = list(islice(items, 1))
    if head and kind in (None, "text") and _is_corpus_path(head[0]):
        head += islice(items, N_LOOKED_AT - 1)
        if all(map(_is_corpus_path, head)):
            # A folder in such a list may hold a stray picture beside its texts.
            has_texts = any(map(is_corpus_name, _files_at(Path(str(head[0])))))
            return _from_paths([*head, *items], "text" if has_texts else kind, picker, verbose)
    items, first = chain(head, items), head[0] if head else None
    if isinstance(first, Mapping):
        items = picked(items, picker, "The first record")
    elif _is_labelled(first):
        items = picked(_labelled(items, source, picker), picker, "A pair of an input and its label")
    elif is_messages(first):
        items = (chat_of(chat, f"Input {number}") for number, chat in enumerate(items))
    if picker.keep and head:
        first = next(items)
        if unpacked(first)[1] is None:
            raise ValueError(f"These inputs have no columns, so {picker.keep[0]!r} cannot be kept.")
        items = chain([first], items)
    bound = None
    if not isinstance(source, Sized):
        is_stream = is_instance(source, "torch.utils.data", "IterableDataset")
        bound = MAX_STREAMED if is_stream else MAX_ITERATED
    return Corpus(items, usual_bound=bound)


def _is_labelled(item: object) -> bool:
    """A pair as torch's data sets give it."""
    if not isinstance(item, tuple | list) or len(item) != 2:
        return False
    content, label = item
    is_array = (is_tensor(content) or isinstance(content, np.ndarray)) and content.ndim > 0
    is_number = isinstance(label, int | float) or getattr(label, "ndim", None) == 0
    return is_image(content) or (is_number and (is_array or isinstance(content, str)))


def _labelled(pairs: Iterator, dataset: object, picker: Picker) -> Iterator[dict]:
    classes = getattr(dataset, "classes", None)
    for content, label in pairs:
        is_class = classes is not None and "label" in picker.keep
        yield {picker.column: content, "label": classes[int(label)] if is_class else label}  # type: ignore[index]


def _is_corpus_path(item: object) -> bool:
    """A ``Path`` that is no image's, or a string that can only be meant as one."""
    if isinstance(item, os.PathLike):
        return is_corpus_name(item) or not (Path(item).suffix and is_image_name(item))
    if not isinstance(item, str) or len(item) > 1000 or "\n" in item or "://" in item:
        return False
    return is_corpus_name(item) and (" " not in item or os.access(item, os.F_OK))


def _is_image_path(text: str) -> bool:
    if len(text) > 1000 or "\0" in text or not Path(text).suffix[1:].isalnum():
        return False
    return is_image_name(text) and (len(text.split()) == 1 or os.access(text, os.F_OK))


def _from_paths(given: list, kind: str | None, picker: Picker, verbose: bool) -> Corpus:
    paths = expanded(given)
    if len(paths) == 1 and is_saved_dataset(paths[0]):
        return _open(open_dataset(paths[0], None, None), kind, picker, verbose)
    name = paths[0].resolve().name + (f" and {len(paths) - 1} more" if len(paths) > 1 else "")
    if kind == "image" or (kind is None and _holds_images(paths[0])):
        files = [
            file for path in paths for file in (list_images(path) if path.is_dir() else [path])
        ]
        records = ({picker.column: file, "folder": file.parent.name} for file in files)
        return Corpus(picked(records, picker, "A folder of images"), name)
    items = read_files(corpus_files(paths), picker, verbose=verbose)
    return Corpus(items, name, has_progress_bar=True)


def _files_at(path: Path) -> list[Path]:
    return visible_files(path) if path.is_dir() else [path]


def _holds_images(path: Path) -> bool:
    return any(not is_corpus_name(file) and is_image_name(file) for file in _files_at(path))
