"""For chosen neurons, the activation on every token of their examples' passages."""

import numpy as np
import pandas as pd

from ...extraction import Piece
from ._base import Batch, Findings, Finished, Measurement, Setup
from ._sample import Sample

# The most neurons times tokens. All are held until the pass ends, which then takes a gigabyte.
MAX_VALUES = 250_000_000


class Traces(Measurement[Sample]):
    """Keeps all values of a few neurons, since only the end of the pass tells which are shown."""

    name = "traces"
    part_type = Sample

    def __init__(self, setup: Setup) -> None:
        """Refuse a run that has too many values to keep."""
        if len(setup.layout.labels) * len(setup.plan) > MAX_VALUES:
            raise ValueError(
                f"The chosen neurons times the tokens may come to {MAX_VALUES:,}. Choose fewer, "
                "or profile their whole layers."
            )

    @classmethod
    def is_wanted(cls, setup: Setup) -> bool:
        """Return whether the user has named neurons, and the observations are tokens."""
        has_tokens = setup.reader.runner.kind == "text" and not setup.plan.pooled
        return has_tokens and bool(setup.reader.choice.named)

    def keep(self, batch: Batch) -> Sample:
        """Return all of the block's values in the batch."""
        is_kept = np.ones(len(batch.observations), bool)
        return Sample.of(batch.observations, batch.values.T, is_kept)

    def finish(self, run: Finished) -> Findings:
        """Return a table with a row for each neuron and passage, and one of those passages' tokens.

        Both know a passage by the index of its ``first`` observation. The table "traces" has the
        neuron's ``row`` in the profile, and its ``activations`` on each token, with NaN where one
        is not observed. "traced_passages" has the ``tokens`` as strings.
        """
        plan = run.setup.plan
        values = np.hstack([part.rows() for part in run.parts(Traces)])  # a column for each neuron
        rows = []
        for neuron in range(values.shape[1]):
            for piece in _pieces_shown(neuron, run.findings, run.setup):
                rows.append((neuron, piece.observation, _trace(piece, values[:, neuron])))
        traces = pd.DataFrame(rows, columns=["row", "first", "activations"])

        firsts = np.unique(traces["first"])
        tokens = [located.piece.data.stretches() for located in plan.locate(firsts)]
        passages = pd.DataFrame({"tokens": tokens}, pd.Index(firsts, name="first"))
        return Findings(tables={"traces": traces, "traced_passages": passages})


def _pieces_shown(neuron: int, findings: Findings, setup: Setup) -> list[Piece]:
    """Return the pieces that hold the examples of the neuron in the profile's row ``neuron``.

    The arrays whose names end in ``_observations`` hold the examples, as indices in the plan,
    padded with -1.
    """
    plan = setup.plan
    examples = []
    for name, observations in findings.arrays.items():
        if name == "range_observations":  # it has a row for each concept
            is_of_neuron = findings.tables["concepts"].index == setup.layout.labels[neuron]
            examples.append(observations[is_of_neuron].ravel())
        elif name.endswith("_observations"):
            is_shared = observations.ndim == 1  # else it has a row for each neuron
            examples.append(observations if is_shared else observations[neuron])
    shown = np.concatenate(examples)
    shown = shown[shown >= 0]
    piece_numbers = plan.starts.searchsorted(shown, side="right") - 1
    return [plan.pieces[number] for number in np.unique(piece_numbers)]


def _trace(piece: Piece, values: np.ndarray) -> np.ndarray:
    """Return a neuron's value on each token of a piece, or NaN where the token is not observed.

    ``values`` holds the neuron's value on every observation of the plan.
    """
    trace = np.full(piece.length, np.nan, np.float32)
    stop = piece.observation + len(piece.positions)
    trace[piece.positions] = values[piece.observation : stop]
    return trace
