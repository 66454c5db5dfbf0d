"""Each neuron's verdict, and the concepts among its strong inputs."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, TypeAlias, cast

import numpy as np
from joblib import delayed, effective_n_jobs
from threadpoolctl import threadpool_limits

from ..._utils import Json, recorded_parameters, release_freed_memory, threads
from ...concepts import (
    ConceptBatch,
    ConceptFitter,
    Gathered,
    Passages,
    Recipe,
    SiteValues,
    background_of,
)
from ...scorers import recipe_of
from ._base import Findings, Finished, LayerBatch, Measurement, Setup
from ._concept_findings import SiteConcepts, concept_findings
from ._parts import Part

# The shape of an input's positions at a tap.
Grid: TypeAlias = tuple[int, ...]


@dataclass(frozen=True)
class LayerPart(Gathered, Part):
    """What the concept fitter has gathered of one layer."""


class _OnGrid(NamedTuple):
    """What all layers on one grid of positions share."""

    fitter: ConceptFitter
    leading: set[int]  # the first observation of each piece that runs before they settle


class ConceptMeasurement(Measurement[LayerPart]):
    """Feeds each layer's batches to the concept fitter.

    The passages that the embedding is fitted on run first, so that the others can be coded.
    """

    name = "concepts"
    part_type = LayerPart
    reads_layers = True
    is_optional = True

    def __init__(self, setup: Setup) -> None:
        """Make a fitter for each grid of positions, which all layers on that grid share.

        ``setup`` has the run's sites and passages, and the ``concept_scorer`` whose parameters
        apply.
        """
        self.recipe = recipe_of(setup.concept_scorer)
        self.sites_of_tap = setup.layout.described_sites()
        self.has_two_ends = list(setup.takes_both_signs)
        if setup.concept_scorer.ends != "auto":
            self.has_two_ends = [setup.concept_scorer.ends == "both"] * len(self.has_two_ends)

        self.blanks: dict[int, LayerPart] = {}  # what a worker starts from, once they are settled
        self.grid_of_tap = {number: setup.reader.taps[number].grid for number in self.sites_of_tap}
        self.grids = _grids_of(list(self.sites_of_tap), self.recipe, setup)

    def _grid(self, tap: int) -> _OnGrid:
        """Return what the layer with this index of a tap shares with the others on its grid."""
        return self.grids[self.grid_of_tap[tap]]

    def settings(self) -> dict[str, Json]:
        """Return the options that the parts depend on, under the names that a message gives."""
        fitters = [self._grid(tap).fitter for tap in self.sites_of_tap]
        return {
            "top_k": self.recipe.top_k,
            "n_components": self.recipe.n_components,
            "ends": self.has_two_ends,
            "concepts' random_state": self.recipe.seed,
            "concepts' whitening": [fitter.fitted.whitening for fitter in fitters],
        }

    def leading_rounds(self) -> list[set[int]]:
        """Return, for each grid, the pieces that its embeddings are fitted on, and all earlier.

        A piece is given by the index in the plan of its first observation. A fine grid needs fewer
        images than a coarse one, and its inputs would take gigabytes if they had to wait for all.
        """
        return [grid.leading for grid in self.grids.values()]

    def add_layer(self, earlier: LayerPart | None, batch: LayerBatch) -> LayerPart:
        """Return one layer's part after one more step.

        ``earlier`` is what the fitter has gathered of the layer so far, or None. ``batch`` has the
        step's inputs of the layer as ``units``, and its sites' activations as ``values``.
        """
        sites = {}
        for site, values in zip(self.sites_of_tap[batch.tap], batch.values):
            sites[site] = SiteValues(values, self.has_two_ends[site])
        part = earlier or self.blanks.get(batch.tap, LayerPart())
        fed = ConceptBatch(batch.numbers, batch.units, sites)
        return self._grid(batch.tap).fitter.update(part, fed)

    def settle(
        self, parts: dict[int, LayerPart], done: set[int], n_jobs: int | None
    ) -> dict[int, LayerPart]:
        """Return the parts, with embeddings and thresholds for those whose leading pieces have run.

        ``parts`` has, by the index of each layer's tap, what was gathered from the pieces ``done``,
        and so has the result. Workers then start from those. ``n_jobs`` is the number of threads.
        """
        ready = [tap for tap in parts if self._grid(tap).leading <= done]
        tasks = [delayed(self._grid(tap).fitter.settle)(parts[tap]) for tap in ready]
        with threadpool_limits(1, "blas"):  # so that the rounding does not depend on n_jobs
            settled = dict(zip(ready, threads(n_jobs)(tasks)))
        self.blanks = {tap: part.blank() for tap, part in settled.items()}
        return parts | settled

    def finish(self, run: Finished) -> Findings:
        """Return the verdicts' columns, the concepts with their examples, and the embeddings.

        ``run`` gives each layer's part once every step has run. The result also has the manifest's
        entry "concepts".
        """
        by_site: dict[int, SiteConcepts] = {}
        for of_layer in run.map(partial(self._sites_of_layer, run), list(self.sites_of_tap)):
            by_site |= of_layer
        setup = run.setup
        backgrounds = {
            shape: background_of(grid.fitter.selection) for shape, grid in self.grids.items()
        }
        sites = [by_site[site] for site in sorted(by_site)]
        findings = concept_findings(sites, backgrounds, setup)

        first_tap = next(iter(self.sites_of_tap))
        fitter = self._grid(first_tap).fitter  # all have the same fit and documents
        records = cast(list[Json], setup.layout.records)
        findings.manifest["concepts"] = {
            "scorer": recorded_parameters(setup.concept_scorer),
            "fitted": fitter.fitted._asdict(),
            "n_documents": fitter.selection.passages.n_documents(),
            "sites": records[: len(by_site)],
            "described_by": [records[tap] for tap in setup.layout.describing_taps],
        }
        return findings

    def _sites_of_layer(self, run: Finished, tap: int) -> dict[int, SiteConcepts]:
        """Return, by site, what is kept of the neurons whose inputs this ``tap`` describes.

        ``tap`` and the sites are indices, and ``run`` has what was gathered of that layer. A site
        has its columns of scores, its concepts with their examples, and what places a new input.
        """
        # Where there are fewer layers than threads, each layer gets several.
        n_jobs = max(1, effective_n_jobs(run.setup.n_jobs) // len(self.sites_of_tap))
        fitter = self._grid(tap).fitter
        layer = fitter.finish(run.part(ConceptMeasurement, tap), n_jobs, with_controls=True)
        release_freed_memory()  # of the layer's part, which other threads had allocated
        n_ends = 2 if any(self.has_two_ends) else 1
        return {site: SiteConcepts.of(layer, site, n_ends) for site in layer.sites}


def _grids_of(taps: list[int], recipe: Recipe, setup: Setup) -> dict[Grid, _OnGrid]:
    """Return the fitter and the leading pieces of each grid that some ``taps`` lie on.

    The grid that needs the fewest pieces comes first. Each also takes those of the earlier ones,
    since they run before it settles.
    """
    fitters: dict[Grid, ConceptFitter] = {}
    bases: dict[Grid, set[int]] = {}
    for number in taps:
        tap = setup.reader.taps[number]
        if tap.grid not in fitters:
            passages = setup.places.passages(tap)
            fitters[tap.grid] = ConceptFitter.of(passages, recipe)
            firsts = passages.starts[:-1][fitters[tap.grid].selection.in_basis]
            basis = setup.places.locate(tap, firsts)
            bases[tap.grid] = {located.piece.observation for located in basis}

    grids = {}
    leading: set[int] = set()
    for grid in sorted(bases, key=lambda grid: len(bases[grid])):
        leading = leading | bases[grid]
        is_leading = np.isin(_pieces_of(fitters[grid].selection.passages, setup), list(leading))
        grids[grid] = _OnGrid(fitters[grid].with_leading(is_leading), leading)
    return grids


def _pieces_of(passages: Passages, setup: Setup) -> np.ndarray:
    """Return, for each passage, the first observation of the piece that it lies in.

    A piece is an image, a row or a stretch of one text. The result, (n_passages,), has indices
    in the plan of ``setup``.
    """
    starts = setup.plan.starts
    if setup.reader.reads_everywhere:  # each image is one passage
        return starts
    return starts[starts.searchsorted(passages.starts[:-1], "right") - 1]
