"""From a profile to a splitter."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np
import pandas as pd

from .._utils import SiteRecord
from ..concepts import Split
from ..scorers import ConceptScorer, NeuronSplitter, Splitting, splitter_from
from ._evidence import Evidence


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
