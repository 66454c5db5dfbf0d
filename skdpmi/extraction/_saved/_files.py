"""Read activations that users saved: .npy, .safetensors, .csv or .parquet."""

import json
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

from ..._utils import INPUT, NEURON
from ...corpus import MASK, format_suffix
from ._arrays import Stored, neuron_major, padding_among
from ._tables import Saved, read_csv, read_parquet

_TENSOR_TYPES = {"F64": "f8", "F32": "f4", "F16": "f2", "BF16": "u2", "BOOL": "u1", "U8": "u1"}
_TENSOR_TYPES |= {f"I{8 * size}": f"i{size}" for size in (1, 2, 4, 8)}


def read_activations(
    path: Path,
    *,
    rows: str | None = None,
    key: str | None = None,
    header: bool | None = None,
    scratch: Path | None = None,
    verbose: bool = False,
) -> tuple[np.ndarray, pd.Index, str]:
    """Values of shape (n_neurons, n_observations), the neurons' labels, and how they were read.

    A large array whose rows are inputs is copied to a temporary file in the folder ``scratch``.
    """
    readers = {
        ".npy": _npy,
        ".safetensors": lambda path: _safetensors(path, key),
        ".csv": lambda path: read_csv(path, header, key),
        ".tsv": lambda path: read_csv(path, header, key),
        ".parquet": lambda path: read_parquet(path, key),
    }
    if not path.is_file():
        raise ValueError(f"{path} is {'not a file' if path.exists() else 'missing'}.")
    suffix = format_suffix(path)
    if suffix not in readers or (suffix != path.suffix.lower() and suffix not in (".csv", ".tsv")):
        raise ValueError(f"{path} is not one of {', '.join(readers)}. Pickles are never read.")
    saved = readers[suffix](path)
    values, notes = saved.values, saved.notes
    if values.dtype.kind not in "biuf" or values.ndim < 2 or not values.size:
        raise ValueError(
            f"{path} holds {values.dtype} of shape {values.shape}; expected a matrix of numbers."
        )
    if saved.rows and (rows or "inputs") != saved.rows:
        raise ValueError(
            f"The labels in {path} show that its rows are {saved.rows}. Pass --rows {saved.rows}."
        )
    by_neuron = rows == "neurons"
    if values.ndim > 2:
        notes.append(
            f"the shape {values.shape} taken with neurons {'first' if by_neuron else 'last'}"
        )
    if by_neuron:
        stored, labels = (
            Stored(values.reshape(len(values), -1), saved.is_bfloat16),
            saved.row_labels,
        )
        values = stored.numbers(stored.rows)
    else:
        stored = Stored(values.reshape(-1, values.shape[-1]), saved.is_bfloat16)
        values = neuron_major(stored, _real_positions(saved, stored), scratch, verbose)
        labels = saved.column_labels
    shape = f"{len(values):,} neurons on {values.shape[1]:,} inputs"
    shape += f", one row per {NEURON if by_neuron else INPUT}"
    labels = pd.Index(range(len(values)) if labels is None else labels, name=NEURON)
    return values, labels, f"Read {path.name} as {'; '.join([shape, *notes])}."


def _real_positions(saved: Saved, stored: Stored) -> np.ndarray | None:
    """Of (texts, positions, neurons), the rows that are not padding; None if all count."""
    shape = saved.values.shape[:-1]
    if saved.mask is not None and saved.mask.shape == shape:
        saved.notes.append(f"{np.sum(saved.mask == 0):,} positions of padding left out, by {MASK}")
        return saved.mask.ravel() != 0
    if len(shape) != 2:
        return None
    blank = stored.blank_rows().reshape(shape)
    if not blank.any():
        return None
    padding = padding_among(blank)
    if padding is None:
        warnings.warn(
            f"{blank.sum():,} positions are zero in every neuron. They are scored, since some lie "
            "within a text. If they are padding, remove them.",
            stacklevel=2,
        )
        return None
    saved.notes.append(f"{padding.sum():,} positions of padding left out, being all 0 or NaN")
    return ~padding.ravel()


def _npy(path: Path) -> Saved:
    try:
        return Saved(np.lib.format.open_memmap(path, "r"))
    except (ValueError, EOFError) as error:
        raise ValueError(
            f"{path} is truncated, holds objects, or is not a .npy file ({error})."
        ) from error


def _safetensors(path: Path, key: str | None) -> Saved:
    from safetensors import SafetensorError, safe_open

    try:
        with safe_open(path, "numpy") as file:  # it validates the header and the size
            names = file.keys()
            mask = file.get_tensor(MASK) if MASK in names else None
    except SafetensorError as error:
        raise ValueError(f"{path} is truncated or not a safetensors file ({error}).") from error
    others = [name for name in names if name != MASK]
    key = others[0] if key is None and len(others) == 1 else key
    if key not in names:
        raise ValueError(f"{path} holds the tensors {names[:20]}. Choose one with --key.")
    # The library cannot map a tensor, nor give numpy one in bfloat16.
    with path.open("rb") as raw:
        size = int.from_bytes(raw.read(8), "little")
        entry = json.loads(raw.read(size))[key]
    if entry["dtype"] not in _TENSOR_TYPES:
        raise ValueError(f"{key!r} in {path} has the type {entry['dtype']}. Save it as float32.")
    offset = 8 + size + entry["data_offsets"][0]
    dtype = np.dtype(f"<{_TENSOR_TYPES[entry['dtype']]}")
    values: np.ndarray = np.memmap(path, dtype, "r", offset, tuple(entry["shape"]))
    return Saved(values, notes=[f"tensor {key!r}"], is_bfloat16=entry["dtype"] == "BF16", mask=mask)
