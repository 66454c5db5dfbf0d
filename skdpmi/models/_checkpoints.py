"""Load a model from the hub or a folder, and say which of its weights the checkpoint lacks."""

from __future__ import annotations

import json
import os
import re
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from .._utils import require

if TYPE_CHECKING:
    import torch
    from torch.nn import Module
    from transformers import PretrainedConfig

# What torch.compile and DistributedDataParallel put before every key.
_WRAPPERS = r"^(?:_orig_mod\.|module\.)+"
_ADAPTER_CLASSES = {
    "CAUSAL_LM": "AutoModelForCausalLM",
    "SEQ_2_SEQ_LM": "AutoModelForSeq2SeqLM",
    "SEQ_CLS": "AutoModelForSequenceClassification",
    "TOKEN_CLS": "AutoModelForTokenClassification",
    "QUESTION_ANS": "AutoModelForQuestionAnswering",
    "FEATURE_EXTRACTION": "AutoModel",
}


# transformers changes global state while it loads, so threads take turns.
LOADING = threading.RLock()


@dataclass(frozen=True)
class Checkpoint:
    """All that a loaded model depends on."""

    name: str
    files: tuple  # a folder's state, so that a checkpoint saved over another is read again
    revision: str | None
    device: torch.device | None
    dtype: torch.dtype
    allow_pickle: bool
    trusted: bool
    device_map: str | tuple | None  # a dict is kept as its items
    max_memory: tuple | None
    offload_folder: str | None


class Loaded(NamedTuple):
    model: Module
    missing: list[str]  # weights that are random, because the checkpoint lacks them


@contextmanager
def explaining(what: str, name: str | os.PathLike, revision: str | None = None) -> Iterator[None]:
    """The hub's and transformers' errors are of many types, and pages long."""
    try:
        yield
    except Exception as error:
        reason = " ".join(str(error).split())[:300]
        where = f" at the revision {revision!r}" if revision else ""
        raise ValueError(
            f"Could not load the {what} {str(name)!r}{where}. "
            "Give a Hugging Face name with its owner "
            f"(as in 'openai-community/gpt2'), a folder written by save_pretrained, "
            f"'torchvision:NAME' or 'timm:NAME'. Weights that are pickles need allow_pickle, and "
            f"custom code trust_remote_code. The cause: {reason}"
        ) from error


def pretrained(
    what: str, auto_class: str, name: str | os.PathLike, revision: str | None, trusted: bool
) -> Any:
    """Whatever transformers' ``auto_class`` loads from the hub or a folder."""
    library = require("transformers")
    with LOADING, explaining(what, name, revision):
        loader = getattr(library, auto_class)
        return loader.from_pretrained(os.fspath(name), revision=revision, trust_remote_code=trusted)


def has_file(name: str, revision: str | None, file: str) -> Path | None:
    """A file of a folder or of a repository on the hub."""
    try:
        found = require("transformers.utils").cached_file(name, file, revision=revision)
    except (OSError, ValueError):
        return None
    return Path(found) if found else None


def adapter_settings(name: str, revision: str | None) -> dict | None:
    """Those of a fine-tuning that is saved without the model that it changes."""
    if has_file(name, revision, "config.json"):
        return None
    path = has_file(name, revision, "adapter_config.json")
    with explaining("adapter", name, revision):
        return json.loads(path.read_text(encoding="utf-8")) if path else None


def load_checkpoint(checkpoint: Checkpoint, class_name: str | None = None) -> Loaded:
    name, revision = checkpoint.name, checkpoint.revision
    adapter = adapter_settings(name, revision)
    if adapter is not None:
        return _load_adapter(checkpoint, adapter)
    config = pretrained("model", "AutoConfig", name, revision, checkpoint.trusted)
    loader = getattr(require("transformers"), class_name or _class_name(config, checkpoint))
    options: dict[str, object] = {
        "dtype": checkpoint.dtype,
        "use_safetensors": None if checkpoint.allow_pickle else True,
        "revision": revision,
        "trust_remote_code": checkpoint.trusted,
        "output_loading_info": True,
    }
    if checkpoint.device_map is not None:
        require("accelerate")
        places = checkpoint.device_map
        options["device_map"] = places if isinstance(places, str) else dict(places)
        options["max_memory"] = checkpoint.max_memory and dict(checkpoint.max_memory)
        options["offload_folder"] = checkpoint.offload_folder
    with explaining("model", name, revision):
        model, report = loader.from_pretrained(name, **options)
        if any(re.match(_WRAPPERS, key) for key in report["unexpected_keys"]):
            del model
            model, report = loader.from_pretrained(name, key_mapping={_WRAPPERS: ""}, **options)
    return Loaded(model, sorted(report["missing_keys"]))


def _class_name(config: PretrainedConfig, checkpoint: Checkpoint) -> str:
    """The checkpoint's own class, so that module paths are those that its users know."""
    own = (config.architectures or [""])[0]
    transformers = require("transformers")
    custom = {
        auto: target
        for auto, target in getattr(config, "auto_map", {}).items()
        if auto.startswith("AutoModel") and hasattr(transformers, auto)
    }
    if custom and checkpoint.trusted:
        return max(custom, key=lambda auto: custom[auto].endswith(f".{own}"))
    if own and hasattr(transformers, own):
        if custom:
            warnings.warn(
                f"{checkpoint.name} has code of its own, which is not run: transformers' {own} is "
                "used instead. To run it, pass trust_remote_code.",
                stacklevel=2,
            )
        return own
    if custom:
        raise ValueError(
            f"{checkpoint.name} defines its model in code of its own. If you trust it, pass "
            "trust_remote_code."
        )
    if own:
        warnings.warn(
            f"transformers has no {own}, so {checkpoint.name} is read as a plain "
            f"{config.model_type} model. If that class computes otherwise, pass the loaded model.",
            stacklevel=2,
        )
    return "AutoModel"


def _load_adapter(checkpoint: Checkpoint, settings: dict) -> Loaded:
    """The base model with the adapter merged in, so that both have the same labels."""
    name, revision, peft = checkpoint.name, checkpoint.revision, require("peft")
    if not (checkpoint.allow_pickle or has_file(name, revision, "adapter_model.safetensors")):
        raise ValueError(f"The adapter {name} has no safetensors. Pickles need allow_pickle.")
    if not settings.get("base_model_name_or_path"):
        raise ValueError(f"The adapter {name} names no base model. Pass the loaded model.")
    base = replace(
        checkpoint, name=settings["base_model_name_or_path"], revision=settings.get("revision")
    )
    trained = (settings.get("auto_mapping") or {}).get("base_model_class", "")
    class_name = _ADAPTER_CLASSES.get(settings.get("task_type") or "")
    if class_name is None and hasattr(require("transformers"), trained):
        class_name = trained
    model, missing = load_checkpoint(base, class_name)
    with explaining("adapter", name, revision), warnings.catch_warnings():
        warnings.filterwarnings("error", "(?i).*missing adapter keys")
        merged = peft.PeftModel.from_pretrained(model, name, revision=revision).merge_and_unload()
    heads = set(settings.get("modules_to_save") or ())
    return Loaded(merged, [key for key in missing if not heads.intersection(key.split("."))])
