"""Follow which input, and which position in it, every element of a tensor belongs to.

A shape cannot say which axis holds the channels, or which tokens are patches. So each tensor of a
probe carries labels, and whatever moves its elements is repeated on those. The channels are then
the axis along which the labels do not change.

Each function here returns None where the places cannot be followed.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING

from ..._utils import is_tensor, require
from . import _operations as ops
from ._nodes import Node, Places

if TYPE_CHECKING:
    from torch import Tensor

# The label of a class token, of padding, and of whatever else no input gave.
NOWHERE = 0
# Labels are float32, which every operation takes, and which counts exactly up to this.
_MAX_LABEL = 2**24


def fresh_places(shape: Sequence[int], channel_axis: int | None) -> Places | None:
    """Return the places of a batch-first tensor whose positions lie in order; None if too many.

    The result's ``labels`` count the positions of all inputs from 1, and have the tensor's
    ``shape`` but for a size of 1 along ``channel_axis``. Its ``frame`` is the shape of one input's
    positions. Without a ``channel_axis``, every element is a position.
    """
    labels_shape = list(shape)
    if channel_axis is not None:
        labels_shape[channel_axis] = 1
        channel_axis %= len(shape)
    n_labels = math.prod(labels_shape)
    if n_labels >= _MAX_LABEL:
        return None
    labels = require("torch").arange(1, n_labels + 1).float().reshape(labels_shape)
    frame = tuple(size for axis, size in enumerate(shape) if axis not in (0, channel_axis))
    return Places(labels, frame)


def if_fitting(places: Places | None, shape: Sequence[int]) -> Places | None:
    """Return the same places if their labels broadcast to ``shape``, and else None."""
    if places is None or places.labels.ndim != len(shape):
        return None
    for n_labels, n_elements in zip(places.labels.shape, shape):
        if n_labels not in (1, n_elements):
            return None
    return places


def _merged(places: Places, axes: int | Sequence[int], *, keep_axes: bool = True) -> Places:
    """Return the places after some axes are reduced. Merged positions go by the last of them.

    ``places.labels`` numbers the input and position of each element of a tensor. The largest label
    along ``axes`` is taken, and with ``keep_axes`` those axes stay, with a size of 1.
    """
    return Places(places.labels.amax(axes, keep_axes), places.frame)


def places_after_projection(source: Node, shape: tuple[int, ...], n_inputs: int) -> Places | None:
    """Return the places of a result of ``shape``, whose layer works on the last axis of ``source``.

    Places label each element with its input and position, and are None if they cannot be followed.
    ``n_inputs`` is the size of the probe's batch.
    """
    if source.places and source.shape and source.shape[:-1] == shape[:-1]:
        reads_several_positions = source.places.labels.shape[-1] > 1
        has_every_position = shape[:-1] == (n_inputs, *source.places.frame)
        # Where each token is joined with its neighbours, it keeps its own place, as below.
        if not (reads_several_positions and has_every_position):
            return _merged(source.places, -1)
    if len(shape) > 1 and shape[0] == n_inputs:
        return fresh_places(shape, -1)
    return None


def places_after_computing(
    name: str,
    parents: list[Node],
    shape: tuple[int, ...],
    *,
    axes: int | Sequence[int] | None,
    n_inputs: int,
) -> Places | None:
    """Return the places of a result of ``shape``, which the operation ``name`` has computed.

    Places label each element with its input and position, and are None if they cannot be followed.
    ``parents`` are the nodes of the operation's arguments that depend on the input. ``axes`` are
    those that it reduces, if it is a reduction. ``n_inputs`` is the batch's size.
    """
    source = parents[0]
    if name == "einsum":
        return None
    if name == "embedding":
        return _places_after_embedding(source, shape)
    if ops.resamples(name) and len(shape) > 2:
        return _places_after_resampling(name, source, shape, n_inputs)
    if name in ops.REDUCTIONS and source.places and axes is not None:
        keeps_axes = len(shape) == len(source.shape)
        return if_fitting(_merged(source.places, axes, keep_axes=keeps_axes), shape)
    if name in ops.PRODUCTS:
        # The left factor gives the rows. A third argument before it, as in baddbmm, is only added.
        source = parents[max(0, len(parents) - 2)]
    else:
        for parent in sorted(parents, key=lambda parent: _unreliability(parent, shape)):
            if if_fitting(parent.places, shape):
                return parent.places
    if source.shape[:-1] == shape[:-1]:
        return places_after_projection(source, shape, n_inputs)
    return None


def _places_after_embedding(ids: Node, shape: tuple[int, ...]) -> Places | None:
    """Return the places of the vectors, of ``shape``, that a table gave for some ids.

    Each vector gets the label of its id's input and position. The result is None unless ``ids`` is
    the node of ids whose places are known, and that no layer has computed.
    """
    if ids.places is None or ids.depth > 0:  # not the input's ids, but choices that were computed
        return None
    with_channels = Places(ids.places.labels[..., None], ids.places.frame)
    return if_fitting(with_channels, shape)


def _places_after_resampling(
    name: str, source: Node, shape: tuple[int, ...], n_inputs: int
) -> Places | None:
    """Return the places of a channels-first map of ``shape``, after a convolution or a pooling.

    ``name`` is that operation's, ``source`` is the node of its input, and ``n_inputs`` is the
    batch's size. Places label each element with its input and position, and are None if they cannot
    be followed.
    """
    keeps_its_grid = source.shape[2:] == shape[2:]
    if source.places and keeps_its_grid:
        if ops.is_convolution(name):  # it mixes the channels
            return _merged(source.places, 1)
        return source.places
    if shape[0] == n_inputs:
        return fresh_places(shape, 1)
    return None


def _unreliability(parent: Node, shape: tuple[int, ...]) -> tuple[bool, bool, int]:
    """Return a sort key that is least for the parent that best gives the places of a result.

    In a sum, that is the stream: it has the result's ``shape``, and has passed the fewest layers.
    An input array comes later, because nothing has yet shown which axis holds its channels.

    The key holds whether the parent has another shape, whether it is such an input, and its number
    of layers.
    """
    is_broadcast = parent.shape != shape
    labels_every_element = parent.places is not None and parent.places.labels.shape == shape
    is_raw_input = parent.depth == 0 and labels_every_element
    return is_broadcast, is_raw_input, parent.depth


def places_after_moving(
    function: Callable[..., Tensor | Sequence[Tensor]],
    args: Sequence,
    kwargs: Mapping[str, object],
    places_of: Callable[[Tensor], Places | None],
) -> list[Places] | None:
    """Return the places of each result of ``function(*args, **kwargs)``, which moves elements.

    Places label each element with its input and position. The function, such as a reshape or a
    slice, is run again on the labels that ``places_of`` gives for the tensors that it moves. The
    result is None if they cannot be followed.
    """
    torch = require("torch")
    if not args:  # the tensors were given by keyword
        kwargs = dict(kwargs)
        keyword = "input" if "input" in kwargs else "tensors"
        args = [kwargs.pop(keyword, None)]
    moved, *other_args = args
    sources = [moved] if is_tensor(moved) else list(moved)
    source_places = [places_of(source) for source in sources]
    frames = {places.frame for places in source_places if places}
    if len(frames) != 1:
        return None
    (frame,) = frames
    labels = [_full_labels(source, places) for source, places in zip(sources, source_places)]

    name = ops.name_of(function)
    if name == "pad":  # without its mode and its value, it pads with NOWHERE
        other_args = [kwargs["pad"] if "pad" in kwargs else other_args[0]]
        kwargs = {}
    if name in ("view", "view_as"):  # expanded labels are not contiguous
        function = getattr(torch.Tensor, name.replace("view", "reshape"))
    try:
        results = function(labels[0] if is_tensor(moved) else labels, *other_args, **kwargs)
    except (RuntimeError, TypeError, IndexError):  # as for a view in another dtype
        return None
    if is_tensor(results):
        results = [results]
    return [Places(_compact(result), frame) for result in results]


def _full_labels(tensor: Tensor, places: Places | None) -> Tensor:
    """Return a label for each element of a tensor, in its shape and on its device.

    The labels number each element's input and position, and come from ``places``. If that is None,
    all are 0, which stands for nowhere.
    """
    labels = places.labels if places else require("torch").tensor(float(NOWHERE))
    return labels.to(tensor.device).expand(tensor.shape)


def _compact(labels: Tensor) -> Tensor:
    """Return labels on the CPU, cut to size 1 along each axis on which they do not change."""
    if not labels.numel():
        return labels.cpu()
    for axis in reversed(range(labels.ndim)):
        first = labels.narrow(axis, 0, 1)
        if labels.stride(axis) == 0 or labels.equal(first.expand_as(labels)):
            labels = first
    return labels.cpu().clone()
