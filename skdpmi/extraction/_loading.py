"""Load models by name, and tell models apart."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeGuard

from .._optional import require, to_numpy, torch_device
from .._typing import Device, DType, Model
from ._options import ReadOptions

if TYPE_CHECKING:
    import torch
    from torch import Tensor
    from torch.nn import Module

TORCHVISION = "torchvision:"


def is_name(model: object) -> TypeGuard[str | os.PathLike]:
    return isinstance(model, str | os.PathLike)


def model_name(model: Model) -> str:
    """The name or folder that a model comes from; empty for one that was built in Python."""
    if is_name(model):
        return os.fspath(model)
    return getattr(model, "name_or_path", "")


@contextmanager
def _explaining(what: str, name: str | os.PathLike, revision: str | None = None) -> Iterator[None]:
    """The hub's and transformers' errors are of many types, and pages long."""
    try:
        yield
    except Exception as error:
        reason = " ".join(str(error).split())[:300]
        where = f" at the revision {revision!r}" if revision else ""
        raise ValueError(
            f"Could not load the {what} {str(name)!r}{where}. "
            "Give a Hugging Face name with its owner "
            f"(as in 'openai-community/gpt2'), a folder written by save_pretrained, or "
            f"'torchvision:NAME'. Weights that are pickles need allow_pickle, and custom code "
            f"trust_remote_code. The cause: {reason}"
        ) from error


def _files(name: str | os.PathLike) -> tuple:
    """A folder's state, so that a checkpoint saved over another is read again."""
    files = sorted(Path(name).iterdir()) if Path(name).is_dir() else []
    return tuple((file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files)


def pretrained(
    what: str, auto_class: str, name: str | os.PathLike, revision: str | None, trusted: bool
) -> Any:
    """Whatever transformers' ``auto_class`` loads from the hub or a folder."""
    loader = getattr(require("transformers"), auto_class)
    with _explaining(what, name, revision):
        return loader.from_pretrained(os.fspath(name), revision=revision, trust_remote_code=trusted)


def torch_dtype(dtype: DType) -> torch.dtype:
    torch = require("torch")
    resolved = getattr(torch, dtype, None) if isinstance(dtype, str) else dtype
    if not (isinstance(resolved, torch.dtype) and resolved.is_floating_point):
        raise ValueError(f"dtype must be a floating type, such as 'bfloat16'; got {dtype!r}.")
    return resolved


def load_model(options: ReadOptions) -> Module:
    """The module to run. A user's own is copied, never moved, to another device or dtype."""
    model = options.model
    device = None if options.device is None else torch_device(options.device)
    dtype = None if options.dtype is None else torch_dtype(options.dtype)
    if is_name(model):
        permissions = bool(options.allow_pickle), bool(options.trust_remote_code)
        return _load_by_name(
            os.fspath(model), _files(model), device, dtype, options.revision, *permissions
        )
    if not isinstance(model, require("torch").nn.Module):
        raise ValueError(f"model must be a name, a folder or a torch module; got {type(model)}.")
    weight = first_weight(model)
    converted = weight.new_empty(0).to(device=device, dtype=dtype)
    if (converted.device, converted.dtype) == (weight.device, weight.dtype):
        return model
    return deepcopy(model).to(device=device, dtype=dtype)


@lru_cache(maxsize=1)  # clones in a search, and tasks on a worker, share the weights
def _load_by_name(
    name: str,
    _: tuple,
    device: Device,
    dtype: DType,
    revision: str | None,
    allow_pickle: bool,
    trusted: bool,
) -> Module:
    dtype = dtype or require("torch").float32
    if name.startswith(TORCHVISION):
        zoo = require("torchvision").models
        with _explaining("model", name):
            model = zoo.get_model(name.removeprefix(TORCHVISION), weights="DEFAULT")
        return model.to(device=device, dtype=dtype).eval()
    transformers = require("transformers")
    config = pretrained("model", "AutoConfig", name, revision, trusted)
    # The checkpoint's own class, so that module paths are those that its users know.
    loader = getattr(transformers, (config.architectures or [""])[0], transformers.AutoModel)
    with _explaining("model", name, revision):
        safetensors = None if allow_pickle else True
        model = loader.from_pretrained(
            name,
            dtype=dtype,
            use_safetensors=safetensors,
            revision=revision,
            trust_remote_code=trusted,
        )
    return model.to(device=device)


def hub_commit(name: str, revision: str | None) -> str | None:
    """The commit that a loaded hub name resolved to: the name of its snapshot in the cache."""
    if name.startswith(TORCHVISION) or Path(name).exists():
        return None
    cached = require("huggingface_hub").try_to_load_from_cache(
        name, "config.json", revision=revision
    )
    return Path(cached).parent.name if isinstance(cached, str) else None


def first_weight(model: Module) -> Tensor:
    """A tensor with the device and the dtype that the model's inputs need."""
    weights = (weight for weight in model.parameters() if weight.is_floating_point())
    return next(weights, require("torch").empty(0)).detach()


def fingerprint(model: Module) -> str:
    """A digest of a model's structure and weights, without copying them to the host."""
    digest = hashlib.sha256(repr(model).encode())
    for tensor in model.state_dict().values():
        if hasattr(tensor, "numel") and tensor.numel():
            flat = tensor.reshape(-1)
            digest.update(to_numpy(flat[:: max(1, len(flat) // 4099)]).tobytes())
            if flat.is_floating_point():
                # A sum of the bits sees every weight, and unlike a sum of floats has no order.
                bits = getattr(require("torch"), f"int{8 * flat.element_size()}")
                digest.update(str(flat.view(bits).sum(dtype=bits).item()).encode())
    return digest.hexdigest()
