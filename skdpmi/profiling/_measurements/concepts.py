"""Each neuron's verdict, and the concepts among its strong inputs."""

from dataclasses import dataclass
from functools import partial
from typing import TypeAlias, cast

import numpy as np
from joblib import delayed, effective_n_jobs
from threadpoolctl import threadpool_limits

from ..._utils import Json, recorded_parameters, release_freed_memory, threads
from ...concepts import ConceptBatch, ConceptFitter, Gathered, Passages, SiteValues, background_of
from ...scorers import recipe_of
from ._base import Findings, Finished, LayerBatch, Measurement, Setup
from ._concept_findings import SiteConcepts, concept_findings
from ._parts import Part

# The shape of an input's positions at a tap.
Grid: TypeAlias = tuple[int, ...]


@dataclass(frozen=True)
class LayerPart(Gathered, Part):
    """What the concept fitter has gathered of one layer."""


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
        self.fitter_of_grid: dict[Grid, ConceptFitter] = {}
        basis_of_grid: dict[Grid, set[int]] = {}
        for number, grid in self.grid_of_tap.items():
            if grid not in self.fitter_of_grid:
                tap = setup.reader.taps[number]
                passages = setup.places.passages(tap)
                fitter = ConceptFitter.of(passages, self.recipe)
                basis = setup.places.locate(tap, passages.starts[:-1][fitter.selection.in_basis])
                basis_of_grid[grid] = {located.piece.observation for located in basis}
                self.fitter_of_grid[grid] = fitter

        # For each grid, the first observation of each piece that runs before its layers settle.
        self.leading_of_grid: dict[Grid, set[int]] = {}
        leading: set[int] = set()
        for grid in sorted(basis_of_grid, key=lambda grid: len(basis_of_grid[grid])):
            leading = leading | basis_of_grid[grid]
            self.leading_of_grid[grid] = leading
            fitter = self.fitter_of_grid[grid]
            is_leading = np.isin(_pieces_of(fitter.selection.passages, setup), list(leading))
            self.fitter_of_grid[grid] = fitter.with_leading(is_leading)
        self.fitters = {tap: self.fitter_of_grid[grid] for tap, grid in self.grid_of_tap.items()}

    def settings(self) -> dict[str, Json]:
        """Return the options that the parts depend on, under the names that a message gives."""
        return {
            "top_k": self.recipe.top_k,
            "n_components": self.recipe.n_components,
            "ends": self.has_two_ends,
            "concepts' random_state": self.recipe.seed,
            "concepts' whitening": [fitter.fitted.whitening for fitter in self.fitters.values()],
        }

    def leading_rounds(self) -> list[set[int]]:
        """Return, for each grid, the pieces that its embeddings are fitted on, and all earlier.

        A piece is given by the index in the plan of its first observation. A fine grid needs fewer
        images than a coarse one, and its inputs would take gigabytes if they had to wait for all.
        """
        return list(self.leading_of_grid.values())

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
        return self.fitters[batch.tap].update(part, fed)

    def settle(
        self, parts: dict[int, LayerPart], done: set[int], n_jobs: int | None
    ) -> dict[int, LayerPart]:
        """Return the parts, with embeddings and thresholds for those whose leading pieces have run.

        ``parts`` has, by the index of each layer's tap, what was gathered from the pieces ``done``,
        and so has the result. Workers then start from those. ``n_jobs`` is the number of threads.
        """
        ready = [tap for tap in parts if self.leading_of_grid[self.grid_of_tap[tap]] <= done]
        tasks = [delayed(self.fitters[tap].settle)(parts[tap]) for tap in ready]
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
            grid: background_of(fitter.selection) for grid, fitter in self.fitter_of_grid.items()
        }
        sites = [by_site[site] for site in sorted(by_site)]
        findings = concept_findings(sites, backgrounds, setup)

        fitter = next(iter(self.fitters.values()))  # all have the same fit and documents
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
        n_jobs = max(1, effective_n_jobs(run.setup.n_jobs) // len(self.fitters))
        fitter = self.fitters[tap]
        layer = fitter.finish(run.part(ConceptMeasurement, tap), n_jobs, with_controls=True)
        release_freed_memory()  # of the layer's part, which other threads had allocated
        n_ends = 2 if any(self.has_two_ends) else 1
        return {site: SiteConcepts.of(layer, site, n_ends) for site in layer.sites}


def _pieces_of(passages: Passages, setup: Setup) -> np.ndarray:
    """Return, for each passage, the first observation of the piece that it lies in.

    A piece is an image, a row or a stretch of one text. The result, (n_passages,), has indices
    in the plan of ``setup``.
    """
    starts = setup.plan.starts
    if setup.reader.reads_everywhere:  # each image is one passage
        return starts
    return starts[starts.searchsorted(passages.starts[:-1], "right") - 1]
