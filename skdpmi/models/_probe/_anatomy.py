"""What a probe shows of a model: its blocks, their MLPs, and the tensors at every module."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from ._nodes import Seen

# The names by which users ask for an MLP's tensors, in the order in which those are computed.
MLP_ALIASES = ("mlp_in", "mlp_pre", "mlp_post", "mlp_out")
# The name for the hidden units of each expert in a mixture.
EXPERTS = "experts"


class Port(NamedTuple):
    """A place at which a hook can read a tensor: one side of a module, or some columns of it."""

    path: str
    capture: str  # "input" or "output"
    columns: range | None = None  # of the last axis


@dataclass(frozen=True)
class Mlp:
    """A block's MLP, or its mixture of experts."""

    ports: dict[str, Port | str]  # by alias: where to read it, or else why it cannot be read
    gated: bool = False  # each neuron is the product of two projections
    convolutional: bool = False  # its projections are convolutions of size 1


@dataclass(frozen=True)
class Block:
    """One of a model's repeated layers."""

    path: str
    residual: Port | str  # where to read the stream, or else why its output is not the stream
    mlp: Mlp | None

    def holds(self, path: str) -> bool:
        """Say whether the module at the dotted ``path`` is this block, or lies within it."""
        return path == self.path or path.startswith(f"{self.path}.")


@dataclass(frozen=True)
class Anatomy:
    """The findings of one probe. It holds no module, so it does not keep its model alive."""

    root: str  # the path of the tower that ran; empty for the whole model
    probe_shape: tuple[int, ...]  # of the batch that it was given
    blocks: list[Block]  # in the order in which they ran
    seen: dict[tuple[str, str], list[Seen]]  # by path and side, for each call
    hook_paths: dict[str, str]  # the paths behind a TransformerLens model's hook names
    n_positions: int | None  # that its table of positions has room for
    rewires: bool  # it replaces its own modules to suit its input
    failure: str | None  # what ended the pass early

    def block_of(self, path: str) -> Block | None:
        """Return the block that holds the module at ``path``; None if it lies outside them all."""
        for block in self.blocks:
            if block.holds(path):
                return block
        return None
