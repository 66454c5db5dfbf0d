"""The one hook mechanism: read sites during a forward pass, and leave the model as found."""

import threading
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

from .._optional import is_tensor, require
from ._sites import Site

# Hooks are the model's, so threads that share a model take turns.
_LOCKS: WeakKeyDictionary[Any, threading.RLock] = WeakKeyDictionary()


class _Finished(Exception):
    """Ends a forward pass that has nothing more to give."""


@contextmanager
def _evaluating(model: Any) -> Iterator[ExitStack]:
    """Evaluation mode without gradients. Hooks entered on the stack are removed afterwards."""
    with _LOCKS.setdefault(model, threading.RLock()), ExitStack() as stack:
        for module in model.modules():
            stack.callback(setattr, module, "training", module.training)
            module.training = False
        stack.enter_context(require("torch").no_grad())
        with suppress(_Finished):
            yield stack


def _first_tensor(value: Any) -> Any:
    """Blocks return a tensor, a tuple or a ``ModelOutput``, by architecture and by version."""
    if is_tensor(value):
        return value
    items = value.values() if isinstance(value, Mapping) else value
    found = map(_first_tensor, items) if isinstance(value, Mapping | list | tuple) else ()
    return next((tensor for tensor in found if tensor is not None), None)


def _attach(model: Any, site: Site, receive: Callable[[Any], None]) -> Any:
    module = model.get_submodule(site.path)
    if site.capture == "input":
        return module.register_forward_pre_hook(
            lambda _, args, kwargs: receive(_first_tensor((args, kwargs))), with_kwargs=True
        )
    return module.register_forward_hook(lambda _, args, output: receive(_first_tensor(output)))


def capture(
    model: Any, sites: Sequence[Site], forward: Callable[[], Any], select: Callable[[int, Any], Any]
) -> list[Any]:
    """Run ``forward`` until every site's call has happened; return what ``select`` took of each.

    ``select(index, tensor)`` runs inside the hook and must copy: a later layer may work in place.
    """
    taken: dict[int, Any] = {}
    calls: Counter[int] = Counter()

    def receive(index: int, tensor: Any) -> None:
        if calls[index] == sites[index].call:
            taken[index] = select(index, tensor)
        calls[index] += 1
        if len(taken) == len(sites):
            raise _Finished

    with _evaluating(model) as stack:
        for index, site in enumerate(sites):
            stack.enter_context(_attach(model, site, partial(receive, index)))
        forward()
    if missed := [site.path for index, site in enumerate(sites) if index not in taken]:
        raise ValueError(f"{missed[0]} ran for the first input but not for a later one.")
    return [taken[index] for index in range(len(sites))]


def trace(model: Any, sites: Sequence[Site], forward: Callable[[], Any]) -> list[list[tuple]]:
    """The tensor's shape in every call of each site, stopping once no site can run again."""
    shapes: list[list[tuple]] = [[] for _ in sites]
    waiting = _successors(model, sites)

    def record(index: int, tensor: Any) -> None:
        shapes[index].append(() if tensor is None else tuple(tensor.shape))

    def arrive(module: Any, _: Any) -> None:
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


def _successors(model: Any, sites: Sequence[Site]) -> set[Any]:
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
