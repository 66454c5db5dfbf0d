"""Whether each neuron's histogram is other than one Gaussian."""

import numpy as np

from ..._utils import row_blocks
from ...mixture import Prior, Sketch, split_gain
from ...stats import gain_test
from ._base import Findings, Finished, Measurement
from ._parts import Part
from .mixtures import whole_sketch


class SignificanceMeasurement(Measurement[Part]):
    """Tests each neuron against one Gaussian. It reads the histograms, and keeps no part."""

    name = "significance"
    is_optional = True
    is_usual = False  # nearly every real neuron is other than Gaussian

    def finish(self, run: Finished) -> Findings:
        """Return the columns ``p_value``, ``q_value`` and ``significant``.

        Each has a value for each neuron, from the test of its histogram against one Gaussian.
        """
        setup = run.setup
        sketch = whole_sketch(run)
        blocks = [sketch[rows] for rows in row_blocks(sketch.points.shape, setup.n_jobs)]
        gains = np.concatenate(run.map(_gains, blocks))
        tested = gain_test(gains, len(setup.inputs), setup.layout.labels, n_jobs=setup.n_jobs)
        names = ("p_value", "q_value", "significant")
        return Findings(columns={name: tested[name].to_numpy() for name in names})


def _gains(sketch: Sketch) -> np.ndarray:
    """Return how much better two components fit each neuron than one does, as (n_neurons,).

    ``sketch`` holds the neurons' histograms. A gain is in nats, and is minus infinity for a
    constant neuron.
    """
    return split_gain(sketch.in_float64(), Prior())
