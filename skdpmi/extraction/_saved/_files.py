"""Read activations that users saved: .npy, .safetensors, .csv or .parquet."""

import math
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

from ..._utils import INPUT, NEURON
from ...corpus import MASK, format_suffix
from ._arrays import MappedMatrix, neuron_major
from ._csv import read_csv
from ._records import FileContents, SavedActivations
from ._tables import contents_of_table, read_parquet
from ._tensors import read_npy, read_safetensors

# How an extractor labels an observation: by its text or image, and its position there.
_OBSERVATION_LABEL = r"\d+:\d+"


def read_activations(
    path: Path,
    *,
    rows: str | None = None,
    key: str | None = None,
    header: bool | None = None,
    documents: str | None = None,
    scratch: Path | None = None,
    verbose: bool = False,
) -> SavedActivations:
    """Return the activations in a file by neuron, without padding, and with their documents.

    ``rows`` is "neurons" if those lie along the first axis, and not the last. ``key`` names the
    tensor or the column of vectors to read, ``header`` says whether a CSV has one, and
    ``documents`` names a table's column of documents. A large array may be copied to a temporary
    file in the folder ``scratch``.

    The result holds ``values`` of shape (n_neurons, n_observations), the ``neurons``' labels, each
    observation's id in ``documents`` or None, and a ``description`` of how the file was read.
    """
    rows = rows or "inputs"
    contents = _read_file(path, key=key, header=header, documents=documents)
    _check_contents(contents, rows, path)

    values = contents.values
    if rows == "neurons":
        positions_shape = values.shape[1:]
        stored = values.reshape(len(values), -1).T
        neuron_labels = contents.row_labels
        input_labels = contents.column_labels
    else:
        positions_shape = values.shape[:-1]
        stored = values.reshape(-1, values.shape[-1])
        neuron_labels = contents.column_labels
        input_labels = contents.row_labels
    matrix = MappedMatrix(stored, contents.is_bfloat16)

    notes = list(contents.notes)
    if values.ndim > 2:
        side = "first" if rows == "neurons" else "last"
        notes.append(f"the shape {values.shape} taken with neurons {side}")
    is_padding, evidence = _find_padding(matrix, positions_shape, contents.mask)
    if is_padding.any():
        notes.append(f"{is_padding.sum():,} positions of padding left out, {evidence}")
    kept_rows = np.flatnonzero(~is_padding)

    document_ids = contents.documents
    if document_ids is None:
        document_ids = _implied_documents(positions_shape, input_labels, path)
    if document_ids is not None:
        document_ids = document_ids[kept_rows]
        notes.append(f"{len(pd.unique(document_ids)):,} documents")

    if neuron_labels is None:
        neuron_labels = pd.RangeIndex(stored.shape[1])
    row_name = NEURON if rows == "neurons" else INPUT
    size = f"{stored.shape[1]:,} neurons on {len(kept_rows):,} inputs, one row per {row_name}"
    return SavedActivations(
        values=neuron_major(matrix, kept_rows, scratch, verbose),
        neurons=pd.Index(neuron_labels, name=NEURON),
        documents=document_ids,
        description=f"Read {path.name} as {'; '.join([size, *notes])}.",
    )


def _read_file(
    path: Path, *, key: str | None, header: bool | None, documents: str | None
) -> FileContents:
    """Return what a file holds, read as its suffix says.

    ``key`` names the tensor or the column of vectors to read. ``header`` says whether a CSV has
    one, or is None to find that out. ``documents`` names a table's column of documents. The result
    holds the ``values`` in the file's orientation, with any labels, documents and mask.
    """
    if not path.exists():
        raise ValueError(f"{path} is missing.")
    if not path.is_file():
        raise ValueError(f"{path} is not a file.")
    if format_suffix(path) in (".csv", ".tsv"):  # only these may be compressed
        frame, notes = read_csv(path, header)
        return contents_of_table(frame, path, key=key, documents=documents, notes=notes)
    suffix = path.suffix.lower()
    if suffix == ".parquet":
        return contents_of_table(read_parquet(path), path, key=key, documents=documents, notes=[])
    if suffix not in (".npy", ".safetensors"):
        raise ValueError(
            f"{path} is not one of .npy, .safetensors, .csv, .tsv, .parquet. "
            "Pickles are never read."
        )
    if documents is not None:
        raise ValueError(
            f"{path} has no columns, so leave --documents out. An array tells its documents by "
            "the shape (texts, tokens, neurons)."
        )
    if suffix == ".npy":
        return read_npy(path)
    return read_safetensors(path, key)


