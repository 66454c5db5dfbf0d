"""Say under which name a model can be loaded again.

A loaded model's ``name_or_path`` only says where its configuration came from. It stays when the
model is built with random weights, or is trained further. So the weights are checked against the
checkpoint's files.
"""

from __future__ import annotations

import json
import os
from collections import defaultdict
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Protocol

from ..._utils import Model, require
from .._names import cached_file, hub_commit, is_name, model_name, unwrapped
from ._stored import stored_tensors

if TYPE_CHECKING:
    from torch import Tensor
    from torch.nn import Module

# save_pretrained writes one such file, or else several and an index that names them.
_WEIGHTS_FILE = "model.safetensors"
_INDEX_FILE = "model.safetensors.index.json"


class Origin(NamedTuple):
    """Where a model's weights are published."""

    name: str  # a name on the hub or of a library's model, or a folder
    commit: str | None  # on the hub


class _SavedTensor(Protocol):
    """A tensor in a safetensors file, of which only the parts that are indexed are read."""

    def get_shape(self) -> list[int]:
        """Return the size of each of the tensor's axes."""

    def __getitem__(self, index: object) -> Tensor:
        """Read and return the part of the tensor that ``index`` selects."""


def published_as(model: Model, revision: str | None) -> Origin | None:
    """Return the name and the commit that give this model's weights, without asking the network.

    A name stands for itself, at ``revision``. A loaded model gets None unless its weights are seen
    to be those in the folder, or in the cached download, that it is named after. The result's
    ``commit`` is that on the hub, and is None for a folder, a model of torchvision or timm, or a
    name that has not been downloaded.
    """
    name = model_name(model)
    if is_name(model):
        return Origin(name, hub_commit(name, revision))
    if not name:
        return None
    module = unwrapped(model)
    try:
        if Path(name).is_dir():
            folder = Path(name)
            commit = None
        else:
            loaded_commit = getattr(getattr(module, "config", None), "_commit_hash", None)
            config_file = cached_file(name, loaded_commit or revision, "config.json")
            if config_file is None:
                return None
            folder = config_file.parent
            commit = folder.name
        is_published = _has_weights_in(module, folder)
    except (OSError, ValueError, require("safetensors").SafetensorError):
        return None  # the files are gone, are pickles, or cannot be read
    return Origin(name, commit) if is_published else None


def _has_weights_in(model: Module, folder: Path) -> bool:
    """Say whether a model's weights are those of the safetensors in a checkpoint's folder."""
    file_names = {_WEIGHTS_FILE}
    if not (folder / _WEIGHTS_FILE).exists():
        index = json.loads((folder / _INDEX_FILE).read_text(encoding="utf-8"))
        file_names = set(index["weight_map"].values())
    saved = {}
    with ExitStack() as stack:
        for file_name in file_names:
            opened = require("safetensors").safe_open(os.fspath(folder / file_name), "pt")
            file = stack.enter_context(opened)
            keys = file.keys()
            saved.update({key: file.get_slice(key) for key in keys})
        return _matches(model, saved)


def _matches(model: Module, saved: dict[str, _SavedTensor]) -> bool:
    """Say whether all of a model's weights are among the ``saved`` tensors, which go by key."""
    # The checkpoint or the model may have a task's head, and then a prefix before the other keys.
    prefix = f"{getattr(model, 'base_model_prefix', '')}."
    saved_by_key = {key.removeprefix(prefix): tensor for key, tensor in saved.items()}
    saved_by_shape = defaultdict(list)
    for saved_tensor in saved.values():
        saved_by_shape[tuple(saved_tensor.get_shape())].append(saved_tensor)
    parameters = dict(model.named_parameters(remove_duplicate=False))

    has_matched_a_matrix = False
    for key, entry in model.state_dict().items():
        for tensor in stored_tensors(model, key, entry):
            if key.removeprefix(prefix) in saved_by_key:
                candidates = [saved_by_key[key.removeprefix(prefix)]]
            elif key not in parameters or tensor.ndim == 3:
                # Neither a buffer that was not saved can be checked, nor a stack of experts that
                # were saved one by one.
                continue
            else:
                # It may be tied to another, or renamed on loading. An adapter's finds no match.
                candidates = saved_by_shape[tuple(tensor.shape)]
            if not any(_agrees(tensor, candidate) for candidate in candidates):
                return False
            has_matched_a_matrix = has_matched_a_matrix or tensor.ndim > 1
    return has_matched_a_matrix


def _agrees(tensor: Tensor, saved: _SavedTensor) -> bool:
    """Say whether a saved tensor, in the dtype of ``tensor``, has the same values.

    Of a matrix, one row and one column are compared, which between them cross every neuron.
    """
    if list(tensor.shape) != saved.get_shape():
        return False
    samples: list[object] = [...]
    if tensor.ndim > 1:
        middle_row = tensor.shape[0] // 2
        middle_column = tensor.shape[1] // 2
        samples = [middle_row, (slice(None), middle_column)]
    return all(tensor[index].cpu().equal(saved[index].to(tensor.dtype)) for index in samples)
