"""From the fitter's results to a profile's tables and arrays, which ``doc/format.md`` lists."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import islice
from typing import Self

import numpy as np
import pandas as pd

from ..._utils import Columns, concatenate
from ...concepts import (
    Cells,
    Controls,
    LayerConcepts,
    Listed,
    Whitener,
    claims_of,
)
from ...extraction import Tap
from ...results import CONTROL_TABLES, ConceptExamples, rows_of
from ._base import Findings, Setup


@dataclass(frozen=True)
class SiteConcepts:
    """All that is kept of one site's judgements."""

    columns: Columns  # of the scores
    listed: Listed
    peak_examples: ConceptExamples
    controls: Controls
    whitener: Whitener
    cells: Cells

    @classmethod
    def of(cls, layer: LayerConcepts, site: int, n_ends: int) -> Self:
        """Return what is kept of one ``site``, with room for as many ends as any site has.

        ``layer`` is what the fitter found, ``site`` the site's number there, and ``n_ends`` is 1 or
        2. The result has the ``columns`` of the neurons' scores, all concepts as ``listed``, the
        ``peak_examples``, the scores of the ``controls``, and the ``whitener`` and ``cells`` that
        place a new input.
        """
        ends, listed = layer.sites[site], layer.listed[site]
        columns = ends.columns(layer.by_chance, with_other_end=n_ends > 1)
        return cls(
            columns=columns | listed.columns(with_other_end=n_ends > 1),
            listed=listed,
            peak_examples=ConceptExamples.of(ends, listed.of_peak_inputs, n_ends),
            controls=layer.controls[site],
            whitener=layer.embedding.whitener,
            cells=layer.cells,
        )


def concept_findings(
    sites: list[SiteConcepts], backgrounds: dict[tuple[int, ...], np.ndarray], setup: Setup
) -> Findings:
    """Return what the concepts of all ``sites``, in the profile's order, add to a profile.

    ``backgrounds`` has, for each grid of positions, the indices of the observations that stand for
    the corpus. ``setup`` has the run's layout and texts. The result has the columns of the scores,
    the tables of the concepts and of two controls, the arrays of examples, centres and cells, and
    the observations to show.
    """
    findings = Findings(columns=concatenate(site.columns for site in sites))
    descriptions: dict[int, list[str]] = {}
    peak_shown: dict[int, np.ndarray] = {}
    range_shown: dict[int, np.ndarray] = {}
    for tap, numbers in _sites_by_grid(setup):
        on_grid = [sites[number] for number in numbers]
        of_sites = _descriptions(on_grid, backgrounds[tap.grid], tap, setup)
        descriptions.update(zip(numbers, of_sites))
        examples = [site.peak_examples.observations for site in on_grid]
        examples += [site.listed.examples for site in on_grid]
        shown = _show_examples(examples, tap, setup, findings)
        peak_shown.update(zip(numbers, shown[: len(numbers)]))
        range_shown.update(zip(numbers, shown[len(numbers) :]))

    concepts, example_arrays = [], []
    for number, site in enumerate(sites):
        labels = setup.layout.labels[rows_of(setup.layout.sites, number)]
        table = site.listed.table.to_frame(labels)
        concepts.append(table.assign(description=pd.array(descriptions[number], "str")))
        example_arrays.append(_example_arrays(site, peak_shown[number], range_shown[number]))
        findings.arrays |= _site_arrays(site, number)
    findings.arrays |= concatenate(example_arrays)
    findings.tables["concepts"] = pd.concat(concepts)
    findings.tables[CONTROL_TABLES["random"]] = _by_site([site.controls.random for site in sites])
    findings.tables[CONTROL_TABLES["spliced"]] = _by_site([site.controls.spliced for site in sites])
    return findings


def _by_site(units: list[Columns]) -> pd.DataFrame:
    """Return one table of the ``units`` of each site, with that site's index as ``site``."""
    numbers = np.repeat(np.arange(len(units)), [len(of_site["verdict"]) for of_site in units])
    return pd.DataFrame({"site": numbers} | concatenate(units)).astype({"verdict": "str"})


def _example_arrays(site: SiteConcepts, of_peak: np.ndarray, of_range: np.ndarray) -> Columns:
    """Return one site's part of the stored examples, by the arrays' names in a profile.

    ``of_peak`` and ``of_range`` take the place of ``site.peak_examples.observations`` and
    ``site.listed.examples``: they are the same observations as the profile numbers them, with -1
    for none. The ``concept_`` arrays have a row for each neuron, and the ``range_`` arrays one for
    each concept.
    """
    arrays = {"range_observations": of_range, "range_values": site.listed.example_values}
    for name, array in site.peak_examples._replace(observations=of_peak)._asdict().items():
        arrays[f"concept_{name}"] = array
    return arrays


