"""Read and write the names that models go by. Nothing here loads a model."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, TypeGuard

from .._utils import Model, require

if TYPE_CHECKING:
    from torch.nn import Module

# What stands before the name of one of these libraries' models.
TORCHVISION = "torchvision:"
TIMM = "timm:"
# As in "transformer_lens+fold_ln:NAME", which says what TransformerLens is to do to the weights.
LENS_NAME = re.compile(r"transformer_lens(?P<steps>(?:\+\w+)*):(?P<checkpoint>.+)")
# The arguments of its process_weights.
LENS_STEPS = (
    "fold_ln",
    "center_writing_weights",
    "center_unembed",
    "fold_value_biases",
    "refactor_factored_attn_matrices",
)
# This is written like a step, and switches on a hook that runs only on request.
LENS_SWITCH = "use_hook_mlp_in"


def is_name(model: object) -> TypeGuard[str | os.PathLike]:
    """Say whether a model, or a tokenizer, is given as a name or a folder."""
    return isinstance(model, str | os.PathLike)


def model_name(model: Model) -> str:
    """Return the name or folder at which to look for a model's tokenizer and preprocessing.

    It is empty for a model that was built in Python. A loaded model may no longer have the weights
    that its name gives, which ``published_as`` checks.
    """
    if is_name(model):
        return os.fspath(model)
    return getattr(unwrapped(model), "name_or_path", "")


def unwrapped(model: Module) -> Module:
    """Return the model within ``torch.compile`` or ``DataParallel``, whose paths its users know."""
    parallel = require("torch").nn.parallel
    if isinstance(model, parallel.DataParallel | parallel.DistributedDataParallel):
        return unwrapped(model.module)
    compiled = dict(model.named_children()).get("_orig_mod")
    if compiled is not None:
        return unwrapped(compiled)
    return model


def lens_name(name: str, processing: Mapping[str, object]) -> str:
    """Return the name under which a checkpoint loads as a TransformerLens model.

    ``processing`` says, by the name of each step, whether it is wanted. A name that is already one
    of TransformerLens keeps its steps, and may only gain the switch. The result reads like
    "transformer_lens+fold_ln:NAME".
    """
    if LENS_NAME.fullmatch(name):
        if processing.get(LENS_SWITCH) and LENS_SWITCH not in name:
            return name.replace(":", f"+{LENS_SWITCH}:", 1)
        return name
    steps = [step for step in (*LENS_STEPS, LENS_SWITCH) if processing.get(step)]
    prefix = "+".join(["transformer_lens", *steps])
    return f"{prefix}:{name}"


def without_lens(name: str) -> str:
    """Return a checkpoint's name without any prefix that asks for TransformerLens."""
    parts = LENS_NAME.fullmatch(name)
    return parts["checkpoint"] if parts else name


def hub_commit(name: str, revision: str | None) -> str | None:
    """Return the commit that a hub name resolved to when it was loaded; None for other names.

    ``revision`` is the branch, tag or commit that was asked for. Only the local cache is read, so a
    model that has not been downloaded also gives None.
    """
    name = without_lens(name)
    if name.startswith((TORCHVISION, TIMM)) or Path(name).exists():
        return None
    for file_name in ("config.json", "adapter_config.json"):
        file = cached_file(name, revision, file_name)
        if file is not None:
            return file.parent.name  # a snapshot's folder is named after its commit
    return None


def cached_file(name: str, revision: str | None, file_name: str) -> Path | None:
    """Return the path of a hub repository's file if it has been downloaded, and else None.

    ``name`` is the repository's, and ``revision`` is a branch, a tag, a commit or None for main.
    """
    found = require("huggingface_hub").try_to_load_from_cache(name, file_name, revision=revision)
    return Path(found) if isinstance(found, str) else None
