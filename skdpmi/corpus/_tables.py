"""Read the records of tables in memory: frames, dicts of columns, and data loaders."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence, Sized
from typing import TYPE_CHECKING

from .._utils import is_tensor, require
from ._documents import is_array, is_id_row, is_messages
from ._picking import Picker

if TYPE_CHECKING:
    from torch.utils.data import DataLoader


def rows_of(columns: Mapping) -> Iterator[dict]:
    """Yield one dict for each row of a mapping from names to equally long columns."""
    for cells in zip(*columns.values()):
        yield dict(zip(columns, cells))


def records_of(table: Mapping, picker: Picker, table_name: str) -> Iterator[dict]:
    """Return the rows of a frame, a dict of columns, or a tokenizer's output, as dicts.

    They hold only the columns that ``picker`` needs. An error names ``table_name``.
    """
    names = list(table)
    columns = {name: table[name] for name in picker.needed_columns(names, table_name)}
    documents = columns[picker.document_column(names, table_name)]
    if "input_ids" in columns and is_id_row(documents):  # a tokenizer's output for one text
        columns = {name: [column] for name, column in columns.items()}

    lengths = {}
    for name, column in columns.items():
        if isinstance(column, str) or not isinstance(column, Sized):
            raise ValueError(
                f"{table_name} has a {type(column).__name__} under {name!r}, not a column."
            )
        lengths[name] = len(column)
    if len(set(lengths.values())) > 1:
        raise ValueError(f"{table_name} has columns of different lengths: {lengths}.")
    return rows_of(columns)


def loader_items(loader: DataLoader, picker: Picker) -> Iterator[object]:
    """Yield each example of each batch: a record, an input with its label, or a bare input.

    ``picker`` says which columns of a record are needed. An input comes with its label only if the
    picker keeps any column, or if the loader itself gives such pairs.
    """
    if loader.batch_sampler is None:  # it makes no batches
        yield from loader
        return
    has_default_collation = loader.collate_fn is require("torch").utils.data.default_collate
    for batch in loader:
        if isinstance(batch, Mapping):
            if has_default_collation:
                batch = {name: _by_example(column) for name, column in batch.items()}
            yield from records_of(batch, picker, "The DataLoader's dict")
        elif _lists_examples(batch):
            yield from batch
        elif len(batch) > 1 and picker.keep:  # its fields are the inputs and their labels
            yield from zip(batch[0], batch[1])
        else:
            yield from batch[0]


def _by_example(column: object) -> object:
    """Return a column of a batch with one item for each example.

    The default collation turns the examples' lists of numbers into one tensor for each position.
    Such a list of tensors is stacked to the shape (n_examples, n_positions), and any other column
    is returned as it is.
    """
    if isinstance(column, list) and column and is_tensor(column[0]):
        return require("torch").stack(column, dim=1)
    return column


def _lists_examples(batch: Sequence) -> bool:
    """Tell whether the items of a batch are its examples, and not its fields."""
    if is_array(batch):
        return True
    first = batch[0]
    is_field = is_array(first) or isinstance(first, list | tuple)
    return not is_field or is_messages(first)
