"""The statistics behind the tests of significance, computed as scores are."""

from functools import lru_cache

import numpy as np
from diptest import dipstat
from joblib import delayed
from scipy import stats

from .._utils import Array, Columns, Matrix, dense, threads
from ..mixture import Prior, Sketch, split_gain
from ._base import HistogramScorer

_CELLS = 256
# Fewer levels are real modes. So are fewer than _MANY_LEVELS, unless they are evenly spaced.
_FEW_LEVELS, _MANY_LEVELS = 7, 17


def split_gains(X: Matrix, n_jobs: int | None) -> np.ndarray:
    """The gain in the bound from a second component, in nats; minus infinity if constant."""
    return _Gain(n_jobs=n_jobs).score_samples(X)


def dithered_dips(X: Matrix, seed: int, n_jobs: int | None) -> np.ndarray:
    """sqrt(N) times the dip, without the two kinds of tie that are not modes."""
    return _DitheredDip(seed, n_jobs).score_samples(X)


class _Gain(HistogramScorer):
    _name = "gain"

    def _evaluate(self, values: Array) -> Columns:
        return {"score": split_gain(Sketch.of(dense(values)), Prior())}


@lru_cache(maxsize=8)
def gaussian_gains(n: int, n_simulations: int, seed: int, n_jobs: int | None = None) -> np.ndarray:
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
    tasks = (delayed(split_gain)(simulate(size), Prior()) for size in sizes)  # drawn in order
    return np.concatenate(threads(n_jobs)(tasks))


class _DitheredDip(HistogramScorer):
    _name = "dip"

    def __init__(self, seed: int, n_jobs: int | None) -> None:
        super().__init__(n_jobs=n_jobs)
        self.seed = seed

    def _score(self, values: np.ndarray) -> np.ndarray:
        dither = np.random.default_rng(self.seed).random(values.shape[1:]) - 0.5
        return np.array([self._dip(np.sort(row), dither) for row in values])

    @staticmethod
    def _dip(x: np.ndarray, dither: np.ndarray) -> float:
        levels, counts = np.unique(x, return_counts=True)
        grid = _grid(levels)
        # Zeros are a rectifier's doing, unless they are one of two levels of a switch. But a value
        # also rounds to 0 as often as to the levels beside it, and without those there is a hole.
        if len(levels) > 2:
            beside = counts[(levels != 0) & (abs(levels) < 1.5 * grid)]
            n_rounded = min(counts[levels == 0].sum(), beside.max()) if len(beside) == 2 else 0
            x = np.concatenate([x[x < 0], np.zeros(n_rounded), x[x > 0]])
        if len(x) < 4:
            return 0.0
        return np.sqrt(len(x)) * dipstat(x + dither[: len(x)] * np.maximum(_rounding_step(x), grid))


def _grid(levels: np.ndarray) -> float:
    """The step to which values were rounded or quantised; 0 if they were not."""
    if len(levels) < _FEW_LEVELS:
        return 0.0
    gaps = np.diff(levels)
    is_even = np.median(gaps) < 1.01 * gaps.min()
    return gaps.min() if is_even or len(levels) >= _MANY_LEVELS else 0.0


def _rounding_step(x: np.ndarray) -> np.ndarray:
    """The width that rounds to each sorted value, in the coarsest format that holds them all."""
    fractions, exponents = np.frexp(x)
    # Significant bits of bfloat16, float16 and float32.
    bits = next((b for b in (8, 11, 24) if not np.any(np.ldexp(fractions, b) % 1)), 53)
    return np.ldexp(1.0, exponents - bits)
