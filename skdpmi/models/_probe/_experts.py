"""Read the hidden units of each expert in a mixture, on the tokens that are routed to it."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, NamedTuple

from ..._utils import is_tensor, require
from ._graph import Recorder, tensors_in
from ._nodes import Kind, Node
from ._places import fresh

if TYPE_CHECKING:
    from torch import Tensor
    from torch.nn import Module


class Routed(NamedTuple):
    """What the experts of one mixture computed in one pass."""

    positions: tuple[int, ...]  # the shape of the mixture's input, without its last axis
    n_experts: int
    hidden: dict[int, tuple[Tensor, Tensor]]  # by expert: its tokens, and their hidden units

    @property
    def width(self) -> int:
        return next(iter(self.hidden.values()))[1].shape[-1]

    def of(self, expert: int) -> Tensor:
        """One expert's units at every position; 0 where a token went elsewhere."""
        _, example = next(iter(self.hidden.values()))
        units = example.new_zeros(*self.positions, self.width)
        if expert in self.hidden:
            tokens, values = self.hidden[expert]
            units.view(-1, self.width)[tokens.to(units.device)] = values
        return units


class _ExpertRecorder(Recorder):
    """An expert is an item of a list of modules, or a slice of a stack of weights."""

    def __init__(self, mixture: Module) -> None:
        super().__init__(n_inputs=0)
        nn = require("torch").nn
        self.numbers = {
            expert: (number, len(listed))
            for listed in mixture.modules()
            if isinstance(listed, nn.ModuleList | nn.ModuleDict)
            for number, expert in enumerate(listed.children())
        }
        self.slices: dict[int, tuple[int, int]] = {}  # by the address of a weight's first value
        self.ups: set[Node] = set()
        self.n_experts = 0
        self.hidden: dict[int, tuple[Tensor, Tensor]] = {}

    def looked_up(self, table: Tensor, index: object, result: Tensor) -> None:
        is_number = isinstance(index, int) or (is_tensor(index) and index.ndim == 0)
        if table.ndim == 3 and is_number:
            self.slices[result.data_ptr()] = int(index), len(table)  # type: ignore[call-overload]

    def projected(self, source: Tensor, weights: list[Tensor], node: Node) -> None:
        owners = [self.slices.get(weight.data_ptr()) for weight in weights]
        owners += [self.numbers.get(call.module) for call in self.running]
        owner = next(filter(None, owners), None)
        if owner is None:  # the router, or a shared expert
            return
        if not self._follows_an_up(node):
            self.ups.add(node)
        elif node.places is not None and source.numel():
            expert, self.n_experts = owner
            tokens = node.places.labels.expand(*source.shape[:-1], 1).flatten().long() - 1
            self.hidden[expert] = tokens, source.reshape(len(tokens), -1).clone()

    def _follows_an_up(self, node: Node) -> bool:
        waiting, visited = list(node.parents), set()
        while waiting:
            node = waiting.pop()
            if node in self.ups:
                return True
            if node.kind is not Kind.PROJECTION and node not in visited:
                visited.add(node)
                waiting += node.parents
        return False


@contextmanager
def watching_experts(model: Module, path: str, receive: Callable[[Routed], None]) -> Iterator[None]:
    """Call ``receive`` after each run of the mixture."""
    mixture = model.get_submodule(path)
    modules = dict(mixture.named_modules())
    del modules[""]
    running: list[tuple[_ExpertRecorder, tuple[int, ...]]] = []

    def begin(_: Module, args: tuple, kwargs: dict) -> None:
        tokens, recorder = tensors_in((args, kwargs))[0], _ExpertRecorder(mixture)
        recorder.begin(tokens, fresh(tokens.shape, -1))
        running.append((recorder, tuple(tokens.shape[:-1])))
        recording.enter_context(recorder.recording(modules))

    def end(*_: object) -> None:
        recording.close()
        recorder, positions = running.pop()
        if len({values.shape[-1] for _, values in recorder.hidden.values()}) != 1:
            raise ValueError(
                f"The experts of {path} do not run one by one on their own tokens, so their "
                "units cannot be told apart. Use site='mlp_in', 'mlp_out' or 'residual'."
            )
        receive(Routed(positions, recorder.n_experts, recorder.hidden))

    with ExitStack() as stack, ExitStack() as recording:
        # transformers' faster implementations give all experts to one kernel.
        setting = "_experts_implementation"
        for module in mixture.modules():
            config = getattr(module, "config", None)
            if getattr(config, setting, "eager") != "eager":
                stack.callback(setattr, config, setting, getattr(config, setting))
                setattr(config, setting, "eager")
        stack.enter_context(mixture.register_forward_pre_hook(begin, with_kwargs=True))
        stack.enter_context(mixture.register_forward_hook(end, prepend=True))
        yield
