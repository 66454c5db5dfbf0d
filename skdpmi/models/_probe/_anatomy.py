"""What one probe shows of a model: its blocks, their MLPs, and the tensors at every module."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from ..._utils import is_tensor, require
from .._evaluation import evaluating
from . import _operations as ops
from ._graph import Recorder
from ._mlp import Mlp, Port, Scope, find_mlp
from ._nodes import WEIGHTED, Call, Kind, Node, Seen
from ._places import fresh

if TYPE_CHECKING:
    from torch import Tensor
    from torch.nn import Module

_SEVERAL_STREAMS = "the blocks hand several streams on, and not one"


@dataclass(frozen=True)
class Block:
    path: str
    residual: Port | str  # or else why its output is not the stream
    mlp: Mlp | None

    def holds(self, path: str) -> bool:
        return f"{path}.".startswith(f"{self.path}.")


@dataclass(frozen=True)
class Anatomy:
    """It holds no module, so it does not keep its model alive."""

    root: str  # the tower that ran
    probe_shape: tuple[int, ...]
    blocks: list[Block]
    seen: dict[tuple[str, str], list[Seen]]  # by path and side, for each call
    hook_paths: dict[str, str]  # the modules behind a TransformerLens model's hook names
    n_positions: int | None  # that its table of positions has room for
    rewires: bool  # it replaces its own modules to suit its input
    failure: str | None  # what ended the pass early

    def block_of(self, path: str) -> Block | None:
        return next((block for block in self.blocks if block.holds(path)), None)


class Probe(NamedTuple):
    """A batch of inputs, and how to give it to a tower."""

    batch: Tensor
    channel_axis: int | None  # None if every element may be a position of its own
    run: Callable[[Module, Tensor], object]


class _PositionRecorder(Recorder):
    """Also notes each table that is read at consecutive rows, one for each token."""

    def __init__(self, n_inputs: int, length: int) -> None:
        super().__init__(n_inputs)
        self.length = length
        self.limits: list[int] = []

    def looked_up(self, table: Tensor, index: object, result: Tensor) -> None:
        is_learned = isinstance(table, require("torch").nn.Parameter) and table.ndim == 2
        if not (is_learned and is_tensor(index) and index.ndim in (1, 2) and index.numel()):
            return
        rows = index.reshape(-1, index.shape[-1])[0, : self.length].long()
        if len(rows) == self.length > 2 and bool((rows.diff() == 1).all()):
            self.limits.append(len(table) - int(rows[0]))


def survey(model: Module, root: str, probe: Probe) -> Anatomy:
    """Run the tower at ``root`` once."""
    recorder = _PositionRecorder(len(probe.batch), probe.batch.shape[-1])
    recorder.begin(probe.batch, fresh(probe.batch.shape, probe.channel_axis))
    tower, failure, rewires = model.get_submodule(root), None, False
    modules = dict(tower.named_modules(prefix=root))
    try:
        with evaluating(model), recorder.recording(modules):
            probe.run(tower, probe.batch)
            rewires = list(tower.modules()) != list(modules.values())
    except Exception as error:  # the sites that ran before it can still be read
        failure = f"{type(error).__name__}: {' '.join(str(error).split())[:300]}"
    seen = defaultdict(list)
    for call in recorder.calls:
        for side, tensor in call.seen.items():
            seen[call.path, side].append(tensor)
    hook_paths = _hook_paths(model, modules)
    blocks = [] if failure else _blocks(recorder, modules, set(hook_paths.values()))
    limit = min(recorder.limits, default=None)
    shape = tuple(probe.batch.shape)
    return Anatomy(root, shape, blocks, dict(seen), hook_paths, limit, rewires, failure)


def _hook_paths(model: Module, modules: dict[str, Module]) -> dict[str, str]:
    paths = {module: path for path, module in modules.items()}
    hooks = getattr(model, "hook_dict", {})
    return {name: paths[hook] for name, hook in hooks.items() if hook in paths}


def _blocks(recorder: Recorder, modules: dict[str, Module], preferred: set[str]) -> list[Block]:
    scopes = _candidates(recorder, modules)
    mlps = {path: find_mlp(scope, preferred) for path, scope in scopes.items()}
    chosen = [scopes[path] for path in _choose(scopes, mlps)]
    blocks: list[Block] = []
    for scope, after in zip(chosen, [*(later.call for later in chosen[1:]), None]):
        stream = _stream(scope.call, after, recorder.nodes)
        if blocks and blocks[-1].residual == _SEVERAL_STREAMS:  # the last has no next to show it
            stream = _SEVERAL_STREAMS
        blocks.append(Block(scope.call.path, stream, mlps[scope.call.path]))
    return blocks


def _candidates(recorder: Recorder, modules: dict[str, Module]) -> dict[str, Scope]:
    """The first call of each module that stands in a list, in the order in which they ran.

    A model without lists may have numbered attributes instead, such as ``block1`` and ``block2``.
    """
    nn = require("torch").nn
    lists = nn.ModuleList | nn.Sequential
    listed: dict[str, Scope] = {}
    numbered: dict[str, Scope] = {}
    for number, call in enumerate(recorder.calls):
        nodes = recorder.nodes[call.start : call.stop]
        n_layers = sum(node.kind in WEIGHTED or node.kind is Kind.ATTENTION for node in nodes)
        if n_layers < 2 or isinstance(call.module, lists) or not call.outputs:
            continue
        scope = Scope(call, recorder.calls[number + 1 : number + 1 + call.n_calls], nodes)
        if isinstance(modules.get(_parent(call.path)), lists):
            listed.setdefault(call.path, scope)
        elif call.path[-1:].isdigit() and _has_skip(nodes):
            numbered.setdefault(call.path, scope)
    return listed or numbered


def _choose(scopes: dict[str, Scope], mlps: dict[str, Mlp | None]) -> list[str]:
    """Transformer layers, or else residual blocks, with those that take turns with them."""
    residual = [path for path, scope in scopes.items() if _has_skip(scope.nodes)]
    attending = [
        path
        for path in residual
        if mlps[path] and any(node.kind is Kind.ATTENTION for node in scopes[path].nodes)
    ]
    seeds = _innermost(attending or residual or [path for path in scopes if mlps[path]] or scopes)
    classes = {type(scopes[path].call.module) for path in seeds}
    lists = {_parent(path) for path in seeds}
    alike = [
        path
        for path, scope in scopes.items()
        if type(scope.call.module) in classes or (_parent(path) in lists and path in residual)
    ]
    inside_a_seed = tuple(f"{path}." for path in seeds)
    return _innermost([path for path in alike if not path.startswith(inside_a_seed)])


def _parent(path: str) -> str:
    return path.rpartition(".")[0]


def _innermost(paths: Collection[str]) -> list[str]:
    return [path for path in paths if not any(other.startswith(f"{path}.") for other in paths)]


def _has_skip(nodes: Iterable[Node]) -> bool:
    """Whether a tensor is added to one that has been through more layers."""
    for node in nodes:
        depths = {parent.depth for parent in node.parents if parent.shape == node.shape}
        if node.name in ops.ADDITIONS and len(depths) > 1:
            return True
    return False


def _stream(call: Call, after: Call | None, nodes: list[Node]) -> Port | str:
    """The block's output, if that is what the model goes on with."""
    source, output = call.nodes["input"], call.nodes.get("output")
    if output is None:
        return "its first output does not depend on its input"
    for node in nodes[call.stop : after.start if after else None]:
        added = {parent.original for parent in node.parents if node.name in ops.ADDITIONS}
        if source and source.original in added and _descends(node, output.original):
            return "its output is added to its input outside it, so the output is only an update"
    if after is None or _parent(after.path) != _parent(call.path):
        return Port(call.path, "output")
    given = {node.original for node in after.inputs}
    streams = {node.original for node in call.outputs if node.shape == output.shape}
    if len({node for node in streams & given if node.order >= call.start}) > 1:
        return _SEVERAL_STREAMS
    if not any(_descends(node, output.original) for node in given):
        return "the next block does not get its output"
    return Port(call.path, "output")


def _descends(node: Node, ancestor: Node) -> bool:
    waiting, visited = [node], set()
    while waiting:
        node = waiting.pop()
        if node is ancestor:
            return True
        if node.order >= ancestor.order and node not in visited:
            visited.add(node)
            waiting += node.parents
    return False
