"""Whether each neuron's histogram is other than one Gaussian. It reads the mixtures' sketches."""

import numpy as np

from ..._utils import row_blocks
from ...mixture import Prior, Sketch, split_gain
from ...stats import gain_test
from ._base import Findings, Finished, Measurement
from ._parts import Part
from .mixtures import whole_sketch


class SignificanceMeasurement(Measurement[Part]):
    name = "significance"
    is_optional = True
    is_usual = False  # nearly every real neuron is other than Gaussian
    seconds = 2e-4

    def finish(self, run: Finished) -> Findings:
        sketch, setup = whole_sketch(run), run.setup
        blocks = row_blocks(sketch.points.shape, setup.n_jobs)
        gains = np.concatenate(run.map(_gains, [sketch[rows] for rows in blocks], share=0.3))
        tested = gain_test(gains, len(setup.inputs), setup.layout.labels, n_jobs=setup.n_jobs)
        names = ("p_value", "q_value", "significant")
        return Findings(columns={name: tested[name].to_numpy() for name in names})


def _gains(sketch: Sketch) -> np.ndarray:
    return split_gain(sketch.in_float64(), Prior())
