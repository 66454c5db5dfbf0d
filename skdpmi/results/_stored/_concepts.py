"""How a profile holds its concepts. ``doc/format.md`` lists the tables and arrays."""

from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from ..._utils import Json, SiteRecord
from ...concepts import (
    CONFIDENT,
    ConceptTable,
    Ends,
    Fitted,
    Whitener,
)
from .._store._storage import Contents

EXAMPLES_PER_END = 48
CLEAR = 0.1  # the clarity from which a verdict of format 2 can be relied on


class ConceptExamples(NamedTuple):
    """Some of each neuron's strong inputs, strongest first at each end, with -1 for none."""

    observations: np.ndarray
    values: np.ndarray
    signs: np.ndarray  # 1 at the positive end, and -1 at the negative
    concepts: np.ndarray  # -1 is none

    @classmethod
    def of(cls, ends: Ends, n_ends: int) -> "ConceptExamples":
        """Of more strong inputs than fit, those that are kept are spread evenly over the ranks."""
        n_strong = np.count_nonzero(ends.observations >= 0, axis=2, keepdims=True)
        width = min(EXAMPLES_PER_END, ends.observations.shape[2])
        kept = np.arange(width) * np.maximum(n_strong, width) // width
        is_strong = np.take_along_axis(ends.observations, kept, 2) >= 0
        signs = np.broadcast_to(ends.signs[..., None], ends.observations.shape)
        whole = ends.observations, ends.values, signs, ends.concepts()
        examples = []
        for array, kind in zip(whole, (np.int64, np.float32, np.int8, np.int8)):
            own = np.full((len(kept), n_ends, width), -1, kind)
            own[:, : kept.shape[1]] = np.where(is_strong, np.take_along_axis(array, kept, 2), -1)
            examples.append(own.reshape(len(kept), -1))
        return cls(*examples)


@dataclass(frozen=True)
class StoredConcepts:
    table: pd.DataFrame  # a row for each concept, in the order of the neurons
    examples: ConceptExamples
    directions: pd.DataFrame  # a row for each random direction, with the index of its site
    scorer: dict[str, Json]
    fitted: Fitted | None  # None in a profile of format 2, whose verdicts came from thresholds
    n_documents: int
    sites: list[SiteRecord]
    descriptions: list[SiteRecord]  # for each site, what describes its inputs
    _contents: Contents
    _latest: dict[int, ConceptTable] = field(default_factory=dict)  # a report asks again and again

    @classmethod
    def read(cls, contents: Contents) -> Self | None:
        recorded = contents.manifest.get("concepts")
        if recorded is None:
            return None
        return cls(
            contents.tables["concepts"],
            ConceptExamples(*(contents.arrays[f"concept_{n}"] for n in ConceptExamples._fields)),
            contents.tables["random_directions"],
            recorded["scorer"],
            Fitted(**recorded["fitted"]) if "fitted" in recorded else None,
            recorded["n_documents"],
            recorded["sites"],
            recorded["described_by"],
            contents,
        )

    def are_clear(self, judged: pd.DataFrame) -> pd.Series:
        """Whether the verdicts of some neurons or directions can be relied on."""
        return (
            judged["clarity"] >= CLEAR if self.fitted is None else judged["confidence"] >= CONFIDENT
        )

    def least_size(self) -> int:
        """A few examples can all match by luck, so a search counts at least this many."""
        return int((self.examples.signs == 1).sum(axis=1).max()) // 3

    @cached_property
    def starts(self) -> np.ndarray:
        """Where each neuron's concepts begin in ``table``, and where the last one's end."""
        labels = self._contents.scores.index
        return labels.get_indexer(self.table.index).searchsorted(np.arange(len(labels) + 1))

    def of(self, row: int) -> pd.DataFrame:
        return self.table.iloc[self.starts[row] : self.starts[row + 1]]

    def whitener(self, site: int) -> Whitener:
        names = [own.name for own in fields(Whitener)]
        return Whitener(*(self._array(site, name) for name in names))

    def centres(self, site: int) -> np.ndarray:
        return self._array(site, "centres")

    def at_site(self, site: int, rows: slice) -> ConceptTable:
        """``rows`` are those of the site's neurons."""
        found = self._latest.get(site)
        if found is None:
            table = self.table.iloc[self.starts[rows.start] : self.starts[rows.stop]]
            labels = self._contents.scores.index[rows]
            found = ConceptTable.from_frame(table, labels, self.centres(site))
            self._latest.clear()
            self._latest[site] = found
        return found

    def _array(self, site: int, name: str) -> np.ndarray:
        return self._contents.arrays[f"site{site}_{name}"]
