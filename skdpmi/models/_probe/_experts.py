"""Read the hidden units of each expert in a mixture, on the tokens that are routed to it.

Often no module holds one expert, so no hook can read it. Instead each run of the mixture is
recorded as a probe is, and the labels of the places say which tokens an expert was given.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, NamedTuple, SupportsInt, cast

from ..._utils import is_tensor, require
from .._evaluation import tensors_in
from ._graph import Recorder
from ._nodes import Kind, Node
from ._places import fresh_places

if TYPE_CHECKING:
    from torch import Tensor
    from torch.nn import Module

# The setting by which transformers chooses how to run the experts.
_IMPLEMENTATION = "_experts_implementation"


class ExpertUnits(NamedTuple):
    """What one expert computed."""

    tokens: Tensor  # (n_routed,): flat indices into the mixture's positions
    values: Tensor  # (n_routed, width): its hidden units on those


class Routed(NamedTuple):
    """What the experts of one mixture computed in one pass."""

    positions: tuple[int, ...]  # the shape of the mixture's input, without its last axis
    n_experts: int
    hidden: dict[int, ExpertUnits]  # by the number of each expert that got any token

    @property
    def width(self) -> int:
        """The number of hidden units in each expert."""
        return next(iter(self.hidden.values())).values.shape[-1]

    def of(self, expert: int) -> Tensor:
        """Return one expert's units, (*positions, width), with 0 where a token went elsewhere.

        ``expert`` is its number, and ``positions`` is the shape of the mixture's input without its
        last axis.
        """
        example = next(iter(self.hidden.values())).values  # for the dtype and the device
        units = example.new_zeros(*self.positions, self.width)
        if expert in self.hidden:
            tokens, values = self.hidden[expert]
            units.view(-1, self.width)[tokens.to(units.device)] = values
        return units


class _Expert(NamedTuple):
    """Which expert a module or a weight belongs to."""

    number: int
    n_experts: int


class _ExpertRecorder(Recorder):
    """Keeps what each expert's down projection gets, in one run of ``mixture`` on ``tokens``.

    An expert is an item of a list of modules, or a slice of a stack of weights.
    """

    def __init__(self, mixture: Module, tokens: Tensor) -> None:
        """Prepare to record one run of a ``mixture`` of experts.

        ``tokens`` is its input: vectors of shape (*positions, n_channels), and not ids.
        """
        # With no batch, places that are lost are never made up again, and so stay the tokens'.
        super().__init__(n_inputs=0)
        self.begin(tokens, fresh_places(tokens.shape, -1))
        self.positions = tuple(tokens.shape[:-1])
        self.n_experts = 0
        self.hidden: dict[int, ExpertUnits] = {}
        self._experts_by_module = _listed_experts(mixture)
        self._experts_by_address: dict[int, _Expert] = {}  # that of a weight's first value
        self._ups: set[Node] = set()

    def on_lookup(self, table: Tensor, index: object, result: Tensor) -> None:
        """Note whose weights ``result = table[index]`` holds, if it is one matrix of a stack."""
        is_one_number = isinstance(index, int) or (is_tensor(index) and index.ndim == 0)
        if table.ndim == 3 and is_one_number:
            number = int(cast(SupportsInt, index))
            self._experts_by_address[result.data_ptr()] = _Expert(number, len(table))

    def on_projection(self, source: Tensor, weights: list[Tensor], node: Node) -> None:
        """Keep ``source``, if this is the down projection of a routed expert.

        ``source`` is the projection's input, and so the expert's hidden units. ``weights`` are its
        weights, or empty for a dense module, and ``node`` stands for its result.
        """
        expert = self._expert_at_work(weights)
        if expert is None:  # the router, or a shared expert
            return
        if not self._follows_an_up(node):
            self._ups.add(node)
        elif node.places is not None and source.numel():
            labels = node.places.labels.expand(*source.shape[:-1], 1).flatten()
            tokens = labels.long() - 1  # labels count from 1
            values = source.reshape(len(tokens), -1).clone()
            self.hidden[expert.number] = ExpertUnits(tokens, values)
            self.n_experts = expert.n_experts

    def _expert_at_work(self, weights: list[Tensor]) -> _Expert | None:
        """Return the expert that has these weights, or else the one whose module is running.

        The result has its ``number`` and the mixture's ``n_experts``. It is None outside all
        experts.
        """
        for weight in weights:
            if weight.data_ptr() in self._experts_by_address:
                return self._experts_by_address[weight.data_ptr()]
        for call in self.running:
            if call.module in self._experts_by_module:
                return self._experts_by_module[call.module]
        return None

    def _follows_an_up(self, projection: Node) -> bool:
        """Say whether an expert's up projection feeds this one, with no projection between."""
        waiting = list(projection.parents)
        visited = set()
        while waiting:
            node = waiting.pop()
            if node in self._ups:
                return True
            if node.kind is not Kind.PROJECTION and node not in visited:
                visited.add(node)
                waiting.extend(node.parents)
        return False


