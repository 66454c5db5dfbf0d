"""Map activations that users saved as an array: .npy or .safetensors."""

import json
from pathlib import Path

import numpy as np

from ...corpus import MASK
from ._records import FileContents

# numpy's type for each of safetensors'. The bits of a bfloat16 are read as an integer.
_TENSOR_TYPES = {
    "F64": "<f8",
    "F32": "<f4",
    "F16": "<f2",
    "BF16": "<u2",
    "I64": "<i8",
    "I32": "<i4",
    "I16": "<i2",
    "I8": "<i1",
    "U8": "<u1",
    "BOOL": "<u1",
}
# A safetensors file begins with the length of its JSON header, in this many bytes.
_LENGTH_BYTES = 8


def read_npy(path: Path) -> FileContents:
    """Return a .npy file's array, mapped into memory, as the ``values`` of a bare record."""
    try:
        return FileContents(np.lib.format.open_memmap(path, "r"))
    except (ValueError, EOFError) as error:
        raise ValueError(
            f"{path} is truncated, holds objects, or is not a .npy file ({error})."
        ) from error


def read_safetensors(path: Path, key: str | None) -> FileContents:
    """Return the tensor named ``key``, or else the only one, mapped, with any attention mask.

    The result holds the tensor as ``values``, which are raw bits if ``is_bfloat16``, and the file's
    attention ``mask`` or None.
    """
    from safetensors import SafetensorError, safe_open

    try:
        with safe_open(path, "numpy") as file:  # it validates the header and the size
            names = file.keys()
            mask = file.get_tensor(MASK) if MASK in names else None
    except SafetensorError as error:
        raise ValueError(f"{path} is truncated or not a safetensors file ({error}).") from error
    candidates = [name for name in names if name != MASK]
    if key is None and len(candidates) == 1:
        key = candidates[0]
    if key not in names:
        raise ValueError(f"{path} holds the tensors {names[:20]}. Choose one with --key.")

    # The library cannot map a tensor, nor give numpy one in bfloat16.
    with path.open("rb") as raw:
        header_length = int.from_bytes(raw.read(_LENGTH_BYTES), "little")
        entry = json.loads(raw.read(header_length))[key]
    if entry["dtype"] not in _TENSOR_TYPES:
        raise ValueError(f"{key!r} in {path} has the type {entry['dtype']}. Save it as float32.")
    values: np.ndarray = np.memmap(
        path,
        dtype=_TENSOR_TYPES[entry["dtype"]],
        mode="r",
        offset=_LENGTH_BYTES + header_length + entry["data_offsets"][0],
        shape=tuple(entry["shape"]),
    )
    return FileContents(
        values, notes=(f"tensor {key!r}",), is_bfloat16=entry["dtype"] == "BF16", mask=mask
    )
