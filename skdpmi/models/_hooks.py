"""Read sites during one forward pass, which ends as soon as all have been read."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from functools import partial
from typing import TYPE_CHECKING

from ._evaluation import PassFinished, evaluating, tensors_in
from ._probe._experts import Routed, watching_experts
from ._sites import Site

if TYPE_CHECKING:
    from torch import Tensor
    from torch.nn import Module


def capture(
    model: Module,
    sites: Sequence[Site],
    forward: Callable[[], object],
    select: Callable[[int, Tensor], Tensor],
) -> list[Tensor]:
    """Run the model by calling ``forward``, and return what ``select`` took of each site.

    The results are in the order of ``sites``, each of which must name its ``call``: which run of
    its module to read, counted from 0. ``select(index_of_the_site, tensor)`` runs inside the hook,
    and must copy what it takes, because a later layer may work in place. The pass is cut short once
    every site has been read.
    """
    taken: dict[int, Tensor] = {}  # by the index of the site
    n_calls: Counter[int] = Counter()  # so far, by the index of the site
    experts: dict[str, dict[int, int]] = defaultdict(dict)  # by mixture, then by that index

    def receive(index: int, tensor: Tensor) -> None:
        """Take the tensor of ``sites[index]`` if this is its call, and stop once all are in."""
        if n_calls[index] == sites[index].call:
            taken[index] = select(index, tensor)
        n_calls[index] += 1
        if len(taken) == len(sites):
            raise PassFinished

    def receive_experts(path: str, routed: Routed) -> None:
        """Hand on, for each site in the mixture at ``path``, its expert's units in ``routed``."""
        for index, expert in experts[path].items():
            receive(index, routed.of(expert))

    with evaluating(model) as stack:
        for index, site in enumerate(sites):
            if site.expert is None:
                stack.enter_context(_attach_hook(model, site, partial(receive, index)))
            else:
                experts[site.path][index] = site.expert
        for path in experts:
            stack.enter_context(watching_experts(model, path, partial(receive_experts, path)))
        forward()
    missed = [site.path for index, site in enumerate(sites) if index not in taken]
    if missed:
        raise ValueError(f"{missed[0]} ran for the first input but not for a later one.")
    return [taken[index] for index in range(len(sites))]


def _attach_hook(
    model: Module, site: Site, receive: Callable[[Tensor], None]
) -> AbstractContextManager[object]:
    """Give ``receive`` a site's tensor at each call; return a context that removes the hook."""

    def read(value: object) -> None:
        """Hand on the site's columns of the first tensor in a module's input or output."""
        tensor = tensors_in(value)[0]
        if site.columns:
            tensor = tensor[..., site.columns.start : site.columns.stop : site.columns.step]
        receive(tensor)

    module = model.get_submodule(site.path)
    if site.capture == "input":
        return module.register_forward_pre_hook(
            lambda _, args, kwargs: read((args, kwargs)), with_kwargs=True
        )
    return module.register_forward_hook(lambda _, args, output: read(output))


def routings(
    model: Module, paths: Sequence[str], forward: Callable[[], object]
) -> dict[str, Routed]:
    """Run the model by calling ``forward``; return, by path, what each mixture's experts gave.

    ``paths`` are those of mixtures of experts. Each result has ``n_experts``, the shape of the
    ``positions``, and in ``hidden``, by expert, the flat indices of its tokens and its units on
    those.
    """
    routed_by_path: dict[str, Routed] = {}

    def receive(path: str, routed: Routed) -> None:
        """Keep what the experts at ``path`` computed, and end the pass if all mixtures are in."""
        routed_by_path[path] = routed
        if len(routed_by_path) == len(paths):
            raise PassFinished

    with evaluating(model) as stack:
        for path in paths:
            stack.enter_context(watching_experts(model, path, partial(receive, path)))
        forward()
    return routed_by_path
