"""Find the modules that a site names, from a model's structure rather than its names."""

from __future__ import annotations

import difflib
from collections.abc import Iterable
from dataclasses import dataclass
from fnmatch import fnmatchcase
from numbers import Integral
from typing import TYPE_CHECKING

import numpy as np

from .._optional import require
from .._typing import Layers

if TYPE_CHECKING:
    from torch.nn import Module

# Which of the MLP's projections (0 up, 1 down) an alias reads, and on which side.
_MLP_SITES = {
    "mlp_in": (0, "input"),
    "mlp_pre": (0, "output"),
    "mlp_post": (1, "input"),
    "mlp_out": (1, "output"),
}
ALIASES = (*_MLP_SITES, "residual")


@dataclass(frozen=True)
class Site:
    """One tensor of a forward pass: a module's input or output, in one of its calls."""

    path: str
    capture: str
    layer: int
    call: int | None = None


def find_blocks(model: Module, root: str = "") -> list[str]:
    """Paths of the repeated blocks below ``root``: transformer layers, or else residual blocks."""
    nn = require("torch").nn
    containers = (nn.ModuleList, nn.Sequential)
    listed = {
        f"{path}.{name}".lstrip("."): child
        for path, module in model.get_submodule(root).named_modules(prefix=root)
        if isinstance(module, containers)
        for name, child in module.named_children()
        if not isinstance(child, containers)
    }
    transformer = [
        path
        for path, block in listed.items()
        if any(map(_is_attention, block.modules())) and len(_mlp_linears(block, path)) > 1
    ]
    found = transformer or [
        path
        for path, block in listed.items()
        if sum(bool(_linear_shape(m)) or isinstance(m, nn.Conv2d) for m in block.modules()) > 1
    ]
    return [path for path in found if not any(other.startswith(f"{path}.") for other in found)]


def _is_attention(module: Module) -> bool:
    return type(module).__name__.lower().endswith(("attention", "attn"))


def _linear_shape(module: Module) -> tuple[int, int] | None:
    """(inputs, outputs) of a dense layer, including the transposed ``Conv1D`` of GPT-2."""
    if type(module).__name__ == "Conv1D":
        return tuple(module.weight.shape)
    return (module.in_features, module.out_features) if hasattr(module, "in_features") else None


def _mlp_linears(module: Module, path: str) -> list[tuple[str, tuple[int, int]]]:
    """The dense layers outside attention, in the order of their definition."""
    shape = _linear_shape(module)
    if shape:
        return [(path, shape)]
    if _is_attention(module):
        return []
    return [
        linear
        for name, child in module.named_children()
        for linear in _mlp_linears(child, f"{path}.{name}")
    ]


def find_mlp(model: Module, block: str) -> tuple[str, str] | None:
    """The paths of a block's up (or gate) projection and its down projection."""
    linears = _mlp_linears(model.get_submodule(block), block)
    if not 2 <= len(linears) <= 3:
        return None
    up, (width, hidden) = linears[0]
    downs = [
        path for path, shape in linears[1:] if shape in ((hidden, width), (hidden // 2, width))
    ]
    return (up, downs[-1]) if downs else None


def block_of(site: Site, blocks: list[str]) -> str | None:
    return next((block for block in blocks if f"{site.path}.".startswith(f"{block}.")), None)


def takes_both_signs(model: Module, site: Site, blocks: list[str]) -> bool:
    """Whether later layers read a site's negative values as they read its positive ones.

    A nonlinearity flattens them, so that is not so for ``mlp_pre`` or an ungated ``mlp_post``.
    """
    block = block_of(site, blocks)
    if block is None:
        return False
    if site.path == block:
        return True
    mlp = find_mlp(model, block)
    if mlp is None:
        return False
    up, down = mlp
    if (site.path, site.capture) == (down, "input"):
        shapes = dict(_mlp_linears(model.get_submodule(block), block))
        return len(shapes) == 3 or shapes[up][1] != shapes[down][0]  # a gate, or a fused one
    return (site.path, site.capture) in ((up, "input"), (down, "output"))


def resolve_sites(
    model: Module, root: str, site: str | list[str], layers: Layers, capture: str, call: int | None
) -> list[Site]:
    """Every site that ``site`` and ``layers`` name, in the order given."""
    blocks = find_blocks(model, root)
    sites: list[Site] = []
    for name in [site] if isinstance(site, str) else site:
        if name in ALIASES:
            found = [Site(*_alias(model, name, b), i, call) for i, b in enumerate(blocks)]
            if not found:
                raise ValueError(
                    f"site={name!r} needs repeated blocks, and this model has none. "
                    f"Name a module, such as: {', '.join(_paths(model, root)[:8])}."
                )
        else:
            paths = _match(model, root, name)
            found = [
                Site(p, capture, i, call) for p, i in zip(paths, _layer_indices(paths, blocks))
            ]
        sites += _in_layers(found, layers, name)
    paths = [found.path for found in sites]
    if len(set(paths)) < len(paths):
        raise ValueError(f"The sites {site} share a module, so their neurons would share labels.")
    return sites


def _alias(model: Module, alias: str, block: str) -> tuple[str, str]:
    if alias == "residual":
        return block, "output"
    mlp = find_mlp(model, block)
    if mlp is None:
        raise ValueError(
            f"site={alias!r} needs a dense MLP, and block {block} has none. Use site='residual' "
            "or a module path; `skdpmi layers MODEL` lists them."
        )
    projection, side = _MLP_SITES[alias]
    return mlp[projection], side


def _paths(model: Module, root: str) -> list[str]:
    return [path for path, _ in model.get_submodule(root).named_modules(prefix=root) if path]


def _match(model: Module, root: str, pattern: str) -> list[str]:
    """Modules that match part by part, so that ``*`` stays within one level of the path.

    A path may leave out the task model's prefix (``transformer.``), or carry one too many.
    """
    paths = _paths(model, root)
    prefix = getattr(model, "base_model_prefix", "")
    for attempt in (
        pattern,
        f"{prefix}.{pattern}",
        pattern.removeprefix(f"{prefix}."),
        f"{root}.{pattern}",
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


def _layer_indices(paths: list[str], blocks: list[str]) -> Iterable[int]:
    """Each module's block; if any lies outside the blocks, each one's rank among the matches."""
    inside = [[i for i, b in enumerate(blocks) if f"{path}.".startswith(f"{b}.")] for path in paths]
    return [found[0] for found in inside] if all(inside) else range(len(paths))


def _in_layers(sites: list[Site], layers: Layers, name: str) -> list[Site]:
    if layers is None:
        return sites
    wanted = list(layers) if np.iterable(layers) else [layers]
    available = sorted({site.layer for site in sites})
    valid = [*available, *range(-len(available), 0)]
    if not wanted or not all(isinstance(layer, Integral) and layer in valid for layer in wanted):
        raise ValueError(
            f"layers must be block indices from {available[0]} to {available[-1]} for "
            f"site={name!r}; got {layers!r}."
        )
    chosen = dict.fromkeys(available[layer] if layer < 0 else layer for layer in wanted)
    return [site for layer in chosen for site in sites if site.layer == layer]
