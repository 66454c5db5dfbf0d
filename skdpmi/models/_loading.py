"""Turn what users pass as a model into the module to run."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from copy import deepcopy
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, TypeGuard
from weakref import WeakKeyDictionary

from .._utils import DType, Model, require, torch_device
from ._checkpoints import LOADING, Checkpoint, explaining, load_checkpoint, pretrained
from ._options import ModelOptions

if TYPE_CHECKING:
    import torch
    from torch import Tensor
    from torch.nn import Module

TORCHVISION, TIMM = "torchvision:", "timm:"
# As in "transformer_lens+fold_ln:NAME": what TransformerLens is to do to the weights.
_LENS = re.compile(r"transformer_lens((?:\+\w+)*):(.+)")
_LENS_STEPS = (
    "fold_ln",
    "center_writing_weights",
    "center_unembed",
    "fold_value_biases",
    "refactor_factored_attn_matrices",
)
_LENS_SWITCH = "use_hook_mlp_in"  # that hook runs only on request

_MISSING: WeakKeyDictionary[Module, list[str]] = WeakKeyDictionary()


def is_name(model: object) -> TypeGuard[str | os.PathLike]:
    return isinstance(model, str | os.PathLike)


def model_name(model: Model) -> str:
    """The name or folder that a model comes from; empty for one that was built in Python."""
    if is_name(model):
        return os.fspath(model)
    return getattr(unwrapped(model), "name_or_path", "")


def lens_name(name: str, processing: Mapping[str, object]) -> str:
    """The name under which a checkpoint loads as a TransformerLens model."""
    if _LENS.fullmatch(name):
        needs_switch = processing.get(_LENS_SWITCH) and _LENS_SWITCH not in name
        return name.replace(":", f"+{_LENS_SWITCH}:", 1) if needs_switch else name
    steps = [step for step in (*_LENS_STEPS, _LENS_SWITCH) if processing.get(step)]
    return f"{'+'.join(['transformer_lens', *steps])}:{name}"


def _without_lens(name: str) -> str:
    found = _LENS.fullmatch(name)
    return found[2] if found else name


def torch_dtype(dtype: DType) -> torch.dtype:
    torch = require("torch")
    resolved = getattr(torch, dtype, None) if isinstance(dtype, str) else dtype
    if not (isinstance(resolved, torch.dtype) and resolved.is_floating_point):
        raise ValueError(f"dtype must be a floating type, such as 'bfloat16'; got {dtype!r}.")
    return resolved


def load_model(options: ModelOptions) -> Module:
    """The module to run. A user's own is copied, never moved, to another device or dtype."""
    model = options.model
    device = None if options.device is None else torch_device(options.device)
    dtype = None if options.dtype is None else torch_dtype(options.dtype)
    if is_name(model):
        with LOADING:
            return _load_by_name(_checkpoint(os.fspath(model), options, device, dtype))
    if not isinstance(model, require("torch").nn.Module):
        raise ValueError(f"model must be a name, a folder or a torch module; got {type(model)}.")
    if options.device_map is not None:
        raise ValueError(
            "device_map applies to a name or a folder. A loaded model stays where it is."
        )
    model = unwrapped(model)
    weight = first_weight(model)
    converted = weight.to(device=device, dtype=dtype)
    if (converted.device, converted.dtype) == (weight.device, weight.dtype):
        return model
    if len({parameter.device for parameter in model.parameters()} | {weight.device}) > 1:
        raise ValueError(
            "This model is offloaded or spread over devices, so it cannot be copied to another "
            "device or dtype. Leave both unset, or load it in that dtype."
        )
    return _converted(deepcopy(model), device, dtype)


def unwrapped(model: Module) -> Module:
    """The model within ``torch.compile`` or ``DataParallel``, whose paths its users know."""
    parallel = require("torch").nn.parallel
    if isinstance(model, parallel.DataParallel | parallel.DistributedDataParallel):
        return unwrapped(model.module)
    inner = dict(model.named_children()).get("_orig_mod")
    return model if inner is None else unwrapped(inner)


def _converted(model: Module, device: torch.device | None, dtype: torch.dtype | None) -> Module:
    """As if it had been loaded in that dtype, which leaves rotary frequencies as they are.

    They are known as the vectors that a model computes and does not store.
    """
    stored = model.state_dict().keys()
    computed = {n: b for n, b in model.named_buffers() if b.ndim == 1 and n not in stored}
    model.to(device=device, dtype=dtype)
    for name, buffer in computed.items():
        path, _, leaf = name.rpartition(".")
        if buffer.element_size() > model.get_buffer(name).element_size():
            setattr(model.get_submodule(path), leaf, buffer.to(device=device))
    return model


