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
_WRAPPER_PREFIXES = r"^(?:_orig_mod\.|module\.)+"
# By an adapter's task, the class of the base model that it was trained on.
_ADAPTER_CLASSES = {
    "CAUSAL_LM": "AutoModelForCausalLM",
    "SEQ_2_SEQ_LM": "AutoModelForSeq2SeqLM",
    "SEQ_CLS": "AutoModelForSequenceClassification",
    "TOKEN_CLS": "AutoModelForTokenClassification",
    "QUESTION_ANS": "AutoModelForQuestionAnswering",
    "FEATURE_EXTRACTION": "AutoModel",
}
# These architectures were published with code, which transformers has since taken in. Their
# checkpoints still carry that code, and transformers' class stands for it.
_ADOPTED_TYPES = frozenset({"deepseek_v2", "deepseek_v3", "falcon", "jamba", "phi3", "phimoe"})
# So many characters of another library's error are quoted.
_MAX_CAUSE_LENGTH = 300

# transformers changes global state while it loads, so threads take turns.
LOADING = threading.RLock()


class FileState(NamedTuple):
    """What shows that a file has been written again."""

    name: str
    n_bytes: int
    modified_ns: int


@dataclass(frozen=True)
class Checkpoint:
    """All that a loaded model depends on. It is hashable, so a dict is kept as its items."""

    name: str
    files: tuple[FileState, ...]  # so that a checkpoint saved over another is read again
    revision: str | None
    device: torch.device | None
    dtype: torch.dtype
    allow_pickle: bool
    trusted: bool  # whether its own code may run
    device_map: str | tuple[tuple[str, int | str], ...] | None
    max_memory: tuple[tuple[int | str, int | str], ...] | None
    offload_folder: str | None


class Loaded(NamedTuple):
    """A model as it came from its checkpoint."""

    model: Module
    missing: list[str]  # the keys of the weights that are random, because the checkpoint lacks them


@contextmanager
def explaining(what: str, name: str | os.PathLike, revision: str | None = None) -> Iterator[None]:
    """Turn any error in loading ``what``, such as "tokenizer", into a short ValueError.

    The hub's and transformers' errors are of many types, and pages long. ``name`` and ``revision``
    say, for the message, where it was being loaded from.
    """
    try:
        yield
    except Exception as error:
        cause = " ".join(str(error).split())[:_MAX_CAUSE_LENGTH]
        at_revision = f" at the revision {revision!r}" if revision else ""
        raise ValueError(
            f"Could not load the {what} {str(name)!r}{at_revision}. "
            "Give a Hugging Face name with its owner "
            "(as in 'openai-community/gpt2'), a folder written by save_pretrained, "
            "'torchvision:NAME' or 'timm:NAME'. Weights that are pickles need allow_pickle, and "
            f"custom code trust_remote_code. The cause: {cause}"
        ) from error


def pretrained(
    what: str, auto_class: str, name: str | os.PathLike, revision: str | None, trusted: bool
) -> Any:
    """Return what a class of transformers loads from ``name``, on the hub or in a folder.

    ``auto_class`` is the name of that class, such as "AutoTokenizer". ``what`` names the thing in
    an error, such as "tokenizer", and ``trusted`` lets the checkpoint's own code run.
    """
    transformers = require("transformers")
    with LOADING, explaining(what, name, revision):
        loader = getattr(transformers, auto_class)
        return loader.from_pretrained(os.fspath(name), revision=revision, trust_remote_code=trusted)


def has_file(name: str, revision: str | None, file: str) -> Path | None:
    """Return the local path of ``file`` in the folder or hub repository ``name``, or else None.

    A repository's file is taken at ``revision``, and is downloaded if need be.
    """
    try:
        found = require("transformers.utils").cached_file(name, file, revision=revision)
    except (OSError, ValueError):
        return None
    return Path(found) if found else None


def adapter_settings(name: str, revision: str | None) -> dict | None:
    """Return the contents of ``adapter_config.json``, or None unless ``name`` is an adapter.

    An adapter is a fine-tuning that is saved without the model that it changes.
    """
    if has_file(name, revision, "config.json"):
        return None
    path = has_file(name, revision, "adapter_config.json")
    if path is None:
        return None
    with explaining("adapter", name, revision):
        return json.loads(path.read_text(encoding="utf-8"))


def load_checkpoint(checkpoint: Checkpoint, class_name: str | None = None) -> Loaded:
    """Load a model or an adapter, with transformers' ``class_name`` or else the class it names.

    ``checkpoint`` holds the name and the options for loading. The result has the ``model``, with
    any adapter merged in, and in ``missing`` the keys of the weights that the checkpoint lacks.
    """
    name = checkpoint.name
    revision = checkpoint.revision
    adapter = adapter_settings(name, revision)
    if adapter is not None:
        return _load_adapter(checkpoint, adapter)
    config = pretrained("model", "AutoConfig", name, revision, checkpoint.trusted)
    if not checkpoint.trusted:
        _check_needs_no_code(config, name)
    loader = getattr(require("transformers"), class_name or _choose_class(config, checkpoint))
    options = _loading_options(checkpoint)
    with explaining("model", name, revision):
        model, report = loader.from_pretrained(name, **options)
        if any(re.match(_WRAPPER_PREFIXES, key) for key in report["unexpected_keys"]):
            del model  # so that two copies are never in memory
            without_prefixes = {_WRAPPER_PREFIXES: ""}
            model, report = loader.from_pretrained(name, key_mapping=without_prefixes, **options)
    return Loaded(model, sorted(report["missing_keys"]))


