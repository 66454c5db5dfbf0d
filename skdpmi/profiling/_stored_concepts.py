"""How a profile holds its concepts. ``doc/format.rst`` lists the tables and arrays."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from .._blocks import Columns, concatenate
from .._typing import Json, SiteRecord
from ..concepts import (
    ConceptSpace,
    ConceptTable,
    Judgement,
    RandomDirections,
    Whitener,
    members_of,
    neuron_columns,
)
from ._measurement import Findings
from ._storage import Contents

EXAMPLES_PER_END = 48


class ConceptExamples(NamedTuple):
    """Some of each neuron's strong inputs, strongest first at each end, in rows padded with -1."""

    observations: np.ndarray
    values: np.ndarray
    signs: np.ndarray  # 1 at the positive end, and -1 at the negative
    concepts: np.ndarray  # -1 is none

    @classmethod
    def of(
        cls, judgements: list[Judgement], documents: np.ndarray, numbers: np.ndarray, width: int
    ) -> "ConceptExamples":
        """``numbers`` are those that the judged observations have in the profile."""
        kinds = np.int32, np.float32, np.int8, np.int8
        examples = cls(*(np.full((len(judgements), width), -1, kind) for kind in kinds))
        for row, judgement in enumerate(judgements):
            members = members_of(judgement)
            groups = 2 * members.concepts + (members.signs < 0)
            turns = _turns(groups, documents[members.observations])
            kept = np.sort(turns.argsort(kind="stable")[: EXAMPLES_PER_END * len(judgement)])
            examples.observations[row, : len(kept)] = numbers[members.observations[kept]]
            examples.values[row, : len(kept)] = members.values[kept]
            examples.signs[row, : len(kept)] = members.signs[kept]
            examples.concepts[row, : len(kept)] = members.concepts[kept]
        return examples


def _turns(groups: np.ndarray, documents: np.ndarray) -> np.ndarray:
    """Groups take turns, and each goes through all its documents before it repeats one."""
    is_first = np.zeros(len(groups), bool)
    is_first[np.unique(documents * 64 + groups, return_index=True)[1]] = True
    order = np.lexsort((~is_first, groups))
    turns = np.empty(len(groups), int)
    turns[order] = np.arange(len(groups)) - groups[order].searchsorted(groups[order])
    return turns


@dataclass(frozen=True)
class SiteConcepts:
    """All that is kept of one site's judgements."""

    columns: Columns
    concepts: ConceptTable
    examples: ConceptExamples
    directions: RandomDirections
    whitener: Whitener
    n_documents: int

    @classmethod
    def of(
        cls,
        judgements: list[Judgement],
        space: ConceptSpace,
        directions: RandomDirections,
        numbers: np.ndarray,
        *,
        with_other_end: bool,
    ) -> Self:
        width = EXAMPLES_PER_END * (2 if with_other_end else 1)
        return cls(
            neuron_columns(judgements, directions, with_other_end=with_other_end),
            ConceptTable.of(judgements, space.embeddings.shape[1]),
            ConceptExamples.of(judgements, space.documents, numbers, width),
            directions,
            space.whitener,
            len(np.unique(space.documents)),
        )


def concept_findings(sites: list[SiteConcepts], labels: pd.Index) -> Findings:
    examples = concatenate(site.examples._asdict() for site in sites)
    arrays = {f"concept_{name}": array for name, array in examples.items()}
    concepts, directions, first_row = [], [], 0
    for number, site in enumerate(sites):
        concepts.append(site.concepts.to_frame(labels[first_row:]))
        first_row += len(site.examples.values)
        directions.append(pd.DataFrame({"site": number} | site.directions.columns()))
        arrays[f"site{number}_centres"] = site.concepts.centres
        arrays |= {f"site{number}_{name}": array for name, array in vars(site.whitener).items()}
    return Findings(
        columns=concatenate(site.columns for site in sites),
        arrays=arrays,
        tables={
            "concepts": pd.concat(concepts),
            "random_directions": pd.concat(directions, ignore_index=True),
        },
        shown=[examples["observations"]],
    )


@dataclass(frozen=True)
class StoredConcepts:
    table: pd.DataFrame  # a row for each concept, in the order of the neurons
    examples: ConceptExamples
    directions: pd.DataFrame  # a row for each random direction, with the index of its site
    scorer: dict[str, Json]
    n_documents: int
    sites: list[SiteRecord]
    descriptions: list[SiteRecord]  # for each site, what describes its inputs
    _contents: Contents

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
            recorded["n_documents"],
            recorded["sites"],
            recorded["described_by"],
            contents,
        )

    @cached_property
    def starts(self) -> np.ndarray:
        """Where each neuron's concepts begin in ``table``, and where the last one's end."""
        labels = self._contents.scores.index
        return labels.get_indexer(self.table.index).searchsorted(np.arange(len(labels) + 1))

    def of(self, row: int) -> pd.DataFrame:
        return self.table.iloc[self.starts[row] : self.starts[row + 1]]

    def whitener(self, site: int) -> Whitener:
        names = [field.name for field in fields(Whitener)]
        return Whitener(*(self._contents.arrays[f"site{site}_{name}"] for name in names))

    def at_site(self, site: int, rows: slice) -> ConceptTable:
        """``rows`` are those of the site's neurons."""
        table = self.table.iloc[self.starts[rows.start] : self.starts[rows.stop]]
        centres = self._contents.arrays[f"site{site}_centres"]
        return ConceptTable.from_frame(table, self._contents.scores.index[rows], centres)
