"""Read the documents in tables: frames, dicts of columns, data loaders and data sets."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable, Iterator, Mapping, Sized
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from .._utils import is_tensor, require
from ._documents import Picker, is_id_row, is_messages

if TYPE_CHECKING:
    from datasets import Dataset, IterableDataset
    from torch.utils.data import DataLoader

_BATCH = 256


class Given(NamedTuple):
    """Inputs, with what the user has said of them."""

    inputs: object
    name: str | None = None  # that a profile gives its corpus
    kind: str | None = None


def is_instance(value: object, module: str, *classes: str) -> bool:
    """``isinstance`` without an import: what is not yet imported has no instances."""
    loaded = sys.modules.get(module)
    return any(isinstance(value, getattr(loaded, name, ())) for name in classes)


def picked(records: Iterable[Mapping], picker: Picker, what: str) -> Iterator[object]:
    name = None
    for number, record in enumerate(records):
        where = f"Input {number}"
        if not isinstance(record, Mapping):
            raise ValueError(f"{where} is a {type(record).__name__}, unlike the records before it.")
        if name is None:
            picker.check_kept(record, what)
        if name is None or name not in record:
            name = picker.name(record, where if number else what)
        yield picker.item(record, name, where)


def records_of(columns: Mapping, picker: Picker, what: str) -> Iterator[dict]:
    """The rows of a frame, a dict of columns, or a tokenizer's output."""
    names = list(columns)
    needed = {name: columns[name] for name in picker.needed(names, what)}
    documents = needed[picker.name(names, what)]
    if "input_ids" in needed and is_id_row(documents):  # a tokenizer's output for one text
        needed = {name: [column] for name, column in needed.items()}
    lengths = {}
    for name, column in needed.items():
        if isinstance(column, str) or not isinstance(column, Sized):
            raise ValueError(f"{what} has a {type(column).__name__} under {name!r}, not a column.")
        lengths[name] = len(column)
    if len(set(lengths.values())) > 1:
        raise ValueError(f"{what} has columns of different lengths: {lengths}.")
    return _rows(needed)


def loader_items(loader: DataLoader, picker: Picker) -> Iterator[object]:
    """The examples of each batch: records, pairs of an input and its label, or bare inputs."""
    if loader.batch_sampler is None:
        yield from loader
        return
    torch = require("torch")
    is_default = loader.collate_fn is torch.utils.data.default_collate

    def restored(column: object) -> object:
        # The default collation turns lists of numbers into one tensor for each position.
        is_turned = is_default and isinstance(column, list) and column and is_tensor(column[0])
        return torch.stack(column, 1) if is_turned else column

    for batch in loader:
        if isinstance(batch, Mapping):
            columns = {name: restored(column) for name, column in batch.items()}
            yield from records_of(columns, picker, "The DataLoader's dict")
        elif is_tensor(batch) or isinstance(batch, np.ndarray) or _is_examples(batch):
            yield from batch
        else:
            yield from zip(*batch[:2]) if len(batch) > 1 and picker.keep else batch[0]


def _is_examples(batch: list) -> bool:
    """Whether a batch lists its examples, and not its fields."""
    first = batch[0]
    is_field = is_tensor(first) or isinstance(first, np.ndarray | list | tuple)
    return not is_field or is_messages(first)


def dataset_records(dataset: Dataset | IterableDataset, picker: Picker) -> Iterator[dict]:
    """The rows as their user sees them, with classes by their names."""
    datasets, features = require("datasets", "datasets"), dataset.features or {}
    is_stored = isinstance(dataset, datasets.Dataset)
    if not (is_stored and dataset.format["type"] == "custom"):  # a transform may need every column
        dataset = _needed_columns(dataset, picker)
    classes = {n: f.names for n, f in features.items() if isinstance(f, datasets.ClassLabel)}
    images = [n for n, f in (dataset.features or {}).items() if isinstance(f, datasets.Image)]
    # Batches are far quicker than rows.
    records = chain.from_iterable(map(_rows, dataset.iter(_BATCH))) if is_stored else dataset
    for record in records:
        for name in classes.keys() & record.keys():
            number = record[name]
            if number is None or isinstance(number, int) or getattr(number, "ndim", None) == 0:
                record[name] = None if number is None or number < 0 else classes[name][int(number)]
        yield record if is_stored else record | {name: _fetched(record[name]) for name in images}


def _needed_columns(
    dataset: Dataset | IterableDataset, picker: Picker
) -> Dataset | IterableDataset:
    datasets, shown = require("datasets", "datasets"), getattr(dataset, "format", {})
    names = list(dataset.features or {})
    if shown.get("columns") and not shown["output_all_columns"]:
        names = [name for name in names if name in (*shown["columns"], *picker.keep)]
    dataset = dataset.with_format(None)
    if not names:
        return dataset
    dataset = dataset.select_columns(picker.needed(names, "The data set"))
    name = picker.name(names, "The data set")
    if isinstance(dataset.features[name], datasets.Image):  # only those that are drawn get decoded
        return dataset.cast_column(name, datasets.Image(decode=False))
    return dataset


def _fetched(image: object) -> object:
    """A stream may give only an image's address. One that cannot be read counts as corrupt."""
    if not isinstance(image, dict) or image.get("bytes") or os.access(image["path"] or "", os.F_OK):
        return image
    try:
        return require("datasets", "datasets").Image().decode_example(image)
    except (OSError, ValueError):
        return b""


def _rows(batch: Mapping) -> Iterator[dict]:
    return (dict(zip(batch, row)) for row in zip(*batch.values()))


def is_saved_dataset(path: Path) -> bool:
    names = ("state.json", "dataset_info.json")
    return (path / "dataset_dict.json").is_file() or all((path / n).is_file() for n in names)


def one_split(dataset: object, split: str | None) -> object:
    if not isinstance(dataset, dict):
        if split is not None and split != str(getattr(dataset, "split", None)):
            own = getattr(dataset, "split", None) or "one without a name"
            raise ValueError(
                f"The data set is a single split ({own}), and not {split!r}. Leave --split out."
            )
        return dataset
    if split is None and len(dataset) == 1:
        (split,) = dataset
    if split not in dataset:
        raise ValueError(
            f"The data set has the splits {list(dataset)}. Choose one: with --dataset and --split "
            "on the command line, or as dataset[split] in Python."
        )
    return dataset[split]


def open_dataset(name: str | os.PathLike, split: str | None, config: str | None) -> Given:
    """A folder that ``datasets`` saved, or else whatever it can stream under that name."""
    datasets = require("datasets", "datasets")
    if config is not None and is_saved_dataset(Path(name)):
        raise ValueError("A saved data set has only one configuration. Leave --dataset-config out.")
    try:
        if is_saved_dataset(Path(name)):
            dataset = datasets.load_from_disk(os.fspath(name))
        else:
            dataset = datasets.load_dataset(os.fspath(name), config, streaming=True)
    except Exception as error:  # the hub's errors are of many types
        reason = " ".join(str(error).split())[:300]
        raise ValueError(
            f"Could not load the data set {str(name)!r}. The cause: {reason}"
        ) from error
    title = Path(name).resolve().name if Path(name).exists() else str(name)
    details = ", ".join(filter(None, [config, split]))
    return Given(one_split(dataset, split), f"{title} ({details})" if details else title)
