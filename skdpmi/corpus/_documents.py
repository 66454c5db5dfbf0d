"""One document of a corpus, and how it is picked out of a record with several columns."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral, Number
from typing import NamedTuple

import numpy as np
import pandas as pd

from .._utils import is_tensor, to_numpy
from ._chats import chat_of

DEFAULT_COLUMN, MASK, TOOLS = "text", "attention_mask", "tools"
# Where no column is called "text", the first of these that there is holds the documents.
USUAL_COLUMNS = (
    "messages",
    "conversations",
    "conversation",
    "input_ids",
    "image",
    "img",
    "pixel_values",
    "input_features",
)


@dataclass(frozen=True)
class TokenIds:
    ids: np.ndarray
    is_masked: bool  # an attention mask has taken its padding off


class Kept(NamedTuple):
    """A document with the other columns of its record."""

    content: object
    columns: dict[str, object]


def unpacked(item: object) -> tuple[object, dict[str, object] | None]:
    return (item.content, item.columns) if type(item) is Kept else (item, None)


def is_image(value: object) -> bool:
    pillow = sys.modules.get("PIL.Image")  # not yet imported means that this is no PIL image
    return pillow is not None and isinstance(value, pillow.Image)


def is_id_row(value: object) -> bool:
    if is_tensor(value) or isinstance(value, np.ndarray):
        return value.ndim == 1 and to_numpy(value).dtype.kind in "iu"
    return isinstance(value, list | tuple) and all(isinstance(item, Integral) for item in value)


def is_messages(value: object) -> bool:
    is_sequence = isinstance(value, list | tuple) or (isinstance(value, np.ndarray) and value.ndim)
    return bool(is_sequence and len(value) and isinstance(value[0], Mapping))  # type: ignore[arg-type,index]


def is_id_batch(value: object) -> bool:
    if is_tensor(value) or isinstance(value, np.ndarray):
        return value.ndim == 2 and len(value) > 0 and is_id_row(value[0])
    return isinstance(value, list | tuple) and len(value) > 0 and is_id_row(value[0])


def _is_missing(value: object) -> bool:
    return pd.api.types.is_scalar(value) and pd.isna(value)


def _is_batch(value: object) -> bool:
    """Of texts, images or chats. A text or an image with its label is none."""
    is_row = isinstance(value, np.ndarray) and value.ndim == 1
    if not ((is_row or isinstance(value, list | tuple)) and len(value)):  # type: ignore[arg-type]
        return False
    return all(isinstance(v, str | os.PathLike) or is_image(v) or is_messages(v) for v in value)  # type: ignore[attr-defined]


def batch_error(where: str) -> ValueError:
    return ValueError(
        f"{where} is a batch of several documents. Give them one by one: leave out .batch(), or "
        "flatten the batches with itertools.chain.from_iterable."
    )


def each_checked(items: Iterable) -> Iterator:
    """The items of a user's own iterable. Unlike a table's cell, none may be missing."""
    for number, item in enumerate(items):
        if type(item) is not str and _is_missing(item):
            raise ValueError(f"Input {number} is missing ({item}). Drop it, or give '' for a text.")
        if type(item) is not str and _is_batch(item):
            raise batch_error(f"Input {number}")
        yield item


def matches(names: Iterable[object], column: str) -> list:
    """The names that equal ``column`` or, failing that, differ only in case and spaces."""
    names = list(names)
    alike = [name for name in names if str(name).strip().casefold() == column.strip().casefold()]
    return [name for name in names if name == column] or alike


@dataclass(frozen=True)
class Picker:
    """Which column holds the documents, and which others go with them."""

    column: str = DEFAULT_COLUMN
    keep: tuple[str, ...] = ()

    def candidates(self, names: Iterable[object]) -> list:
        names = list(names)
        usual = USUAL_COLUMNS if self.column == DEFAULT_COLUMN else ()
        return next(filter(None, (matches(names, name) for name in (self.column, *usual))), [])

    def name(self, names: Iterable[object], where: str) -> str:
        names = list(names)
        found = self.candidates(names)
        if len(found) != 1:
            raise ValueError(
                f"{where} has {len(found) or 'no'} columns {self.column!r} among {names[:20]}. "
                "Choose one with --column, or column= in Python."
            )
        return found[0]

    def needed(self, names: Sequence[str], where: str) -> list[str]:
        """The columns to read of a table that has these."""
        wanted = [self.name(names, where), *matches(names, MASK), *matches(names, TOOLS)]
        for name in self.keep:
            found = matches(names, name) or matches(names, name.partition(".")[0])
            if not found:
                raise _nothing_to_keep(where, name, names)
            wanted += found
        return list(dict.fromkeys(wanted))

    def check_kept(self, record: Mapping, where: str) -> None:
        """Only the first record is checked: in a later one, a missing value is empty."""
        for name in self.keep:
            if _lookup(record, name, _ABSENT) is _ABSENT:
                raise _nothing_to_keep(where, name, list(record))

    def item(self, record: Mapping, name: str, where: str) -> object:
        content = _content(record, name, where)
        if not self.keep:
            return content
        return Kept(content, {kept: _scalar(_lookup(record, kept, None)) for kept in self.keep})


def _nothing_to_keep(where: str, name: str, names: Sequence[str]) -> ValueError:
    return ValueError(f"{where} has no column {name!r} to keep among {list(names)[:20]}.")


def _content(record: Mapping, name: str, where: str) -> object:
    value, mask = record[name], record.get(MASK)
    if isinstance(value, str):
        return value
    if _is_missing(value):
        return ""
    if _is_batch(value) or (name == "input_ids" and is_id_batch(value)):
        raise batch_error(where)
    if isinstance(value, Number):
        raise ValueError(
            f"{where} holds a {type(value).__name__}, not text, in {name!r}. Choose another column."
        )
    if is_messages(value):
        return chat_of(value, where, record.get(TOOLS))
    if isinstance(value, Mapping) and ("bytes" in value or "path" in value):  # an image of datasets
        return value.get("bytes") or value["path"]
    if is_id_row(value) and (mask is not None or name == "input_ids" or not len(value)):  # type: ignore[arg-type]
        ids = to_numpy(value).astype(np.int64)
        if mask is None:
            return TokenIds(ids, is_masked=False)
        is_real = to_numpy(mask) != 0
        if np.shape(is_real) != ids.shape:
            raise ValueError(f"{where} has {len(ids)} ids, but its mask has {np.size(is_real)}.")
        return TokenIds(ids[is_real], is_masked=True)
    return value


_ABSENT = object()


def _lookup(record: Mapping, name: str, default: object) -> object:
    """A column's value. A dot leads into a nested record, as in ``meta.source``."""
    found = [name] if name in record else matches(record, name)
    if found:
        return record[found[0]]
    outer, dot, inner = name.partition(".")
    nested = _lookup(record, outer, None) if dot else None
    return _lookup(nested, inner, default) if isinstance(nested, Mapping) else default


def _scalar(value: object) -> object:
    if is_tensor(value) or isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    return value if isinstance(value, str | int | float | None) else str(value)
