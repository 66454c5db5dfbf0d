"""Find the modules at which the tensors of a block's MLP, or mixture of experts, can be read."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection
from typing import NamedTuple

from . import _operations as ops
from ._anatomy import EXPERTS, MLP_ALIASES, Mlp, Port
from ._chains import Chain, elementwise_root, find_chains
from ._graph import is_dense
from ._nodes import Call, Kind, Node, Scope

# Why an alias cannot be read. Each of these completes the sentence of an error.
_NO_MODULE = "no module takes or gives just that tensor"
_NO_MIXTURE_MODULE = "no single module holds its experts and their router"
_NO_HIDDEN_LAYER = (
    "it is a mixture of experts, which has no single hidden layer. site='experts' gives each "
    "expert's hidden units, and 'mlp_in' and 'mlp_out' the whole mixture's input and output"
)


class _Candidate(NamedTuple):
    """A port that has a wanted tensor. The least candidate is the best, so the order matters."""

    is_not_preferred: bool
    is_not_the_projection: bool
    is_on_the_other_side: bool
    definition_order: int  # of its module within the block
    port: Port


def find_mlp(block: Scope, preferred: Collection[str]) -> Mlp | None:
    """Return where a block's MLP can be read; None if it has no MLP.

    Of several modules that have the same tensor, one whose path is in ``preferred`` is chosen.
    ``block`` is one recorded run of a module. The result says whether the MLP is ``gated`` or
    ``convolutional``. Its ``ports`` give for each alias, such as "mlp_post", a module's path and
    side, or else a string that says why it cannot be read.
    """
    chains = find_chains(block)
    routing = _routing_choice(block)
    if routing is not None:
        ports = _mixture_ports(block, routing, chains)
        return Mlp(ports, gated=_experts_are_gated(block, routing))
    if not chains:
        return None
    if len(chains) > 1:
        ends = [_find_port(block, chain.down, "output") for chain in chains]
        paths = ", ".join(port.path for port in ends if port)
        return Mlp(dict.fromkeys(MLP_ALIASES, f"it has {len(chains)} MLPs, which end at {paths}"))
    (chain,) = chains
    found = {
        "mlp_in": _find_port(block, chain.source, "input", preferred, chain.ups),
        "mlp_pre": _preactivation_port(block, chain, preferred),
        "mlp_post": _find_port(block, chain.hidden, "input", preferred, [chain.down]),
        "mlp_out": _find_port(block, chain.down, "output", preferred, [chain.down]),
    }
    return Mlp(
        ports={alias: port or _NO_MODULE for alias, port in found.items()},
        gated=chain.is_gated,
        convolutional=ops.is_convolution(chain.down.name),
    )


def _preactivation_port(block: Scope, chain: Chain, preferred: Collection[str]) -> Port | None:
    """Return where to read what enters a chain's nonlinearity; None if there is no one place.

    ``chain`` is the MLP within ``block``, and a module whose path is in ``preferred`` is chosen
    first. The port has a module's path and side, and ``columns`` if the gate is only a part of that
    tensor.
    """
    if len(chain.preactivations) > 1:
        return None
    (preactivation,) = chain.preactivations
    port = _find_port(block, preactivation, "output", preferred, chain.ups)
    gate = preactivation.original
    if port or gate.columns is None:
        return port
    # One matrix holds both branches, and no module is given the gate alone.
    both_branches = gate.parents[0]
    port = _find_port(block, both_branches, "output", preferred, chain.ups)
    if port is None:
        return None
    call = next(call for call in block.inner_calls if call.path == port.path)
    if call.seen[port.capture].shape[-1] != both_branches.shape[-1]:
        return None  # it was reshaped before it was split, so the columns are not the module's
    return port._replace(columns=gate.columns)


def _find_port(
    block: Scope,
    node: Node,
    side: str,
    preferred: Collection[str] = (),
    projections: Collection[Node] = (),
) -> Port | None:
    """Return a port in the block that has the values of ``node``, at a module that runs once.

    It is None if there is none. Of several, the best has its path in ``preferred``, or else is the
    layer that gave one of the ``projections``, or else has the tensor at the wanted ``side``.

    A port is a module's path with a side, which is "input" or "output".
    """
    prefix = f"{block.call.path}."
    n_runs = Counter(call.path for call in block.inner_calls)
    definition_order = {}
    for order, (name, _) in enumerate(block.call.module.named_modules()):
        definition_order[prefix + name] = order

    candidates = []
    for call in block.inner_calls:
        if n_runs[call.path] > 1 or not call.path.startswith(prefix):
            continue
        for capture, held in call.nodes.items():
            if held is None or held.original is not node.original:
                continue
            candidate = _Candidate(
                is_not_preferred=call.path not in preferred,
                is_not_the_projection=not _is_the_layer_of(call, projections),
                is_on_the_other_side=capture != side,
                definition_order=definition_order.get(call.path, 0),
                port=Port(call.path, capture),
            )
            candidates.append(candidate)
    return min(candidates).port if candidates else None


def _is_the_layer_of(call: Call, projections: Collection[Node]) -> bool:
    """Say whether a call is of a dense or convolutional layer that gave one of ``projections``."""
    is_a_layer = is_dense(call.module) or hasattr(call.module, "kernel_size")
    output = call.nodes.get("output")
    return is_a_layer and output is not None and output.original in projections


def _routing_choice(block: Scope) -> Node | None:
    """Return the node at which a router chooses its experts; None if the block has no router.

    That is the first choice among scores that something uses, unless it serves the attention.
    """
    used: set[Node] = set()
    for node in block.nodes:
        used.update(node.parents)
    last_attention = max((node.order for node in block.nodes if _is_attention(node)), default=0)
    for node in block.nodes:
        is_a_choice = node.name in ops.CHOICES and not node.is_float and node.parents[0].is_float
        if is_a_choice and node in used and node.order > last_attention:
            return node
    return None


def _is_attention(node: Node) -> bool:
    """Say whether a node is attention, and not the product that weighs the experts' outputs."""
    has_heads = node.name in ops.ATTENTION or len(node.shape) > 3
    return node.kind is Kind.ATTENTION and has_heads


