"""A profile's contents as one typed object, which the report and ``Profile`` both read."""

import difflib
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from .._blocks import Columns
from ..concepts import Contexts
from ._excerpts import StoredExcerpts
from ._layout import Site
from ._manifest import Run
from ._measurements.context import stored_contexts
from ._measurements.examples import StoredExamples
from ._measurements.mixtures import StoredMixtures
from ._storage import Contents


@dataclass(frozen=True)
class Evidence:
    run: Run
    sites: list[Site]
    neurons: pd.DataFrame  # the scores, one row for each
    mixtures: StoredMixtures
    examples: StoredExamples
    excerpts: StoredExcerpts
    contexts: Contexts | None

    @classmethod
    def read(cls, contents: Contents) -> Self:
        sites = [
            Site(*(site[name] for name in Site._fields)) for site in contents.manifest["sites"]
        ]
        return cls(
            Run.read(contents.manifest),
            sites,
            contents.scores,
            StoredMixtures.read(contents),
            StoredExamples.read(contents),
            StoredExcerpts.read(contents),
            stored_contexts(contents),
        )

    def site_of_rows(self) -> np.ndarray:
        """Each neuron's index into ``sites``."""
        return np.repeat(np.arange(len(self.sites)), [site.n_neurons for site in self.sites])

    def row(self, neuron: str) -> int:
        """The row of a neuron that is named by its label, or as ``<layer>:<index>``."""
        labels = self.neurons.index
        if neuron in labels:
            return labels.get_loc(neuron)
        layer, _, index = str(neuron).rpartition(":")
        candidates = [f"{site.path}:{index}" for site in self.sites if str(site.layer) == layer]
        found = [label for label in candidates if label in labels]
        if len(found) == 1:
            return labels.get_loc(found[0])
        firsts = labels[np.unique(self.site_of_rows(), return_index=True)[1]]
        nearest = found or difflib.get_close_matches(str(neuron), firsts, cutoff=0)
        raise ValueError(
            f"No single neuron of this profile is called {neuron!r}. Give <layer>:<index>, or a "
            f"label such as {', '.join(nearest)}."
        )

    def summary(self) -> pd.DataFrame:
        table = self.neurons
        scores = ("dpmi", "n_components", "context", "significant")
        columns = {name: table[name] for name in scores if name in table}
        columns |= {flag: table["flags"].str.contains(flag) for flag in ("sparse", "dead")}
        means = pd.DataFrame(columns).groupby(self.site_of_rows()).mean()
        sites = pd.DataFrame(self.sites).rename(columns={"path": "site"}).drop(columns="capture")
        return sites.join(means).set_index("site")

    def examples_of(self, row: int) -> Columns:
        """The columns that ``Profile.examples`` documents, after the ``observation``."""
        strongest, sampled = self.examples.strongest, self.examples.sampled
        observations = [strongest.observations[row], sampled]
        values = [strongest.values[row], self.examples.sampled_values[row]]
        groups: dict[int, int] = {}
        if self.contexts is not None:
            observations.append(self.contexts.observations[row])
            values.append(self.contexts.values[row])
            groups = dict(zip(self.contexts.observations[row], self.contexts.groups[row]))
        kept, activations = _distinct(np.concatenate(observations), np.concatenate(values))
        columns = {
            "observation": kept,
            "activation": activations,
            "component": self.mixtures.likeliest_components(row, activations),
            "group": np.array([groups.get(observation, -1) for observation in kept], np.int64),
            "sampled": np.isin(kept, sampled),
        }
        return columns | self.excerpts.describe(kept)


def _distinct(observations: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each observation once, strongest first, without the -1 that stands for none."""
    _, first = np.unique(observations, return_index=True)
    first = first[observations[first] >= 0]
    first = first[np.argsort(-values[first], kind="stable")]
    return observations[first], values[first]
