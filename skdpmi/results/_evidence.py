"""A profile's contents as one typed object, which the report and ``Profile`` both read."""

from collections import Counter
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from .._utils import Columns, nearest_names
from ..concepts import SEVERAL
from ._store._manifest import Run
from ._store._sites import Site, rows_of
from ._store._storage import Contents
from ._stored._concepts import StoredConcepts
from ._stored._examples import StoredExamples
from ._stored._excerpts import StoredExcerpts
from ._stored._mixtures import StoredMixtures
from ._stored._promotions import StoredPromotions
from ._stored._traces import StoredTraces

N_TYPICAL_TOKENS = 5


@dataclass(frozen=True)
class Evidence:
    run: Run
    sites: list[Site]
    neurons: pd.DataFrame  # the scores, one row for each
    mixtures: StoredMixtures
    examples: StoredExamples
    excerpts: StoredExcerpts
    concepts: StoredConcepts | None
    promotions: StoredPromotions | None
    traces: StoredTraces | None
    added: list[str]  # the columns of ``neurons`` that the user made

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
            StoredConcepts.read(contents),
            StoredPromotions.read(contents),
            StoredTraces.read(contents),
            contents.manifest.get("added_columns", []),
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
        known = (
            [*firsts, *self.short_names(np.arange(len(labels)))] if len(labels) < 1000 else firsts
        )
        raise ValueError(
            f"No single neuron of this profile is called {neuron!r}. Give <layer>:<index>, or a "
            f"label. The nearest are: {nearest_names(neuron, found or known)}."
        )

    def rows_of(self, site: int) -> slice:
        return rows_of(self.sites, site)

    def clearest(self) -> np.ndarray:
        """The rows of the neurons with several concepts, from the one that is most surely so."""
        if self.concepts is None:
            return np.empty(0, int)
        rows = np.flatnonzero(self.neurons["verdict"] == SEVERAL)
        sureness = self.neurons["confidence" if self.concepts.fitted else "clarity"].to_numpy()
        return rows[np.argsort(-sureness[rows], kind="stable")]

    def concepts_of(self, row: int) -> pd.DataFrame:
        """The table that ``Profile.concepts`` documents."""
        concepts = self.stored_concepts()
        table = concepts.of(row).drop(columns="floor").set_index("concept")
        if self.run.kind == "text" and self.run.pooling is None:
            table["tokens"] = [self.typical_tokens(row, number) for number in table.index]
        table["description"] = self.descriptions(np.full(len(table), row), concepts.of(row))
        examples = concepts.examples
        members = [examples.observations[row, examples.concepts[row] == n] for n in table.index]
        for name in self.excerpts.groupings():
            table[name] = [self.excerpts.commonest(own, name) for own in members]
        return table

    def descriptions(self, rows: np.ndarray, concepts: pd.DataFrame) -> pd.Series | list[str]:
        """Of some stored concepts, whose neurons are ``rows``. Format 2 has only their tokens."""
        if "description" in concepts:
            return concepts["description"].array
        if self.run.kind != "text" or self.run.pooling is not None:
            return [""] * len(rows)
        tokens = map(self.typical_tokens, rows, concepts["concept"])
        return [", ".join(map(repr, own)) for own in tokens]

    def short_names(self, rows: np.ndarray) -> pd.Series:
        """As ``<layer>:<index>`` or, where a layer has several sites, by their labels."""
        n_sites = Counter(site.layer for site in self.sites)
        prefixes = [f"{s.layer if n_sites[s.layer] == 1 else s.path}:" for s in self.sites]
        indices = pd.Series(self.neurons.index[rows], dtype=str).str.replace("^.*:", "", regex=True)
        return pd.Series(prefixes, dtype=str).take(self.site_of_rows()[rows]).array + indices

    def typical_tokens(self, row: int, concept: int) -> list[str]:
        """The commonest among a concept's examples."""
        examples = self.stored_concepts().examples
        members = examples.observations[row, examples.concepts[row] == concept]
        counts = Counter(self.excerpts.tokens(members))
        return [token for token, _ in counts.most_common(N_TYPICAL_TOKENS)]

    def stored_concepts(self) -> StoredConcepts:
        if self.concepts is None:
            raise ValueError(
                "This profile holds no concepts: it is in format 1, or was made with "
                "other measurements. Profile the model again."
            )
        return self.concepts

    def examples_of(self, row: int) -> Columns:
        """The columns that ``Profile.examples`` documents, after the ``observation``."""
        strongest, sampled = self.examples.strongest, self.examples.sampled
        observations = [strongest.observations[row], sampled]
        values = [strongest.values[row], self.examples.sampled_values[row]]
        concepts: dict[int, int] = {}
        if self.concepts is not None:
            observations.append(self.concepts.examples.observations[row])
            values.append(self.concepts.examples.values[row])
            concepts = dict(zip(observations[-1], self.concepts.examples.concepts[row]))
        kept, activations = _distinct(np.concatenate(observations), np.concatenate(values))
        is_distinct = self.excerpts.are_distinct(kept)
        kept, activations = kept[is_distinct], activations[is_distinct]
        columns = {
            "observation": kept,
            "activation": activations,
            "component": self.mixtures.likeliest_components(row, activations),
            "sampled": np.isin(kept, sampled),
        }
        columns |= self.excerpts.describe(kept)
        if self.concepts is not None:
            columns["concept"] = np.array([concepts.get(number, -1) for number in kept], np.int64)
        return columns | (self.traces.of(row, kept) if self.traces else {})


def _distinct(observations: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each observation once, strongest first, without the -1 that stands for none."""
    _, first = np.unique(observations, return_index=True)
    first = first[observations[first] >= 0]
    first = first[np.argsort(-values[first], kind="stable")]
    return observations[first], values[first]