def _mixture_ports(block: Scope, routing: Node, chains: list[Chain]) -> dict[str, Port | str]:
    """Return, by alias, where to read a block's mixture of experts, or why it cannot be read.

    ``routing`` is the node of its router's choice, and ``chains`` are all the MLPs in the block.
    The keys are such as "mlp_in", and each value is a module's path and side, or a string with the
    reason.
    """
    ports: dict[str, Port | str] = {
        "mlp_in": _NO_MIXTURE_MODULE,
        "mlp_pre": _NO_HIDDEN_LAYER,
        "mlp_post": _NO_HIDDEN_LAYER,
        "mlp_out": _NO_MIXTURE_MODULE,
        EXPERTS: _NO_MIXTURE_MODULE,
    }
    for call in block.inner_calls:  # an outer module comes before those within it
        if not (call.made(routing) and _is_only_a_branch(call, block)):
            continue
        ports["mlp_in"] = Port(call.path, "input")
        ports[EXPERTS] = Port(call.path, "input")
        if all(call.made(chain.down) for chain in chains):
            ports["mlp_out"] = Port(call.path, "output")
        else:
            ports["mlp_out"] = f"{call.path} holds its routed experts, but not its shared one"
        break
    return ports


def _is_only_a_branch(call: Call, block: Scope) -> bool:
    """Say whether a call keeps its input's size, and neither attends nor adds its input back.

    ``call`` is the run of a module within ``block``, whose nodes are searched.
    """
    source = call.nodes["input"]
    result = call.nodes.get("output")
    if source is None or result is None or source.size != result.size:
        return False
    for node in block.nodes:
        if not call.made(node):
            continue
        takes_the_input = any(parent.original is source.original for parent in node.parents)
        if _is_attention(node) or (node.name in ops.ADDITIONS and takes_the_input):
            return False
    return True


def _experts_are_gated(block: Scope, routing: Node) -> bool:
    """Say whether a projection after the ``routing`` gets the product of two separate branches.

    ``routing`` is the node at which the router in ``block`` chooses its experts.
    """
    for node in block.nodes:
        if node.kind is not Kind.PROJECTION or node.order <= routing.order:
            continue
        hidden = node.parents[0].original
        factors = hidden.parents
        has_equal_shapes = all(factor.shape == hidden.shape for factor in factors)
        if hidden.name == "mul" and len(factors) == 2 and has_equal_shapes:
            # A nonlinearity that is written out, as x * sigmoid(x), has one root for both.
            return elementwise_root(factors[0]) is not elementwise_root(factors[1])
    return False
