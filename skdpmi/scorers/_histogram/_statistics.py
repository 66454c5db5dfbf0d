"""The statistics behind the tests of significance, computed as scores are."""

from functools import lru_cache

import numpy as np
from diptest import dipstat
from joblib import delayed
from scipy import stats

from ..._utils import Array, Columns, Matrix, dense, threads
from ...mixture import Prior, Sketch, split_gain
from .._base import HistogramScorer

# A large Gaussian sample is simulated as counts in this many cells, which is a sketch's size.
_N_CELLS = 256
# The cells reach this many deviations from the mean. A Gaussian has 8e-11 of its mass beyond.
_GRID_REACH = 6.5
# Null neurons that are simulated and fitted at a time.
_SIMULATION_BLOCK = 512

# Fewer distinct values than this are real modes.
_FEW_LEVELS = 7
# So are fewer than this, unless they are evenly spaced. More come from rounding.
_MANY_LEVELS = 17
# The significant bits of bfloat16, float16 and float32.
_COARSE_PRECISIONS = (8, 11, 24)
# Those of float64.
_FULL_PRECISION = 53


def split_gains(X: Matrix, n_jobs: int | None) -> np.ndarray:
    """Return the gain in the bound from a second component for each row of ``X``, in nats.

    The shape is (n_neurons,). A constant neuron gets minus infinity.
    """
    return _Gain(n_jobs=n_jobs).score_samples(X)


def dithered_dips(X: Matrix, seed: int, n_jobs: int | None) -> np.ndarray:
    """Return sqrt(N) times the dip of each row of ``X``, as (n_neurons,).

    Two kinds of tie are not modes, and are removed first: a rectifier's zeros, and rounding. ``X``
    has N observations in each row, and ``seed`` seeds the dither that undoes rounding.
    """
    return _DitheredDip(seed, n_jobs).score_samples(X)


@lru_cache(maxsize=8)
def gaussian_gains(
    n_observations: int, n_simulations: int, seed: int, n_jobs: int | None = None
) -> np.ndarray:
    """Return the ``split_gains`` of simulated Gaussian neurons, as (n_simulations,).

    Neurons are standardised, so one null serves all that have ``n_observations``.
    """
    rng = np.random.default_rng(seed)
    starts = range(0, n_simulations, _SIMULATION_BLOCK)
    sizes = [min(_SIMULATION_BLOCK, n_simulations - start) for start in starts]
    # The sketches are drawn in order as the tasks are handed out, so n_jobs changes no result.
    sketches = (_gaussian_sketch(size, n_observations, rng) for size in sizes)
    gains = threads(n_jobs)(delayed(split_gain)(sketch, Prior()) for sketch in sketches)
    return np.concatenate(gains)


def _gaussian_sketch(n_neurons: int, n_observations: int, rng: np.random.Generator) -> Sketch:
    """Return the sketch of ``n_neurons`` standard normal samples of ``n_observations`` each.

    Large samples are drawn as counts on a fine grid, so the cost does not grow with their size.
    The grid changes the fourth cumulant by under 1e-7.
    """
    if n_observations <= _N_CELLS:
        return Sketch.of(rng.standard_normal((n_neurons, n_observations)))
    grid = np.linspace(-_GRID_REACH, _GRID_REACH, _N_CELLS)
    densities = stats.norm.pdf(grid)
    counts = rng.multinomial(n_observations, densities / densities.sum(), n_neurons)
    on_grid = Sketch(points=np.tile(grid, (n_neurons, 1)), weights=counts.astype(np.float64))
    return on_grid.compress(_N_CELLS)


class _Gain(HistogramScorer):
    """Compute ``split_gains`` as a scorer, which reads and checks its input in blocks."""

    _name = "gain"

    def _evaluate(self, values: Array) -> Columns:
        """Return the gain of each row of ``values``, as the column ``score``."""
        sketch = Sketch.of(dense(values))
        return {"score": split_gain(sketch, Prior())}


class _DitheredDip(HistogramScorer):
    """Compute ``dithered_dips`` as a scorer, which reads and checks its input in blocks."""

    _name = "dip"

    def __init__(self, seed: int, n_jobs: int | None) -> None:
        """Store the ``seed`` of the dither, and the number of threads."""
        super().__init__(n_jobs=n_jobs)
        self.seed = seed

    def _score(self, values: np.ndarray) -> np.ndarray:
        """Return the scaled dip of each row of ``values``, as (n_neurons,)."""
        # All neurons get the same dither, so that none depends on its place in the matrix.
        dither = np.random.default_rng(self.seed).random(size=int(values.shape[1])) - 0.5
        return np.array([_dithered_dip(np.sort(row), dither) for row in values])


def _dithered_dip(x: np.ndarray, dither: np.ndarray) -> float:
    """Return sqrt(N) times the dip of the sorted values ``x``, without the ties that are no modes.

    ``dither`` is as long as ``x``, and uniform from -0.5 to 0.5.
    """
    levels, counts = np.unique(x, return_counts=True)
    grid_step = _grid_step(levels)
    # Zeros are a rectifier's doing, unless they are one of two levels of a switch.
    if len(levels) > 2:
        zeros = np.zeros(_count_rounded_zeros(levels, counts, grid_step))
        x = np.concatenate([x[x < 0], zeros, x[x > 0]])
    if len(x) < 4:  # too few for two modes
        return 0.0
    widths = np.maximum(_float_steps(x), grid_step)
    return np.sqrt(len(x)) * dipstat(x + dither[: len(x)] * widths)


def _count_rounded_zeros(levels: np.ndarray, counts: np.ndarray, grid_step: float) -> int:
    """Return how many zeros come from rounding, given the distinct values and their ``counts``.

    ``levels`` are those values, and ``grid_step`` is the step to which they were rounded, or 0. A
    value rounds to 0 about as often as to the levels on both sides of it. Without those zeros there
    would be a hole.
    """
    is_beside_zero = (levels != 0) & (abs(levels) < 1.5 * grid_step)
    if is_beside_zero.sum() != 2:
        return 0
    n_zeros = counts[levels == 0].sum()
    return min(n_zeros, counts[is_beside_zero].max())


def _grid_step(levels: np.ndarray) -> float:
    """Return the step to which the sorted, distinct ``levels`` were rounded; 0 if they were not."""
    if len(levels) < _FEW_LEVELS:
        return 0.0
    gaps = np.diff(levels)
    is_even = np.median(gaps) < 1.01 * gaps.min()  # the levels' last bits make gaps differ
    if is_even or len(levels) >= _MANY_LEVELS:
        return gaps.min()
    return 0.0


def _float_steps(x: np.ndarray) -> np.ndarray:
    """Return the width that rounds to each of ``x``, in the coarsest format that holds them all."""
    fractions, exponents = np.frexp(x)
    for n_bits in _COARSE_PRECISIONS:
        if np.all(np.ldexp(fractions, n_bits) % 1 == 0):
            return np.ldexp(1.0, exponents - n_bits)
    return np.ldexp(1.0, exponents - _FULL_PRECISION)
