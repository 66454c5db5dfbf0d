"""Record a forward pass: which modules ran, and which operation fed which."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from ..._utils import is_tensor, require
from .._evaluation import tensors_in
from . import _operations as ops
from ._nodes import WEIGHTED, Call, Kind, Node, Places, Seen
from ._places import (
    if_fitting,
    places_after_computing,
    places_after_moving,
    places_after_projection,
)

if TYPE_CHECKING:
    from torch import Tensor
    from torch.nn import Module


class _Operation(NamedTuple):
    """One call of a function of torch, with at least one argument that depends on the input."""

    name: str
    function: Callable
    args: Sequence
    kwargs: dict
    tensors: list[Tensor]  # all the arguments whose values it reads
    sources: list[Tensor]  # of those, the ones that depend on the input
    parents: list[Node]  # the nodes of the sources
    weights: list[Tensor]  # the other arguments, if they are floats


def is_dense(module: Module) -> bool:
    """Say whether a module is a linear layer, be it transposed, quantised or inside an adapter."""
    has_weight = hasattr(module, "weight") or hasattr(module, "qweight")
    has_sizes = hasattr(module, "in_features") and hasattr(module, "out_features")
    is_transposed = hasattr(module, "nf")  # as GPT-2's Conv1D
    return has_weight and (has_sizes or is_transposed)


class Recorder:
    """Builds the graph of whatever runs within ``recording``. It keeps no activation alive.

    ``n_inputs`` is the size of the batch. A subclass may watch ``on_lookup`` and ``on_projection``.
    """

    def __init__(self, n_inputs: int) -> None:
        """Begin an empty graph, for a pass whose batch holds ``n_inputs`` inputs."""
        self.n_inputs = n_inputs
        self.nodes: list[Node] = []  # in the order in which they were made
        self.calls: list[Call] = []  # in the order in which they began
        self.running: list[Call] = []  # those that have not ended, the outermost first
        self._nodes_by_tensor = require("torch.utils.weak").WeakIdKeyDictionary()
        self._n_operations = 0
        self._dense_call: Call | None = None  # all that happens within it is one projection

    def begin(self, tensor: Tensor, places: Places | None) -> None:
        """Make ``tensor`` the input. Only what depends on it gets a node.

        ``places`` labels each of its elements with its input and position, or is None if unknown.
        """
        self._add(tensor, Node("input", Kind.OTHER, [], tuple(tensor.shape), places))

    @contextmanager
    def recording(self, modules: Mapping[str, Module]) -> Iterator[None]:
        """Record every operation of torch, and every call of ``modules``, which go by path."""
        torch = require("torch")
        with ExitStack() as stack:
            for path, module in modules.items():
                if isinstance(module, torch.jit.ScriptModule):  # it takes no hooks
                    continue
                enter = partial(self._enter, path)
                stack.enter_context(module.register_forward_pre_hook(enter, with_kwargs=True))
                stack.enter_context(module.register_forward_hook(self._leave, with_kwargs=True))
            stack.enter_context(_after_each_operation(self._record))
            yield

    def on_lookup(self, table: Tensor, index: object, result: Tensor) -> None:
        """Hear of ``result = table[index]``, for a table that does not depend on the input."""

    def on_projection(self, source: Tensor, weights: list[Tensor], node: Node) -> None:
        """Hear that the tensor ``source`` was projected, with a result that ``node`` stands for.

        ``weights`` are the operation's floating arguments that do not depend on the input. For a
        dense module, the list is empty.
        """

    def _node(self, tensor: Tensor | None) -> Node | None:
        """Return a tensor's node; None if it does not depend on the input."""
        return None if tensor is None else self._nodes_by_tensor.get(tensor)

    def _nodes_in(self, value: object) -> list[Node]:
        """Return the nodes of those tensors in a nested value that depend on the input."""
        nodes = [self._node(tensor) for tensor in tensors_in(value)]
        return [node for node in nodes if node]

    def _places_of(self, tensor: Tensor) -> Places | None:
        """Return labels of the input and position of a tensor's elements; None if unknown."""
        node = self._node(tensor)
        return if_fitting(node.places, tensor.shape) if node else None

    def _add(self, tensor: Tensor, node: Node) -> None:
        """Complete a new node, and make it the one that stands for ``tensor``."""
        node.is_float = tensor.is_floating_point()
        node.depth = max((parent.depth for parent in node.parents), default=0)
        if node.kind in WEIGHTED:
            node.depth += 1
        node.order = len(self.nodes)
        self.nodes.append(node)
        self._nodes_by_tensor[tensor] = node

    def _enter(self, path: str, module: Module, args: tuple, kwargs: dict) -> None:
        """Open a call of the ``module`` at ``path``, as a hook that gets its arguments."""
        call = Call(
            path=path,
            module=module,
            inputs=self._nodes_in((args, kwargs)),
            start=len(self.nodes),
            n_earlier_operations=self._n_operations,
        )
        self._note_side(call, "input", (args, kwargs))
        for outer in self.running:
            outer.n_inner_calls += 1
        self.calls.append(call)
        self.running.append(call)
        if self._dense_call is None and call.nodes["input"] and is_dense(module):
            self._dense_call = call

    def _leave(self, module: Module, args: tuple, kwargs: dict, output: object) -> None:
        """Close the innermost call, as a hook after the module has run."""
        call = self.running[-1]
        source = call.nodes["input"]
        results = tensors_in(output)
        if call is self._dense_call:
            self._dense_call = None
            if source and is_tensor(output):  # a router may be a dense layer that gives more
                projection = self._collapse_to_projection(call, source, output)
                self.on_projection(tensors_in((args, kwargs))[0], [], projection)
        elif source and results and call.n_earlier_operations == self._n_operations:
            self._add_kernel(source, results[0])
        self.running.pop()
        call.stop = len(self.nodes)
        call.outputs = self._nodes_in(output)
        self._note_side(call, "output", output)

    def _note_side(self, call: Call, side: str, value: object) -> None:
        """Note in ``call`` the node, shape and places of the first tensor in ``value``.

        ``side`` is "input" or "output", and ``value`` is the module's nested arguments or its
        result.
        """
        tensors = tensors_in(value)
        if tensors:
            call.nodes[side] = self._node(tensors[0])
            call.seen[side] = Seen(tuple(tensors[0].shape), self._places_of(tensors[0]))
        else:
            call.nodes[side] = None
            call.seen[side] = Seen((), None)

    def _collapse_to_projection(self, call: Call, source: Node, result: Tensor) -> Node:
        """Replace the nodes that a dense layer made by a single one, and return that.

        ``call`` is the layer's run, ``source`` the node of its input, and ``result`` its output.
        """
        del self.nodes[call.start :]
        inner = self._node(result)
        shape = tuple(result.shape)
        places = places_after_projection(source, shape, self.n_inputs)
        projection = Node("linear", Kind.PROJECTION, [source], shape, places)
        self._add(result, projection)
        # A hook module within the layer may have seen the result, under the node that is replaced.
        if inner and inner.original is not source.original:
            replaced = inner.original
            replaced.kind = Kind.COPY
            replaced.parents = [projection]
        return projection

    def _add_kernel(self, source: Node, result: Tensor) -> None:
        """Add a node for a module that gave a new tensor without torch, and so by compiled code.

        ``source`` is the node of the module's input, and ``result`` is its output. Nothing is added
        if that has a node already, or another shape.
        """
        if self._node(result) is None and result.shape == source.shape:
            self._add(result, Node(ops.KERNEL, Kind.OTHER, [source], source.shape, source.places))

    def _record(self, function: Callable, args: Sequence, kwargs: dict, result: object) -> None:
        """Add a node for each tensor that an operation gave, if it depends on the input.

        The operation was ``result = function(*args, **kwargs)``.
        """
        name = ops.name_of(function)
        results = tensors_in(args[0] if name == "setitem" else result)
        if not results:
            return
        self._n_operations += 1
        if name in ("getitem", "embedding"):
            table, index = args[:2]
            if name == "embedding":  # it takes the ids first
                table, index = index, table
            if self._node(table) is None:
                self.on_lookup(table, index, results[0])
                if table.ndim > 2:  # one expert's weights stay weights, though the input chose them
                    return
                name = "embedding"
        tensors = tensors_in((args, kwargs))
        if name in ops.FIRST_ONLY:
            tensors = tensors[:1]
        sources = [tensor for tensor in tensors if self._node(tensor)]
        if not sources or ops.ignores_values(name):
            return
        constants = [tensor for tensor in tensors if self._node(tensor) is None]
        operation = _Operation(
            name=name,
            function=function,
            args=args,
            kwargs=kwargs,
            tensors=tensors,
            sources=sources,
            parents=self._nodes_in(sources),
            weights=[tensor for tensor in constants if tensor.is_floating_point()],
        )
        self._add_results(operation, results)

    def _add_results(self, operation: _Operation, results: list[Tensor]) -> None:
        """Add a node for each of an operation's results."""
        for result, places in zip(results, self._places_after(operation, results)):
            shape = tuple(result.shape)
            node = Node(operation.name, _kind(operation, shape), operation.parents, shape, places)
            node.has_weights = any(weight.numel() > 1 for weight in operation.weights)
            if operation.name in ops.MOVES and len(operation.parents) == 1:
                node.columns = _columns_of_view(operation.sources[0], result)
            self._add(result, node)
            if node.kind is Kind.PROJECTION and self._dense_call is None:
                self.on_projection(operation.sources[0], operation.weights, node)

    def _places_after(
        self, operation: _Operation, results: list[Tensor]
    ) -> Sequence[Places | None]:
        """Return the places of each of an operation's results, with None for unknown ones.

        Places are labels that say which input and position each element of a tensor belongs to.
        """
        unknown = [None for _ in results]
        if operation.name in ops.MOVES:
            moved = places_after_moving(
                operation.function, operation.args, operation.kwargs, self._places_of
            )
            return moved or unknown
        if operation.name in ops.SCATTERS:  # the tensor that is written into keeps its places
            if operation.sources[0] is not operation.tensors[0]:
                return unknown
            return [operation.parents[0].places for _ in results]
        axes = _reduced_axes(operation)
        places = []
        for result in results:
            shape = tuple(result.shape)
            computed = places_after_computing(
                operation.name, operation.parents, shape, axes=axes, n_inputs=self.n_inputs
            )
            places.append(computed)
        return places


