"""The statistic behind the Gaussian null: the evidence for a second component."""

from functools import lru_cache

import numpy as np
from scipy import stats

from .._optional import Array
from .._validation import dense
from ..mixture import Prior, Sketch, split_gain
from ._base import Columns, HistogramScorer

_CELLS = 256


class GainScorer(HistogramScorer):
    """The gain in the bound from a second component, in nats; minus infinity if constant."""

    _name = "gain"

    def _evaluate(self, values: Array) -> Columns:
        return {"score": split_gain(Sketch.of(dense(values)), Prior())}


@lru_cache(maxsize=8)
def gaussian_gains(n: int, n_simulations: int, seed: int) -> np.ndarray:
    """The gains of Gaussian neurons of ``n`` observations; standardising makes one null serve all.

    Large samples are drawn as counts on a fine grid, so the cost does not grow with ``n``. The
    grid changes the fourth cumulant by under 1e-7.
    """
    rng = np.random.default_rng(seed)
    grid = np.linspace(-6.5, 6.5, _CELLS)
    chances = stats.norm.pdf(grid) / stats.norm.pdf(grid).sum()

    def simulate(size: int) -> Sketch:
        if n <= _CELLS:
            return Sketch.of(rng.standard_normal((size, n)))
        counts = rng.multinomial(n, chances, size).astype(np.float64)
        return Sketch(np.tile(grid, (size, 1)), counts).compress(_CELLS)

    sizes = np.diff([*range(0, n_simulations, 512), n_simulations])
    return np.concatenate([split_gain(simulate(size), Prior()) for size in sizes])
