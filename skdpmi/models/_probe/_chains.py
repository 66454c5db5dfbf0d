"""Find, in the graph of one block, the projections that form an MLP."""

from __future__ import annotations

from typing import NamedTuple

from . import _operations as ops
from ._nodes import Kind, Node, Scope

# All that may happen between an MLP's projections.
_WITHIN_AN_MLP = (
    ops.ARITHMETIC | ops.ACTIVATIONS | ops.CURVES | ops.LOCAL | ops.MOVES | {ops.KERNEL}
)
# The steps in which a nonlinearity may be written out.
_ELEMENTWISE = ops.ARITHMETIC | ops.ACTIVATIONS | ops.CURVES | {"pow", "clamp", "min"}


class Chain(NamedTuple):
    """One or two projections of one tensor, a nonlinearity, and a projection back."""

    ups: list[Node]  # in the order in which they ran
    preactivations: list[Node]  # for each nonlinearity, the tensor that it is applied to
    down: Node

    @property
    def source(self) -> Node:
        """The node of the MLP's input, which is projected up."""
        return self.ups[0].parents[0]

    @property
    def hidden(self) -> Node:
        """The node of the MLP's hidden units, which are projected down."""
        return self.down.parents[0]

    @property
    def is_gated(self) -> bool:
        """Whether two values go up for each that comes down, through one matrix or two."""
        return sum(up.size for up in self.ups) == 2 * self.hidden.size


class _Feeders(NamedTuple):
    """What leads to a projection, back to the projections before it. Both lists are in order."""

    ups: list[Node]
    between: list[Node]


def find_chains(block: Scope) -> list[Chain]:
    """Return each chain in a block that works on every position, as an MLP does.

    ``block`` is one recorded run of a module, with the nodes of its tensors. A chain has the nodes
    of one or two projections of one tensor (``ups``), of the input of each nonlinearity after them
    (``preactivations``), and of the projection back (``down``).
    """
    chains = []
    for node in block.nodes:
        if node.kind is Kind.PROJECTION:
            chain = _chain_ending_at(node, block)
            if chain and _covers_every_position(chain, block):
                chains.append(chain)
    return chains


def _covers_every_position(chain: Chain, block: Scope) -> bool:
    """Say whether a chain gives as many positions as its block does, or that is not known.

    A squeeze-excitation sees only a mean over positions, and a token mixer only one channel. The
    chain is a possible MLP within ``block``, which is one recorded run of a module.
    """
    stream = block.call.nodes.get("output")
    if stream is None or stream.places is None or chain.down.places is None:
        return True
    n_positions = stream.places.labels.count_nonzero()
    return bool(len(chain.down.places.labels.unique()) >= n_positions)


def _chain_ending_at(down: Node, block: Scope) -> Chain | None:
    """Return the chain whose last projection is ``down``; None if there is none in the block.

    A chain has the nodes of one or two projections of one tensor (``ups``), of the input of each
    nonlinearity after them (``preactivations``), and ``down`` itself.
    """
    feeders = _walk_back(down, block)
    if feeders is None:
        return None
    sources = {up.parents[0].original for up in feeders.ups}
    if len(sources) != 1 or len(feeders.ups) > 2:
        return None
    preactivations = _preactivations(feeders.between)
    if not preactivations:
        return None
    chain = Chain(feeders.ups, preactivations, down)
    if ops.is_convolution(down.name) and _is_a_bottleneck(chain, feeders.between):
        return None
    return chain


def _walk_back(down: Node, block: Scope) -> _Feeders | None:
    """Return what feeds the projection ``down``, back to the projections before it.

    The result has the nodes of those as ``ups``, and the nodes ``between``, both in the order in
    which they were made. It is None if the way leaves ``block``, which is one recorded run of a
    module, or passes an operation that has no place in an MLP.
    """
    ups: set[Node] = set()
    between: set[Node] = set()
    waiting = list(down.parents)
    while waiting:
        node = waiting.pop()
        is_a_mask = node.depth == 0 and not node.is_float
        if node in between or is_a_mask:
            continue
        if node.order < block.call.start:
            return None
        if node.kind is Kind.PROJECTION:
            ups.add(node)
        elif _may_be_within_an_mlp(node):
            between.add(node)
            waiting.extend(node.parents)
        else:
            return None
    return _Feeders(
        ups=sorted(ups, key=lambda node: node.order),
        between=sorted(between, key=lambda node: node.order),
    )


def _may_be_within_an_mlp(node: Node) -> bool:
    """Say whether a node's operation may stand between the projections of an MLP."""
    if node.kind is Kind.DEPTHWISE:
        # MLPs for images may have one. Along a sequence, it is what mixes the tokens.
        return node.name == "conv2d"
    return node.kind is Kind.COPY or node.name in _WITHIN_AN_MLP


def _is_a_bottleneck(chain: Chain, between: list[Node]) -> bool:
    """Say whether a chain of convolutions is a convolutional network's bottleneck, and no MLP.

    ``between`` holds the nodes between its projections.
    """
    widens_and_returns = chain.source.original.size == chain.down.size < chain.hidden.size
    has_batch_norm = any(node.name == "batch_norm" for node in between)
    mixes_positions = any(node.kind is Kind.DEPTHWISE for node in between)
    if has_batch_norm and mixes_positions:
        return True
    return len(chain.preactivations) > 1 or not widens_and_returns


def _preactivations(nodes: list[Node]) -> list[Node]:
    """Return the input of each nonlinearity among ``nodes``, once, even if it takes many steps."""
    by_root: dict[Node, Node] = {}
    for node in nodes:
        if node.name in ops.ACTIVATIONS or node.name == ops.KERNEL:
            argument = node.parents[0]
            by_root.setdefault(elementwise_root(argument), argument)
        elif node.name in ops.CURVES:  # its argument may be only a step, as in the tanh of a GELU
            root = elementwise_root(node)
            by_root.setdefault(root, root)
    return list(by_root.values())


def elementwise_root(node: Node) -> Node:
    """Return the earliest node of which ``node`` is a fixed function, element by element."""
    if node.kind is Kind.COPY:
        return elementwise_root(node.parents[0])
    if node.name not in _ELEMENTWISE or node.has_weights:
        return node
    roots = {elementwise_root(parent) for parent in node.parents}
    if len(roots) == 1:
        return roots.pop()
    return node
