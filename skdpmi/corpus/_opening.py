"""The one place that turns what users have into documents, and settles what kind those are."""

from __future__ import annotations

import os
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Sized
from dataclasses import dataclass, field, replace
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from tqdm.auto import tqdm

from .._utils import check_integer, is_tensor
from ._chats import Chat, chat_of
from ._documents import (
    DEFAULT_COLUMN,
    Picker,
    TokenIds,
    each_checked,
    is_id_batch,
    is_id_row,
    is_image,
    is_messages,
    unpacked,
)
from ._folders import expanded, found, visible_files
from ._image_files import is_image_name, list_images
from ._tables import (
    Given,
    dataset_records,
    is_instance,
    is_saved_dataset,
    loader_items,
    one_split,
    open_dataset,
    picked,
    records_of,
)
from ._text_files import corpus_files, is_corpus_name, read_files

# The documents that are read of a stream, and of any other iterator, since either may be endless.
MAX_STREAMED, MAX_ITERATED = 100_000, 10_000_000
TOKENS = "tokens"  # rows of integers: text for a language model, and else arrays


@dataclass
class Corpus:
    """Documents that have not been read yet."""

    items: Iterator[object]
    name: str | None = None
    index: pd.Index | None = None  # the user's own labels of the documents
    kind: str | None = None  # "text", "image", "array" or TOKENS; None if it is empty
    usual_bound: int | None = None
    has_progress_bar: bool = False
    head: list[object] = field(default_factory=list)  # the first document, if there is one
    stopped_at: int | None = None  # the bound, once a document beyond it has been met

    @classmethod
    def of_one(cls, document: object, kind: str) -> Corpus:
        """A prompt or an image, which is taken as it is."""
        return cls(iter([document]), kind=kind, head=[document])


class _Request(NamedTuple):
    kind: str | None
    takes: Callable[[str], bool]
    picker: Picker
    verbose: bool


def open_corpus(
    inputs: object,
    kind: str | None,
    *,
    column: str | None,
    keep: str | Sequence[str] | None,
    max_documents: int | None,
    verbose: bool,
    takes: Callable[[str], bool] = lambda kind: True,
) -> Corpus:
    """``kind`` is what the caller needs, or None if the inputs are to decide.

    Where they could be texts or images, ``takes(kind)`` is asked whether that kind would do.
    """
    if isinstance(inputs, Corpus):
        return inputs
    check_integer("max_documents", max_documents, optional=True)
    given = inputs if isinstance(inputs, Given) else Given(inputs)
    kept = (keep,) if isinstance(keep, str) else tuple(keep or ())
    request = _Request(kind or given.kind, takes, Picker(column or DEFAULT_COLUMN, kept), verbose)
    corpus = _open(given.inputs, request)
    bound, items = max_documents or corpus.usual_bound, corpus.items
    if bound is not None:
        items = _bounded(items, bound, corpus, warn=max_documents is None)
    corpus.head = list(islice(items, 1))
    corpus.items = chain(corpus.head, items)
    corpus.name = given.name or corpus.name
    if corpus.head:
        corpus.kind = request.kind or _kind_of(unpacked(corpus.head[0])[0], takes)
    if verbose and not corpus.has_progress_bar:
        corpus.items = _with_progress(corpus.items)
    return corpus


def _kind_of(first: object, takes: Callable[[str], bool]) -> str:
    if isinstance(first, str):
        may_be_image = _may_be_a_path(first) and is_image_name(first) and takes("image")
        return "image" if may_be_image and (_exists(first) or not takes("text")) else "text"
    if isinstance(first, Chat | TokenIds):
        return "text"
    if isinstance(first, os.PathLike | bytes) or is_image(first):
        return "image"
    return TOKENS if is_id_row(first) or is_id_batch(first) else "array"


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


def _open(inputs: object, request: _Request) -> Corpus:
    kind, picker = request.kind, request.picker
    if isinstance(inputs, str | os.PathLike) and kind != "array":
        if kind == "text" and not (_looks_like_a_corpus(inputs) or _exists(inputs)):
            raise ValueError(
                "Expected an iterable of texts, or a pathlib.Path to a file; got a single str."
            )
        return _from_paths([inputs], request)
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
    return _from_iterable(inputs, request)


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


def _from_iterable(inputs: Iterable, request: _Request) -> Corpus:
    source, picker = inputs, request.picker
    items: Iterator
    if is_instance(inputs, "torch.utils.data", "DataLoader"):
        source, items = inputs.dataset, loader_items(inputs, picker)  # type: ignore[attr-defined]
    else:
        items = iter(inputs)
    head = list(islice(items, 1))
    if request.kind in (None, "text") and _are_files(head, items):
        return _from_paths(head, request)
    items, first = each_checked(chain(head, items)), head[0] if head else None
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
        is_stream |= is_instance(source, "datasets", "IterableColumn", "IterableDataset")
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


def _are_files(head: list, items: Iterator) -> bool:
    """Strings are texts, unless every one names a file of texts. What is read joins ``head``."""
    if not (head and _looks_like_a_corpus(head[0])):
        return False
    while isinstance(head[-1], os.PathLike) or (_looks_like_a_corpus(head[-1]) and found(head[-1])):
        following = list(islice(items, 1))
        if not following:
            return True
        head += following
    if all(map(_looks_like_a_corpus, head)):
        warnings.warn(
            f"There is no file {head[-1]}, so these strings are read as texts. Give files as "
            "pathlib.Path.",
            stacklevel=2,
        )
    return False


def _looks_like_a_corpus(item: object) -> bool:
    if isinstance(item, os.PathLike):
        return is_corpus_name(item) or not is_image_name(item)
    return isinstance(item, str) and _may_be_a_path(item) and is_corpus_name(item)


def _may_be_a_path(text: str) -> bool:
    if len(text) > 1000 or any(part in text for part in ("\n", "\0", "://")):
        return False
    return Path(text).suffix[1:].isalnum() and (" " not in text or _exists(text))


def _exists(path: str | os.PathLike) -> bool:
    return "\0" not in os.fspath(path) and os.access(path, os.F_OK)


def _from_paths(given: list, request: _Request) -> Corpus:
    paths, picker = expanded(given), request.picker
    if len(paths) == 1 and is_saved_dataset(paths[0]):
        saved = open_dataset(paths[0], None, None)
        return replace(_open(saved.inputs, request), name=saved.name)
    name = paths[0].resolve().name + (f" and {len(paths) - 1} more" if len(paths) > 1 else "")
    if request.kind == "image" or (request.kind is None and _holds_images(paths[0], request.takes)):
        files = [
            file for path in paths for file in (list_images(path) if path.is_dir() else [path])
        ]
        records = ({picker.column: file, "folder": file.parent.name} for file in files)
        return Corpus(picked(records, picker, "A folder of images"), name)
    items = read_files(corpus_files(paths), picker, verbose=request.verbose)
    return Corpus(items, name, has_progress_bar=True)


def _holds_images(path: Path, takes: Callable[[str], bool]) -> bool:
    """Beside texts, a picture may be a stray one."""
    files = visible_files(path) if path.is_dir() else [path]
    if not any(not is_corpus_name(file) and is_image_name(file) for file in files):
        return False
    return not any(map(is_corpus_name, files)) or takes("image")
