"""Run pieces of input through a model, and read the activations at the chosen sites."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np

from ..._utils import require
from ...models import capture, first_weight
from ._choice import Choice
from ._plan import Piece, Plan
from ._runner import Runner, Tap

if TYPE_CHECKING:
    from torch import Tensor

# The activations that one step holds at once: 192 MiB of float32.
STEP_VALUES = 3 * 2**24
# A large model's step may hold more: one activation for this many weights.
WEIGHTS_PER_VALUE = 16
# The fewest observations in a step, below which the fixed cost of each step would tell.
MIN_STEP = 256
# The most observations in a step, which keeps its work small.
MAX_STEP = 2048


class Activations(NamedTuple):
    """What one step gave."""

    observations: np.ndarray  # (n_observations,): their indices in the plan
    tensors: list[Tensor]  # for each tap, (n_rows, width); usually a row for each observation


@dataclass(frozen=True, eq=False)
class Reader(ABC):
    """Turns the steps of a plan into activations. It holds no corpus, so it is small to pickle."""

    choice: Choice
    # Give a row for every position of an image, on each site's grid, and not only for the plan's.
    reads_everywhere: bool = False

    @property
    def runner(self) -> Runner:
        """Return the model that is read."""
        return self.choice.runner

    @property
    def taps(self) -> tuple[Tap, ...]:
        """Return the taps of all sites that are read, in the order of their tensors."""
        return self.choice.taps

    def everywhere(self, plan: Plan) -> Self:
        """Return a reader that also gives the positions of a grid that ``plan`` leaves out.

        This reader has no grid, so it returns itself.
        """
        return self

    def step_size(self, plan: Plan, n_latents: int = 0) -> int:
        """Return how many observations a step should hold, with room for ``n_latents`` more.

        ``n_latents`` is the number of values that encoders add to each row, beside the sites' own.
        Only a subclass needs ``plan``.
        """
        width = sum(tap.width for tap in self.taps) + n_latents
        return int(np.clip(self._step_values() // width, MIN_STEP, MAX_STEP))

    def _step_values(self) -> int:
        """Return how many activations a step may hold. The device has no say in it."""
        n_weights = sum(weight.numel() for weight in self.runner.model.parameters())
        return max(STEP_VALUES, n_weights // WEIGHTS_PER_VALUE)

    def batches(self, step: Sequence[Piece]) -> Iterator[Sequence[Piece]]:
        """Return the pieces of ``step``, which come longest first, in batches for the model."""
        return self.runner.batches(step)

    def observe(self, step: Sequence[Piece]) -> Activations:
        """Run the pieces of one step, and return its observations' indices and activations.

        The result's ``observations`` are indices in the plan, which need not ascend. Its
        ``tensors`` hold (n_rows, width) for each tap, with a row for each of those observations or,
        if the reader reads everywhere, for each position of each piece.
        """
        step = sorted(step, key=lambda piece: -piece.length)
        tensors = self._read_step(step)
        pooling = self.runner.options.pooling
        if pooling is None:
            indices = [piece.observation + np.arange(len(piece.positions)) for piece in step]
            return Activations(np.concatenate(indices), tensors)

        piece_observations = np.array([piece.observation for piece in step])
        observations, owners = np.unique(piece_observations, return_inverse=True)
        if len(observations) == len(step):
            return Activations(piece_observations, tensors)
        sizes = np.array([len(piece.positions) for piece in step])
        pooled = [_pool_pieces(tensor, owners, sizes, pooling) for tensor in tensors]
        return Activations(observations, pooled)

    def observed_rows(self, tensor: Tensor, tap: Tap, step: Sequence[Piece]) -> Tensor:
        """Return the rows of the plan's observations, among those that ``observe`` gave a tap.

        ``tensor`` is (n_rows, width), for the pieces of ``step``. Here each row is an observation,
        so it is returned as it is.
        """
        return tensor

    def numbers(self, tap: Tap, step: Sequence[Piece], observations: np.ndarray) -> np.ndarray:
        """Return a number for each row that ``observe`` gave a tap, unique in the whole pass.

        ``observations`` are the indices in the plan that ``observe`` gave for the pieces of
        ``step``. They are the numbers, unless a subclass reads everywhere.
        """
        return observations

    def _read_step(self, step: Sequence[Piece]) -> list[Tensor]:
        """Run a step batch by batch, and return (n_rows, width) for each tap, piece after piece."""
        torch = require("torch")
        by_batch = [self._read_batch(batch) for batch in self.batches(step)]
        if len(by_batch) == 1:
            return by_batch[0]
        tensors = []
        for _ in self.taps:
            # Taking the parts out as they are joined keeps only one copy alive.
            parts = [batch_tensors.pop(0) for batch_tensors in by_batch]
            tensors.append(torch.cat(parts))
        return tensors

    def _read_batch(self, batch: Sequence[Piece]) -> list[Tensor]:
        """Run one batch, and return each tap's rows, in at least float32 and on one device.

        Each tensor is (n_rows, width), with a row for each position that is read or each pooled
        piece.
        """
        model = self.runner.model
        device = first_weight(model).device  # a model may be spread over several

        def select(index: int, tensor: Tensor) -> Tensor:
            """Return the (n_rows, width) to keep of the model's tensor at the tap ``index``."""
            tap = self.taps[index]
            positions = self.runner.by_position(tensor, tap, batch)
            return _at_least_float32(self._select(positions, tap, batch)).to(device)

        sites = [tap.site for tap in self.taps]
        return capture(model, sites, lambda: self.runner.forward(batch), select)

    @abstractmethod
    def _select(self, values: Tensor, tap: Tap, pieces: Sequence[Piece]) -> Tensor:
        """Copy a row for each observed position, or each pooled piece, out of a batch.

        ``values`` is (n_pieces, n_positions, width), and the result (n_rows, width).
        """


def pool_positions(values: Tensor, pooling: str) -> Tensor:
    """Reduce ``values`` of shape (..., n_positions, width) to a copy of shape (..., width).

    ``pooling`` is "first", "last", "max" or "mean", over the positions.
    """
    if pooling == "first":
        return values[..., 0, :].clone()
    if pooling == "last":
        return values[..., -1, :].clone()
    if pooling == "max":
        return values.amax(-2)
    return _at_least_float32(values).mean(-2)


def _pool_pieces(rows: Tensor, owners: np.ndarray, sizes: np.ndarray, pooling: str) -> Tensor:
    """Pool the pooled pieces of each long text, from (n_pieces, width) to (n_texts, width).

    ``owners`` holds the row of the result that each piece belongs to, and ``sizes`` its number of
    positions. ``pooling`` is "max", or else the mean is taken, weighted by the sizes.
    """
    index = require("torch").as_tensor(owners, device=rows.device)[:, None].expand_as(rows)
    pooled = rows.new_empty(owners.max() + 1, rows.shape[1])
    if pooling == "max":
        return pooled.scatter_reduce(0, index, rows, "amax", include_self=False)
    shares = sizes / np.bincount(owners, sizes)[owners]
    weighted = rows * rows.new_tensor(shares)[:, None]
    return pooled.scatter_reduce(0, index, weighted, "sum", include_self=False)


def _at_least_float32(values: Tensor) -> Tensor:
    """Return ``values`` as float32, unless they are floats of at least that precision."""
    if values.is_floating_point() and values.element_size() >= 4:
        return values
    return values.float()
