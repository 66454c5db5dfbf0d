"""Turn the names that users give to sites into the tensors that a probe has found."""

from __future__ import annotations

import difflib
import re
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from numbers import Integral
from typing import TYPE_CHECKING

import numpy as np

from ._options import ModelOptions
from ._probe._anatomy import Anatomy, Block
from ._probe._mlp import EXPERTS, MLP_ALIASES, Port
from ._probe._nodes import Seen

if TYPE_CHECKING:
    from torch.nn import Module

ALIASES = (*MLP_ALIASES, "residual", EXPERTS)


@dataclass(frozen=True)
class Site:
    """One tensor of a forward pass: a module's input or output, in one of its calls."""

    path: str
    capture: str
    layer: int
    call: int | None = None
    columns: range | None = None  # of the last axis, where one matrix holds several branches
    expert: int | None = None  # its hidden units, if the module is a mixture
    name: str = field(default="", compare=False)  # if its neurons do not go by the path

    @property
    def label(self) -> str:
        """What stands before the index in its neurons' labels."""
        return self.name or self.path

    @property
    def port(self) -> Port:
        return Port(self.path, self.capture, self.columns)


def default_site(anatomy: Anatomy, options: ModelOptions) -> str:
    """Return the alias of the neurons that the model uses, in the layers that were chosen.

    That is ``mlp_pre`` in plain MLPs, and ``mlp_post`` if any is gated, since ``mlp_pre`` is then
    only the gate. It is ``residual`` unless all are dense MLPs in which that alias can be read.
    """
    if options.layers is None or not anatomy.blocks:
        blocks = [block for block in anatomy.blocks if block.mlp]
    else:
        layers = _layers(options, range(len(anatomy.blocks)), "the default")
        blocks = [anatomy.blocks[layer] for layer in layers]
    mlps = [block.mlp for block in blocks if block.mlp and not block.mlp.convolutional]
    if not mlps or len(mlps) < len(blocks):
        return "residual"
    alias = "mlp_post" if any(mlp.gated for mlp in mlps) else "mlp_pre"
    if all(isinstance(mlp.ports[alias], Port) for mlp in mlps):
        return alias
    return "residual"


def resolve_sites(
    model: Module, anatomy: Anatomy, names: list[str], options: ModelOptions
) -> list[Site]:
    """Every site that ``names`` and the options' ``layers`` give, in that order."""
    sites: list[Site] = []
    for name in names:
        if name in ALIASES:
            sites += _aliased(anatomy, name, options)
        else:
            sites += _matched(model, anatomy, name, options)
    if len(set(sites)) < len(sites):
        raise ValueError(f"The sites {names} name one tensor twice.")
    # Where both sides of a module are read, the output keeps the module's name.
    outputs = {site.label for site in sites if site.capture == "output"}
    return [
        replace(site, name=f"{site.label}.input")
        if site.capture == "input" and site.label in outputs and site.expert is None
        else site
        for site in sites
    ]


def _aliased(anatomy: Anatomy, alias: str, options: ModelOptions) -> list[Site]:
    if anatomy.failure:
        raise probe_error(anatomy)
    if not anatomy.blocks:
        raise ValueError(
            f"site={alias!r} needs repeated blocks, and this model has none. "
            f"Name a module, such as: {_paths_within(anatomy, anatomy.root)}."
        )
    ports = [_port(block, alias) for block in anatomy.blocks]
    # Unless they are asked for, blocks that only attend or only mix are passed over.
    layers = [layer for layer, port in enumerate(ports) if port is not None] or [0]
    if options.layers is not None:
        layers = _layers(options, range(len(ports)), f"site={alias!r}")
    hook_names = {path: name for name, path in anatomy.hook_paths.items()}
    sites = []
    for layer in layers:
        port = ports[layer]
        if not isinstance(port, Port):
            raise _refusal(anatomy, alias, layer, ports)
        name = hook_names.get(port.path) or port.path.replace("._orig_mod", "")
        expert = 0 if alias == EXPERTS else None  # the reader counts them
        sites.append(Site(port.path, port.capture, layer, options.call, port.columns, expert, name))
    return sites


def _port(block: Block, alias: str) -> Port | str | None:
    if alias == "residual":
        return block.residual
    return block.mlp.ports.get(alias) if block.mlp else None


def _refusal(anatomy: Anatomy, alias: str, layer: int, ports: list[Port | str | None]) -> Exception:
    block = anatomy.blocks[layer]
    reason = ports[layer] or f"it has no {'routed experts' if alias == EXPERTS else 'dense MLP'}"
    others = [str(other) for other, port in enumerate(ports) if isinstance(port, Port)]
    elsewhere = f" It can be read in the layers {','.join(others)}." if others else ""
    choice = "a module" if alias == "residual" else "site='residual', or a module"
    return ValueError(
        f"site={alias!r} cannot be read in layer {layer} ({block.path}): {reason}.{elsewhere} "
        f"Otherwise choose {choice} such as: {_paths_within(anatomy, block.path)}."
    )


def _paths_within(anatomy: Anatomy, outer: str) -> str:
    ran = dict.fromkeys(path for path, _ in anatomy.seen)
    return ", ".join([path for path in ran if path and path.startswith(outer)][:16])


def probe_error(anatomy: Anatomy) -> ValueError:
    return ValueError(
        f"The model failed on a first batch of shape {anatomy.probe_shape}. Check that it takes "
        f"such inputs. The cause: {anatomy.failure}"
    )


