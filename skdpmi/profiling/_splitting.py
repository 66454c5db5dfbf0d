"""From a profile to a splitter, and from a splitter to a profile of its parts."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from .._optional import to_numpy
from .._typing import Matrix, SiteRecord
from ..concepts import Split
from ..extraction import Reader, site_of
from ..scorers import (
    ConceptScorer,
    NeuronSplitter,
    Splitting,
    parts_of,
    splitter_from,
    splitting_of,
)
from ._evidence import Evidence

if TYPE_CHECKING:
    from torch import Tensor


def splitter_of(evidence: Evidence, neurons: str | Iterable[str] | None) -> NeuronSplitter:
    """Its columns are those of an extractor that reads the describing sites, then the sites."""
    stored = evidence.stored_concepts()
    if evidence.run.encoded:
        raise ValueError(
            "This profile is of latents, which no extractor gives. Fit a NeuronSplitter on a "
            "matrix that holds them."
        )
    rows = np.arange(len(evidence.neurons))
    if neurons is not None:
        names = [neurons] if isinstance(neurons, str) else list(neurons)
        rows = np.unique([evidence.row(name) for name in names])
    if not len(rows):
        raise ValueError("neurons is empty. Name at least one, or pass None for all.")
    owners = evidence.site_of_rows()[rows]
    sites = np.unique(owners).tolist()
    measured = [stored.sites[site] for site in sites]
    describing = [_labelled(stored.descriptions[site], measured) for site in sites]
    records = list({record["label"]: record for record in describing + measured}.values())
    columns = pd.Index([f"{r['label']}:{i}" for r in records for i in range(r["width"])])

    scorer = ConceptScorer().set_params(**stored.scorer)
    splits = []
    for site, described in zip(sites, describing):
        own, all_rows = rows[owners == site], evidence.rows_of(site)
        split = Split(
            context=columns.get_loc(f"{described['label']}:0") + np.arange(described["width"]),
            neurons=columns.get_indexer(evidence.neurons.index[own]),
            whitener=stored.whitener(site),
            concepts=stored.at_site(site, all_rows).of_neurons(own - all_rows.start),
            activity_threshold=scorer.activity_threshold,
        )
        splits.append(split)
    return splitter_from(Splitting(splits, columns.tolist(), len(columns), records), scorer)


def _labelled(described: SiteRecord, sites: list[SiteRecord]) -> SiteRecord:
    """Where both sides of a module are read, an extractor marks the input."""
    outputs = {site["label"] for site in sites if site["capture"] == "output"}
    if described["capture"] == "input" and described["label"] in outputs:
        return {**described, "label": f"{described['label']}.input"}
    return described


@dataclass(frozen=True)
class PartEncoder:
    """A splitter as an encoder. It is given its ``taps``, side by side."""

    splitting: Splitting
    taps: list[int]
    width: int  # of them all
    columns: np.ndarray  # among those, the splitter's own

    @classmethod
    def at(cls, splitter: NeuronSplitter, reader: Reader, site: int) -> PartEncoder:
        """Add to the reader any other site that the splitter needs."""
        splitting, own = splitting_of(splitter), reader.sites[site]
        if not (splitting.sites and splitting.columns):  # it takes the site's own values
            width = reader.tap(own).width
            if width != splitting.n_columns:
                raise ValueError(
                    f"The splitter takes {splitting.n_columns:,} columns, and {own.label} has "
                    f"{width:,}. Fit it on an extractor's frame, which records its sites."
                )
            return cls(splitting, [site], width, np.arange(width))

        labels = pd.Index(splitting.columns)
        split_labels = {label.rpartition(":")[0] for label in labels[splitter.parents_]}
        ports = [site_of(r).port for r in splitting.sites if r["label"] in split_labels]
        if ports != [own.port]:
            raise ValueError(
                f"The splitter is for neurons of {', '.join(sorted(split_labels))}, not for the "
                f"{own.capture} of {own.label}. Pass that site and its layer, or a splitter for "
                "each layer in a dict."
            )
        taps = [reader.add_site(site_of(record)) for record in splitting.sites]
        read = [f"{r['label']}:{i}" for r in splitting.sites for i in range(r["width"])]
        columns = pd.Index(read).get_indexer(labels)
        if (columns < 0).any():
            raise ValueError(f"The splitter's column {labels[columns.argmin()]} is at no site.")
        return cls(splitting, taps, len(read), columns)

    def __call__(self, activations: Tensor) -> Matrix:
        return parts_of(self.splitting, to_numpy(activations)[:, self.columns])
