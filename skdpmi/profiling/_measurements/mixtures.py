"""Each neuron's histogram, as a sketch, and the mixture that is fitted to it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from sklearn.base import clone

from ..._utils import Array, Json, concatenate, like, recorded_parameters, require
from ...concepts import among
from ...mixture import Sketch
from ...results import HALVES, WHOLE, fit_mixtures, stored_sketches
from ...scorers import DirichletScorer
from ._base import Batch, Findings, Finished, Measurement, Setup
from ._parts import Part

# Latents are sparse above this share of zeros. A plain ReLU alone gives about a half.
MOSTLY_ZERO = 0.75
# The columns of the table of components, which a profile has even if no mixtures were fitted.
COMPONENT_COLUMNS = ("weight", "mean", "deviation", "active")
# The random stream that divides the documents into halves.
HALVES_STREAM = 3
# Stored weights are rounded to this many bits of their sum, or about a millionth of it.
WEIGHT_BITS = 20


@dataclass(frozen=True)
class Sketches(Part):
    """Holds a block's sketch of all documents, or that of each half which has been seen so far."""

    by_name: Mapping[str, Sketch]  # under WHOLE, or under the names in HALVES

    def merge(self, other: Self) -> Self:
        """Return the sketches of the steps of both."""
        merged = dict(self.by_name)
        for name, sketch in other.by_name.items():
            if name in merged:
                merged[name] = merged[name].merge(sketch)
            else:
                merged[name] = sketch
        return type(self)(merged)

    def to_arrays(self) -> dict[str, np.ndarray]:
        """Return each sketch's points and weights, (n_neurons, n_points), and their threshold.

        The keys are ``<sketch's name>_points``, ``<sketch's name>_weights`` and ``threshold``.
        """
        arrays = {}
        for name, sketch in self.by_name.items():
            arrays[f"{name}_points"] = sketch.points
            arrays[f"{name}_weights"] = sketch.weights
            arrays["threshold"] = np.array(sketch.threshold)
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        """Return the sketches for which ``to_arrays`` gave these arrays."""
        return cls(stored_sketches(arrays, float(arrays["threshold"])))

    def on_host(self) -> Self:
        """Return the same sketches in numpy arrays."""
        return type(self)({name: sketch.in_float64() for name, sketch in self.by_name.items()})


class Histograms(Measurement[Sketches]):
    """Sketches each neuron's values. Every profile has them, so ``rescore`` can fit them later."""

    name = "histograms"
    part_type = Sketches

    def __init__(self, setup: Setup) -> None:
        """Note the threshold of activity, and divide the documents if halves are wanted."""
        self.threshold = float(setup.scorer.activity_threshold)
        self.second_half = _second_half(setup) if setup.halves else None

    def settings(self) -> dict[str, Json]:
        """Return the options that the sketches depend on."""
        return {"activity_threshold": self.threshold, "halves": self.second_half is not None}

    def add(self, earlier: Sketches | None, batch: Batch) -> Sketches:
        """Return a block's ``earlier`` sketches, if any, with the batch's values added.

        A sketch is a histogram of each neuron. The result has one for all documents or, with
        halves, one for each half that has been seen so far.
        """
        sketches = dict(earlier.by_name) if earlier else {}
        if self.second_half is None:
            sketches[WHOLE] = self._updated(sketches.get(WHOLE), batch.rows, batch.columns)
            return Sketches(sketches)

        in_second_half = among(batch.inputs, self.second_half)
        all_columns = slice(0, len(batch.values))
        for name, in_half in zip(HALVES, (~in_second_half, in_second_half)):
            if in_half.any():
                rows = batch.values.T[like(np.flatnonzero(in_half), batch.rows)]
                sketches[name] = self._updated(sketches.get(name), rows, all_columns)
        return Sketches(sketches)

    def _updated(self, sketch: Sketch | None, rows: Array, columns: slice) -> Sketch:
        """Return a sketch, or a new one for None, that has also seen ``rows[:, columns]``.

        The rows are observations, and those columns are the sketch's neurons.
        """
        if sketch is None:
            return Sketch.of(rows[:, columns].T, threshold=self.threshold)
        return sketch.update(rows, columns.start)

    def finish(self, run: Finished) -> Findings:
        """Return all neurons' sketches, the scorer's parameters, and a table of no components."""
        arrays = concatenate(_stored_arrays(part) for part in run.parts(Histograms))
        no_neurons = run.setup.layout.labels[:0]
        components = pd.DataFrame(index=no_neurons, columns=COMPONENT_COLUMNS, dtype=float)
        return Findings(
            arrays=arrays,
            tables={"components": components},
            manifest={"scorer": recorded_parameters(_scorer_for(run.setup, arrays))},
        )