def _check_contents(contents: FileContents, rows: str, path: Path) -> None:
    """Refuse a file that holds no matrix of numbers, or whose rows are not what ``rows`` says.

    ``rows`` is "inputs" or "neurons", and ``path`` names the file in errors.
    """
    values = contents.values
    if values.dtype.kind not in "biuf" or values.ndim < 2 or not values.size:
        raise ValueError(
            f"{path} holds {values.dtype} of shape {values.shape}; expected a matrix of numbers."
        )
    if contents.rows not in (None, rows):
        raise ValueError(
            f"The labels in {path} show that its rows are {contents.rows}. "
            f"Pass --rows {contents.rows}."
        )
    if contents.documents is not None and rows == "neurons":
        raise ValueError(
            f"The rows of {path} belong to documents, so they cannot be neurons. Leave out "
            "--rows neurons, or --documents."
        )


def _find_padding(
    matrix: MappedMatrix, positions_shape: tuple[int, ...], mask: np.ndarray | None
) -> tuple[np.ndarray, str]:
    """Return which observations are padding, as (n_observations,), and a phrase for what shows it.

    ``matrix`` holds (n_observations, n_neurons), and ``positions_shape`` is the saved array's shape
    without its neurons, such as (texts, tokens). ``mask`` is an attention mask of that shape, which
    is 0 at padding. Without one, padding is the blank rows at either end of a text.
    """
    if mask is not None and mask.shape == positions_shape:
        return mask.ravel() == 0, f"by {MASK}"
    no_padding = np.zeros(len(matrix.stored), bool)
    if len(positions_shape) != 2:
        return no_padding, ""

    is_blank = matrix.blank_rows().reshape(positions_shape)
    has_started = np.logical_or.accumulate(~is_blank, axis=1)
    is_unfinished = np.logical_or.accumulate(~is_blank[:, ::-1], axis=1)[:, ::-1]
    is_within_a_text = is_blank & has_started & is_unfinished
    if is_within_a_text.any() or is_blank.all():
        warnings.warn(
            f"{is_blank.sum():,} positions are zero in every neuron. They are scored, since some "
            "lie within a text, where no padding does.",
            stacklevel=2,
        )
        return no_padding, ""
    return is_blank.ravel(), "being all 0 or NaN"


def _implied_documents(
    positions_shape: tuple[int, ...], input_labels: pd.Index | None, path: Path
) -> np.ndarray | None:
    """Return each observation's document, as (n_observations,), or None if nothing shows it.

    The documents are the first axis of a ``positions_shape`` like (texts, tokens), or else what
    stands before the colon in an extractor's ``input_labels``. An error names ``path``.
    """
    if len(positions_shape) > 1:
        n_documents, *others = positions_shape
        return np.arange(n_documents).repeat(math.prod(others))
    if input_labels is None:
        return None
    labels = pd.Series(input_labels.to_flat_index()).astype(str).str.strip()
    is_observation = labels.str.fullmatch(_OBSERVATION_LABEL, na=False)
    if is_observation.mean() <= 0.5:
        return None
    if not is_observation.all():  # such as a row of totals that a spreadsheet added
        odd_label = labels[~is_observation].iloc[0]
        raise ValueError(
            f"The inputs in {path} have labels like 12:5, but one has {odd_label!r}. "
            "Remove it, or label it likewise."
        )
    return labels.str.partition(":")[0].to_numpy(np.int64)
