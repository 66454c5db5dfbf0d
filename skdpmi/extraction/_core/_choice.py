"""Which sites of a model are read, and which of their neurons."""

from __future__ import annotations

import warnings
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np
import pandas as pd

from ..._utils import NEURON, SiteRecord, like
from ...models import (
    Site,
    default_site,
    missing_weights,
    mlp_input,
    resolve_sites,
    takes_both_signs,
)
from ._runner import Runner, Tap

if TYPE_CHECKING:
    from torch import Tensor

# The most missing weights that a message names.
N_LISTED_WEIGHTS = 4


@dataclass(frozen=True, eq=False)
class Choice:
    """The sites and neurons to read in one model. Each ``with_`` method returns a new choice.

    The first ``n_chosen`` sites hold the neurons that the user asked for. Any later ones are read
    only in support, as when they describe a layer's inputs. A site is known by its index in
    ``sites``, which is also that of its tap and of its tensor.
    """

    runner: Runner
    sites: tuple[Site, ...]
    n_chosen: int
    # For each chosen site, the index of the site that describes its inputs. Empty until asked for.
    describing: tuple[int, ...] = ()
    # For each chosen site, the neurons that were asked for by name, ascending. Empty if none were.
    named: tuple[np.ndarray, ...] = ()

    @classmethod
    def of(cls, runner: Runner) -> Self:
        """Return the choice that the runner's options ``site`` and ``layers`` make."""
        names = _site_names(runner)
        if isinstance(names, str):
            names = [names]
        sites = resolve_sites(runner.model, runner.anatomy, list(names), runner.options)
        sites = _with_each_expert(runner, sites)
        _check_weights(runner, sites)
        return cls.at(runner, sites)

    @classmethod
    def at(cls, runner: Runner, sites: Sequence[Site]) -> Self:
        """Return the choice of just these sites, whatever the runner's options name."""
        return cls(runner, tuple(sites), n_chosen=len(sites))

    def with_neurons(self, names: Iterable[str]) -> Self:
        """Return the choice of only these neurons or latents, by label or ``<layer>:<index>``."""
        labels = [record["label"] for record in self.records()]
        indices_by_site = defaultdict(set)
        for name in names:
            site, index = self._find_neuron(name, labels)
            indices_by_site[site].add(index)
        if not indices_by_site:
            raise ValueError("Name at least one neuron.")
        kept = sorted(indices_by_site)
        return type(self)(
            self.runner,
            sites=tuple(self.sites[site] for site in kept),
            n_chosen=len(kept),
            named=tuple(np.array(sorted(indices_by_site[site])) for site in kept),
        )

    def _find_neuron(self, name: str, labels: list[str]) -> tuple[int, int]:
        """Return the indices of a neuron's site and of the neuron. ``labels`` are the sites'.

        ``name`` is ``<site's label>:<index>`` or ``<layer>:<index>``. The first index counts among
        the choice's sites, and the second among that site's neurons.
        """
        place, _, index = str(name).rpartition(":")
        place = place.removesuffix(".latent")
        matches = []
        for number, site in enumerate(self.sites):
            if place in (labels[number], site.label, str(site.layer)):
                matches.append(number)
        if len(matches) != 1 or not index.isdecimal():
            raise ValueError(
                f"No single neuron at site={self.site_names()!r} is called {name!r}. Its "
                f"neurons run from {labels[0]}:0, or {self.sites[0].layer}:0, to those of "
                f"{labels[-1]}."
            )
        return matches[0], int(index)

    def with_sites(self, sites: Iterable[Site]) -> Self:
        """Return a choice that also reads ``sites`` in support. None is read twice.

        The new sites are put after the present ones, and their neurons do not count as chosen.
        """
        all_sites = list(self.sites)
        known = {_with_call(site) for site in self.sites}
        for site in sites:
            if _with_call(site) not in known:
                known.add(_with_call(site))
                all_sites.append(site)
        return replace(self, sites=tuple(all_sites))

    def with_describing_sites(self) -> Self:
        """Return a choice that also reads what describes the inputs of each chosen site.

        That is the input of the site's MLP, or else the site itself. The result's ``describing``
        holds its index among the ``sites``, for each chosen site.
        """
        describing_sites = [self._describing_site(site) for site in range(self.n_chosen)]
        wider = self.with_sites(describing_sites)
        return replace(wider, describing=tuple(wider.index_of(site) for site in describing_sites))

    def _describing_site(self, index: int) -> Site:
        """Return the input of a site's MLP, if it has the same positions, or else the site.

        ``index`` is that of the site among the choice's ``sites``.
        """
        site, tap = self.sites[index], self.taps[index]
        block = self.runner.anatomy.block_of(site.path)
        if block is None or block.path == site.path:
            return site
        mlp_site = mlp_input(block, site.layer)
        if mlp_site is None:
            return site
        try:
            mlp_tap = self.runner.tap(mlp_site)
        except ValueError:  # it cannot be read
            return site
        if mlp_tap.grid == tap.grid or self.runner.options.pooling is not None:
            return mlp_site
        return site

    def index_of(self, site: Site) -> int:
        """Return the index of ``site`` among the choice's ``sites``, which is also its tap's."""
        return [_with_call(known) for known in self.sites].index(_with_call(site))

    @cached_property
    def taps(self) -> tuple[Tap, ...]:
        """Return each site's tap, which holds its measured width, axis of neurons and grid."""
        return self.runner.taps(self.sites)

    @property
    def chosen_taps(self) -> tuple[Tap, ...]:
        """Return the taps of the sites that the user asked for, without those read in support."""
        return self.taps[: self.n_chosen]

    def records(self) -> list[SiteRecord]:
        """Return a dict for each site that is read, with its label, path, layer, width and more."""
        return [self.runner.record(tap) for tap in self.taps]

    def site_names(self) -> str | list[str]:
        """Return the option ``site`` as it was given, or else the default for this model."""
        return _site_names(self.runner)

    def takes_both_signs(self) -> list[bool]:
        """Return, for each site, whether its negative values mean as much as its positive ones."""
        return [takes_both_signs(self.runner.anatomy, site) for site in self.sites]

    def neurons(self, site: int, width: int) -> np.ndarray:
        """Return the ascending indices to keep of the ``width`` neurons or latents of a site.

        ``site`` is its index among the chosen sites. Those kept are the ones that the user named,
        or a random sample of ``neurons_per_layer``, or else all. A random sample is the same for
        all sites of one width.
        """
        if self.named:
            largest = self.named[site][-1]
            if largest >= width:
                name = f"{self.sites[site].label}:{largest}"
                raise ValueError(f"No single neuron is called {name}: the last is {width - 1}.")
            return self.named[site]
        options = self.runner.options
        if options.neurons_per_layer is None or options.neurons_per_layer >= width:
            return np.arange(width)
        rng = np.random.default_rng([options.random_state, width])
        return np.sort(rng.permutation(width)[: options.neurons_per_layer])

    def keep_neurons(self, site: int, tensor: Tensor) -> Tensor:
        """Return the columns to keep of a site's ``tensor``, of shape (n_rows, width).

        ``site`` is its index among the chosen sites. The result is (n_rows, n_kept), with the
        neurons that were named or sampled, or else all.
        """
        kept = self.neurons(site, tensor.shape[1])
        if len(kept) == tensor.shape[1]:
            return tensor
        return tensor[:, like(kept, tensor)]

    def labels(self) -> pd.Index:
        """Return the labels ``<site>:<index>`` of all neurons that are kept, site after site."""
        labels = []
        for site, tap in enumerate(self.chosen_taps):
            labels += [f"{tap.site.label}:{index}" for index in self.neurons(site, tap.width)]
        return pd.Index(labels, name=NEURON)


