"""The records of a probe: tensors, where their elements belong, and the calls of modules."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from torch import Tensor
    from torch.nn import Module


class Places(NamedTuple):
    """For each element of a tensor, a label that says which input and position it belongs to.

    The positions of one input are the cells of a frame, such as its tokens or its grid of patches.
    A label is ``1 + row_in_the_batch * n_cells + cell``.
    """

    labels: Tensor  # broadcasts to its tensor; of size 1 along each axis where it is constant
    frame: tuple[int, ...]  # the shape of the sequence or map whose cells are counted


class Seen(NamedTuple):
    """What a probe saw at one side of a module."""

    shape: tuple[int, ...]
    places: Places | None  # None if they could not be followed


class Kind(Enum):
    """The part that an operation plays in a network."""

    COPY = auto()  # its parent's values, perhaps in another shape or dtype
    PROJECTION = auto()  # a dense layer, or a convolution of size 1
    CONVOLUTION = auto()
    DEPTHWISE = auto()  # a convolution of each channel by itself
    ATTENTION = auto()
    OTHER = auto()


# The kinds that apply learned weights, and so count as layers.
WEIGHTED = (Kind.PROJECTION, Kind.CONVOLUTION, Kind.DEPTHWISE)


@dataclass(eq=False)
class Node:
    """A tensor that depends on the model's input. It holds none of the tensor's values."""

    name: str  # of the operation that made it
    kind: Kind
    parents: list[Node]  # those of the operation's arguments that also depend on the input
    shape: tuple[int, ...]
    places: Places | None
    is_float: bool = True
    has_weights: bool = False  # the operation also took a parameter, such as a bias
    columns: range | None = None  # of its parent's last axis, if it is a slice of that
    depth: int = 0  # the most weighted operations between the input and it
    order: int = 0  # how many nodes were made before it

    @property
    def size(self) -> int:
        """The number of elements in the tensor that this node stands for."""
        return math.prod(self.shape)

    @property
    def original(self) -> Node:
        """The earliest node with these very values, back through copies, casts and reshapes."""
        node = self
        while node.kind is Kind.COPY:
            node = node.parents[0]
        return node


@dataclass(eq=False)
class Call:
    """One run of a module."""

    path: str
    module: Module
    inputs: list[Node]
    start: int  # its nodes are those from this order up to ``stop``
    n_earlier_operations: int  # of torch, in the whole pass, whether they made nodes or not
    stop: int = 0
    outputs: list[Node] = field(default_factory=list)
    n_inner_calls: int = 0  # at any depth within it
    # By side, "input" or "output": the first tensor there, which is the one that a site reads.
    nodes: dict[str, Node | None] = field(default_factory=dict)
    seen: dict[str, Seen] = field(default_factory=dict)

    def made(self, node: Node) -> bool:
        """Say whether the tensor that ``node`` stands for was made during this run of a module."""
        return self.start <= node.order < self.stop


class Scope(NamedTuple):
    """One call of a module, with all that happened within it, in order."""

    call: Call
    inner_calls: list[Call]
    nodes: list[Node]
