"""Inputs to show for each neuron: its strongest, and a random sample that all neurons share."""

from dataclasses import dataclass

import numpy as np

from ...concepts import Top, among
from ._base import Batch, Findings, Finished, Measurement, Setup
from ._parts import Part
from ._sample import Sample

# Each neuron keeps this many of its strongest observations, which fill about a screen.
N_STRONGEST = 16
# It also keeps its values on this many random ones, which give examples of its usual levels.
N_SAMPLED = 96
# The random stream that draws those.
SAMPLE_STREAM = 1


@dataclass(frozen=True)
class Strongest(Top, Part):
    """Holds the strongest observations of each neuron of a block."""


class StrongestExamples(Measurement[Strongest]):
    """Finds each neuron's strongest observations, without those that repeat another."""

    name = "strongest"
    part_type = Strongest

    def __init__(self, setup: Setup) -> None:
        """Note which observations are repeats, and how many others there are to keep."""
        self.repeats = setup.repeats
        self.size = min(N_STRONGEST, len(setup.plan) - len(setup.repeats))

    def add(self, earlier: Strongest | None, batch: Batch) -> Strongest:
        """Return a block's strongest observations among the ``earlier`` ones and the batch's.

        ``earlier`` is None at the first step. The result holds, for each neuron of the block, its
        largest values with their observations' indices in the plan. Repeats are passed over.
        """
        if earlier is None:
            earlier = Strongest.empty(len(batch.values), self.size)
        is_repeat = among(batch.observations, self.repeats)
        numbers = np.where(is_repeat, -1, batch.observations)  # a top passes over -1
        return earlier.offered(batch.rows, numbers, batch.columns.start)

    def finish(self, run: Finished) -> Findings:
        """Return the observations and their values, each (n_neurons, size), strongest first.

        They are the findings' arrays ``strongest_observations``, of indices in the plan, and
        ``strongest_values``.
        """
        observations, values = Top.join(run.parts(StrongestExamples)).ranked()
        arrays = {
            "strongest_observations": observations.astype(np.int32),
            "strongest_values": values,
        }
        return Findings(arrays=arrays, shown=[observations])


class RandomExamples(Measurement[Sample]):
    """Keeps every neuron's values on one random sample of the observations."""

    name = "sample"
    part_type = Sample

    def __init__(self, setup: Setup) -> None:
        """Draw the sample."""
        self.sampled = setup.draw(N_SAMPLED, among=len(setup.plan), stream=SAMPLE_STREAM)

    def keep(self, batch: Batch) -> Sample | None:
        """Return a block's values on the batch's sampled observations, or None if it has none."""
        is_sampled = among(batch.observations, self.sampled)
        if not is_sampled.any():
            return None
        return Sample.of(batch.observations, batch.values.T, is_sampled)

    def finish(self, run: Finished) -> Findings:
        """Return the observations, (n_sampled,), and the values there, (n_neurons, n_sampled).

        They are the findings' arrays ``sample_observations``, of indices in the plan, and
        ``sample_values``.
        """
        values = np.concatenate([part.rows().T for part in run.parts(RandomExamples)])
        arrays = {"sample_observations": self.sampled, "sample_values": values.astype(np.float32)}
        return Findings(arrays=arrays, shown=[self.sampled])
