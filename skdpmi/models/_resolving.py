"""Turn the names that users give to sites into the tensors that a probe has found."""

from __future__ import annotations

import difflib
import re
from collections.abc import Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from numbers import Integral
from typing import TYPE_CHECKING

import numpy as np

from .._utils import Layers
from ._options import ModelOptions
from ._probe._anatomy import EXPERTS, MLP_ALIASES, Anatomy, Block, Port
from ._probe._nodes import Seen
from ._sites import Site

if TYPE_CHECKING:
    from torch.nn import Module

# The names of sites that mean the same in every architecture.
ALIASES = (*MLP_ALIASES, "residual", EXPERTS)
# What torch.compile puts in the paths within a module. Labels leave it out.
_COMPILED = "._orig_mod"
# What torch.compile and DataParallel put in a path that a user may have copied.
_WRAPPERS = r"^(_orig_mod\.|module\.)+|\._orig_mod"
# An error lists at most so many paths.
_MAX_PATHS_SHOWN = 16
# And at most so many calls of one module.
_MAX_CALLS_SHOWN = 12


def default_site(anatomy: Anatomy, options: ModelOptions) -> str:
    """Return the alias of the neurons that the model uses, in the layers that were chosen.

    That is ``mlp_pre`` in plain MLPs, and ``mlp_post`` if any is gated, since ``mlp_pre`` is then
    only the gate. It is ``residual`` unless all are dense MLPs in which that alias can be read.
    ``anatomy`` holds the blocks that a probe found, and ``options.layers`` chooses among them.
    """
    if options.layers is None or not anatomy.blocks:
        blocks = [block for block in anatomy.blocks if block.mlp]
    else:
        layers = _check_layers(options.layers, range(len(anatomy.blocks)), "the default")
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
    """Return the sites that ``names`` give, name by name, and in the order of ``options.layers``.

    A name is an alias, a module's path or a glob. ``anatomy`` holds the blocks that a probe of
    ``model`` found. Each site has a module's ``path``, the side to ``capture`` and a ``layer``. Its
    ``call`` is that of ``options``, which may be None.
    """
    sites: list[Site] = []
    for name in names:
        if name in ALIASES:
            sites += _sites_of_alias(anatomy, name, options)
        else:
            sites += _sites_of_pattern(model, anatomy, name, options)
    if len(set(sites)) < len(sites):
        raise ValueError(f"The sites {names} name one tensor twice.")
    # Where both sides of a module are read, the output keeps the module's name.
    output_labels = {site.label for site in sites if site.capture == "output"}
    for index, site in enumerate(sites):
        if site.capture == "input" and site.label in output_labels and site.expert is None:
            sites[index] = replace(site, name=f"{site.label}.input")
    return sites


def _sites_of_alias(anatomy: Anatomy, alias: str, options: ModelOptions) -> list[Site]:
    """Return an alias's site in each chosen block, or raise ValueError where it cannot be read.

    ``alias`` is a name such as "mlp_post". ``options.layers`` holds indices into
    ``anatomy.blocks``, or is None for every block that has such a part.
    """
    if anatomy.failure:
        raise _probe_error(anatomy)
    if not anatomy.blocks:
        raise ValueError(
            f"site={alias!r} needs repeated blocks, and this model has none. "
            f"Name a module, such as: {_list_paths(anatomy, within=anatomy.root)}."
        )
    ports = [_port_of_alias(block, alias) for block in anatomy.blocks]
    if options.layers is not None:
        layers = _check_layers(options.layers, range(len(ports)), f"site={alias!r}")
    else:
        # Blocks that only attend or only mix are passed over. If all do, the first is refused.
        layers = [layer for layer, port in enumerate(ports) if port is not None] or [0]
    hook_names = {path: name for name, path in anatomy.hook_paths.items()}
    sites = []
    for layer in layers:
        port = ports[layer]
        if not isinstance(port, Port):
            raise _alias_error(anatomy, alias, layer, ports)
        site = Site(
            path=port.path,
            capture=port.capture,
            layer=layer,
            call=options.call,
            columns=port.columns,
            # One site stands for all experts, until a pass has shown how many there are.
            expert=0 if alias == EXPERTS else None,
            name=hook_names.get(port.path) or port.path.replace(_COMPILED, ""),
        )
        sites.append(site)
    return sites


