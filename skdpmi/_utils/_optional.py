"""Optional dependencies, and arrays that may live in numpy or in torch."""

from __future__ import annotations

import importlib
import sys
from types import ModuleType
from typing import TYPE_CHECKING, TypeGuard

import numpy as np

from ._typing import Array, Device, Matrix

if TYPE_CHECKING:
    import torch


def require(module: str, extra: str = "models") -> ModuleType:
    """Import ``module``, or say which extra installs it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ImportError(
            f"This needs {module}, which could not be imported ({error}). "
            f'In your copy of skdpmi, run: pip install ".[{extra}]"'
        ) from error


def is_tensor(value: object) -> TypeGuard[torch.Tensor]:
    """Whether ``value`` is a torch tensor, without importing torch."""
    tensor_type = getattr(sys.modules.get("torch"), "Tensor", None)
    return tensor_type is not None and isinstance(value, tensor_type)


def namespace(array: Array) -> ModuleType:
    """numpy or torch, for code that is written once for both."""
    return sys.modules["torch"] if is_tensor(array) else np


def to_numpy(array: Matrix) -> np.ndarray:
    """Bring an array to the host; half-precision tensors become float32."""
    if not is_tensor(array):
        return np.asarray(array)
    array = array.detach()
    if array.is_floating_point() and array.element_size() < 4:
        array = array.float()
    return array.cpu().numpy()


def like(array: Array, other: Array) -> Array:
    """``array`` in the library, and on the device, of ``other``."""
    if is_tensor(other):
        return sys.modules["torch"].as_tensor(array, device=other.device)
    return to_numpy(array)


def torch_device(name: Device, dtype: str = "float32") -> torch.device:
    """The torch device called ``name``, which must be present and support ``dtype``."""
    torch = require("torch")
    try:
        device = torch.device(name)
        torch.zeros(1, device=device, dtype=getattr(torch, dtype)).cpu()
    except (RuntimeError, AssertionError, ImportError, TypeError) as error:
        reason = str(error).splitlines()[0][:200]
        raise ValueError(
            f"The device {str(name)!r} is not available here ({reason}). Use device='cpu'."
        ) from error
    return device


def device_bytes(device: Device) -> int:
    """The memory that one block of work may take on a device: an eighth of it, up to 4 GiB."""
    torch = require("torch")
    if torch.device(device).type != "cuda":  # CPU tensors, or a device that does not say
        return 2**28
    return min(torch.cuda.get_device_properties(device).total_memory // 8, 2**32)
