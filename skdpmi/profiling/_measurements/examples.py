"""Inputs to show for each neuron: its strongest, and a random sample that all neurons share."""

import numpy as np

from ...concepts import Top, among
from ._base import Batch, Findings, Finished, Measurement, Setup, choose
from ._parts import Strongest
from ._sample import Sample

N_STRONGEST, N_SAMPLED = 16, 96


class StrongestExamples(Measurement[Strongest]):
    name = "strongest"
    part_type = Strongest

    def __init__(self, setup: Setup) -> None:
        self.repeats = setup.repeats
        self.size = min(N_STRONGEST, len(setup.plan) - len(setup.repeats))

    def add(self, earlier: Strongest | None, batch: Batch) -> Strongest:
        return batch.strongest(earlier, self.size, ~among(batch.observations, self.repeats))

    def finish(self, run: Finished) -> Findings:
        observations, values = Top.join(run.parts(StrongestExamples)).ranked()
        arrays = {
            "strongest_observations": observations.astype(np.int32),
            "strongest_values": values,
        }
        return Findings(arrays=arrays, shown=[observations])


class RandomExamples(Measurement[Sample]):
    name = "sample"
    part_type = Sample

    def __init__(self, setup: Setup) -> None:
        self.sampled = choose(len(setup.plan), N_SAMPLED, [setup.seed, 1])

    def keep(self, batch: Batch) -> Sample | None:
        chosen = among(batch.observations, self.sampled)
        return Sample.of(batch.observations, batch.values.T, chosen) if chosen.any() else None

    def finish(self, run: Finished) -> Findings:
        values = np.concatenate([part.rows().T for part in run.parts(RandomExamples)])
        arrays = {"sample_observations": self.sampled, "sample_values": values.astype(np.float32)}
        return Findings(arrays=arrays, shown=[self.sampled])