def _port_of_alias(block: Block, alias: str) -> Port | str | None:
    """Return where a block's alias is read, or why it cannot be; None if it has no such part.

    ``alias`` is a name such as "mlp_post" or "residual". A port holds a module's path and side, and
    a reason is a string.
    """
    if alias == "residual":
        return block.residual
    if block.mlp is None:
        return None
    return block.mlp.ports.get(alias)


def _alias_error(
    anatomy: Anatomy, alias: str, layer: int, ports: list[Port | str | None]
) -> ValueError:
    """Return the error for an alias that cannot be read in the block with the index ``layer``.

    ``ports`` has an entry for each block: where the alias is read, a string that says why it cannot
    be, or None if the block has no such part.
    """
    block = anatomy.blocks[layer]
    missing_part = "routed experts" if alias == EXPERTS else "dense MLP"
    reason = ports[layer] or f"it has no {missing_part}"
    message = f"site={alias!r} cannot be read in layer {layer} ({block.path}): {reason}."
    readable = [str(other) for other, port in enumerate(ports) if isinstance(port, Port)]
    if readable:
        message += f" It can be read in the layers {','.join(readable)}."
    choice = "a module" if alias == "residual" else "site='residual', or a module"
    message += f" Otherwise choose {choice} such as: {_list_paths(anatomy, within=block.path)}."
    return ValueError(message)


def _list_paths(anatomy: Anatomy, within: str) -> str:
    """Return, joined by commas, the paths of the first modules that ran ``within`` a path."""
    ran = dict.fromkeys(path for path, _ in anatomy.seen)
    paths = [path for path in ran if path and path.startswith(within)]
    return ", ".join(paths[:_MAX_PATHS_SHOWN])


def _probe_error(anatomy: Anatomy) -> ValueError:
    """Return the error for a model that failed when it was probed."""
    return ValueError(
        f"The model failed on a first batch of shape {anatomy.probe_shape}. Check that it takes "
        f"such inputs. The cause: {anatomy.failure}"
    )


def _sites_of_pattern(
    model: Module, anatomy: Anatomy, pattern: str, options: ModelOptions
) -> list[Site]:
    """Return a site for each module that matches a path or a glob, in the chosen layers.

    ``options`` gives the ``layers``, the side to ``capture`` and the ``call``. A site's layer is
    the index of its block in ``anatomy`` or, if any match lies outside the blocks, its rank among
    the matches.
    """
    paths = _paths_by_name(model, anatomy)
    base_prefix = getattr(model, "base_model_prefix", "")
    names = _matching_names(list(paths), pattern, base_prefix=base_prefix, root=anatomy.root)
    blocks = [anatomy.block_of(paths[name]) for name in names]
    layers = [anatomy.blocks.index(block) for block in blocks if block]
    # If any module lies outside the blocks, each one's layer is its rank among the matches.
    if len(layers) < len(names):
        layers = list(range(len(names)))
    sites = []
    for name, layer in zip(names, layers):
        sites.append(Site(paths[name], options.capture, layer, call=options.call, name=name))
    if options.layers is None:
        return sites
    chosen = []
    for layer in _check_layers(options.layers, sorted(set(layers)), f"site={pattern!r}"):
        chosen += [site for site in sites if site.layer == layer]
    return chosen