def _loading_options(checkpoint: Checkpoint) -> dict[str, object]:
    """Return the keyword arguments with which ``from_pretrained`` loads a checkpoint."""
    options: dict[str, object] = {
        "dtype": checkpoint.dtype,
        # None takes either format, while False would refuse safetensors.
        "use_safetensors": None if checkpoint.allow_pickle else True,
        "revision": checkpoint.revision,
        "trust_remote_code": checkpoint.trusted,
        "output_loading_info": True,
    }
    device_map = checkpoint.device_map
    if device_map is not None:
        require("accelerate")
        options["device_map"] = device_map if isinstance(device_map, str) else dict(device_map)
        options["offload_folder"] = checkpoint.offload_folder
        if checkpoint.max_memory:
            options["max_memory"] = dict(checkpoint.max_memory)
    return options


def _custom_classes(config: PretrainedConfig) -> dict[str, str]:
    """Return the models in a checkpoint's own code, as in {"AutoModel": "file.Class"}."""
    transformers = require("transformers")
    classes = {}
    for auto_class, custom_class in getattr(config, "auto_map", {}).items():
        if auto_class.startswith("AutoModel") and hasattr(transformers, auto_class):
            classes[auto_class] = custom_class
    return classes


def _architecture(config: PretrainedConfig) -> str:
    """Return the name of the class that saved a checkpoint; empty if it does not say."""
    return config.architectures[0] if config.architectures else ""


def _check_needs_no_code(config: PretrainedConfig, name: str) -> None:
    """Refuse a checkpoint whose own code may compute otherwise than transformers' class does.

    ``config`` is its configuration, and ``name`` is how the error calls it.
    """
    if not _custom_classes(config):
        return
    architecture = _architecture(config)
    is_in_transformers = hasattr(require("transformers"), architecture)
    if is_in_transformers and config.model_type in _ADOPTED_TYPES:
        return
    message = f"{name} defines its model in code of its own. If you trust it, pass "
    message += "trust_remote_code."
    if is_in_transformers:
        message += (
            f" transformers' {architecture} takes the same weights, but may compute something "
            "else. To use it all the same, load the model with it in Python and pass the model."
        )
    raise ValueError(message)


def _choose_class(config: PretrainedConfig, checkpoint: Checkpoint) -> str:
    """Return the name in transformers that loads a checkpoint as the class that saved it.

    The module paths are then those that the model's users know.
    """
    architecture = _architecture(config)
    custom_classes = _custom_classes(config)
    if custom_classes and checkpoint.trusted:
        for auto_class, custom_class in custom_classes.items():
            if custom_class.endswith(f".{architecture}"):
                return auto_class
        return next(iter(custom_classes))
    if not architecture:
        return "AutoModel"
    if not hasattr(require("transformers"), architecture):
        raise ValueError(
            f"{checkpoint.name} was saved by the class {architecture}, which transformers does not "
            f"have, and a plain {config.model_type} model may compute something else. Load the "
            "model in Python, with that class or with AutoModel, and pass the model."
        )
    return architecture


def _load_adapter(checkpoint: Checkpoint, settings: dict) -> Loaded:
    """Load an adapter's base model and merge the adapter in, so that both have the same labels.

    ``settings`` are the contents of the adapter's ``adapter_config.json``. The result has the
    merged ``model``, and in ``missing`` the keys of the weights that neither the base nor the
    adapter brings.
    """
    name = checkpoint.name
    revision = checkpoint.revision
    peft = require("peft")
    if not (checkpoint.allow_pickle or has_file(name, revision, "adapter_model.safetensors")):
        raise ValueError(f"The adapter {name} has no safetensors. Pickles need allow_pickle.")
    base_name = settings.get("base_model_name_or_path")
    if not base_name:
        raise ValueError(f"The adapter {name} names no base model. Pass the loaded model.")
    base_checkpoint = replace(checkpoint, name=base_name, revision=settings.get("revision"))
    base = load_checkpoint(base_checkpoint, _base_class(settings))
    with explaining("adapter", name, revision), warnings.catch_warnings():
        # Of an adapter that does not fit its base, peft only warns.
        warnings.filterwarnings("error", "(?i).*missing adapter keys")
        adapted = peft.PeftModel.from_pretrained(base.model, name, revision=revision)
        merged = adapted.merge_and_unload()
    # The adapter may bring whole modules that the base lacks, such as a classifier's head.
    brought = set(settings.get("modules_to_save") or ())
    still_missing = [key for key in base.missing if brought.isdisjoint(key.split("."))]
    return Loaded(merged, still_missing)


def _base_class(settings: dict) -> str | None:
    """Return the name in transformers of the class that an adapter was trained on, or else None.

    ``settings`` are the contents of its ``adapter_config.json``, which may not tell.
    """
    task = settings.get("task_type")
    if task in _ADAPTER_CLASSES:
        return _ADAPTER_CLASSES[task]
    recorded = settings.get("auto_mapping") or {}
    class_name = recorded.get("base_model_class", "")
    return class_name if hasattr(require("transformers"), class_name) else None
