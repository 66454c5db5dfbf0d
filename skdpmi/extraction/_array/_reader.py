"""Read sites whose positions form a grid."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Self

import numpy as np

from ..._utils import like, require
from .._core import Piece, Plan, Reader, Tap, pool_positions

if TYPE_CHECKING:
    from torch import Tensor

# One image can take a fifth of a usual step, whose fixed costs would then outweigh the model's.
ROOM_FOR_GRIDS = 2


class GridReader(Reader):
    """Reads arrays and images. A plan counts its positions on the coarsest grid of the sites."""

    def grid(self) -> tuple[int, ...]:
        """Return the shape of the grid that all sites share: the least size along each axis."""
        grids = [tap.grid for tap in self.taps]
        if len({len(grid) for grid in grids}) > 1:
            listed = ", ".join(f"{tap.site.label} has {tap.grid}" for tap in self.taps)
            raise ValueError(f"These sites' positions do not correspond ({listed}). Set pooling.")
        return tuple(np.min(grids, axis=0).tolist())

    def everywhere(self, plan: Plan) -> Self:
        """Return a reader that also gives the positions that ``plan`` leaves out, if any are.

        It is a copy of this one, which reads every position of each site's own grid unless the plan
        is pooled or has them all already.
        """
        n_finest = max(math.prod(tap.grid) for tap in self.taps)
        leaves_some_out = not plan.pooled and len(plan) < len(plan.pieces) * n_finest
        return replace(self, reads_everywhere=leaves_some_out)

    def step_size(self, plan: Plan, n_latents: int = 0) -> int:
        """Return how many observations a step should hold, so that all of its rows have room.

        ``n_latents`` is the number of values that encoders add to each row, beside the sites' own.
        """
        usual = super().step_size(plan, n_latents)
        if not self.reads_everywhere:
            return usual
        n_finest = max(math.prod(tap.grid) for tap in self.taps)
        values_per_input = sum(math.prod(tap.grid) * tap.width for tap in self.taps)
        room = ROOM_FOR_GRIDS * self._step_values()
        n_inputs = max(1, room // (values_per_input + n_latents * n_finest))
        return int(min(n_inputs * plan.sizes().max(), usual))

    def observed_rows(self, tensor: Tensor, tap: Tap, step: Sequence[Piece]) -> Tensor:
        """Return the rows of the plan's observations, among those that ``observe`` gave a tap.

        ``tensor`` is (n_rows, width), for the pieces of ``step``. The result is
        (n_observations, width). The two differ only if the reader gives every position of the tap's
        grid.
        """
        if not self.reads_everywhere:
            return tensor
        return self._planned(tensor.reshape(len(step), -1, tensor.shape[1]), tap, step)

    def numbers(self, tap: Tap, step: Sequence[Piece], observations: np.ndarray) -> np.ndarray:
        """Return a number for each row that ``observe`` gave a tap, unique in the whole pass.

        ``observations`` are the step's indices in the plan, and are the result unless the reader
        gives every position. Then a row's number is its piece's index in the plan times the size of
        the tap's grid, plus its flat position there.
        """
        if not self.reads_everywhere:
            return observations
        positions = np.arange(math.prod(tap.grid))
        return np.concatenate([piece.number * len(positions) + positions for piece in step])

    def _select(self, values: Tensor, tap: Tap, pieces: Sequence[Piece]) -> Tensor:
        """Copy the rows (n_rows, width) to keep of ``values`` (n_pieces, n_positions, width).

        With pooling there is a row for each piece. Otherwise there is one for each of a piece's
        ``positions`` or, if the reader reads everywhere, for each cell of the tap's grid.
        """
        pooling = self.runner.options.pooling
        if pooling == "first":  # this may be a class token, which is not on the grid
            return pool_positions(values, pooling)
        if tap.order is None:
            cells = values[:, tap.skipped : tap.skipped + math.prod(tap.grid)]
        else:
            cells = values[:, like(np.array(tap.order), values)]
        if pooling is not None:
            return pool_positions(cells, pooling)
        if self.reads_everywhere:
            return cells.clone(memory_format=require("torch").contiguous_format).flatten(0, 1)
        return self._planned(cells, tap, pieces)

    def _planned(self, cells: Tensor, tap: Tap, pieces: Sequence[Piece]) -> Tensor:
        """Return the plan's (n_observations, width) of ``cells`` (n_pieces, n_cells, width).

        ``cells`` covers the tap's own grid. The pieces' ``positions`` count on the grid that all
        sites share, and on a finer one each stands for the cell at its centre.
        """
        positions = np.concatenate([piece.positions for piece in pieces])
        shared_grid = self.grid()
        if shared_grid != tap.grid:
            positions = _centres(positions, coarse=shared_grid, fine=tap.grid)
        owners = np.repeat(np.arange(len(pieces)), [len(piece.positions) for piece in pieces])
        return cells[like(owners, cells), like(positions.astype(np.int64), cells)]


def _centres(positions: np.ndarray, coarse: tuple[int, ...], fine: tuple[int, ...]) -> np.ndarray:
    """Return the flat position on the ``fine`` grid at the centre of each ``coarse`` position.

    ``coarse`` and ``fine`` are the shapes of two grids over one input. ``positions`` are flat
    indices into the first, and the result has one flat index into the second for each.
    """
    fine_coordinates = []
    for coordinates, n_coarse, n_fine in zip(np.unravel_index(positions, coarse), coarse, fine):
        # This is (coordinates + 1/2) * n_fine / n_coarse, in whole numbers.
        fine_coordinates.append((2 * coordinates + 1) * n_fine // (2 * n_coarse))
    return np.ravel_multi_index(fine_coordinates, fine)