def _matched(model: Module, anatomy: Anatomy, pattern: str, options: ModelOptions) -> list[Site]:
    tower = model.get_submodule(anatomy.root)
    paths = {
        path.replace("._orig_mod", ""): path
        for path, _ in tower.named_modules(prefix=anatomy.root)
        if path and not path.endswith("_orig_mod")
    }
    paths |= anatomy.hook_paths
    names = _match(list(paths), pattern, getattr(model, "base_model_prefix", ""), anatomy.root)
    blocks = [anatomy.block_of(paths[name]) for name in names]
    # If any module lies outside the blocks, each one's layer is its rank among the matches.
    indices = [anatomy.blocks.index(block) for block in blocks if block]
    if len(indices) < len(names):
        indices = list(range(len(names)))
    sites = [
        Site(paths[name], options.capture, layer, options.call, name=name)
        for name, layer in zip(names, indices)
    ]
    if options.layers is None:
        return sites
    chosen = _layers(options, sorted(set(indices)), f"site={pattern!r}")
    return [site for layer in chosen for site in sites if site.layer == layer]


def _match(paths: list[str], pattern: str, prefix: str, root: str) -> list[str]:
    """Modules that match part by part, so that ``*`` stays within one level of the path.

    A path may leave out the task model's prefix (``transformer.``), or carry one too many.
    """
    unwrapped = re.sub(r"^(_orig_mod\.|module\.)+|\._orig_mod", "", pattern)
    for attempt in (
        pattern,
        f"{prefix}.{pattern}",
        pattern.removeprefix(f"{prefix}."),
        f"{root}.{pattern}",
        unwrapped,
    ):
        wanted = attempt.split(".")
        found = [
            path
            for path in paths
            if path.count(".") == attempt.count(".")
            and all(map(fnmatchcase, path.split("."), wanted))
        ]
        if found:
            return found
    found = [path for path in paths if fnmatchcase(path, pattern)]  # as in "*.c_fc"
    if found:
        return found
    nearest = difflib.get_close_matches(pattern, [*ALIASES, *paths], n=4, cutoff=0)
    raise ValueError(
        f"No module matches site={pattern!r}. The nearest names are: {', '.join(nearest)}."
    )


def _layers(options: ModelOptions, available: list[int] | range, what: str) -> list[int]:
    layers = options.layers
    wanted: list = list(layers) if np.iterable(layers) else [layers]
    valid = [*available, *range(-len(available), 0)]
    if not wanted or not all(isinstance(layer, Integral) and layer in valid for layer in wanted):
        raise ValueError(
            f"layers must be block indices from {available[0]} to {available[-1]} for {what}; "
            f"got {layers!r}."
        )
    return list(dict.fromkeys(available[layer] if layer < 0 else int(layer) for layer in wanted))


def choose_call(anatomy: Anatomy, site: Site) -> tuple[int, Seen]:
    """Which call to read, and what the probe saw there; never a guess among several."""
    calls = anatomy.seen.get((site.path, site.capture))
    if not calls and anatomy.failure:
        raise probe_error(anatomy)
    if not calls:
        remedy = (
            "Switch it on in the model, or choose"
            if site.path in anatomy.hook_paths.values()
            else "Choose"
        )
        raise ValueError(f"{site.label} does not run in the forward pass. {remedy} another site.")
    if site.call is None and len(calls) == 1:
        return 0, calls[0]
    if site.call is None or not -len(calls) <= site.call < len(calls):
        shapes = ", ".join(f"call={i} has shape {seen.shape}" for i, seen in enumerate(calls[:12]))
        raise ValueError(f"{site.label} runs {len(calls)} times in a pass. Choose one: {shapes}.")
    return site.call % len(calls), calls[site.call]


def mlp_input(block: Block | None, layer: int) -> Site | None:
    """The input of a block's MLP, where it has one."""
    port = block.mlp.ports["mlp_in"] if block and block.mlp else None
    return Site(port.path, port.capture, layer, call=0) if isinstance(port, Port) else None


def after_nonlinearity(anatomy: Anatomy, site: Site) -> Site | None:
    """For a site at ``mlp_pre``, that of the same neurons at ``mlp_post``."""
    block = anatomy.block_of(site.path)
    if not (block and block.mlp and block.mlp.ports["mlp_pre"] == site.port):
        return None
    port = block.mlp.ports["mlp_post"]
    return Site(port.path, port.capture, site.layer, site.call) if isinstance(port, Port) else None


def takes_both_signs(anatomy: Anatomy, site: Site) -> bool:
    """Whether later layers read a site's negative values as they read its positive ones.

    A nonlinearity flattens them, so that is not so for ``mlp_pre`` or an ungated ``mlp_post``.
    """
    block = anatomy.block_of(site.path)
    if block is None:
        return False
    if site.path == block.path or "hook_resid" in site.label:
        return True
    if block.mlp is None:
        return False
    if site.expert is not None:
        return block.mlp.gated
    aliases = ["mlp_in", "mlp_out", *["mlp_post"] * block.mlp.gated]
    ports = [block.mlp.ports[alias] for alias in aliases]
    if site.path in anatomy.hook_paths.values():  # a hook's two sides are one tensor
        return any(isinstance(port, Port) and port.path == site.path for port in ports)
    return site.port in ports


def is_a_gate(anatomy: Anatomy, site: Site) -> bool:
    """Whether a site is only one of the two factors of its MLP's neurons."""
    block = anatomy.block_of(site.path)
    return bool(block and block.mlp and block.mlp.gated and block.mlp.ports["mlp_pre"] == site.port)
