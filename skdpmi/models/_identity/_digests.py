"""Exact digests of a model's weights, and of what else decides how it behaves.

Stored profiles and caches hold these values, so the way to compute them must not change.
"""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Iterator
from types import BuiltinFunctionType, FunctionType
from typing import TYPE_CHECKING, cast

from ..._utils import require, to_numpy
from ._stored import stored_tensors

if TYPE_CHECKING:
    from torch import Tensor
    from torch.nn import Module

# These say where a model came from, or how it is being run, and not what it computes.
_INCIDENTAL_SETTINGS = frozenset(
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
# A quantised layer prints its device, and some objects print their address.
_INCIDENTAL_TEXT = r"device=[^,)]*| at 0x\w+"
# About this many values of each tensor are copied to the host for a fingerprint.
_N_SAMPLED = 4099
# This many values are summed at a time, which bounds the memory.
_CHUNK_SIZE = 2**22
# A prime, so that the rows and columns of a weight do not line up with those of the table.
_TABLE_WIDTH = 509


def fingerprint(model: Module) -> str:
    """Return a hex digest of a model's structure, and of a sample and a sum of each weight."""
    digest = hashlib.sha256(repr(model).encode())
    for values in _flat_tensors(model):
        step = max(1, len(values) // _N_SAMPLED)
        digest.update(to_numpy(values[::step]).tobytes())
        if values.is_floating_point():
            bits = _as_integers(values)
            total = bits.sum(dtype=bits.dtype).item()
            digest.update(str(total).encode())
    return digest.hexdigest()


def model_digest(model: Module) -> str:
    """Return a hex digest of every weight and setting, without copying the weights to the host.

    Unlike ``fingerprint``, it sees weights change their sign or their place.
    """
    structure = re.sub(_INCIDENTAL_TEXT, "", repr(model))
    digest = hashlib.sha256(f"{structure}{settings_digest(model)}".encode())
    for values in _flat_tensors(model):
        if values.is_complex():
            values = require("torch").view_as_real(values).flatten()
        for chunk in _as_integers(values).split(_CHUNK_SIZE):
            digest.update(_checksums(chunk))
    return digest.hexdigest()


def _flat_tensors(model: Module) -> Iterator[Tensor]:
    """Yield every tensor that a model stores, as a vector."""
    for key, entry in model.state_dict().items():
        for tensor in stored_tensors(model, key, entry):
            yield tensor.reshape(-1)


def _as_integers(values: Tensor) -> Tensor:
    """Return the same bits as integers, whose sums, unlike floats', agree on every device."""
    integer_type = getattr(require("torch"), f"int{8 * values.element_size()}")
    return values.view(integer_type)


def _checksums(integers: Tensor) -> bytes:
    """Lay a vector out as a table, and return its column sums, row sums and leftover values.

    All three are joined as bytes.
    """
    n_in_table = len(integers) - len(integers) % _TABLE_WIDTH
    table = integers[:n_in_table].view(-1, _TABLE_WIDTH)
    column_sums = table.sum(0, dtype=table.dtype)
    row_sums = table.sum(1, dtype=table.dtype)
    leftover = integers[n_in_table:]
    return b"".join(part.cpu().numpy().tobytes() for part in (column_sums, row_sums, leftover))


def settings_digest(model: Module) -> str:
    """Return a hex digest of a model's configurations and of its modules' plain attributes.

    Those attributes say, for example, which adapter is active.
    """
    settings: list[object] = []
    configs_by_id = {}  # many modules share one configuration
    for module in model.modules():
        attributes = _attributes(module)
        settings.append([type(module).__name__, _as_json(attributes)])
        for config in (attributes.get("config"), attributes.get("cfg")):
            if hasattr(config, "__dict__"):
                configs_by_id[id(config)] = config
    for config in configs_by_id.values():
        settings.append(_as_json(vars(config)))
    return hashlib.sha256(json.dumps(settings).encode()).hexdigest()


def _attributes(module: Module) -> dict[str, object]:
    """Return a module's attributes by name, without those that offloading has added."""
    attributes = dict(vars(module))
    if "_hf_hook" in attributes:  # accelerate wraps the methods that would move the model
        for name, value in vars(module).items():
            if callable(value) and hasattr(value, "__wrapped__"):
                del attributes[name]
    return attributes


def _as_json(value: object) -> object:
    """Return what JSON can hold of a value: None for a tensor, a module or another object."""
    if isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, FunctionType | BuiltinFunctionType):
        return value.__qualname__
    # Subclasses are left out, such as the OrderedDict in which a module keeps its hooks.
    if type(value) in (list, tuple):
        return [_as_json(item) for item in cast(list, value)]
    if type(value) is dict:
        return _named_settings(value)
    return None


def _named_settings(attributes: dict) -> list[tuple[str, object]]:
    """Return sorted (name, JSON value) pairs, without the incidental and the empty ones."""
    pairs = []
    for name, value in attributes.items():
        if not isinstance(name, str) or name in _INCIDENTAL_SETTINGS:
            continue
        setting = _as_json(value)
        if setting not in (None, []):
            pairs.append((name, setting))
    return sorted(pairs)