def _site_arrays(site: SiteConcepts, number: int) -> Columns:
    """Return the stored arrays by which the concepts of the site ``number`` are found in inputs.

    They are the peaks' ``centres``, the concepts' ``cells``, and the arrays of the layer's
    cells and whitener, under names such as ``site0_centres``.
    """
    table = site.listed.table
    arrays = {"centres": table.centres, "cells": table.cells}
    arrays |= site.cells.to_arrays() | site.whitener.to_arrays()
    return {f"site{number}_{name}": array for name, array in arrays.items()}


def _sites_by_grid(setup: Setup) -> list[tuple[Tap, list[int]]]:
    """Return, for each grid, a tap that has it and its sites, which number positions alike.

    A tap is a place in the model that is read, and its grid is the shape of an input's positions
    there. The sites are indices in the profile's order.
    """
    taps = [setup.reader.taps[tap] for tap in setup.layout.describing_taps]
    by_grid = defaultdict(list)
    for site, tap in enumerate(taps):
        by_grid[tap.grid].append(site)
    return [(taps[sites[0]], sites) for sites in by_grid.values()]


def _descriptions(
    sites: list[SiteConcepts], background: np.ndarray, tap: Tap, setup: Setup
) -> list[list[str]]:
    """Return, for each of some ``sites`` on the grid of ``tap``, its concepts' descriptions.

    ``background`` are the indices of the observations that stand for the corpus, and ``setup``
    finds the text and labels around an observation. A concept that cannot be described gets "".
    """
    firsts = np.cumsum([0, *(len(site.listed.spread) for site in sites)])
    neurons = np.concatenate(
        [first + site.listed.table.neuron for first, site in zip(firsts, sites)]
    )
    leaders = np.concatenate([site.listed.leaders for site in sites])
    wanted = [background, leaders[leaders >= 0], *map(_distinct_members, sites)]
    needed = pd.Index(np.unique(np.concatenate(wanted)))
    # A whole model has tens of millions of members, so they are looked up by a hash, site by site.
    members = np.empty((len(leaders), *sites[0].listed.members.shape[1:]), np.int32)
    ends = np.cumsum([len(site.listed.members) for site in sites])
    for site, places in zip(sites, np.split(members, ends[:-1])):
        places[:] = needed.get_indexer(site.listed.members.ravel()).reshape(places.shape)
    surroundings = setup.places.surroundings(setup.places.locate(tap, needed.to_numpy()))
    leaders = needed.get_indexer(leaders.ravel()).reshape(leaders.shape)
    background = needed.get_indexer(background)
    claims = claims_of(members, neurons, surroundings, background, leaders, setup.n_jobs)
    remaining = iter(claims.descriptions)
    return [list(islice(remaining, len(site.listed.members))) for site in sites]


def _distinct_members(site: SiteConcepts) -> np.ndarray:
    """Return each observation that a description of the site's concepts is tested on, once."""
    observations = pd.unique(site.listed.members.ravel())
    return observations[observations >= 0]


def _show_examples(
    examples: list[np.ndarray], tap: Tap, setup: Setup, findings: Findings
) -> list[np.ndarray]:
    """Tell ``findings`` to show arrays of ``examples``, and return their numbers in the profile.

    Each array has indices of observations on the grid of ``tap``, with -1 for none, and the result
    has an array of the same shape for each. ``findings`` changes in place. Where ``setup`` reads
    every position of an image, the examples get new numbers beyond the plan's; elsewhere they keep
    theirs.
    """
    if not setup.reader.reads_everywhere:
        findings.shown += examples
        return [observations.astype(np.int32) for observations in examples]

    # These positions of images are not the plan's, so their numbers go on from its last.
    needed = np.unique(np.concatenate(examples, axis=None))
    needed = needed[needed >= 0]
    first = len(setup.plan) + len(findings.elsewhere)
    findings.elsewhere += setup.places.locate(tap, needed)
    return [_places_among(of_site, needed, first).astype(np.int32) for of_site in examples]


def _places_among(observations: np.ndarray, needed: np.ndarray, first: int = 0) -> np.ndarray:
    """Return each observation's place in the ascending ``needed``, from ``first``; -1 stays.

    ``needed`` has every one of ``observations`` but -1. The result has their shape, and holds
    indices into ``needed``, plus ``first``.
    """
    return np.where(observations < 0, -1, first + needed.searchsorted(observations))
