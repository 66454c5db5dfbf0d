"""Each neuron's histogram, as a sketch, and the mixture that is fitted to it."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from ..._utils import Array, Json, concatenate, like, recorded_parameters, to_numpy
from ...concepts import among
from ...mixture import Sketch
from ...results import (
    HALVES,
    WHOLE,
    fit_mixtures,
    stored_sketches,
)
from ._base import Batch, Findings, Finished, Measurement, Setup, choose
from ._parts import Part

COMPONENT_COLUMNS = ("weight", "mean", "deviation", "active")


@dataclass(frozen=True)
class Sketches(Part):
    """Of all documents, or of each half that has been seen so far."""

    by_name: Mapping[str, Sketch]

    def merge(self, other: Self) -> Self:
        merged = dict(self.by_name)
        for name, sketch in other.by_name.items():
            merged[name] = merged[name].merge(sketch) if name in merged else sketch
        return type(self)(merged)

    def to_arrays(self) -> dict[str, np.ndarray]:
        arrays = {}
        for name, sketch in self.by_name.items():
            arrays[f"{name}_points"] = to_numpy(sketch.points)
            arrays[f"{name}_weights"] = to_numpy(sketch.weights)
            arrays["threshold"] = np.array(sketch.threshold)
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        return cls(stored_sketches(arrays, float(arrays["threshold"])))

    def moved(self, move: Callable[[Array], Array]) -> Self:
        moved = {
            name: Sketch(move(sketch.points), move(sketch.weights), sketch.threshold)
            for name, sketch in self.by_name.items()
        }
        return type(self)(moved)


def whole_sketch(run: Finished) -> Sketch:
    """For the measurements that finish after this one."""
    return stored_sketches(run.findings.arrays, run.setup.scorer.activity_threshold)[WHOLE]


class Histograms(Measurement[Sketches]):
    """Every profile has them, so that ``rescore`` can fit the mixtures later."""

    name = "histograms"
    part_type = Sketches

    def __init__(self, setup: Setup) -> None:
        self.threshold = float(setup.scorer.activity_threshold)
        self.second_half = _second_half(setup) if setup.halves else None

    def settings(self) -> dict[str, Json]:
        return {"activity_threshold": self.threshold, "halves": self.second_half is not None}

    def add(self, earlier: Sketches | None, batch: Batch) -> Sketches:
        sketches = dict(earlier.by_name) if earlier else {}
        for name, rows, first_column in self._shares(batch):
            if name in sketches:
                sketches[name] = sketches[name].update(rows, first_column)
            else:
                values = rows[:, first_column : first_column + len(batch.values)].T
                sketches[name] = Sketch.of(values, threshold=self.threshold)
        return Sketches(sketches)

    def _shares(self, batch: Batch) -> Iterator[tuple[str, Array, int]]:
        """Each sketch's name, its rows of the batch, and the column where its neurons begin."""
        if self.second_half is None:
            yield WHOLE, batch.rows, batch.columns.start
            return
        in_second = among(batch.inputs, self.second_half)
        for name, chosen in zip(HALVES, (~in_second, in_second)):
            if chosen.any():
                yield name, batch.values.T[like(np.flatnonzero(chosen), batch.rows)], 0

    def finish(self, run: Finished) -> Findings:
        components = pd.DataFrame(columns=COMPONENT_COLUMNS, dtype=float)
        return Findings(
            arrays=concatenate(map(_final_arrays, run.parts(Histograms))),
            tables={"components": components.set_axis(run.setup.layout.labels[:0])},
            manifest={"scorer": recorded_parameters(run.setup.scorer)},
        )


class MixtureFits(Measurement[Part]):
    name = "mixtures"
    is_optional = True
    seconds = 1e-3

    def finish(self, run: Finished) -> Findings:
        scorer, labels = run.setup.scorer, run.setup.layout.labels
        scores, components = fit_mixtures(scorer, run.findings.arrays, labels)
        return Findings(
            columns={name: scores[name].to_numpy() for name in scores},
            tables={"components": components},
        )


def _second_half(setup: Setup) -> np.ndarray:
    inputs = np.unique(setup.inputs)
    if len(inputs) < 2:
        raise ValueError("halves needs two or more documents; the observations come from one.")
    return inputs[choose(len(inputs), len(inputs) // 2, [setup.seed, 3])]


def _final_arrays(part: Sketches) -> dict[str, np.ndarray]:
    if WHOLE not in part.by_name:
        first, second = (part.by_name[name] for name in HALVES)
        part = Sketches({WHOLE: first.merge(second), **part.by_name})
    arrays = part.to_arrays()
    for name in part.by_name:
        arrays[f"{name}_weights"] = _on_a_grid(arrays[f"{name}_weights"])
    del arrays["threshold"]  # the manifest has it
    return {name: array.astype(np.float32) for name, array in arrays.items()}


def _on_a_grid(weights: np.ndarray) -> np.ndarray:
    """Rounded to about a millionth of their sum. They keep that sum, and take less room."""
    up_to = weights.cumsum(axis=1)
    step = (2 ** np.ceil(np.log2(up_to[:, -1:]) - 20)).clip(max=1)
    return np.diff(np.rint(up_to / step) * step, axis=1, prepend=0)
