"""Tell models apart: by their weights, and by what else decides how they behave."""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Iterator
from types import BuiltinFunctionType, FunctionType
from typing import TYPE_CHECKING

from .._utils import is_tensor, require, to_numpy

if TYPE_CHECKING:
    from torch import Tensor
    from torch.nn import Module

# These say where a model came from, or how it is being run, and not what it computes.
_INCIDENTAL = frozenset(
    {
        "_is_hf_initialized",
        "_name_or_path",
        "_old_forward",
        "hf_device_map",
        "architectures",
        "dtype",
        "forward",
        "name_or_path",
        "torch_dtype",
        "training",
        "transformers_version",
    }
)
_CHUNK = 2**22


def _state(model: Module) -> Iterator[Tensor]:
    """Every stored tensor. One that is offloaded is fetched, and dropped again."""
    for name, stored in model.state_dict().items():
        if is_tensor(stored) and stored.is_meta:
            path, _, leaf = name.rpartition(".")
            owner = model.get_submodule(path)
            with require("accelerate.utils").align_module_device(owner, "cpu"):
                stored = getattr(owner, leaf).detach()
            if stored.is_meta:
                raise ValueError(f"The weight {name} is on the meta device, and has no values.")
        yield from (tensor.reshape(-1) for tensor in _plain_tensors(stored) if tensor.numel())


def _plain_tensors(stored: object) -> Iterator[Tensor]:
    """A quantised weight is packed, or made of several tensors such as integers and scales."""
    if isinstance(stored, tuple | list):
        for item in stored:
            yield from _plain_tensors(item)
    elif hasattr(stored, "__tensor_flatten__"):
        yield from _plain_tensors(
            [getattr(stored, name) for name in stored.__tensor_flatten__()[0]]
        )
    elif is_tensor(stored):
        yield stored.dequantize() if stored.is_quantized else stored.to_dense()


def _bits(flat: Tensor) -> Tensor:
    return flat.view(getattr(require("torch"), f"int{8 * flat.element_size()}"))


def fingerprint(model: Module) -> str:
    """A digest of a model's structure and weights. Stored profiles and caches hold it."""
    digest = hashlib.sha256(repr(model).encode())
    for flat in _state(model):
        digest.update(to_numpy(flat[:: max(1, len(flat) // 4099)]).tobytes())
        if flat.is_floating_point():
            bits = _bits(flat)
            digest.update(str(bits.sum(dtype=bits.dtype).item()).encode())
    return digest.hexdigest()


def model_digest(model: Module) -> str:
    """Of every weight and every setting, without copying the weights to the host.

    Unlike ``fingerprint``, it sees weights change their sign or their place.
    """
    torch = require("torch")
    structure = re.sub(r"device=[^,)]*| at 0x\w+", "", repr(model))  # as a quantised layer prints
    digest = hashlib.sha256(f"{structure}{settings_digest(model)}".encode())
    for flat in _state(model):
        if flat.is_complex():
            flat = torch.view_as_real(flat).flatten()
        for chunk in _bits(flat).split(_CHUNK):
            # Sums of integers, unlike sums of floats, are the same on every device.
            side = 509  # a prime, so that rows and columns of weights do not line up with it
            whole = len(chunk) - len(chunk) % side
            table = chunk[:whole].view(-1, side)
            sums = [table.sum(axis, dtype=table.dtype) for axis in (0, 1)]
            for part in (*sums, chunk[whole:]):
                digest.update(part.cpu().numpy().tobytes())
    return digest.hexdigest()


def settings_digest(model: Module) -> str:
    """Of the configuration and the modules' plain attributes, such as which adapter is active."""
    configs = {}
    settings: list[object] = []
    for module in model.modules():
        attributes = vars(module)
        if "_hf_hook" in attributes:  # accelerate wraps the methods that would move the model
            attributes = {
                name: own
                for name, own in attributes.items()
                if not callable(own) or not hasattr(own, "__wrapped__")
            }
        settings.append([type(module).__name__, _plain(attributes)])
        for config in (attributes.get("config"), attributes.get("cfg")):
            if hasattr(config, "__dict__"):
                configs[id(config)] = config
    settings += [_plain(vars(config)) for config in configs.values()]
    return hashlib.sha256(json.dumps(settings).encode()).hexdigest()


def _plain(value: object) -> object:
    """What JSON can hold of a value; None for a tensor, a module or another object."""
    if isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, FunctionType | BuiltinFunctionType):
        return value.__qualname__
    if type(value) in (list, tuple):
        return [_plain(item) for item in value]  # type: ignore[attr-defined]
    if type(value) is dict:
        named = ((name, item) for name, item in value.items() if isinstance(name, str))
        kept = ((name, _plain(item)) for name, item in named if name not in _INCIDENTAL)
        return sorted(pair for pair in kept if pair[1] not in (None, []))
    return None
