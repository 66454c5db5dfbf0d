"""Run any torch module on inputs that all have one shape."""

from __future__ import annotations

import math
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

from ..._utils import require, to_numpy
from ...corpus import TokenIds, unpacked
from ...models import Probe, Seen, Site, arrangement, first_weight
from .._core import Piece, ReadOptions, Runner, Tap

if TYPE_CHECKING:
    from torch import Tensor
    from torch.nn import Module

# What a piece holds until its positions are chosen.
NO_POSITIONS = np.zeros(0, np.int32)


class GridRunner(Runner):
    """A model whose sites have the same grid of positions for every input."""

    @abstractmethod
    def pieces(self, numbered: Iterable[tuple[int, object]], *, aligned: bool) -> Iterator[Piece]:
        """Yield a piece without positions for each usable pair of an index and an input.

        With ``aligned`` no input may be left out, so one that cannot be used is an error.
        """

    @abstractmethod
    def _stack(self, pieces: Sequence[Piece]) -> Tensor:
        """Return the pieces as one tensor on the CPU, with the batch first."""

    def forward(self, pieces: Sequence[Piece]) -> None:
        """Run the tower on one batch."""
        self._run(self.tower, self._batch(pieces))

    def by_position(self, tensor: Tensor, tap: Tap, pieces: Sequence[Piece]) -> Tensor:
        """Return a site's ``tensor`` as (n_pieces, n_positions, width), with any class token."""
        values = tensor.movedim(tap.channel_axis, -1)
        if tap.batch_last:
            values = values.reshape(-1, len(pieces), tap.width).transpose(0, 1)
        return values.reshape(len(pieces), -1, tap.width)

    def _batch(self, pieces: Sequence[Piece]) -> Tensor:
        """Return the pieces as one tensor on the model's device; floats also take its dtype."""
        batch = self._stack(pieces)
        weight = first_weight(self.model)
        if batch.is_floating_point():
            return batch.to(weight)
        return batch.to(weight.device)

    def _run(self, tower: Module, batch: Tensor) -> None:
        """Give a batch to the tower."""
        tower(batch)

    def _measure(self, site: Site, seen: Seen) -> Tap:
        """Return a site's tap, whose grid is every axis but those of the batch and the neurons.

        ``seen`` holds the shape that the probe's batch had at the site. The tap tells the number of
        neurons, their axis, and the shape of the grid of positions.
        """
        shape, n_inputs = seen.shape, self.probe_size
        arranged = arrangement(seen, n_inputs)
        if len(shape) < 2 or not (arranged or shape[0] == n_inputs):
            raise ValueError(
                f"{site.label} gives the shape {shape} for {n_inputs} inputs; expected neurons "
                "for each input, at any positions. Choose another site."
            )
        written_axes = arranged.channel_axes if arranged else None
        axis = self.options.channel_axis or _likely_channel_axis(shape, written_axes)
        if not 0 < abs(axis) < len(shape):
            raise ValueError(f"channel_axis={axis} does not fit the shape {shape} of {site.label}.")
        axis %= len(shape)

        other_sizes = shape[:axis] + shape[axis + 1 :]
        batch_last = bool(arranged and arranged.batch_last)
        if batch_last:
            batch_size, grid = other_sizes[-1], other_sizes[:-1]
        else:
            batch_size, grid = other_sizes[0], other_sizes[1:]
        if batch_size != n_inputs:  # the batch is folded together with the positions
            grid = (math.prod(other_sizes) // n_inputs,)
        return Tap(site, width=shape[axis], channel_axis=axis, grid=grid, batch_last=batch_last)


def _likely_channel_axis(shape: tuple[int, ...], written_axes: Sequence[int] | None) -> int:
    """Return the axis of the neurons in a tensor of ``shape``, which may count from the end.

    ``written_axes`` are those that the last layer wrote, or None if the probe could not tell.
    """
    if written_axes is not None:
        if len(written_axes) == 1 and written_axes[0] != 0:
            return written_axes[0]
        if not written_axes and shape[1:].count(1) == 1:  # a single neuron
            return shape.index(1, 1)
    # No layer has told the axes apart. Sequences usually end in their neurons, and maps begin so.
    return -1 if len(shape) <= 3 else 1


class ArrayRunner(GridRunner):
    """Any module that takes one batch-first tensor. It is probed with a real input."""

    kind = "array"

    def __init__(self, options: ReadOptions, example: object = None) -> None:
        """Keep the options, and the input ``example`` as the piece to probe with."""
        super().__init__(options)
        if example is None:
            raise ValueError("There are no inputs.")
        (self._example,) = self.pieces([(0, example)], aligned=True)

    def pieces(self, numbered: Iterable[tuple[int, object]], *, aligned: bool) -> Iterator[Piece]:
        """Yield a piece for each pair of an index and a row. Refuse rows of unequal shapes.

        A piece holds the row as an array, and no positions yet. ``aligned`` has no effect, since no
        row is ever left out.
        """
        shape = None
        for index, item in numbered:
            content, columns = unpacked(item)
            row = _as_row(content)
            if shape is None:
                shape = row.shape
            if row.dtype.kind not in "biuf" or row.shape != shape:
                raise ValueError(
                    f"Inputs must be numeric and all of one shape; input {index} has the shape "
                    f"{row.shape} and the type {row.dtype}."
                )
            yield Piece(index, row, NO_POSITIONS, columns=columns)

    def identity(self, piece: Piece) -> bytes:
        """Return a row's shape, type and values as bytes."""
        row = piece.data
        return f"{row.shape}{row.dtype}".encode() + row.tobytes()

    def _stack(self, pieces: Sequence[Piece]) -> Tensor:
        """Return the pieces' rows as one tensor."""
        return require("torch").from_numpy(np.stack([piece.data for piece in pieces]))

    def _probe(self) -> Probe:
        """Return a batch that repeats the example.

        The result holds that batch of ``probe_size`` rows, None for its axis of channels, and the
        function that gives it to the model.
        """
        return Probe(self._batch([self._example] * self.probe_size), None, self._run)


def _as_row(content: object) -> np.ndarray:
    """Return one input as an array."""
    if not isinstance(content, TokenIds):
        return to_numpy(content)
    if content.is_masked:
        raise ValueError("Token ids with an attention mask need TextActivationExtractor.")
    return to_numpy(content.ids)