def _after_each_operation(
    record: Callable[[Callable, Sequence, dict, object], None],
) -> AbstractContextManager[object]:
    """Return a context in which torch calls ``record(function, args, kwargs, result)``."""
    torch = require("torch")

    class Mode(torch.overrides.TorchFunctionMode):  # type: ignore[name-defined]
        """It is defined here because torch is imported only when it is needed."""

        def __torch_function__(
            self, func: Callable, types: object, args: Sequence = (), kwargs: dict | None = None
        ) -> object:
            """Run one function of torch, record it, and return its result."""
            kwargs = kwargs or {}
            result = func(*args, **kwargs)
            record(func, args, kwargs, result)
            return result

    return Mode()


def _reduced_axes(operation: _Operation) -> int | Sequence[int] | None:
    """Return the axes that an operation was told to reduce, supposing that it is a reduction.

    It is None if the operation's arguments name no axes.
    """
    axes = operation.args[1] if len(operation.args) > 1 else None
    axes = operation.kwargs.get("axis", axes)
    axes = operation.kwargs.get("dim", axes)
    return axes if isinstance(axes, int | tuple | list) else None


def _kind(operation: _Operation, shape: tuple[int, ...]) -> Kind:
    """Return the part that an operation plays, given the ``shape`` of its result.

    The kinds are attention, projection, convolution, depthwise convolution, copy and other.
    """
    name = operation.name
    parents = operation.parents
    activations = [parent for parent in parents if parent.is_float]
    if name in ops.ATTENTION or (name in ops.PRODUCTS and len(activations) > 1):
        return Kind.ATTENTION
    if name in ops.PRODUCTS and operation.weights:
        return Kind.PROJECTION
    if ops.is_convolution(name) and operation.weights:
        n_outputs, n_inputs_per_output, *kernel_shape = operation.weights[0].shape
        if math.prod(kernel_shape) == 1:
            return Kind.PROJECTION
        keeps_its_channels = n_outputs == parents[0].shape[1]
        if keeps_its_channels and n_inputs_per_output <= 2 < n_outputs:  # alone or in pairs
            return Kind.DEPTHWISE
        return Kind.CONVOLUTION
    keeps_every_element = len(parents) == 1 and math.prod(shape) == parents[0].size
    if keeps_every_element and (name in ops.COPIES or name in ops.MOVES):
        return Kind.COPY
    return Kind.OTHER


def _columns_of_view(whole: Tensor, part: Tensor) -> range | None:
    """Return ``columns`` if ``part`` is the view ``whole[..., columns]``, and else None."""
    if not part.ndim or part.shape[:-1] != whole.shape[:-1] or part.shape == whole.shape:
        return None
    if part.untyped_storage().data_ptr() != whole.untyped_storage().data_ptr():
        return None
    if whole.ndim != part.ndim or whole.stride(-1) != 1 or part.stride(-1) < 1:
        return None
    start = part.storage_offset() - whole.storage_offset()
    step = part.stride(-1)
    return range(start, start + step * part.shape[-1], step)