def _paths_by_name(model: Module, anatomy: Anatomy) -> dict[str, str]:
    """Return the real path of each module in the tower, by each name that users know it by.

    The tower is the part of ``model`` at ``anatomy.root``. A name is a path without the marks of
    ``torch.compile``, or the name of a hook of TransformerLens.
    """
    tower = model.get_submodule(anatomy.root)
    paths = {}
    for path, _ in tower.named_modules(prefix=anatomy.root):
        if path and not path.endswith("_orig_mod"):  # its wrapper already has that name
            paths[path.replace(_COMPILED, "")] = path
    return paths | anatomy.hook_paths


def _matching_names(names: list[str], pattern: str, *, base_prefix: str, root: str) -> list[str]:
    """Return those of the modules' names that match a pattern, or raise ValueError if none does.

    The pattern may leave out the tower's path, ``root``. It may also leave out the
    ``base_prefix`` that a model with a head has (``transformer``), or carry one too many.
    """
    variants = (
        pattern,
        f"{base_prefix}.{pattern}",
        pattern.removeprefix(f"{base_prefix}."),
        f"{root}.{pattern}",
        re.sub(_WRAPPERS, "", pattern),
    )
    for variant in variants:
        matches = [name for name in names if _matches_level_by_level(name, variant)]
        if matches:
            return matches
    # Only as a last resort may a star span several levels, as in "*.c_fc".
    matches = [name for name in names if fnmatchcase(name, pattern)]
    if matches:
        return matches
    nearest = difflib.get_close_matches(pattern, [*ALIASES, *names], n=4, cutoff=0)
    raise ValueError(
        f"No module matches site={pattern!r}. The nearest names are: {', '.join(nearest)}."
    )


def _matches_level_by_level(name: str, pattern: str) -> bool:
    """Say whether a dotted name matches a glob in which ``*`` stays within one level."""
    levels = name.split(".")
    patterns = pattern.split(".")
    if len(levels) != len(patterns):
        return False
    return all(fnmatchcase(level, glob) for level, glob in zip(levels, patterns))


def _check_layers(layers: Layers, available: Sequence[int], purpose: str) -> list[int]:
    """Return the user's ``layers`` as distinct members of ``available``, or raise ValueError.

    ``available`` lists the numbers of the layers that there are, in ascending order. ``layers`` is
    one number or several, and a negative one counts from the end. ``purpose`` names the site in the
    error.
    """
    wanted: list = list(layers) if np.iterable(layers) else [layers]
    valid = [*available, *range(-len(available), 0)]
    if not wanted or not all(isinstance(layer, Integral) and layer in valid for layer in wanted):
        raise ValueError(
            f"layers must be block indices from {available[0]} to {available[-1]} for {purpose}; "
            f"got {layers!r}."
        )
    resolved = [available[layer] if layer < 0 else int(layer) for layer in wanted]
    return list(dict.fromkeys(resolved))


def choose_call(anatomy: Anatomy, site: Site) -> tuple[int, Seen]:
    """Return which run of a site's module to read, counted from 0, and what the probe saw there.

    If the module runs several times and the site does not say which, ValueError lists the runs. A
    negative ``site.call`` counts from the end. What was seen is the tensor's ``shape``, and its
    ``places``: labels of each element's input and position, or None.
    """
    calls = anatomy.seen.get((site.path, site.capture))
    if not calls:
        if anatomy.failure:
            raise _probe_error(anatomy)
        remedy = "Choose another site."
        if site.path in anatomy.hook_paths.values():
            remedy = "Switch it on in the model, or choose another site."
        raise ValueError(f"{site.label} does not run in the forward pass. {remedy}")
    if site.call is None and len(calls) == 1:
        return 0, calls[0]
    if site.call is None or not -len(calls) <= site.call < len(calls):
        shown = calls[:_MAX_CALLS_SHOWN]
        choices = [f"call={number} has shape {seen.shape}" for number, seen in enumerate(shown)]
        raise ValueError(
            f"{site.label} runs {len(calls)} times in a pass. Choose one: {', '.join(choices)}."
        )
    return site.call % len(calls), calls[site.call]
