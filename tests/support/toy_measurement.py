"""A whole measurement, added from outside the package. The manual shows it."""

from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from skdpmi.profiling import MEASUREMENTS, Findings, Measurement, Part


@dataclass(frozen=True)
class Counts(Part):
    n_active: np.ndarray  # one for each neuron of a block

    def merge(self, other):
        return Counts(self.n_active + other.n_active)


class FiringRate(Measurement[Counts]):
    """The share of observations on which a neuron is positive."""

    name = "firing_rate"
    part_type = Counts

    def keep(self, batch):
        return Counts(np.array((batch.values > 0).sum(1).tolist()))

    def finish(self, run):
        n_active = np.concatenate([part.n_active for part in run.parts(FiringRate)])
        return Findings(columns={"firing_rate": n_active / len(run.setup.inputs)})


@contextmanager
def added():
    """Let every profile within the body also measure the firing rate."""
    MEASUREMENTS.append(FiringRate)
    try:
        yield
    finally:
        MEASUREMENTS.remove(FiringRate)