def _checkpoint(
    name: str, options: ModelOptions, device: torch.device | None, dtype: torch.dtype | None
) -> Checkpoint:
    source = Path(_without_lens(name))
    files = sorted(source.iterdir()) if source.is_dir() else []
    places, memory, folder = options.device_map, options.max_memory, options.offload_folder
    if places is not None and (name.startswith((TORCHVISION, TIMM)) or _LENS.fullmatch(name)):
        raise ValueError(f"device_map needs a model of transformers; got {name!r}.")
    if options.revision is not None and name.startswith((TORCHVISION, TIMM)):
        raise ValueError(
            f"{name!r} has no revisions. For one of timm's, give its name on the hub, as in "
            "'timm/resnet18.a1_in1k'."
        )
    return Checkpoint(
        name=name,
        files=tuple((file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files),
        revision=options.revision,
        device=device,
        dtype=dtype or require("torch").float32,
        allow_pickle=bool(options.allow_pickle),
        trusted=bool(options.trust_remote_code),
        device_map=tuple(places.items()) if isinstance(places, Mapping) else places,
        max_memory=None if memory is None else tuple(memory.items()),
        offload_folder=None if folder is None else os.fspath(folder),
    )


@lru_cache(maxsize=1)  # clones in a search, and tasks on a worker, share the weights
def _load_by_name(checkpoint: Checkpoint) -> Module:
    name = checkpoint.name
    if name.startswith(TORCHVISION):
        zoo = require("torchvision").models
        with explaining("model", name):
            model = zoo.get_model(name.removeprefix(TORCHVISION), weights="DEFAULT")
    elif name.startswith(TIMM):
        zoo = require("timm")
        with explaining("model", name):
            model = zoo.create_model(name.removeprefix(TIMM), pretrained=True)
    else:
        model, missing = load_checkpoint(replace(checkpoint, name=_without_lens(name)))
        if _LENS.fullmatch(name):
            model = _bridged(model, missing, checkpoint)
        _MISSING[model] = missing
        return model if checkpoint.device is None else model.to(device=checkpoint.device)
    return _converted(model, checkpoint.device, checkpoint.dtype).eval()


def _bridged(model: Module, missing: list[str], checkpoint: Checkpoint) -> Module:
    """TransformerLens wraps a model that was loaded with our checks."""
    prefix, _, name = checkpoint.name.partition(":")
    steps = [step for step in prefix.split("+")[1:] if step != _LENS_SWITCH]
    if not set(steps) <= set(_LENS_STEPS):
        raise ValueError(f"TransformerLens has the steps {', '.join(_LENS_STEPS)}; got {steps}.")
    if missing:
        raise ValueError(f"The checkpoint {name} is missing weights, such as {missing[0]}.")
    bridge = require("transformer_lens.model_bridge", "saes").TransformerBridge
    revision = checkpoint.revision
    tokenizer = pretrained("tokenizer", "AutoTokenizer", name, revision, checkpoint.trusted)
    with explaining("TransformerLens model", name, revision):
        model.set_attn_implementation("eager")  # as TransformerLens loads its own
        bridged = bridge.boot_transformers(
            name, hf_model=model, tokenizer=tokenizer, device="cpu", dtype=checkpoint.dtype
        )
        if steps:
            bridged.process_weights(**{step: step in steps for step in _LENS_STEPS})
        if _LENS_SWITCH in prefix:
            bridged.set_use_hook_mlp_in(True)
    return bridged


def class_names(model: Module, name: str) -> dict[int, str]:
    """As far as the model, or the library that it was loaded from by this name, knows them."""
    config = getattr(model, "config", None)
    if name.startswith(TORCHVISION):
        weights = require("torchvision").models.get_model_weights(name.removeprefix(TORCHVISION))
        return dict(enumerate(weights.DEFAULT.meta["categories"]))
    labels = getattr(config, "id2label", None) or {}
    timm_model = getattr(model, "timm_model", model)
    if hasattr(timm_model, "pretrained_cfg") and labels.get(0, "LABEL_0") == "LABEL_0":
        data = require("timm.data")
        if timm_model.pretrained_cfg.get("tag") and (
            subset := data.infer_imagenet_subset(timm_model)
        ):
            return dict(enumerate(data.ImageNetInfo(subset).label_descriptions()))
    return labels


def missing_weights(model: Module) -> list[str]:
    """The weights that are random, because the checkpoint that was loaded by name lacks them."""
    return _MISSING.get(model, [])


def hub_commit(name: str, revision: str | None) -> str | None:
    """The commit that a loaded hub name resolved to: the name of its snapshot in the cache."""
    name = _without_lens(name)
    if name.startswith((TORCHVISION, TIMM)) or Path(name).exists():
        return None
    for file in ("config.json", "adapter_config.json"):
        cached = require("huggingface_hub").try_to_load_from_cache(name, file, revision=revision)
        if isinstance(cached, str):
            return Path(cached).parent.name
    return None


def first_weight(model: Module) -> Tensor:
    """A plain tensor with the device and the dtype that the model's inputs need.

    It is empty if the model has no weights.
    """
    torch = require("torch")
    weights = (weight for weight in model.parameters() if weight.is_floating_point())
    first = next(weights, torch.empty(0))
    # If the weight is offloaded, accelerate moves inputs to wherever it is brought.
    device, size = ("cpu", 0) if first.is_meta else (first.device, min(first.numel(), 1))
    return torch.zeros(size, dtype=first.dtype, device=device)
