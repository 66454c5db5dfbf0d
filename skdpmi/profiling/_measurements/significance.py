"""Whether each neuron's histogram is other than one Gaussian. It reads the mixtures' sketches."""

import numpy as np

from ..._blocks import map_blocks, row_blocks
from ...mixture import Prior, Sketch, split_gain
from ...stats import gain_test
from .._measurement import Findings, Finished, Measurement
from .._parts import Part
from .mixtures import whole_sketch


class SignificanceMeasurement(Measurement[Part]):
    name = "significance"

    def finish(self, run: Finished) -> Findings:
        sketch, setup = whole_sketch(run), run.setup
        blocks = row_blocks(sketch.points.shape, setup.n_jobs)
        gains = np.concatenate(map_blocks(_gains, sketch.__getitem__, blocks, setup.n_jobs))
        tested = gain_test(gains, len(setup.inputs), setup.layout.labels)
        names = ("p_value", "q_value", "significant")
        return Findings(columns={name: tested[name].to_numpy() for name in names})


def _gains(sketch: Sketch) -> np.ndarray:
    return split_gain(sketch.in_float64(), Prior())
