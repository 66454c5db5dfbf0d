"""A site is one tensor of a forward pass. These functions say what part it plays in its block."""

from __future__ import annotations

from dataclasses import dataclass, field

from ._probe._anatomy import Anatomy, Block, Port


@dataclass(frozen=True)
class Site:
    """One tensor of a forward pass: a module's input or output, in one of its calls."""

    path: str
    capture: str  # "input" or "output"
    layer: int
    call: int | None = None  # which run of the module in a pass; None until it is chosen
    columns: range | None = None  # of the last axis, where one matrix holds several branches
    expert: int | None = None  # whose hidden units are read, if the module is a mixture
    name: str = field(default="", compare=False)  # if its neurons do not go by the path

    @property
    def label(self) -> str:
        """The text before the index in the labels of this site's neurons: its name, or its path."""
        return self.name or self.path

    @property
    def port(self) -> Port:
        """The module's path, the side and the columns at which a hook reads this site."""
        return Port(self.path, self.capture, self.columns)


def mlp_input(block: Block | None, layer: int) -> Site | None:
    """Return the site of the input of a block's MLP, numbered as ``layer``.

    It is None if there is no block, if that has no MLP, or if no hook can read the MLP's input.
    """
    if block is None or block.mlp is None:
        return None
    port = block.mlp.ports["mlp_in"]
    if not isinstance(port, Port):
        return None
    return Site(port.path, port.capture, layer, call=0)


def after_nonlinearity(anatomy: Anatomy, site: Site) -> Site | None:
    """Return the ``mlp_post`` of a site that is an ``mlp_pre``; None for any other site.

    Those are an MLP's hidden units after and before the nonlinearity. The result is None too if
    ``anatomy``, which a probe found, has no module at which to read the former.
    """
    block = anatomy.block_of(site.path)
    if block is None or block.mlp is None or block.mlp.ports["mlp_pre"] != site.port:
        return None
    port = block.mlp.ports["mlp_post"]
    if not isinstance(port, Port):
        return None
    return Site(port.path, port.capture, site.layer, call=site.call)


def takes_both_signs(anatomy: Anatomy, site: Site) -> bool:
    """Say whether later layers read a site's negative values as they read its positive ones.

    A nonlinearity flattens them, so that is not so for ``mlp_pre`` or an ungated ``mlp_post``.
    """
    block = anatomy.block_of(site.path)
    if block is None:
        return False
    is_the_stream = site.path == block.path or "hook_resid" in site.label
    if is_the_stream:
        return True
    if block.mlp is None:
        return False
    if site.expert is not None:
        return block.mlp.gated
    signed_ports = [block.mlp.ports["mlp_in"], block.mlp.ports["mlp_out"]]
    if block.mlp.gated:
        signed_ports.append(block.mlp.ports["mlp_post"])
    if site.path in anatomy.hook_paths.values():  # a hook's two sides are one tensor
        return any(isinstance(port, Port) and port.path == site.path for port in signed_ports)
    return site.port in signed_ports
