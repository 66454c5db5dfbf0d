"""Each neuron's verdict, and the concepts among its strong inputs."""

from dataclasses import replace
from functools import partial
from typing import cast

import numpy as np
from joblib import delayed
from threadpoolctl import threadpool_limits

from ..._utils import Array, Json, like, recorded_parameters, threads, to_numpy
from ...concepts import Candidates, Embedding, Ends, Judge, Selection, fitted_for, views_of
from ...scorers import recipe_of
from ._base import Findings, Finished, LayerBatch, Measurement, Setup
from ._candidates import DIRECTIONS, LayerCandidates
from ._concept_findings import SiteConcepts, concept_findings
from ._sample import Sample


class ConceptMeasurement(Measurement[LayerCandidates]):
    """The passages that the embedding is fitted on run first, so that the others can be coded."""

    name = "concepts"
    part_type = LayerCandidates
    reads_layers = is_optional = True
    seconds = 4e-4

    def __init__(self, setup: Setup) -> None:
        reader, ends = setup.reader, setup.concept_scorer.ends
        self.recipe, self.sites = recipe_of(setup.concept_scorer), setup.layout.described_sites()
        self.signs = [
            (1, -1) if ends == "both" or (ends == "auto" and both) else (1,)
            for both in setup.takes_both_signs
        ]
        by_grid = {reader.taps[tap].grid: reader.taps[tap] for tap in self.sites}
        selections = {
            grid: Selection(setup.places.passages(tap), self.recipe.top_k)
            for grid, tap in by_grid.items()
        }
        self.selections = {tap: selections[reader.taps[tap].grid] for tap in self.sites}
        self.leading: set[int] = set()
        for grid, selection in selections.items():
            firsts = selection.passages.starts[:-1][selection.in_basis]
            self.leading |= {
                own.piece.observation for own in setup.places.locate(by_grid[grid], firsts)
            }
        self.fitted = fitted_for(reader.runner.kind == "image")
        self.embeddings: dict[int, Embedding] = {}

    def settings(self) -> dict[str, Json]:
        recipe = self.recipe
        facts: dict[str, Json] = {"top_k": recipe.top_k, "n_components": recipe.n_components}
        return facts | {"ends": list(map(len, self.signs)), "concepts' random_state": recipe.seed}

    def leading_observations(self) -> set[int]:
        return self.leading

    def add_layer(self, earlier: LayerCandidates | None, batch: LayerBatch) -> LayerCandidates:
        selection, embedding = self.selections[batch.tap], self.embeddings.get(batch.tap)
        candidates = dict(earlier.candidates) if earlier else {}

        def offer(site: int, sign: int, values: Array, observations: np.ndarray) -> None:
            own = candidates.get((site, sign)) or Candidates.empty(values.shape[1], selection)
            candidates[site, sign] = own.offered(values, observations, selection, sign)

        for site, values in zip(self.sites[batch.tap], batch.values):
            for sign in self.signs[site]:
                offer(site, sign, values, batch.numbers)
        is_spaced = selection.is_spaced(batch.numbers)
        if embedding is not None:
            units = batch.units if is_spaced.all() else batch.units[like(is_spaced, batch.units)]
            offer(
                DIRECTIONS, 1, units @ like(embedding.directions, units), batch.numbers[is_spaced]
            )

        numbers = selection.numbers(batch.numbers)
        is_needed = np.isin(numbers, np.concatenate([own.held() for own in candidates.values()]))
        rows = np.flatnonzero(is_needed | (is_spaced & (embedding is None)))
        views = views_of(to_numpy(batch.units), rows, selection.passages)
        kept = views if embedding is None else embedding.codes(views)
        inputs = Sample.holding(numbers[rows], kept)
        if earlier is None:
            return LayerCandidates(candidates, inputs, embedding=embedding)
        return replace(earlier, candidates=candidates, inputs=earlier.inputs.merge(inputs)).tidied()

    def settle(
        self, parts: dict[int, LayerCandidates], n_jobs: int | None
    ) -> dict[int, LayerCandidates]:
        with threadpool_limits(1, "blas"):
            settled = threads(n_jobs)(map(delayed(self._embedded), parts, parts.values()))
        self.embeddings = {tap: cast(Embedding, own.embedding) for tap, own in zip(parts, settled)}
        return dict(zip(parts, settled))

    def _embedded(self, tap: int, part: LayerCandidates) -> LayerCandidates:
        if part.embedding is not None:
            return part
        selection, recipe = self.selections[tap], self.recipe
        numbers, views = np.sort(part.inputs.observations), part.inputs.rows()
        observations = selection.observations(numbers)
        basis = views[selection.is_basis(observations)]
        embedding = Embedding.fit(basis, recipe.n_components, self.fitted.whitening, recipe.seed)
        is_spaced = selection.is_spaced(observations)
        values = views[is_spaced, 0] @ embedding.directions
        directions = Candidates.empty(values.shape[1], selection)
        directions = directions.offered(values, observations[is_spaced], selection, 1)
        candidates = {**part.candidates, (DIRECTIONS, 1): directions}
        inputs = Sample.holding(numbers, embedding.codes(views))
        return LayerCandidates(candidates, inputs, embedding=embedding).tidied()

    def finish(self, run: Finished) -> Findings:
        by_site: dict[int, SiteConcepts] = {}
        for found in run.map(partial(self._judge_layer, run), list(self.sites), share=0.7):
            by_site |= found
        setup = run.setup
        sites = [by_site[site] for site in sorted(by_site)]
        findings = concept_findings(sites, setup)
        records = cast(list[Json], setup.layout.records)
        findings.manifest["concepts"] = {
            "scorer": recorded_parameters(setup.concept_scorer),
            "fitted": self.fitted._asdict(),
            "n_documents": next(iter(self.selections.values())).passages.n_documents(),
            "sites": records[: len(sites)],
            "described_by": [records[tap] for tap in setup.layout.describing_taps],
        }
        return findings

    def _judge_layer(self, run: Finished, tap: int) -> dict[int, SiteConcepts]:
        part, selection = run.part(ConceptMeasurement, tap), self.selections[tap]
        inputs = replace(part.inputs, observations=selection.observations(part.inputs.observations))
        observations, passages = np.sort(inputs.observations), selection.passages
        documents = passages.documents[passages.of(observations)]
        embedding, recipe = self.embeddings[tap], self.recipe
        judge = Judge(
            embedding, self.fitted, observations, inputs.rows(), documents, recipe.min_documents
        )
        by_chance = judge(part.candidates[DIRECTIONS, 1].strong(selection, -np.inf))
        has_other = max(map(len, self.signs)) > 1
        found = {}
        for site in self.sites[tap]:
            by_sign = {sign: part.candidates[site, sign] for sign in self.signs[site]}
            ends = Ends.of(by_sign, selection, judge, recipe.activity_threshold)
            found[site] = SiteConcepts.of(ends, by_chance, embedding, with_other_end=has_other)
        return found
