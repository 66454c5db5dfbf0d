"""One profile, from the plan of its pass to its findings."""

from __future__ import annotations

import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, cast

import numpy as np
import pandas as pd
from joblib import effective_n_jobs
from sklearn.base import clone

from ...extraction import Choice, Reader, Source, observations_digest, places_of
from ...results import Contents
from ...scorers import ConceptScorer, DirichletScorer, NeuronSplitter
from .._latents._encoding import Encode, Encoder, encoder_for
from .._latents._part_encoder import PartEncoder
from .._layout import Layout
from .._measurements import MEASUREMENTS
from .._measurements._base import Findings, Finished, Setup
from ._checkpoint import Checkpoint
from ._cluster import shard_tallies
from ._excerpts import excerpt_tables
from ._heap import release_freed_memory
from ._manifest import new_manifest
from ._pass import Pass, Step, Tally, encoder_signatures, engine_device
from ._progress import Progress

if TYPE_CHECKING:
    from distributed import Client


@dataclass(frozen=True)
class Request:
    """The arguments of ``profile`` that do not go to the reader."""

    measurements: list[str]
    encode: Encode
    scorer: DirichletScorer
    concept_scorer: ConceptScorer
    halves: bool
    n_jobs: int | None
    verbose: bool


def _given_for(encode: Encode, layer: int) -> object:
    """Return what the user gave as ``encode`` for one layer."""
    return encode.get(layer) if isinstance(encode, Mapping) else encode


def _with_splitter_sites(choice: Choice, encode: Encode) -> Choice:
    """Return a choice that also reads every site that a splitter in ``encode`` needs."""
    needed = []
    for site in choice.sites:
        given = _given_for(encode, site.layer)
        if isinstance(given, NeuronSplitter):
            needed += PartEncoder.sites_of(given)
    return choice.with_sites(needed)


def _encoder(encode: Encode, choice: Choice, site: int) -> Encoder | None:
    layer = choice.sites[site].layer
    given = _given_for(encode, layer)
    if isinstance(given, NeuronSplitter):
        return PartEncoder.at(given, choice, site)
    return encoder_for(encode, layer)


