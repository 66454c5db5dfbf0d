"""Activations of any torch module, on inputs that all have one shape."""

from __future__ import annotations

import heapq
import math
import os
from collections.abc import Iterable, Iterator, Sequence
from copy import deepcopy
from itertools import chain
from typing import TYPE_CHECKING

import numpy as np

from .._utils import Device, DType, Layers, documented, is_tensor, like, require, to_numpy
from ..corpus import TokenIds, unpacked
from ..models import Probe, Seen, Site, arrangement, first_weight
from ._base import PARAMETERS, BaseExtractor, Inputs
from ._plan import Located, Piece, Plan, Tap, check_size
from ._reader import STEP_VALUES, Reader

if TYPE_CHECKING:
    from torch import Tensor
    from torch.nn import Module

# A limit on observations is spread over as many inputs as can give this many positions each.
POSITIONS_PER_INPUT = 5
NO_POSITIONS = np.zeros(0, np.int32)


class GridReader(Reader):
    """Reads sites whose positions form a grid. Sites of several grids share the coarsest."""

    kind = "array"

    def plan(self, inputs: Iterable[object], limit: int | None, *, aligned: bool) -> Plan:
        numbered = enumerate(inputs)
        first = next((item for item in numbered if list(self._usable([item], aligned))), None)
        if first is None:
            raise ValueError(
                "There are no inputs that can be read. A warning names each other one."
            )
        self._begin_with(unpacked(first[1])[0])
        self.measure()
        pooled = self.options.pooling is not None
        n_positions = 1 if pooled else math.prod(self.grid())

        rng = np.random.default_rng(self.options.random_state)
        candidates: Iterable[tuple[int, object]] = chain([first], numbered)
        if limit:
            n_inputs = math.ceil(limit / min(POSITIONS_PER_INPUT, n_positions))
            sample = heapq.nsmallest(n_inputs, candidates, key=lambda _: rng.random())
            candidates = sorted(sample, key=lambda item: item[0])
        chosen = list(self._usable(candidates, aligned)) or list(self._usable([first], aligned))
        total = min(len(chosen) * n_positions, limit or math.inf)
        check_size(int(total))
        counts = total // len(chosen) + (rng.permutation(len(chosen)) < total % len(chosen))
        everywhere = np.arange(n_positions, dtype=np.int32)
        for piece, count in zip(chosen, counts):
            piece.positions = everywhere
            if count < n_positions:
                piece.positions = np.sort(rng.choice(everywhere, count, replace=False))
        return Plan(chosen, pooled=pooled)

    def _begin_with(self, first: object) -> None:
        """Called with the first input that can be used."""

    def grid(self) -> tuple[int, ...]:
        taps = self.taps
        if len({len(tap.grid) for tap in taps}) > 1:
            grids = ", ".join(f"{tap.site.label} has {tap.grid}" for tap in taps)
            raise ValueError(f"These sites' positions do not correspond ({grids}). Set pooling.")
        return tuple(map(min, zip(*(tap.grid for tap in taps))))

    def identity(self, piece: Piece) -> bytes:
        return f"{piece.data.shape}{piece.data.dtype}".encode() + piece.data.tobytes()

    def _usable(self, numbered: Iterable[tuple[int, object]], aligned: bool) -> Iterator[Piece]:
        """Pieces whose positions are still to be chosen."""
        shape = None
        for index, item in numbered:
            content, columns = unpacked(item)
            if isinstance(content, TokenIds) and content.is_masked:
                raise ValueError("Token ids with an attention mask need TextActivationExtractor.")
            row = to_numpy(content.ids if isinstance(content, TokenIds) else content)
            shape = row.shape if shape is None else shape
            if row.dtype.kind not in "biuf" or row.shape != shape:
                raise ValueError(
                    f"Inputs must be numeric and all of one shape; input {index} has the shape "
                    f"{row.shape} and the type {row.dtype}."
                )
            yield Piece(index, row, NO_POSITIONS, columns=columns)

    def _batch(self, pieces: list[Piece]) -> Tensor:
        return require("torch").from_numpy(np.stack([piece.data for piece in pieces]))

    def _placed(self, pieces: list[Piece]) -> Tensor:
        batch, weight = self._batch(pieces), first_weight(self.model)
        return batch.to(weight) if batch.is_floating_point() else batch.to(weight.device)

    def _run(self, tower: Module, batch: Tensor) -> None:
        tower(batch)

    def forward(self, pieces: list[Piece]) -> None:
        self._run(self.tower, self._placed(pieces))

    def _probe(self) -> Probe:
        if self.example is None:
            raise ValueError("There are no inputs.")
        (piece,) = self._usable([(0, self.example)], aligned=True)
        self.example = piece.data
        return Probe(self._placed([piece] * self._probe_size), None, self._run)

    def _measure(self, site: Site, seen: Seen) -> Tap:
        shape, n_inputs = seen.shape, self._probe_size
        found = arrangement(seen, n_inputs)
        batch_last = bool(found and found.batch_last)
        if len(shape) < 2 or not (found or shape[0] == n_inputs):
            raise ValueError(
                f"{site.label} gives the shape {shape} for {n_inputs} inputs; expected neurons "
                "for each input, at any positions. Choose another site."
            )
        axis = self.options.channel_axis
        if not axis and found and len(found.channel_axes) == 1:
            (axis,) = found.channel_axes
        elif not axis and found and not found.channel_axes and shape[1:].count(1) == 1:
            axis = shape.index(1, 1)  # a single neuron
        axis = axis or (-1 if len(shape) <= 3 else 1)  # no layer has told them apart
        if not 0 < abs(axis) < len(shape):
            raise ValueError(f"channel_axis={axis} does not fit the shape {shape} of {site.label}.")
        axis %= len(shape)
        others = shape[:axis] + shape[axis + 1 :]
        batch_axis = -1 if batch_last else 0
        grid = others[:-1] if batch_last else others[1:]
        if others[batch_axis] != n_inputs:  # the batch is folded together with the positions
            grid = (math.prod(others) // n_inputs,)
        return Tap(site, shape[axis], axis, grid, batch_last=batch_last)

    def _select(self, tensor: Tensor, tap: Tap, pieces: list[Piece]) -> Tensor:
        rows = tensor.movedim(tap.channel_axis, -1)
        if tap.batch_last:
            rows = rows.reshape(-1, len(pieces), tap.width).transpose(0, 1)
        rows = rows.reshape(len(pieces), -1, tap.width)
        if self.options.pooling == "first":
            return self._pool(rows)
        if tap.order is None:
            rows = rows[:, tap.skipped : tap.skipped + math.prod(tap.grid)]
        else:
            rows = rows[:, like(np.array(tap.order), rows)]
        if self.options.pooling is not None:
            return self._pool(rows)
        if self.reads_everywhere:
            return rows.clone(memory_format=require("torch").contiguous_format).flatten(0, 1)
        return self._planned(rows, tap, pieces)

    def _planned(self, rows: Tensor, tap: Tap, pieces: list[Piece]) -> Tensor:
        """The plan's observations among ``rows``, of shape (pieces, positions, width)."""
        positions = np.concatenate([piece.positions for piece in pieces])
        grid = self.grid()
        if grid != tap.grid:  # the centre of each coarse cell
            cells = np.unravel_index(positions, grid)
            fine = [(2 * cell + 1) * own // (2 * n) for cell, own, n in zip(cells, tap.grid, grid)]
            positions = np.ravel_multi_index(fine, tap.grid)
        owners = np.repeat(np.arange(len(pieces)), [len(piece.positions) for piece in pieces])
        return rows[like(owners, rows), like(positions.astype(np.int64), rows)]

    def read_everywhere(self, plan: Plan) -> None:
        n_positions = [math.prod(tap.grid) for tap in self.taps]
        self.reads_everywhere = not plan.pooled and len(plan) < len(plan.pieces) * max(n_positions)

    def step_size(self, plan: Plan, n_latents: int = 0) -> int:
        if not self.reads_everywhere:
            return super().step_size(plan, n_latents)
        n_positions = [math.prod(tap.grid) for tap in self.taps]
        n_values = np.dot(n_positions, [tap.width for tap in self.taps])
        n_inputs = max(1, STEP_VALUES // (n_values + n_latents * max(n_positions)))
        return int(min(n_inputs * plan.sizes().max(), super().step_size(plan, n_latents)))

    def observed_rows(self, tensor: Tensor, tap: Tap, step: list[Piece]) -> Tensor:
        if not self.reads_everywhere:
            return tensor
        return self._planned(tensor.reshape(len(step), -1, tensor.shape[1]), tap, step)

    def numbers(self, tap: Tap, step: list[Piece], observations: np.ndarray) -> np.ndarray:
        if not self.reads_everywhere:
            return observations
        positions = np.arange(math.prod(tap.grid))
        return np.concatenate([piece.number * len(positions) + positions for piece in step])

    def locate(self, plan: Plan, tap: Tap, numbers: np.ndarray) -> list[Located]:
        if not self.reads_everywhere:
            return super().locate(plan, tap, numbers)
        pieces, positions = np.divmod(numbers, math.prod(tap.grid))
        return [Located(plan.pieces[n], at, tap.grid) for n, at in zip(pieces, positions.tolist())]


@documented(shared=PARAMETERS)
class ActivationExtractor(BaseExtractor):
    """Activations of any torch module that takes one batch-first tensor.

    Inputs are an array, a frame or a tensor with one input to a row, an iterable of such rows,
    a ``DataLoader``, or a ``column`` of a data set. Observations are labelled
    ``<input index>:<position>``, or by the index alone where a site has no positions.

    Parameters
    ----------
    model : torch.nn.Module
        The model, which is left as found.
    site : str or list of str
        A module path, a glob, or an alias as for :class:`TextActivationExtractor`.
    max_observations : int, default=None
        The most observations, drawn at random from all inputs.
    channel_axis : int, default=None
        The axis of neurons. By default the one that the last layer before the site wrote.
    {shared}

    Attributes
    ----------
    sites_ : list of str
        The paths of the modules that are read.

    Examples
    --------
    >>> import torch
    >>> from skdpmi import ActivationExtractor
    >>> model = torch.nn.Sequential(torch.nn.Linear(4, 8), torch.nn.ReLU(), torch.nn.Linear(8, 2))
    >>> ActivationExtractor(model, site="0").transform(torch.zeros(100, 4)).shape
    (8, 100)
    """

    _reader_type = GridReader

    def __init__(
        self,
        model: Module,
        *,
        site: str | list[str],
        capture: str = "output",
        layers: Layers = None,
        call: int | None = None,
        channel_axis: int | None = None,
        rows: str = "neurons",
        pooling: str | None = None,
        max_observations: int | None = None,
        neurons_per_layer: int | None = None,
        batch_size: int = 32,
        device: Device = None,
        dtype: DType = None,
        cache_dir: str | os.PathLike | None = None,
        random_state: int = 0,
        column: str | None = None,
        keep: str | Sequence[str] | None = None,
        max_documents: int | None = None,
        verbose: bool = False,
    ) -> None:
        self._store(locals())

    def _site_labels(self, example: list[object] | None) -> list[str]:
        if example is None:  # finding the sites would use up the first input
            return [self.site] if isinstance(self.site, str) else list(self.site)
        return super()._site_labels(example)

    def _first_input(self, X: Inputs) -> list[object] | None:
        # A copy, because a view would keep all inputs alive.
        first = super()._first_input(X)
        return first and [
            to_numpy(item).copy() if is_tensor(item) else deepcopy(item) for item in first
        ]
