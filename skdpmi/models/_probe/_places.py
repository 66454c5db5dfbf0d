"""Follow which input, and which position in it, every element of a tensor belongs to.

A shape cannot say which axis holds the channels, or which tokens are patches. So each tensor of a
probe carries labels, and whatever moves its elements is repeated on those. The channels are then
the axis along which the labels do not change.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ..._utils import is_tensor, require
from . import _operations as ops
from ._nodes import Node, Places, Seen

if TYPE_CHECKING:
    from torch import Tensor

NOWHERE = 0  # the label of a class token, of padding, and of whatever else no input gave
MAX_LABEL = 2**24  # float32, which every operation takes, counts exactly up to this

# fmt: off
MOVES = frozenset({
    "T", "cat", "chunk", "concat", "concatenate", "expand", "expand_as", "flatten", "flip",
    "gather", "getitem", "index_select", "mT", "moveaxis", "movedim", "narrow", "pad", "permute",
    "pixel_shuffle", "pixel_unshuffle", "repeat", "repeat_interleave", "reshape", "reshape_as",
    "roll", "select", "split", "split_with_sizes", "squeeze", "stack", "swapaxes", "t",
    "take_along_dim", "tensor_split", "tile", "transpose", "unbind", "unflatten", "unfold",
    "unsqueeze", "view", "view_as",
})
# fmt: on
REDUCTIONS = frozenset({"amax", "amin", "logsumexp", "max", "mean", "min", "std", "sum", "var"})


class Arrangement(NamedTuple):
    """How a tensor holds its inputs and their positions."""

    channel_axes: tuple[int, ...]
    batch_last: bool  # the positions come before the batch, as in (tokens, batch, channels)
    cells: np.ndarray  # for each of one input's positions, its cell in the frame, or -1
    frame: tuple[int, ...]


def fresh(shape: Sequence[int], channel_axis: int | None) -> Places | None:
    """The places of a batch-first tensor whose positions lie in order."""
    compact = list(shape)
    if channel_axis is not None:
        compact[channel_axis] = 1
        channel_axis %= len(shape)
    if math.prod(compact) >= MAX_LABEL:
        return None
    labels = require("torch").arange(1, math.prod(compact) + 1).float().reshape(compact)
    return Places(labels, tuple(n for axis, n in enumerate(shape) if axis not in (0, channel_axis)))


def fitted(places: Places | None, shape: Sequence[int]) -> Places | None:
    """The same places, if they suit a result of this shape."""
    if places is None or places.labels.ndim != len(shape):
        return None
    if all(own in (1, n) for own, n in zip(places.labels.shape, shape)):
        return places
    return None


def reduced(places: Places, axes: int | Sequence[int], *, keep: bool = True) -> Places:
    """Positions that are merged go by the last of them."""
    return Places(places.labels.amax(axes, keep), places.frame)


def projected_places(source: Node, shape: tuple[int, ...], n_inputs: int) -> Places | None:
    """After a layer that reads the last axis, and writes its channels there."""
    if source.places and source.shape and source.shape[:-1] == shape[:-1]:
        # Where each token is joined with its neighbours, it keeps its own place.
        is_joined = source.places.labels.shape[-1] > 1
        if not (is_joined and shape[:-1] == (n_inputs, *source.places.frame)):
            return reduced(source.places, -1)
    return fresh(shape, -1) if len(shape) > 1 and shape[0] == n_inputs else None


def result_places(
    name: str,
    parents: list[Node],
    shape: tuple[int, ...],
    axes: int | Sequence[int] | None,
    n_inputs: int,
) -> Places | None:
    """After an operation that computes values, and does not merely move them."""
    first = parents[0]
    if name == "einsum":
        return None
    if name == "embedding":
        if first.places is None or first.depth:  # not ids, but choices that were computed
            return None
        return fitted(Places(first.places.labels[..., None], first.places.frame), shape)
    if ops.resamples(name) and len(shape) > 2:
        if first.places and first.shape[2:] == shape[2:]:
            return reduced(first.places, 1) if ops.is_convolution(name) else first.places
        return fresh(shape, 1) if shape[0] == n_inputs else None
    if name in REDUCTIONS and first.places and axes is not None:
        return fitted(reduced(first.places, axes, keep=len(shape) == len(first.shape)), shape)
    if name in ops.PRODUCTS:
        first = parents[max(0, len(parents) - 2)]  # baddbmm's first argument is only added
    else:
        for parent in sorted(parents, key=lambda parent: _remoteness(parent, shape)):
            if fitted(parent.places, shape):
                return parent.places
    return projected_places(first, shape, n_inputs) if first.shape[:-1] == shape[:-1] else None


def _remoteness(node: Node, shape: tuple[int, ...]) -> tuple[bool, bool, int]:
    """Of a sum, the stream says where things are: it is whole, and has passed the fewest layers.

    Only an input array does not, because nothing has yet shown which axis holds its channels.
    """
    is_raw = node.depth == 0 and node.places is not None and node.places.labels.shape == shape
    return node.shape != shape, is_raw, node.depth


def moved(
    name: str,
    function: Callable[..., object],
    args: Sequence[object],
    kwargs: Mapping[str, object],
    places_of: Callable[[Tensor], Places | None],
) -> list[Places] | None:
    """The places of each result of one of the ``MOVES``."""
    torch = require("torch")
    if not args:  # the tensors were given by keyword
        kwargs = dict(kwargs)
        args = [kwargs.pop("input", None) if "input" in kwargs else kwargs.pop("tensors", None)]
    sources = [args[0]] if is_tensor(args[0]) else list(args[0])  # type: ignore[call-overload]
    known = [places_of(source) for source in sources]
    frames = {places.frame for places in known if places}
    if len(frames) != 1:
        return None
    nowhere = torch.tensor(float(NOWHERE))
    labels = [
        (places.labels if places else nowhere).to(source.device).expand(source.shape)
        for source, places in zip(sources, known)
    ]
    if name == "pad":
        args, kwargs = [args[0], kwargs["pad"] if "pad" in kwargs else args[1]], {}
    if name in ("view", "view_as"):  # expanded labels are not contiguous
        function = getattr(torch.Tensor, name.replace("view", "reshape"))
    try:
        results = function(labels[0] if is_tensor(args[0]) else labels, *args[1:], **kwargs)
    except (RuntimeError, TypeError, IndexError):  # as for a view in another dtype
        return None
    (frame,) = frames
    several = [results] if is_tensor(results) else results
    return [Places(_compact(result), frame) for result in several]  # type: ignore[attr-defined]


def _compact(labels: Tensor) -> Tensor:
    if not labels.numel():
        return labels.cpu()
    for axis in reversed(range(labels.ndim)):
        first = labels.narrow(axis, 0, 1)
        if labels.stride(axis) == 0 or labels.equal(first.expand_as(labels)):
            labels = first
    return labels.cpu().clone()


def arrangement(seen: Seen, n_inputs: int) -> Arrangement | None:
    """None unless every input of the batch has the same positions, in the same order."""
    if seen.places is None:
        return None
    labels, frame = seen.places.labels.numpy().astype(np.int64), seen.places.frame
    constant = [axis for axis, n in enumerate(seen.shape) if n > labels.shape[axis]]
    if labels.size % n_inputs or not labels.any():
        return None
    starts = 1 + np.arange(n_inputs)[:, None] * math.prod(frame)
    for batch_last in (False, True):
        rows = labels.reshape(-1, n_inputs).T if batch_last else labels.reshape(n_inputs, -1)
        cells = np.where(rows == NOWHERE, -1, rows - starts)
        if (cells == cells[0]).all() and cells.min() >= -1 and cells.max() < math.prod(frame):
            return Arrangement(tuple(constant), batch_last, cells[0], frame)
    return None


def lattice(found: Arrangement) -> tuple[tuple[int, ...], np.ndarray] | None:
    """The grid that the positions fill, and for each of its cells the position that holds it."""
    held = np.flatnonzero(found.cells >= 0)
    cells = found.cells[held]
    grid = tuple(len(np.unique(along)) for along in np.unravel_index(cells, found.frame))
    if not math.prod(grid) == len(np.unique(cells)) == len(cells):
        return None
    return grid, held[cells.argsort()]
