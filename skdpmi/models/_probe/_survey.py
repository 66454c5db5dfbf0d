"""Run one probe through a model, and gather what it shows."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from ..._utils import is_tensor, require
from .._evaluation import evaluating
from ._anatomy import Anatomy
from ._blocks import find_blocks
from ._graph import Recorder
from ._places import fresh_places

if TYPE_CHECKING:
    from torch import Tensor
    from torch.nn import Module

# So many characters of a model's own error are kept.
_MAX_FAILURE_LENGTH = 300


class Probe(NamedTuple):
    """A batch of made-up inputs, and how to give it to a model."""

    batch: Tensor
    channel_axis: int | None  # None if every element may be a position of its own
    run: Callable[[Module, Tensor], object]  # called with the tower and the batch


class _PositionRecorder(Recorder):
    """A recorder that also finds tables of positions, for texts of ``n_tokens`` tokens.

    Such a table is learned, and is read at consecutive rows, one for each token.
    """

    def __init__(self, n_inputs: int, n_tokens: int) -> None:
        """Begin an empty graph, for a batch of ``n_inputs`` texts of ``n_tokens`` tokens each."""
        super().__init__(n_inputs)
        self.n_tokens = n_tokens
        self.capacities: list[int] = []  # for each such table, the most tokens that it allows

    def on_lookup(self, table: Tensor, index: object, result: Tensor) -> None:
        """Note the capacity of ``table``, if ``index`` reads it as a table of positions.

        The lookup was ``result = table[index]``. The capacity is the most tokens that a text may
        have.
        """
        if not isinstance(table, require("torch").nn.Parameter) or table.ndim != 2:
            return
        if not (is_tensor(index) and index.ndim in (1, 2) and index.numel()):
            return
        rows_by_text = index.reshape(-1, index.shape[-1])
        rows = rows_by_text[0, : self.n_tokens].long()
        if len(rows) < self.n_tokens or len(rows) <= 2:  # two may be consecutive by chance
            return
        if (rows.diff() == 1).all():
            # The first position may not be row 0, as in RoBERTa.
            self.capacities.append(len(table) - int(rows[0]))


def survey(model: Module, root: str, probe: Probe) -> Anatomy:
    """Run a probe once through the tower at the path ``root``, and return what it shows.

    ``probe`` holds a made-up batch and the function that runs it, and an empty ``root`` is the
    whole model. The result has the repeated ``blocks`` with their MLPs, and in ``seen``, by a
    module's path and side, the shape and places of the tensor in each call. An error of the model
    is not raised, but its text is kept as ``failure``, and there are then no blocks.
    """
    tower = model.get_submodule(root)
    modules = dict(tower.named_modules(prefix=root))
    recorder = _PositionRecorder(n_inputs=len(probe.batch), n_tokens=probe.batch.shape[-1])
    recorder.begin(probe.batch, fresh_places(probe.batch.shape, probe.channel_axis))
    failure = None
    rewires = False
    try:
        with evaluating(model), recorder.recording(modules):
            probe.run(tower, probe.batch)
            rewires = list(tower.modules()) != list(modules.values())
    except Exception as error:  # the sites that ran before it can still be read
        cause = " ".join(str(error).split())[:_MAX_FAILURE_LENGTH]
        failure = f"{type(error).__name__}: {cause}"

    seen_by_side = defaultdict(list)
    for call in recorder.calls:
        for side, seen in call.seen.items():
            seen_by_side[call.path, side].append(seen)
    hook_paths = _hook_paths(model, modules)
    blocks = []
    if failure is None:
        blocks = find_blocks(recorder, modules, preferred=set(hook_paths.values()))
    return Anatomy(
        root=root,
        probe_shape=tuple(probe.batch.shape),
        blocks=blocks,
        seen=dict(seen_by_side),
        hook_paths=hook_paths,
        n_positions=min(recorder.capacities, default=None),
        rewires=rewires,
        failure=failure,
    )


def _hook_paths(model: Module, modules: dict[str, Module]) -> dict[str, str]:
    """Return the path among ``modules`` of each TransformerLens hook, by name; {} if none."""
    paths = {module: path for path, module in modules.items()}
    hooks = getattr(model, "hook_dict", {})
    return {name: paths[hook] for name, hook in hooks.items() if hook in paths}