class MixtureFits(Measurement[Part]):
    """Fits a mixture to each neuron. It reads the histograms, and keeps no part."""

    name = "mixtures"
    is_optional = True

    def finish(self, run: Finished) -> Findings:
        """Return the scorer's columns, and the table of all neurons' components.

        The findings' ``columns`` have a value for each neuron, such as ``dpmi``. Their table
        ``components`` has a row for each component of each neuron's mixture.
        """
        setup = run.setup
        scorer = _scorer_for(setup, run.findings.arrays)
        try:
            scores, components = fit_mixtures(scorer, run.findings.arrays, setup.layout.labels)
        except require("torch").OutOfMemoryError:  # the host gives the same fits
            on_host = clone(scorer).set_params(device=None)
            scores, components = fit_mixtures(on_host, run.findings.arrays, setup.layout.labels)
        return Findings(
            columns={name: scores[name].to_numpy() for name in scores},
            tables={"components": components},
        )


def whole_sketch(run: Finished) -> Sketch:
    """Return all neurons' sketch of the whole corpus, to a measurement after ``Histograms``."""
    return stored_sketches(run.findings.arrays, run.setup.scorer.activity_threshold)[WHOLE]


def _scorer_for(setup: Setup, arrays: Mapping[str, np.ndarray]) -> DirichletScorer:
    """Return the scorer of the mixtures, for a profile whose sketches are among ``arrays``.

    By default, latents that have turned out to be mostly 0 are fitted on their active values.
    """
    if setup.scorer_was_given or not setup.is_encoded:
        return setup.scorer
    sketch = stored_sketches(arrays, setup.scorer.activity_threshold)[WHOLE]
    share_of_zeros = sketch.weights[sketch.points == 0].sum() / sketch.weights.sum()
    if share_of_zeros > MOSTLY_ZERO:
        return clone(setup.scorer).set_params(observations="active")
    return setup.scorer


def _second_half(setup: Setup) -> np.ndarray:
    """Return the indices of a random half of the observed inputs, ascending."""
    inputs = np.unique(setup.inputs)
    if len(inputs) < 2:
        raise ValueError("halves needs two or more documents; the observations come from one.")
    return inputs[setup.draw(len(inputs) // 2, among=len(inputs), stream=HALVES_STREAM)]


def _stored_arrays(part: Sketches) -> dict[str, np.ndarray]:
    """Return a block's points and weights as a profile stores them, with those of the whole.

    The keys are ``<sketch's name>_points`` and ``<sketch's name>_weights``, and each array is
    (n_neurons, n_points) in float32. If ``part`` holds two halves, their merged sketch is added.
    """
    if WHOLE not in part.by_name:
        first, second = (part.by_name[name] for name in HALVES)
        part = Sketches({WHOLE: first.merge(second), **part.by_name})
    arrays = part.to_arrays()
    del arrays["threshold"]  # the manifest has it
    for name in part.by_name:
        arrays[f"{name}_weights"] = _rounded(arrays[f"{name}_weights"])
    return {name: array.astype(np.float32) for name, array in arrays.items()}


def _rounded(weights: np.ndarray) -> np.ndarray:
    """Return weights of shape (n_neurons, n_points) on a grid, so that they compress better.

    It is their running sums that are rounded, so each neuron's weights keep their total.
    """
    running_sums = weights.cumsum(axis=1)
    totals = running_sums[:, -1:]
    # The grid's step is a power of two, and at most 1, so that it divides a whole count.
    step = (2 ** np.ceil(np.log2(totals) - WEIGHT_BITS)).clip(max=1)
    rounded_sums = np.rint(running_sums / step) * step
    return np.diff(rounded_sums, axis=1, prepend=0)
