"""The one hook mechanism: read sites during a forward pass, and leave the model as found."""

from __future__ import annotations

import sys
import threading
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from functools import partial
from operator import attrgetter
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from .._optional import require
from ._experts import Routed, watching_experts
from ._graph import tensors_in

if TYPE_CHECKING:
    from torch import Tensor
    from torch.nn import Module

    from ._sites import Site

# Hooks are the model's, so threads that share a model take turns.
_LOCKS: WeakKeyDictionary[Module, threading.RLock] = WeakKeyDictionary()
_MEMBERS = ("_modules", "_parameters", "_buffers")
_HOOKS = ("_forward_hooks", "_forward_pre_hooks")


class _Finished(Exception):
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
        if "torch._dynamo" in sys.modules:  # compiled code would skip hooks that it has not seen
            stack.enter_context(torch.compiler.set_stance("force_eager"))
        with suppress(_Finished):
            yield stack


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


def _attach(
    model: Module, site: Site, receive: Callable[[Tensor], None]
) -> AbstractContextManager[object]:
    module = model.get_submodule(site.path)

    def read(value: object) -> None:
        tensor, columns = tensors_in(value)[0], site.columns
        receive(tensor[..., columns.start : columns.stop : columns.step] if columns else tensor)

    if site.capture == "input":
        return module.register_forward_pre_hook(
            lambda _, args, kwargs: read((args, kwargs)), with_kwargs=True
        )
    return module.register_forward_hook(lambda _, args, output: read(output))


def capture(
    model: Module,
    sites: Sequence[Site],
    forward: Callable[[], object],
    select: Callable[[int, Tensor], Tensor],
) -> list[Tensor]:
    """Run ``forward`` until every site's call has happened; return what ``select`` took of each.

    ``select(index, tensor)`` runs inside the hook and must copy: a later layer may work in place.
    """
    taken: dict[int, Tensor] = {}
    calls: Counter[int] = Counter()
    experts: dict[str, dict[int, int]] = defaultdict(dict)  # by mixture and by the site's index

    def receive(index: int, tensor: Tensor) -> None:
        if calls[index] == sites[index].call:
            taken[index] = select(index, tensor)
        calls[index] += 1
        if len(taken) == len(sites):
            raise _Finished

    def receive_experts(path: str, routed: Routed) -> None:
        for index, expert in experts[path].items():
            receive(index, routed.of(expert))

    with evaluating(model) as stack:
        for index, site in enumerate(sites):
            if site.expert is None:
                stack.enter_context(_attach(model, site, partial(receive, index)))
            else:
                experts[site.path][index] = site.expert
        for path in experts:
            stack.enter_context(watching_experts(model, path, partial(receive_experts, path)))
        forward()
    missed = [site.path for index, site in enumerate(sites) if index not in taken]
    if missed:
        raise ValueError(f"{missed[0]} ran for the first input but not for a later one.")
    return [taken[index] for index in range(len(sites))]


def routings(
    model: Module, paths: Sequence[str], forward: Callable[[], object]
) -> dict[str, Routed]:
    """What the experts of each mixture compute in one pass."""
    found: dict[str, Routed] = {}

    def receive(path: str, routed: Routed) -> None:
        found[path] = routed
        if len(found) == len(paths):
            raise _Finished

    with evaluating(model) as stack:
        for path in paths:
            stack.enter_context(watching_experts(model, path, partial(receive, path)))
        forward()
    return found
