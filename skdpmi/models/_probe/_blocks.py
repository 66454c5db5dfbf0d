"""Find a model's repeated blocks in the graph of a probe, and whether each gives the stream."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from typing import TYPE_CHECKING

from ..._utils import require
from . import _operations as ops
from ._anatomy import Block, Mlp, Port
from ._graph import Recorder
from ._mlp import find_mlp
from ._nodes import WEIGHTED, Call, Kind, Node, Scope

if TYPE_CHECKING:
    from torch.nn import Module

# One reason why a block's output is not the stream. It completes the sentence of an error.
_SEVERAL_STREAMS = "the blocks hand several streams on, and not one"


def find_blocks(
    recorder: Recorder, modules: dict[str, Module], preferred: Collection[str]
) -> list[Block]:
    """Return the blocks of a recorded pass, in the order in which they ran.

    ``modules`` go by path. Where several have an MLP's tensor, a path in ``preferred`` is chosen.
    Each block has its ``path``, its ``mlp`` or None, and as ``residual`` the port at which the
    stream is read, or else a string that says why its output is not the stream.
    """
    scopes = _candidates(recorder, modules)
    mlps = {path: find_mlp(scope, preferred) for path, scope in scopes.items()}
    calls = [scopes[path].call for path in _choose_blocks(scopes, mlps)]
    next_calls = [*calls[1:], None]
    blocks: list[Block] = []
    for call, next_call in zip(calls, next_calls):
        # The last block has no next one to show that it gives several streams, so it inherits that.
        if blocks and blocks[-1].residual == _SEVERAL_STREAMS:
            residual: Port | str = _SEVERAL_STREAMS
        else:
            residual = _residual_port(call, next_call, recorder.nodes)
        blocks.append(Block(call.path, residual, mlps[call.path]))
    return blocks


def _candidates(recorder: Recorder, modules: dict[str, Module]) -> dict[str, Scope]:
    """Return, by path and in order, the first call of each module that might be a block.

    Such a module has two layers or more, and stands in a list of modules. A model without lists
    may have numbered attributes instead, such as ``block1`` and ``block2``.

    ``recorder`` holds the pass, and ``modules`` go by path. Each value has the ``call``, with the
    ``inner_calls`` and the ``nodes`` that were made within it.
    """
    nn = require("torch").nn
    list_types = (nn.ModuleList, nn.Sequential)
    listed: dict[str, Scope] = {}
    numbered: dict[str, Scope] = {}
    for number, call in enumerate(recorder.calls):
        nodes = recorder.nodes[call.start : call.stop]
        layers = [node for node in nodes if node.kind in WEIGHTED or node.kind is Kind.ATTENTION]
        if len(layers) < 2 or isinstance(call.module, list_types) or not call.outputs:
            continue
        inner_calls = recorder.calls[number + 1 : number + 1 + call.n_inner_calls]
        scope = Scope(call, inner_calls, nodes)
        if isinstance(modules.get(_parent(call.path)), list_types):
            listed.setdefault(call.path, scope)
        elif call.path[-1:].isdigit() and _has_skip_connection(nodes):
            numbered.setdefault(call.path, scope)
    return listed or numbered


def _choose_blocks(scopes: dict[str, Scope], mlps: dict[str, Mlp | None]) -> list[str]:
    """Return the paths of the blocks, among candidates whose scopes and MLPs go by path.

    The surest are chosen first: transformer layers, or else residual blocks, or else those with an
    MLP, or else all. Then come those of the same classes, and the residual ones in the same lists,
    as where layers that attend take turns with layers that do not. A scope is a candidate's first
    run, and its MLP is None if it has none.
    """
    residual = [path for path, scope in scopes.items() if _has_skip_connection(scope.nodes)]
    with_an_mlp = [path for path in scopes if mlps[path]]
    transformer_layers = [path for path in residual if mlps[path] and _attends(scopes[path])]
    surest = _innermost(transformer_layers or residual or with_an_mlp or list(scopes))

    classes = {type(scopes[path].call.module) for path in surest}
    lists = {_parent(path) for path in surest}
    chosen = []
    for path, scope in scopes.items():
        is_of_the_same_class = type(scope.call.module) in classes
        takes_turns = _parent(path) in lists and path in residual
        is_only_a_part = any(_lies_within(path, block) for block in surest)
        if (is_of_the_same_class or takes_turns) and not is_only_a_part:
            chosen.append(path)
    return _innermost(chosen)


def _parent(path: str) -> str:
    """Return the path of the module that holds the one at ``path``."""
    return path.rpartition(".")[0]


def _lies_within(path: str, outer: str) -> bool:
    """Say whether the module at ``path`` is a part of that at ``outer``."""
    return path.startswith(f"{outer}.")


def _innermost(paths: list[str]) -> list[str]:
    """Return those of the paths within which none of the others lies."""
    innermost = []
    for path in paths:
        if not any(_lies_within(other, path) for other in paths):
            innermost.append(path)
    return innermost


def _attends(scope: Scope) -> bool:
    """Say whether any attention ran within a call."""
    return any(node.kind is Kind.ATTENTION for node in scope.nodes)


def _has_skip_connection(nodes: Iterable[Node]) -> bool:
    """Say whether any of the nodes adds a tensor to one that has been through more layers."""
    for node in nodes:
        depths = {parent.depth for parent in node.parents if parent.shape == node.shape}
        if node.name in ops.ADDITIONS and len(depths) > 1:
            return True
    return False


def _residual_port(call: Call, next_call: Call | None, nodes: list[Node]) -> Port | str:
    """Return the port of a block's output if the model goes on with that, or else the reason.

    ``call`` is the block's run, and ``next_call`` is that of the next block, or None after the
    last. ``nodes`` are those of the whole pass, in order.
    """
    source = call.nodes["input"]
    output = call.nodes.get("output")
    if output is None:
        return "its first output does not depend on its input"
    stop = next_call.start if next_call else len(nodes)
    if source and _adds_up(nodes[call.stop : stop], source, output):
        return "its output is added to its input outside it, so the output is only an update"
    # Between two lists of blocks, anything may happen to the stream, such as a downsampling.
    if next_call is None or _parent(next_call.path) != _parent(call.path):
        return Port(call.path, "output")

    next_inputs = {node.original for node in next_call.inputs}
    outputs = {node.original for node in call.outputs if node.shape == output.shape}
    streams = [node for node in outputs & next_inputs if node.order >= call.start]
    if len(streams) > 1:
        return _SEVERAL_STREAMS
    if not any(_descends_from(node, output.original) for node in next_inputs):
        return "the next block does not get its output"
    return Port(call.path, "output")


def _adds_up(nodes: list[Node], source: Node, update: Node) -> bool:
    """Say whether any of the nodes adds ``source`` to something that comes from ``update``."""
    for node in nodes:
        if node.name not in ops.ADDITIONS:
            continue
        terms = {parent.original for parent in node.parents}
        if source.original in terms and _descends_from(node, update.original):
            return True
    return False


def _descends_from(node: Node, ancestor: Node) -> bool:
    """Say whether ``node`` is ``ancestor``, or was computed from it."""
    waiting = [node]
    visited = set()
    while waiting:
        current = waiting.pop()
        if current is ancestor:
            return True
        if current.order >= ancestor.order and current not in visited:
            visited.add(current)
            waiting.extend(current.parents)
    return False
