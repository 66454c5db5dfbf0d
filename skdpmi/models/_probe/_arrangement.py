"""Tell from a tensor's labels how it lays out its batch, its positions and its channels."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ._nodes import Seen
from ._places import NOWHERE


class Arrangement(NamedTuple):
    """How a tensor holds its inputs and their positions."""

    channel_axes: tuple[int, ...]  # those along which the position does not change
    batch_last: bool  # the positions come before the batch, as in (tokens, batch, channels)
    cells: np.ndarray  # (n_positions,): each one's flat index in the frame; -1 for a class token
    frame: tuple[int, ...]  # the shape of the sequence or map whose cells are counted


class Lattice(NamedTuple):
    """The regular grid that a tensor's positions fill."""

    grid: tuple[int, ...]  # its shape
    positions: np.ndarray  # (prod(grid),): for each cell, row by row, the position that holds it


def arrangement(seen: Seen, n_inputs: int) -> Arrangement | None:
    """Return the layout of a tensor that a probe of ``n_inputs`` inputs saw.

    ``seen`` has the tensor's shape, and labels of each element's input and position. The result is
    None unless those are known, and every input has the same positions in the same order.

    Its ``channel_axes`` are those along which the position does not change, and ``batch_last`` says
    that the positions come before the batch. ``frame`` is the shape of the sequence or map.
    ``cells``, of shape (n_positions,), holds each position's flat index in that frame, or -1 for
    one that no input gave, such as a class token.
    """
    if seen.places is None:
        return None
    labels = seen.places.labels.numpy().astype(np.int64)
    if labels.size % n_inputs or not labels.any():
        return None
    frame = seen.places.frame
    n_cells = math.prod(frame)
    channel_axes = tuple(axis for axis, size in enumerate(seen.shape) if size > labels.shape[axis])
    first_labels = 1 + n_cells * np.arange(n_inputs)[:, None]  # of each input
    for batch_last in (False, True):
        by_input = labels.reshape(-1, n_inputs).T if batch_last else labels.reshape(n_inputs, -1)
        cells = np.where(by_input == NOWHERE, -1, by_input - first_labels)
        inputs_agree = (cells == cells[0]).all()
        if inputs_agree and cells.min() >= -1 and cells.max() < n_cells:
            return Arrangement(channel_axes, batch_last, cells[0], frame)
    return None


def lattice(found: Arrangement) -> Lattice | None:
    """Return the grid that an arrangement's positions fill, leaving out such as class tokens.

    ``found.cells`` holds each position's flat index in a map of the shape ``found.frame``, or -1.
    The result has the shape of the ``grid``, and in ``positions``, for each of its cells row by
    row, an index into ``found.cells``. It is None unless the positions fill every cell of some grid
    exactly once.
    """
    positions = np.flatnonzero(found.cells >= 0)
    cells = found.cells[positions]
    coordinates = np.unravel_index(cells, found.frame)
    grid = tuple(len(np.unique(along_an_axis)) for along_an_axis in coordinates)
    has_repeats = len(np.unique(cells)) < len(cells)
    if has_repeats or math.prod(grid) != len(cells):
        return None
    return Lattice(grid, positions[cells.argsort()])
