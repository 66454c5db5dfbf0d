"""Record a forward pass: which modules ran, and which operation fed which."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import TYPE_CHECKING

from ..._utils import is_tensor, require
from . import _operations as ops
from ._nodes import WEIGHTED, Call, Kind, Node, Places, Seen
from ._places import MOVES, fitted, moved, projected_places, result_places

if TYPE_CHECKING:
    from torch import Tensor
    from torch.nn import Module


def tensors_in(value: object) -> list[Tensor]:
    """Blocks return a tensor, a tuple or a ``ModelOutput``, by architecture and by version."""
    if is_tensor(value):
        return [value]
    if isinstance(value, Mapping):
        value = list(value.values())
    if not isinstance(value, list | tuple):
        return []
    return [tensor for item in value for tensor in tensors_in(item)]


def is_dense(module: Module) -> bool:
    """A linear layer, also a transposed or quantised one, or one with an adapter around it."""
    sized = hasattr(module, "in_features") and hasattr(module, "out_features")
    weighted = hasattr(module, "weight") or hasattr(module, "qweight")
    return weighted and (sized or hasattr(module, "nf"))


class Recorder:
    """Builds the graph of whatever runs within ``recording``. It keeps no activation alive."""

    def __init__(self, n_inputs: int) -> None:
        self.n_inputs = n_inputs
        self.nodes: list[Node] = []
        self.calls: list[Call] = []
        self.running: list[Call] = []
        self._known = require("torch.utils.weak").WeakIdKeyDictionary()
        self._n_operations = 0
        self._dense: Call | None = None  # what happens within a dense layer is one projection

    @contextmanager
    def recording(self, modules: Mapping[str, Module]) -> Iterator[None]:
        torch, record = require("torch"), self._record

        class Mode(torch.overrides.TorchFunctionMode):  # type: ignore[name-defined]
            def __torch_function__(
                self, func: Callable, types: object, args: Sequence = (), kwargs: dict | None = None
            ) -> object:
                result = func(*args, **(kwargs or {}))
                record(func, args, kwargs or {}, result)
                return result

        with ExitStack() as stack:
            for path, module in modules.items():
                if isinstance(module, torch.jit.ScriptModule):  # it takes no hooks
                    continue
                enter = partial(self._enter, path)
                stack.enter_context(module.register_forward_pre_hook(enter, with_kwargs=True))
                stack.enter_context(module.register_forward_hook(self._leave, with_kwargs=True))
            stack.enter_context(Mode())
            yield

    def begin(self, tensor: Tensor, places: Places | None) -> None:
        """Make ``tensor`` the input."""
        self._add(tensor, Node("input", Kind.OTHER, [], tuple(tensor.shape), places))

    def node(self, tensor: Tensor) -> Node | None:
        return self._known.get(tensor)

    def looked_up(self, table: Tensor, index: object, result: Tensor) -> None:
        """Called when a tensor that does not come from the input is indexed."""

    def projected(self, source: Tensor, weights: list[Tensor], node: Node) -> None:
        """Called after each projection."""

    def _traced(self, value: object) -> list[Node]:
        return [node for node in map(self.node, tensors_in(value)) if node]

    def _add(self, tensor: Tensor, node: Node) -> None:
        node.is_float = tensor.is_floating_point()
        node.depth = max((parent.depth for parent in node.parents), default=0)
        node.depth += node.kind in WEIGHTED
        node.order = len(self.nodes)
        self.nodes.append(node)
        self._known[tensor] = node

    def _note(self, call: Call, side: str, value: object) -> None:
        first = next(iter(tensors_in(value)), None)
        node = call.nodes[side] = None if first is None else self.node(first)
        shape = () if first is None else tuple(first.shape)
        call.seen[side] = Seen(shape, fitted(node.places, shape) if node else None)

    def _enter(self, path: str, module: Module, args: tuple, kwargs: dict) -> None:
        call = Call(path, module, self._traced((args, kwargs)), len(self.nodes))
        call.n_operations = self._n_operations
        self._note(call, "input", (args, kwargs))
        for outer in self.running:
            outer.n_calls += 1
        self.calls.append(call)
        self.running.append(call)
        if self._dense is None and call.nodes["input"] and is_dense(module):
            self._dense = call

    def _leave(self, module: Module, args: tuple, kwargs: dict, output: object) -> None:
        call = self.running[-1]
        source, result = call.nodes["input"], next(iter(tensors_in(output)), None)
        if call is self._dense:
            self._dense = None
            if source and is_tensor(output):  # a router may be a dense layer that gives more
                self._add_dense(call, source, output, tensors_in((args, kwargs))[0])
        elif source and result is not None and call.n_operations == self._n_operations:
            self._add_kernel(source, result)
        self.running.pop()
        call.stop, call.outputs = len(self.nodes), self._traced(output)
        self._note(call, "output", output)

    def _add_dense(self, call: Call, source: Node, result: Tensor, given: Tensor) -> None:
        del self.nodes[call.start :]
        inner, shape = self.node(result), tuple(result.shape)
        places = projected_places(source, shape, self.n_inputs)
        node = Node("linear", Kind.PROJECTION, [source], shape, places)
        self._add(result, node)
        if inner and inner.original is not source.original:  # a hook within the layer may give it
            inner = inner.original
            inner.kind, inner.parents = Kind.COPY, [node]
        self.projected(given, [], node)

    def _add_kernel(self, source: Node, result: Tensor) -> None:
        """A module that gives a new tensor without a call of torch has run compiled code."""
        if self.node(result) is None and result.shape == source.shape:
            self._add(result, Node("kernel", Kind.OTHER, [source], source.shape, source.places))

    def _record(self, function: Callable, args: Sequence, kwargs: dict, result: object) -> None:
        name = ops.name_of(function)
        results = tensors_in(args[0] if name == "setitem" else result)
        if not results:
            return
        self._n_operations += 1
        given = tensors_in((args, kwargs))
        if name in ops.FIRST_ONLY:
            given = given[:1]
        sources = [tensor for tensor in given if self.node(tensor)]
        if name in ("getitem", "embedding"):
            table, index = args[:2] if name == "getitem" else args[1::-1]
            if self.node(table) is None:
                self.looked_up(table, index, results[0])
                if table.ndim > 2:  # one expert's weights
                    return
                name = "embedding"
        if not sources or ops.ignores_values(name):
            return
        parents = [self._known[tensor] for tensor in sources]
        weights = [t for t in given if t.is_floating_point() and self.node(t) is None]
        places: Sequence[Places | None] | None = None
        if name in MOVES:
            places = moved(name, function, args, kwargs, self._places_of)
        for index, tensor in enumerate(results):
            shape = tuple(tensor.shape)
            kind = _kind(name, parents, weights, shape)
            if name in MOVES:
                own = places[index] if places else None
            elif name in ops.SCATTERS:
                own = parents[0].places if sources[0] is given[0] else None
            else:
                own = result_places(name, parents, shape, _axes(args, kwargs), self.n_inputs)
            node = Node(name, kind, parents, shape, own)
            node.has_weights = any(weight.numel() > 1 for weight in weights)
            if name in MOVES and len(parents) == 1:
                node.columns = _columns(sources[0], tensor)
            self._add(tensor, node)
            if kind is Kind.PROJECTION and self._dense is None:
                self.projected(sources[0], weights, node)

    def _places_of(self, tensor: Tensor) -> Places | None:
        node = self.node(tensor)
        return fitted(node.places, tensor.shape) if node else None


def _axes(args: Sequence, kwargs: dict) -> int | Sequence[int] | None:
    """Those that an operation would reduce."""
    axes = kwargs.get("dim", kwargs.get("axis", args[1] if len(args) > 1 else None))
    return axes if isinstance(axes, int | tuple | list) else None


def _kind(name: str, parents: list[Node], weights: list[Tensor], shape: tuple[int, ...]) -> Kind:
    n_activations = sum(parent.is_float for parent in parents)
    if name in ops.ATTENTION or (name in ops.PRODUCTS and n_activations > 1):
        return Kind.ATTENTION
    if name in ops.PRODUCTS and weights:
        return Kind.PROJECTION
    if ops.is_convolution(name) and weights:
        n_outputs, n_inputs, *size = weights[0].shape
        if math.prod(size) == 1:
            return Kind.PROJECTION
        return (
            Kind.DEPTHWISE if n_inputs <= 2 < n_outputs == parents[0].shape[1] else Kind.CONVOLUTION
        )
    keeps_all = len(parents) == 1 and math.prod(shape) == math.prod(parents[0].shape)
    if keeps_all and (name in ops.COPIES or name in MOVES):
        return Kind.COPY
    return Kind.OTHER


def _columns(whole: Tensor, part: Tensor) -> range | None:
    """Which of the last axis's entries a view holds, if that is all that it leaves out."""
    if not part.ndim or part.shape[:-1] != whole.shape[:-1] or part.shape == whole.shape:
        return None
    if part.untyped_storage().data_ptr() != whole.untyped_storage().data_ptr():
        return None
    if whole.ndim != part.ndim or whole.stride(-1) != 1 or part.stride(-1) < 1:
        return None
    start, step = part.storage_offset() - whole.storage_offset(), part.stride(-1)
    return range(start, start + step * part.shape[-1], step)
