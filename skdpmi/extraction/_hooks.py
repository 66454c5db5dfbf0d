"""The one hook mechanism: read sites during a forward pass, and leave the model as found."""

from __future__ import annotations

import threading
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from functools import partial
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from .._optional import is_tensor, require
from ._sites import Site

if TYPE_CHECKING:
    from torch import Tensor
    from torch.nn import Module

# Hooks are the model's, so threads that share a model take turns.
_LOCKS: WeakKeyDictionary[Module, threading.RLock] = WeakKeyDictionary()


class _Finished(Exception):
    """Ends a forward pass that has nothing more to give."""


@contextmanager
def _evaluating(model: Module) -> Iterator[ExitStack]:
    """Evaluation mode without gradients. Hooks entered on the stack are removed afterwards."""
    with _LOCKS.setdefault(model, threading.RLock()), ExitStack() as stack:
        for module in model.modules():
            stack.callback(setattr, module, "training", module.training)
            module.training = False
        stack.enter_context(require("torch").no_grad())
        with suppress(_Finished):
            yield stack


def _first_tensor(value: object) -> Tensor | None:
    """Blocks return a tensor, a tuple or a ``ModelOutput``, by architecture and by version."""
    if is_tensor(value):
        return value
    if isinstance(value, Mapping):
        value = list(value.values())
    if not isinstance(value, list | tuple):
        return None
    found = map(_first_tensor, value)
    return next((tensor for tensor in found if tensor is not None), None)


def _attach(
    model: Module, site: Site, receive: Callable[[Tensor], None]
) -> AbstractContextManager[object]:
    module = model.get_submodule(site.path)
    if site.capture == "input":
        return module.register_forward_pre_hook(
            lambda _, args, kwargs: receive(_first_tensor((args, kwargs))), with_kwargs=True
        )
    return module.register_forward_hook(lambda _, args, output: receive(_first_tensor(output)))


def capture(
    model: Module,
    sites: Sequence[Site],
    forward: Callable[[], None],
    select: Callable[[int, Tensor], Tensor],
) -> list[Tensor]:
    """Run ``forward`` until every site's call has happened; return what ``select`` took of each.

    ``select(index, tensor)`` runs inside the hook and must copy: a later layer may work in place.
    """
    taken: dict[int, Tensor] = {}
    calls: Counter[int] = Counter()

    def receive(index: int, tensor: Tensor) -> None:
        if calls[index] == sites[index].call:
            taken[index] = select(index, tensor)
        calls[index] += 1
        if len(taken) == len(sites):
            raise _Finished

    with _evaluating(model) as stack:
        for index, site in enumerate(sites):
            stack.enter_context(_attach(model, site, partial(receive, index)))
        forward()
    missed = [site.path for index, site in enumerate(sites) if index not in taken]
    if missed:
        raise ValueError(f"{missed[0]} ran for the first input but not for a later one.")
    return [taken[index] for index in range(len(sites))]


def trace(model: Module, sites: Sequence[Site], forward: Callable[[], None]) -> list[list[tuple]]:
    """The tensor's shape in every call of each site, stopping once no site can run again."""
    shapes: list[list[tuple]] = [[] for _ in sites]
    waiting = _successors(model, sites)

    def record(index: int, tensor: Tensor) -> None:
        shapes[index].append(() if tensor is None else tuple(tensor.shape))

    def arrive(module: Module, _: object) -> None:
        waiting.discard(module)
        if not waiting and all(shapes):
            raise _Finished

    with _evaluating(model) as stack:
        for index, site in enumerate(sites):
            stack.enter_context(_attach(model, site, partial(record, index)))
        for module in waiting:
            stack.enter_context(module.register_forward_pre_hook(arrive, prepend=True))
        forward()
    return shapes


def _successors(model: Module, sites: Sequence[Site]) -> set[Module]:
    """For each site, the next block in a list that holds it; nothing if any site has none."""
    nn = require("torch").nn
    uses = Counter(module for _, module in model.named_modules(remove_duplicate=False))
    successors = set()
    for site in sites:
        module, successor = model, None
        for name in site.path.split("."):
            parent, module = module, getattr(module, name)
            if isinstance(parent, nn.ModuleList | nn.Sequential) and parent[-1] is not module:
                successor = parent[list(parent).index(module) + 1]
        if successor is None or uses[module] > 1 or (site.call or 0) != 0:
            return set()
        successors.add(successor)
    return successors


def choose_call(site: Site, shapes: list[tuple]) -> int:
    """Which of a site's calls to read; never a guess among several."""
    if not shapes:
        raise ValueError(f"{site.path} does not run in the forward pass. Choose another site.")
    if site.call is None and len(shapes) == 1:
        return 0
    if site.call is None or not -len(shapes) <= site.call < len(shapes):
        calls = ", ".join(f"call={i} has shape {shape}" for i, shape in enumerate(shapes[:12]))
        raise ValueError(f"{site.path} runs {len(shapes)} times in a pass. Choose one: {calls}.")
    return site.call % len(shapes)