def _site_names(runner: Runner) -> str | list[str]:
    """Return the option ``site`` as it was given, or else the default for the runner's model."""
    return runner.options.site or default_site(runner.anatomy, runner.options)


def _with_call(site: Site) -> Site:
    """Return the site with its call spelled out, since no call and the first are the same."""
    return replace(site, call=site.call or 0)


def _with_each_expert(runner: Runner, sites: list[Site]) -> list[Site]:
    """Return ``sites`` with one site for each expert in place of each mixture of experts.

    A site stands for a mixture if its ``expert`` is not None. The others stay as they are.
    """
    mixtures = runner.mixtures_at(sites)
    expanded = []
    for site in sites:
        if site.expert is None:
            expanded.append(site)
            continue
        for expert in range(mixtures[site.path].n_experts):
            expanded.append(replace(site, expert=expert, name=f"{site.label}.experts.{expert}"))
    return expanded


def _check_weights(runner: Runner, sites: list[Site]) -> None:
    """Refuse a checkpoint that lacks weights in a block or before a site, and name any others."""
    missing = missing_weights(runner.model)
    if not missing:
        return
    earlier = _modules_up_to(runner, sites)
    needed = []
    for name in missing:
        module_path = name.rpartition(".")[0]
        if module_path in earlier or runner.anatomy.block_of(name):
            needed.append(name)
    if needed:
        raise ValueError(
            f"The checkpoint {runner.options.model} is missing weights, which would be random: "
            f"{_listed(needed)}. Check that its keys have no prefix, and belong to this "
            "configuration."
        )
    warnings.warn(
        f"The checkpoint is missing {_listed(missing)}. They are random, but come after the sites.",
        stacklevel=2,
    )


def _modules_up_to(runner: Runner, sites: list[Site]) -> set[str]:
    """Return the paths of the modules that a pass enters, up to the last within any site."""
    entered = [path for path, side in runner.anatomy.seen if side == "input"]
    site_paths = tuple(site.path for site in sites)
    within_sites = [index for index, path in enumerate(entered) if path.startswith(site_paths)]
    return set(entered[: max(within_sites, default=0) + 1])


def _listed(names: Sequence[str]) -> str:
    """Return the first few names with commas between them, and a count of the others."""
    text = ", ".join(names[:N_LISTED_WEIGHTS])
    if len(names) > N_LISTED_WEIGHTS:
        text += f" and {len(names) - N_LISTED_WEIGHTS} more"
    return text
