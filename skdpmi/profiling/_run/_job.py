"""Carry out a schedule: run its steps, and turn what they leave into a profile's contents."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import pandas as pd
from tqdm.auto import tqdm

from ..._utils import release_freed_memory, reusing_freed_memory
from ...results import Contents, with_true_deaths
from .._measurements._base import Findings, Finished, PartKey
from .._measurements._parts import Part
from ._checkpoint import Checkpoint
from ._cluster import shard_tallies
from ._excerpts import excerpt_tables
from ._pass import Step
from ._schedule import Schedule
from ._stages import Stages
from ._tally import Tally

if TYPE_CHECKING:
    from distributed import Client


class Job:
    """Runs a schedule once. Its tally is at all times whole, and so fit for a checkpoint."""

    def __init__(
        self, schedule: Schedule, *, client: Client | None, verbose: bool, title: str = ""
    ) -> None:
        """Prepare to run the steps on the ``client``'s workers, or without one in this process.

        If ``verbose``, each stage has a progress bar, with ``title`` before its name.
        """
        self.schedule = schedule
        self._client = client
        self._stages = Stages(verbose=verbose, title=title)
        self._tally = Tally()

    def resume(self, checkpoint: Checkpoint) -> None:
        """Start from what a checkpoint holds. One of another run raises a FileExistsError."""
        self._tally = checkpoint.resume(self.schedule.model_pass.measurements)

    def run(self, checkpoint: Checkpoint | None) -> Contents:
        """Run the remaining steps, and return the profile's manifest, tables and arrays.

        With a ``checkpoint``, the run saves its work there.
        """
        try:
            self._run_pass(checkpoint)
        except BaseException:  # which includes Ctrl+C and SIGTERM
            if checkpoint:
                checkpoint.save(self._tally)
            raise
        # The measurements now use the parts up, which makes room for their findings.
        parts = dict(self._tally.parts)
        self._tally = Tally()
        return self._contents_of(self._finish_measurements(parts))

    def _run_pass(self, checkpoint: Checkpoint | None) -> None:
        """Run the rounds of steps, and let the measurements settle after each leading one."""
        schedule = self.schedule
        *leading_rounds, last_round = schedule.rounds
        n_steps = sum(len(steps) for steps in schedule.rounds)
        with self._stages.stage("pass", n_steps=n_steps, n_done=len(self._tally.steps)) as bar:
            done: set[int] = set()
            for steps in leading_rounds:
                self._run_steps(steps, checkpoint, bar)
                for step in steps:
                    done.update(piece.observation for piece in step.pieces)
                self._tally = schedule.model_pass.settled(self._tally, done, schedule.setup.n_jobs)
                release_freed_memory()
            self._run_steps(last_round, checkpoint, bar)
            if checkpoint:  # what follows may be killed for its memory, with no time to save
                checkpoint.save(self._tally)

    def _run_steps(self, steps: list[Step], checkpoint: Checkpoint | None, bar: tqdm) -> None:
        """Add to the tally those of the steps that it lacks, and leave it on the host."""
        missing = [step for step in steps if step.number not in self._tally.steps]
        if not missing:
            return
        with reusing_freed_memory():
            for tally in self._tallies(missing):
                bar.update(len(tally.steps) - len(self._tally.steps))
                self._tally = tally
                if checkpoint:
                    checkpoint.save_if_due(tally)
        self._tally = self._tally.on_host()

    def _tallies(self, steps: list[Step]) -> Iterator[Tally]:
        """Run the steps, and yield the whole run's tally whenever some of them have finished."""
        model_pass = self.schedule.model_pass
        n_jobs = self.schedule.setup.n_jobs
        if self._client is None:
            yield from model_pass.run(self._tally, steps, n_jobs)
            return
        for of_shard in shard_tallies(self._client, model_pass, self.schedule.identity, steps):
            yield self._tally.merge(of_shard, n_jobs)

    def _finish_measurements(self, parts: dict[PartKey, Part]) -> Findings:
        """Return what all measurements find in the ``parts`` of the whole pass, which they remove.

        The findings hold the columns of the scores, with the profile's arrays, tables and entries
        of the manifest, and the observations to show.
        """
        setup = self.schedule.setup
        findings = Findings(columns={"layer": setup.layout.layers()})
        for measurement in self.schedule.model_pass.measurements:
            with self._stages.stage(measurement.name) as bar:
                finished = Finished(setup, findings, parts, bar)
                findings.add(measurement.finish(finished))
                release_freed_memory()
        return findings

    def _contents_of(self, findings: Findings) -> Contents:
        """Return the findings as a profile's contents, with their excerpts and the manifest."""
        setup = self.schedule.setup
        scores = pd.DataFrame(findings.columns, setup.layout.labels)
        if "flags" not in scores:  # every profile has the column, though only the mixtures fill it
            scores["flags"] = ""
        with self._stages.stage("excerpts"):
            excerpts = excerpt_tables(setup.places, findings.shown, findings.elsewhere)
        tables = {"scores": scores, **findings.tables, **excerpts}

        manifest = self.schedule.manifest | findings.manifest
        manifest["measurements"] = list(setup.wanted)
        manifest["seconds"] = {"plan": self.schedule.seconds, **self._stages.seconds}
        return with_true_deaths(Contents(manifest, tables, findings.arrays))