class Job:
    """Making one reads the corpus and plans the pass; the model runs only on one probe."""

    def __init__(self, source: Source, request: Request) -> None:
        self.source, self.verbose = source, request.verbose
        begun = time.perf_counter()
        choice = _with_splitter_sites(source.choice, request.encode)
        encoders = [_encoder(request.encode, choice, site) for site in range(choice.n_chosen)]
        if "concepts" in request.measurements:
            choice = choice.with_describing_sites()
        limit = cast(int | None, source.parameters["max_observations"])
        reader, plan = source.with_choice(choice).plan(limit)
        self.plan = plan
        if len(plan) < 2:
            raise ValueError("The corpus gives one observation; a score needs two or more.")
        if "concepts" in request.measurements:
            reader = reader.everywhere(plan)
        if request.encode is None:
            widths = [tap.width for tap in reader.taps[: len(encoders)]]
            layout = Layout.of(choice, widths, suffix="")
            step_size = reader.step_size(plan)
        else:
            widths = [own["n_latents"] for own in encoder_signatures(reader, encoders).values()]
            layout = Layout.of(choice, widths, suffix=".latent")
            step_size = reader.step_size(plan, sum(widths))
        self.setup = self._setup(request, reader, layout)
        measurements = [kind(self.setup) for kind in MEASUREMENTS if kind.is_wanted(self.setup)]
        self.model_pass = Pass(reader, encoders, layout, measurements)

        leading = set().union(*(measurement.leading_observations() for measurement in measurements))
        first = plan.steps(
            step_size, [piece for piece in plan.pieces if piece.observation in leading]
        )
        later = plan.steps(step_size, [p for p in plan.pieces if p.observation not in leading])
        steps = [Step(*numbered) for numbered in enumerate(first + later)]
        self.leading_steps, self.later_steps = steps[: len(first)], steps[len(first) :]
        facts = {"number of observations": len(plan), "size of a step": step_size}
        self.identity = self.model_pass.identity(
            observations_digest(reader.runner, plan.pieces), facts
        )
        self.planning_seconds = round(time.perf_counter() - begun, 3)

    def _setup(self, request: Request, reader: Reader, layout: Layout) -> Setup:
        places = places_of(reader, self.plan)
        seed = reader.runner.options.random_state
        scorer = clone(request.scorer).set_params(
            n_jobs=request.scorer.n_jobs or request.n_jobs,
            verbose=False,
            device=request.scorer.device or engine_device(reader),
        )
        both_signs = reader.choice.takes_both_signs()[: len(layout.sites)]
        return Setup(
            reader=reader,
            layout=layout,
            is_encoded=request.encode is not None,
            plan=self.plan,
            places=places,
            wanted=request.measurements,
            repeats=np.flatnonzero(places.repeats()),
            takes_both_signs=[both and request.encode is None for both in both_signs],
            seed=seed,
            scorer=scorer,
            concept_scorer=clone(request.concept_scorer),
            halves=request.halves,
            device=engine_device(reader),
            n_jobs=request.n_jobs,
        )

    def run(
        self, tally: Tally, client: Client | None, checkpoint: Checkpoint | None = None
    ) -> Contents:
        """Run the steps that ``tally`` lacks, and finish."""
        per_core = len(self.setup.layout.labels) / effective_n_jobs(self.setup.n_jobs)
        expected = {own.name: own.seconds * per_core for own in self.model_pass.measurements}
        progress = Progress(expected, verbose=self.verbose)
        n_steps = len(self.leading_steps) + len(self.later_steps)
        try:
            with progress.stage("pass", todo=1 - len(tally.steps) / n_steps):
                for latest in self._tallies(tally, client):
                    progress.advance((len(latest.steps) - len(tally.steps)) / n_steps)
                    tally = latest
                    if checkpoint:
                        checkpoint.save_if_due(tally)
            return self._finish(tally, progress)
        except BaseException:
            if checkpoint:
                checkpoint.save(tally)
            raise
        finally:
            progress.close()

    def _tallies(self, tally: Tally, client: Client | None) -> Iterator[Tally]:
        n_jobs = self.setup.n_jobs
        for steps in (self.leading_steps, self.later_steps):
            left = [step for step in steps if step.number not in tally.steps]
            if client is None:
                for tally in self.model_pass.run(tally, left, n_jobs):  # noqa: B020
                    yield tally
            elif left:
                for shard in shard_tallies(client, self.model_pass, self.identity, left):
                    yield (tally := tally.merge(shard, n_jobs))
            release_freed_memory()
            if steps is self.leading_steps:
                yield (tally := self.model_pass.settled(tally, n_jobs))
                release_freed_memory()

    def _finish(self, tally: Tally, progress: Progress) -> Contents:
        layout = self.setup.layout
        findings = Findings(columns={"layer": layout.layers()})
        finished = Finished(self.setup, findings, tally.parts, progress.advance)
        for measurement in self.model_pass.measurements:
            with progress.stage(measurement.name):
                findings.add(measurement.finish(finished))
                release_freed_memory()
        with progress.stage("excerpts"):
            scores = pd.DataFrame(findings.columns, layout.labels)
            if "flags" not in scores:
                scores["flags"] = ""
            tables = {"scores": scores} | findings.tables
            tables |= excerpt_tables(self.setup.places, findings.shown, findings.elsewhere)
        manifest = new_manifest(self.source, self.plan, layout, self.identity) | findings.manifest
        manifest["measurements"] = list(self.setup.wanted)
        manifest["seconds"] = {"plan": self.planning_seconds, **progress.seconds}
        return Contents(manifest, tables, findings.arrays)
