"""Choose the part of a model that takes a kind of input, and probe it once."""

from __future__ import annotations

import inspect
from collections.abc import Hashable
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from .._identity._digests import settings_digest
from ._anatomy import Anatomy, Probe, survey

if TYPE_CHECKING:
    from torch.nn import Module

_ARGUMENTS = {"text": "input_ids", "image": "pixel_values"}
_TAKES = {
    "input_ids": ("texts", "On the command line, pass --text FILE."),
    "pixel_values": ("images", "On the command line, pass --images DIR."),
    "input_features": ("audio spectrograms", "Give them to ActivationExtractor as an array."),
    "input_values": ("audio", "Give it to ActivationExtractor as an array."),
}
_FINDINGS: WeakKeyDictionary[Module, tuple[Hashable, dict]] = WeakKeyDictionary()


def findings(model: Module) -> dict:
    """Where probes of this model keep their results, until its modules or settings change."""
    shapes = tuple(tuple(weight.shape) for weight in model.parameters())
    state = tuple(map(id, model.modules())), shapes, settings_digest(model)
    if model not in _FINDINGS or _FINDINGS[model][0] != state:
        _FINDINGS[model] = state, {}
    return _FINDINGS[model][1]


def arguments_of(module: Module) -> dict[str, inspect.Parameter]:
    try:
        return dict(inspect.signature(module.forward).parameters)
    except (ValueError, TypeError):  # TorchScript
        return {}


def towers(model: Module, kind: str) -> list[str]:
    """The paths to try, best first: the encoder or this kind's tower, the whole, and its parts."""
    own = getattr(model, "main_input_name", "")
    if type(model).__module__.startswith(("torchvision.", "timm.")):
        own = "pixel_values"
    wanted = _ARGUMENTS.get(kind, own)
    modules = sorted(model.named_modules(), key=lambda named: named[0].count("."))
    parts = [
        path
        for path, module in modules
        if path and hasattr(module, "config") and wanted in list(arguments_of(module))[:1]
    ]
    has_encoder = getattr(getattr(model, "config", None), "is_encoder_decoder", False)
    name = {"text": "encoder" if has_encoder else "text_model", "image": "vision_model"}.get(kind)
    named = [path for path, _ in modules if path.split(".")[-1] == name][:1]
    if own in _TAKES and own != wanted:
        if not (parts or named) or (has_encoder and kind == "text"):
            takes, remedy = _TAKES[own]
            raise ValueError(f"{type(model).__name__} takes {takes}, not {kind}s. {remedy}")
        return list(dict.fromkeys([*named, *parts]))
    return list(dict.fromkeys([*named, "", *parts]))


def takes(model: Module, kind: str) -> bool:
    """False if the model says that it is for another kind of input."""
    try:
        towers(model, kind)
    except ValueError:
        return False
    return True


def anatomy_of(model: Module, kind: str, probe: Probe) -> Anatomy:
    """That of the first tower that runs. Another stands in only if it has blocks."""
    known = findings(model)
    key = kind, tuple(probe.batch.shape), probe.batch.dtype
    if key not in known:
        first, *others = towers(model, kind)
        anatomy = survey(model, first, probe)
        if anatomy.failure:
            tried = (survey(model, root, probe) for root in others)
            anatomy = next((other for other in tried if other.blocks), anatomy)
        if anatomy.failure:  # the cause may pass, as a lack of memory does
            return anatomy
        known[key] = anatomy
    return known[key]