def _listed_experts(mixture: Module) -> dict[Module, _Expert]:
    """Return, for each module that stands in a list within a mixture, its place in that list.

    A place is the module's ``number`` there, from 0, with the list's length as ``n_experts``.
    """
    nn = require("torch").nn
    experts = {}
    for container in mixture.modules():
        if isinstance(container, nn.ModuleList | nn.ModuleDict):
            for number, module in enumerate(container.children()):
                experts[module] = _Expert(number, len(container))
    return experts


@contextmanager
def watching_experts(model: Module, path: str, receive: Callable[[Routed], None]) -> Iterator[None]:
    """Within this context, give ``receive`` what the mixture at ``path`` computes in each run.

    That has ``n_experts``, the shape of the ``positions``, and in ``hidden``, by expert, the flat
    indices of its ``tokens`` and its units' ``values`` on those: (n_routed, width).
    """
    mixture = model.get_submodule(path)
    inner_modules = dict(mixture.named_modules())
    del inner_modules[""]
    recorders: list[_ExpertRecorder] = []
    recording = ExitStack()  # it is open from one hook to the other

    def begin(module: Module, args: tuple, kwargs: dict) -> None:
        """Start to record, as a hook before the mixture runs."""
        recorder = _ExpertRecorder(mixture, tokens=tensors_in((args, kwargs))[0])
        recorders.append(recorder)
        recording.enter_context(recorder.recording(inner_modules))

    def end(module: Module, args: tuple, output: object) -> None:
        """Stop recording and hand the units over, as a hook after the mixture has run."""
        recording.close()
        recorder = recorders.pop()
        widths = {units.values.shape[-1] for units in recorder.hidden.values()}
        if len(widths) != 1:
            raise ValueError(
                f"The experts of {path} do not run one by one on their own tokens, so their "
                "units cannot be told apart. Use site='mlp_in', 'mlp_out' or 'residual'."
            )
        receive(Routed(recorder.positions, recorder.n_experts, recorder.hidden))

    with (
        _one_expert_at_a_time(mixture),
        mixture.register_forward_pre_hook(begin, with_kwargs=True),
        mixture.register_forward_hook(end, prepend=True),
        recording,  # closed here too, if the mixture fails
    ):
        yield


@contextmanager
def _one_expert_at_a_time(mixture: Module) -> Iterator[None]:
    """Switch off transformers' faster implementations, which give all experts to one kernel."""
    with ExitStack() as stack:
        for module in mixture.modules():
            config = getattr(module, "config", None)
            implementation = getattr(config, _IMPLEMENTATION, "eager")
            if implementation != "eager":
                stack.callback(setattr, config, _IMPLEMENTATION, implementation)
                setattr(config, _IMPLEMENTATION, "eager")
        yield
