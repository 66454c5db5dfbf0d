"""Run a model for inference, and leave it as it was found."""

from __future__ import annotations

import sys
import threading
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from operator import attrgetter
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from .._utils import is_tensor, require

if TYPE_CHECKING:
    from torch import Tensor
    from torch.nn import Module

# Hooks are the model's, so threads that share a model take turns.
_LOCKS: WeakKeyDictionary[Module, threading.RLock] = WeakKeyDictionary()
# The attributes in which a module keeps its parts.
_MEMBER_TABLES = ("_modules", "_parameters", "_buffers")
# The attributes in which it keeps its hooks.
_HOOK_TABLES = ("_forward_hooks", "_forward_pre_hooks")
# torch counts in this attribute how often a tensor has been changed in place.
_n_edits = attrgetter("_version")


class PassFinished(Exception):
    """A hook raises this to end a forward pass that has nothing more to give."""


@contextmanager
def evaluating(model: Module) -> Iterator[ExitStack]:
    """Put a model in evaluation mode, without gradients, and restore it afterwards.

    Yield a stack on which to enter hooks, so that they are removed. ``PassFinished`` is swallowed.
    """
    torch = require("torch")
    lock = _LOCKS.setdefault(model, threading.RLock())
    with lock, ExitStack() as stack:
        stack.enter_context(_restoring(model))
        for module in model.modules():
            stack.callback(setattr, module, "training", module.training)
            module.training = False
        stack.enter_context(torch.no_grad())
        stack.enter_context(uncompiled())
        with suppress(PassFinished):
            yield stack


def uncompiled() -> AbstractContextManager[object]:
    """Return a context in which compiled models run as plain ones, and so see new hooks."""
    if "torch._dynamo" not in sys.modules:  # nothing has been compiled, and it is slow to import
        return nullcontext()
    return require("torch").compiler.set_stance("force_eager")


@contextmanager
def _restoring(model: Module) -> Iterator[None]:
    """Undo what a pass does to the modules, as when a short text switches sparse attention off."""
    tables = []
    hook_tables = []
    for module in model.modules():
        attributes = vars(module)
        tables.append(attributes)
        # A scripted module has other types here, which cannot be written back.
        tables += [
            attributes[name] for name in _MEMBER_TABLES if type(attributes.get(name)) is dict
        ]
        hook_tables += [attributes[name] for name in _HOOK_TABLES if name in attributes]
    saved_tables = [dict(table) for table in tables]
    saved_hooks = [dict(table) for table in hook_tables]
    # A tensor that was made in inference mode does not count its edits.
    weights = [weight for weight in model.parameters() if not weight.is_inference()]
    edits_before = [_n_edits(weight) for weight in weights]
    try:
        yield
    finally:
        edits_after = [_n_edits(weight) for weight in weights]
        # A model that rescales its own weights must keep the flag that says so.
        if edits_after == edits_before:
            for table, saved in zip(tables, saved_tables):
                _remove_new_keys(table, saved)
                table.update(saved)
            # A hook that the model gave itself goes with the flag that recorded it.
            for table, saved in zip(hook_tables, saved_hooks):
                _remove_new_keys(table, saved)


def _remove_new_keys(table: dict, saved: dict) -> None:
    """Delete from ``table`` each key that its earlier copy, ``saved``, does not have."""
    for key in table.keys() - saved.keys():
        del table[key]


def tensors_in(value: object) -> list[Tensor]:
    """Return all the tensors in a value, in order, however it is nested.

    Modules return a tensor, a tuple or a ``ModelOutput``, by architecture and by version.
    """
    if is_tensor(value):
        return [value]
    if isinstance(value, Mapping):
        value = list(value.values())
    tensors = []
    if isinstance(value, list | tuple):
        for item in value:
            tensors.extend(tensors_in(item))
    return tensors
