"""Bring a mapped array of activations into the order in which scorers read it."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import numpy as np
from tqdm.auto import tqdm

# A larger array is never held whole, but transposed in blocks of this size.
IN_MEMORY_BYTES = 2**29
# The rows that are read at a time: so few that they stay in the cache while they are transposed.
BAND_ROWS = 256


@dataclass(frozen=True)
class MappedMatrix:
    """Gives the numbers of a matrix that may be far larger than memory."""

    stored: np.ndarray  # (n_observations, n_neurons)
    is_bfloat16: bool = False  # numpy has no such type, so ``stored`` holds its bits

    @property
    def dtype(self) -> np.dtype:
        """Return the type of the numbers that ``read`` gives."""
        return np.dtype(np.float32) if self.is_bfloat16 else self.stored.dtype

    def read(self, rows: np.ndarray) -> np.ndarray:
        """Return the numbers in the rows with these indices, as (len(rows), n_neurons)."""
        values = np.asarray(self.stored[rows])
        if self.is_bfloat16:  # it is the upper half of a float32
            return np.left_shift(values, 16, dtype=np.uint32).view(np.float32)
        return values

    def blank_rows(self) -> np.ndarray:
        """Return which rows are all 0 or all NaN, as booleans of shape (n_observations,)."""
        # The first neuron rules out most rows, which then need not be read.
        first_neuron = MappedMatrix(self.stored[:, :1], self.is_bfloat16)
        first_values = first_neuron.read(np.arange(len(self.stored)))[:, 0]
        suspects = np.flatnonzero((first_values == 0) | np.isnan(first_values))
        is_blank = np.zeros(len(self.stored), bool)
        for band in _bands(len(suspects)):
            values = self.read(suspects[band])
            is_blank[suspects[band]] = ~values.any(axis=1) | np.isnan(values).all(axis=1)
        return is_blank


def _bands(n_rows: int) -> Iterator[slice]:
    """Yield the slices that cut ``n_rows`` into bands."""
    for start in range(0, n_rows, BAND_ROWS):
        yield slice(start, start + BAND_ROWS)


def neuron_major(
    matrix: MappedMatrix, kept_rows: np.ndarray, scratch: Path | None, verbose: bool
) -> np.ndarray:
    """Return the observations with the indices ``kept_rows``, as (n_neurons, len(kept_rows)).

    Scorers read a few neurons at a time, which would go through a large file again and again. So
    such a file is transposed once, into a temporary file in the folder ``scratch``.

    ``matrix`` holds (n_observations, n_neurons). A ``scratch`` of None is the system's temporary
    folder, and ``verbose`` shows a progress bar.
    """
    n_observations, n_neurons = matrix.stored.shape
    n_bytes = n_neurons * len(kept_rows) * matrix.dtype.itemsize
    is_small = n_bytes <= IN_MEMORY_BYTES
    is_as_stored = len(kept_rows) == n_observations and not matrix.is_bfloat16
    if is_as_stored and (is_small or matrix.stored.flags.f_contiguous):
        return matrix.stored.T
    if is_small:
        return matrix.read(kept_rows).T

    folder = scratch or Path(tempfile.gettempdir())
    if shutil.disk_usage(folder).free < n_bytes:
        raise ValueError(
            f"{folder} has no room for a temporary copy of {n_bytes / 1e9:.1f} GB. "
            "Choose an --out on another disk."
        )
    with tempfile.TemporaryFile(dir=folder) as file:
        if hasattr(os, "posix_fallocate"):  # or else each neuron would be scattered over the disk
            os.posix_fallocate(file.fileno(), 0, n_bytes)
        _write_transposed(file, matrix, kept_rows, verbose)
        # The map outlives the open file.
        return np.memmap(file, matrix.dtype, "r", shape=(n_neurons, len(kept_rows)))


def _write_transposed(
    file: BinaryIO, matrix: MappedMatrix, kept_rows: np.ndarray, verbose: bool
) -> None:
    """Write the observations ``kept_rows`` to a file, as an array (n_neurons, len(kept_rows))."""
    n_neurons = matrix.stored.shape[1]
    value_bytes = matrix.dtype.itemsize
    # Large blocks give each neuron one long write, where a band would give it less than a page.
    block_length = max(1, IN_MEMORY_BYTES // (n_neurons * value_bytes))
    starts = range(0, len(kept_rows), block_length)
    for start in tqdm(starts, desc="transpose", unit="block", disable=not verbose):
        rows = kept_rows[start : start + block_length]
        block = np.empty((n_neurons, len(rows)), matrix.dtype)
        for band in _bands(len(rows)):
            block[:, band] = matrix.read(rows[band]).T
        for neuron in range(n_neurons):
            file.seek((neuron * len(kept_rows) + start) * value_bytes)
            file.write(block[neuron].data)
    file.flush()
