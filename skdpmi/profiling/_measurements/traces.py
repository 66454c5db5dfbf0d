"""For chosen neurons, the activation on every token of their examples' passages."""

import numpy as np
import pandas as pd

from ._base import Batch, Findings, Finished, Measurement, Setup
from ._sample import Sample

MAX_VALUES = 250_000_000  # of neurons times tokens, which are all held until the pass ends


class Traces(Measurement[Sample]):
    name = "traces"
    part_type = Sample

    def __init__(self, setup: Setup) -> None:
        if len(setup.layout.labels) * len(setup.plan) > MAX_VALUES:
            raise ValueError(
                f"The chosen neurons times the tokens may come to {MAX_VALUES:,}. Choose fewer, "
                "or profile their whole layers."
            )

    @classmethod
    def is_wanted(cls, setup: Setup) -> bool:
        return (
            bool(setup.reader.choice.named)
            and setup.reader.runner.kind == "text"
            and not setup.plan.pooled
        )

    def keep(self, batch: Batch) -> Sample:
        return Sample.of(batch.observations, batch.values.T, np.ones(len(batch.observations), bool))

    def finish(self, run: Finished) -> Findings:
        plan, arrays = run.setup.plan, run.findings.arrays
        values = np.hstack([part.rows() for part in run.parts(Traces)])
        examples = [arrays[name] for name in arrays if name.endswith("_observations")]
        rows = []
        for row in range(values.shape[1]):
            shown = np.concatenate([own if own.ndim == 1 else own[row] for own in examples])
            for number in np.unique(plan.starts.searchsorted(shown[shown >= 0], "right") - 1):
                piece = plan.pieces[number]
                activations = np.full(piece.length, np.nan, np.float32)
                activations[piece.positions] = values[piece.observation :, row][
                    : len(piece.positions)
                ]
                rows.append((row, piece.observation, activations))
        traces = pd.DataFrame(rows, columns=["row", "first", "activations"])
        firsts = np.unique(traces["first"])
        tokens = [own.piece.data.stretches() for own in plan.locate(firsts)]
        passages = pd.DataFrame({"tokens": tokens}, pd.Index(firsts, name="first"))
        return Findings(tables={"traces": traces, "traced_passages": passages})
