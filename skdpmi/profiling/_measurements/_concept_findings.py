"""How a profile holds its concepts. ``doc/format.md`` lists the tables and arrays."""

from dataclasses import dataclass
from itertools import islice
from typing import Self

import numpy as np
import pandas as pd

from ..._utils import Columns, concatenate
from ...concepts import (
    ConceptTable,
    Embedding,
    Ends,
    Judged,
    Whitener,
    background_of,
    descriptions_of,
    direction_columns,
)
from ...extraction import Tap
from ...results import ConceptExamples, rows_of
from ._base import Findings, Setup


@dataclass(frozen=True)
class SiteConcepts:
    """All that is kept of one site's judgements."""

    columns: Columns
    concepts: ConceptTable
    members: np.ndarray  # of each concept
    examples: ConceptExamples
    directions: Columns
    whitener: Whitener

    @classmethod
    def of(
        cls, ends: Ends, by_chance: Judged, embedding: Embedding, *, with_other_end: bool
    ) -> Self:
        return cls(
            ends.columns(by_chance, with_other_end=with_other_end),
            ConceptTable.of(ends),
            ends.members(),
            ConceptExamples.of(ends, 1 + with_other_end),
            direction_columns(by_chance),
            embedding.whitener,
        )


def concept_findings(sites: list[SiteConcepts], setup: Setup) -> Findings:
    findings = Findings(columns=concatenate(site.columns for site in sites))
    descriptions: dict[int, list[str]] = {}
    shown: dict[int, np.ndarray] = {}
    taps = [setup.reader.taps[tap] for tap in setup.layout.describing_taps]
    for grid in dict.fromkeys(tap.grid for tap in taps):  # sites on one grid number positions alike
        numbers = [number for number, tap in enumerate(taps) if tap.grid == grid]
        members = [sites[number].members for number in numbers]
        descriptions |= dict(zip(numbers, _descriptions(members, taps[numbers[0]], setup)))
        strong = [sites[number].examples.observations for number in numbers]
        shown |= dict(zip(numbers, _shown(strong, taps[numbers[0]], setup, findings)))

    concepts, directions = [], []
    for number, site in enumerate(sites):
        labels = setup.layout.labels[rows_of(setup.layout.sites, number)]
        concepts.append(
            site.concepts.to_frame(labels).assign(description=pd.array(descriptions[number], "str"))
        )
        directions.append(pd.DataFrame({"site": number} | site.directions))
        arrays = {"centres": site.concepts.centres} | vars(site.whitener)
        findings.arrays |= {f"site{number}_{name}": array for name, array in arrays.items()}
    examples = concatenate(
        site.examples._asdict() | {"observations": shown[number]}
        for number, site in enumerate(sites)
    )
    findings.arrays |= {f"concept_{name}": array for name, array in examples.items()}
    findings.tables["concepts"] = pd.concat(concepts)
    findings.tables["random_directions"] = pd.concat(directions, ignore_index=True)
    return findings


def _descriptions(members: list[np.ndarray], tap: Tap, setup: Setup) -> list[list[str]]:
    """For each site's concepts."""
    places, joined = setup.places, np.concatenate(members)
    background = background_of(places.n_numbers(tap))
    needed = np.union1d(joined[joined >= 0], background)
    surroundings = places.surroundings(places.locate(tap, needed))
    rows = np.where(joined < 0, -1, needed.searchsorted(joined))
    names = iter(descriptions_of(rows, surroundings, needed.searchsorted(background)))
    return [list(islice(names, len(own))) for own in members]


def _shown(
    examples: list[np.ndarray], tap: Tap, setup: Setup, findings: Findings
) -> list[np.ndarray]:
    """The examples by their numbers in the profile. ``findings`` is told to show them."""
    if not setup.reader.reads_everywhere:
        findings.shown += examples
        return [own.astype(np.int32) for own in examples]
    needed = np.unique(np.concatenate([own[own >= 0] for own in examples]))
    first = len(setup.plan) + len(findings.elsewhere)
    findings.elsewhere += setup.places.locate(tap, needed)
    return [
        np.where(own < 0, -1, first + needed.searchsorted(own)).astype(np.int32) for own in examples
    ]
