"""How a profile holds its concepts. ``doc/format.md`` lists the tables and arrays."""

from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from ..._utils import Json, SiteRecord
from ...concepts import ConceptTable, Ends, Whitener
from ._contents import Contents

# Enough to read a neuron's concepts by. Their passages take much of a profile's room.
EXAMPLES_PER_END = 48
# In a search, a concept counts as if it had at least one in this many of an end's examples.
LEAST_SIZE_DIVISOR = 3


class ConceptExamples(NamedTuple):
    """Holds some of each neuron's strong inputs, strongest first at each end, with -1 for none.

    Each array has the shape (n_neurons, n_ends * examples per end).
    """

    observations: np.ndarray
    values: np.ndarray
    signs: np.ndarray  # 1 at the positive end, and -1 at the negative
    concepts: np.ndarray  # the concept's number within its neuron

    @classmethod
    def of(cls, ends: Ends, concepts: np.ndarray, n_ends: int) -> "ConceptExamples":
        """Return the examples to store of some judged ends, with room for ``n_ends`` a neuron.

        ``concepts`` has that of each input of their peaks. Of more strong inputs than fit, those that are kept are spread evenly over the ranks.
        """
        n_neurons, n_judged_ends, n_ranks = ends.observations.shape
        n_kept = min(EXAMPLES_PER_END, n_ranks)
        n_strong = np.count_nonzero(ends.observations >= 0, axis=2, keepdims=True)
        kept_ranks = np.arange(n_kept) * np.maximum(n_strong, n_kept) // n_kept
        is_strong = np.take_along_axis(ends.observations, kept_ranks, axis=2) >= 0

        def thinned(by_rank: np.ndarray, dtype: type) -> np.ndarray:
            """Return the kept ranks of (n_neurons, n_judged_ends, n_ranks), a row a neuron."""
            kept = np.take_along_axis(by_rank, kept_ranks, axis=2)
            padded: np.ndarray = np.full((n_neurons, n_ends, n_kept), -1, dtype)
            padded[:, :n_judged_ends] = np.where(is_strong, kept, -1)
            return padded.reshape(n_neurons, -1)

        signs = np.broadcast_to(ends.signs[..., None], ends.observations.shape)
        return cls(
            observations=thinned(ends.observations, np.int64),
            values=thinned(ends.values, np.float32),
            signs=thinned(signs, np.int8),
            concepts=thinned(concepts, np.int8),
        )

    def members(self, row: int, concept: int) -> np.ndarray:
        """Return the observations that are examples of one concept of one neuron: (n_members,)."""
        return self.observations[row, self.concepts[row] == concept]


@dataclass(frozen=True)
class StoredConcepts:
    """Holds a profile's concepts, their examples, and the verdicts on random directions."""

    table: pd.DataFrame  # a row for each concept, in the order of the neurons
    examples: ConceptExamples
    # (n_concepts, n_examples): examples from all over each concept, strongest first; -1 is none.
    range_observations: np.ndarray
    range_values: np.ndarray
    directions: pd.DataFrame  # a row for each random direction, with the index of its site
    scorer: dict[str, Json]  # the parameters of the ConceptScorer
    fitted: dict[str, Json]  # what gave the verdicts; only those of equal fits can be compared
    neurons_per_document: float  # for the variance of a layer's shares, a document counts as these
    n_documents: int
    sites: list[SiteRecord]
    descriptions: list[SiteRecord]  # for each site, what describes its inputs
    _contents: Contents
    # The table of the site that was last asked for, since a report asks again and again.
    _latest: dict[int, ConceptTable] = field(default_factory=dict)

    @classmethod
    def read(cls, contents: Contents) -> Self | None:
        """Return the concepts that a profile's contents hold, or None if none were sought."""
        if "concepts" not in contents.manifest:
            return None
        recorded = contents.manifest["concepts"]
        examples = {name: contents.arrays[f"concept_{name}"] for name in ConceptExamples._fields}
        return cls(
            table=contents.tables["concepts"],
            examples=ConceptExamples(**examples),
            range_observations=contents.arrays["range_observations"],
            range_values=contents.arrays["range_values"],
            directions=contents.tables["random_directions"],
            scorer=recorded["scorer"],
            fitted=recorded["fitted"],
            neurons_per_document=recorded["fitted"]["neurons_per_document"],
            n_documents=recorded["n_documents"],
            sites=recorded["sites"],
            descriptions=recorded["described_by"],
            _contents=contents,
        )

    def least_size(self) -> int:
        """Return how many examples a search counts at least, since a few can all match by luck."""
        n_at_positive_end = (self.examples.signs == 1).sum(axis=1)
        return int(n_at_positive_end.max()) // LEAST_SIZE_DIVISOR

    @cached_property
    def starts(self) -> np.ndarray:
        """Return the row of ``table`` where each neuron begins, then the end: (n_neurons + 1,)."""
        labels = self._contents.scores.index
        row_of_concepts = labels.get_indexer(self.table.index)
        return row_of_concepts.searchsorted(np.arange(len(labels) + 1))

    def of(self, row: int) -> pd.DataFrame:
        """Return the part of ``table`` that holds one neuron's concepts."""
        return self.table.iloc[self.starts[row] : self.starts[row + 1]]

    def whitener(self, site: int) -> Whitener:
        """Return the map from the units that describe a site's inputs to their embeddings."""
        return Whitener(**{part.name: self._array(site, part.name) for part in fields(Whitener)})

    def centres(self, site: int) -> np.ndarray:
        """Return the centres of a site's peak concepts, of any length: (n_peak, n_dimensions)."""
        return self._array(site, "centres")

    def cell_centres(self, site: int) -> np.ndarray:
        """Return the centres of the cells of a site's inputs: (n_cells, n_dimensions)."""
        return self._array(site, "cell_centres")

    def at_site(self, site: int, rows: slice) -> ConceptTable:
        """Return the concepts of a site, with their centres. ``rows`` are those of its neurons."""
        concepts = self._latest.get(site)
        if concepts is None:
            table = self.table.iloc[self.starts[rows.start] : self.starts[rows.stop]]
            labels = self._contents.scores.index[rows]
            cells = self._array(site, "cells")
            concepts = ConceptTable.from_frame(table, labels, self.centres(site), cells)
            self._latest.clear()
            self._latest[site] = concepts
        return concepts

    def _array(self, site: int, name: str) -> np.ndarray:
        """Return the stored array of this name that belongs to a site."""
        return self._contents.arrays[f"site{site}_{name}"]
