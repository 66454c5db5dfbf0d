"""A profile's histograms, and the mixtures that are fitted to them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from ..._utils import recorded_parameters
from ...mixture import Sketch
from ...scorers import DirichletScorer, DPMIScorer, describe_sketch
from .._store._storage import Contents

WHOLE, HALVES = "sketch", ("half_a", "half_b")
# Columns that a scorer other than DPMI adds, which the next fit outdates.
OPTIONAL_COLUMNS = ("component_count", "cpe", "variance_ratio")


def stored_sketches(arrays: Mapping[str, np.ndarray], threshold: float) -> dict[str, Sketch]:
    return {
        name: Sketch(arrays[f"{name}_points"], arrays[f"{name}_weights"], threshold)
        for name in (WHOLE, *HALVES)
        if f"{name}_points" in arrays
    }


def fit_mixtures(
    scorer: DirichletScorer, arrays: Mapping[str, np.ndarray], labels: pd.Index
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The scores that come from the sketches, and the components. DPMI is always among them."""
    sketches = stored_sketches(arrays, scorer.activity_threshold)
    dpmi = DPMIScorer(**scorer.get_params())
    scores, components = describe_sketch(dpmi, sketches[WHOLE], labels)
    if not isinstance(scorer, DPMIScorer):
        (name,) = scorer.get_feature_names_out()
        scores[name] = describe_sketch(scorer, sketches[WHOLE], labels).scores[name]
    for half in HALVES:
        if half in sketches:
            scores[f"dpmi_{half}"] = describe_sketch(dpmi, sketches[half], labels).scores["dpmi"]
    return scores, components


def refitted(contents: Contents, scorer: DirichletScorer) -> Contents:
    """With this measurement's columns and flags replaced, and those of the others kept."""
    old = contents.scores.drop(columns=list(OPTIONAL_COLUMNS), errors="ignore")
    fitted, components = fit_mixtures(scorer, contents.arrays, old.index)
    return replace(
        contents,
        manifest=contents.manifest | {"scorer": recorded_parameters(scorer)},
        tables=contents.tables | {"scores": old.assign(**fitted), "components": components},
    )


@dataclass(frozen=True)
class StoredMixtures:
    """A profile's histograms and fitted components."""

    sketch: Sketch
    on_active: bool  # whether the fit saw only active observations
    components: pd.DataFrame  # in the order of the neurons
    labels: pd.Index

    @classmethod
    def read(cls, contents: Contents) -> Self:
        scorer = contents.manifest["scorer"]
        sketch = stored_sketches(contents.arrays, scorer["activity_threshold"])[WHOLE]
        on_active = scorer["observations"] == "active"
        return cls(sketch, on_active, contents.tables["components"], contents.scores.index)

    @cached_property
    def starts(self) -> np.ndarray:
        """Where each neuron's components begin, and where the last one's end."""
        owners = self.labels.get_indexer(self.components.index)
        return owners.searchsorted(np.arange(len(self.labels) + 1))

    def components_of(self, row: int) -> pd.DataFrame:
        return self.components.iloc[self.starts[row] : self.starts[row + 1]]

    def fitted_values(self, rows: np.ndarray) -> Sketch:
        return self.sketch[rows].active() if self.on_active else self.sketch[rows]

    def likeliest_components(self, row: int, values: np.ndarray) -> np.ndarray:
        components = self.components_of(row)
        if len(components) <= 1:  # a single one may have no deviation
            return np.full(len(values), len(components) - 1)
        weight, mean, deviation = components[["weight", "mean", "deviation"]].to_numpy().T
        distances = (values[:, None] - mean) / deviation
        return (np.log(weight / deviation) - distances**2 / 2).argmax(axis=1)
