"""Run a model for inference, and leave it as it was found."""

from __future__ import annotations

import sys
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from operator import attrgetter
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from .._utils import require

if TYPE_CHECKING:
    from torch.nn import Module

# Hooks are the model's, so threads that share a model take turns.
_LOCKS: WeakKeyDictionary[Module, threading.RLock] = WeakKeyDictionary()
_MEMBERS = ("_modules", "_parameters", "_buffers")
_HOOKS = ("_forward_hooks", "_forward_pre_hooks")


class PassFinished(Exception):
    """Ends a forward pass that has nothing more to give."""


@contextmanager
def evaluating(model: Module) -> Iterator[ExitStack]:
    """Evaluation mode without gradients. Hooks entered on the stack are removed afterwards."""
    torch = require("torch")
    with _LOCKS.setdefault(model, threading.RLock()), ExitStack() as stack:
        stack.enter_context(_restoring(model))
        for module in model.modules():
            stack.callback(setattr, module, "training", module.training)
            module.training = False
        stack.enter_context(torch.no_grad())
        stack.enter_context(uncompiled())
        with suppress(PassFinished):
            yield stack


def uncompiled() -> AbstractContextManager[object]:
    """Compiled code would skip the hooks that it has not seen."""
    if "torch._dynamo" not in sys.modules:
        return nullcontext()
    return require("torch").compiler.set_stance("force_eager")


@contextmanager
def _restoring(model: Module) -> Iterator[None]:
    """Undo what a pass does to the modules, as when a short text switches sparse attention off."""
    attributes = [vars(module) for module in model.modules()]
    members = [own[name] for own in attributes for name in _MEMBERS if type(own.get(name)) is dict]
    hooks = [(own[name], set(own[name])) for own in attributes for name in _HOOKS if name in own]
    saved = [(table, dict(table)) for table in attributes + members]
    weights = [weight for weight in model.parameters() if not weight.is_inference()]
    versions = list(map(attrgetter("_version"), weights))
    try:
        yield
    finally:
        # A model that rescales its own weights must keep the flag that says so.
        if versions == list(map(attrgetter("_version"), weights)):
            for table, before in saved:
                for name in table.keys() - before.keys():
                    del table[name]
                table.update(before)
            # A hook that the model gave itself goes with the flag that recorded it.
            for table, known in hooks:
                for handle in table.keys() - known:
                    del table[handle]
