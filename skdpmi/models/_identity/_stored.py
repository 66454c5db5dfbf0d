"""Read the tensors that a model stores, wherever they lie and however they are packed."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from ..._utils import is_tensor, require

if TYPE_CHECKING:
    from torch import Tensor
    from torch.nn import Module


def stored_tensors(model: Module, key: str, entry: object) -> Iterator[Tensor]:
    """Yield the plain tensors that make up ``entry``, which is ``model.state_dict()[key]``.

    That is usually one tensor. An offloaded one is fetched, and the model does not keep it.
    """
    if is_tensor(entry) and entry.is_meta:
        entry = _fetch_offloaded(model, key)
    for tensor in _unpack(entry):
        if tensor.numel():
            yield tensor


def _fetch_offloaded(model: Module, key: str) -> Tensor:
    """Return, on the CPU, the values of a weight that accelerate has offloaded."""
    path, _, attribute = key.rpartition(".")
    owner = model.get_submodule(path)
    with require("accelerate.utils").align_module_device(owner, "cpu"):
        tensor = getattr(owner, attribute).detach()
    if tensor.is_meta:
        raise ValueError(f"The weight {key} is on the meta device, and has no values.")
    return tensor


def _unpack(entry: object) -> Iterator[Tensor]:
    """Yield the dense tensors in an entry of a state dict.

    A quantised weight is packed, or made of several tensors such as integers and scales.
    """
    if isinstance(entry, tuple | list):
        for item in entry:
            yield from _unpack(item)
    elif hasattr(entry, "__tensor_flatten__"):
        part_names, _ = entry.__tensor_flatten__()
        for name in part_names:
            yield from _unpack(getattr(entry, name))
    elif is_tensor(entry) and entry.is_quantized:
        yield entry.dequantize()
    elif is_tensor(entry):
        yield entry.to_dense()
