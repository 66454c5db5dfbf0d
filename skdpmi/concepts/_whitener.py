"""One unit vector for each observation, in which unrelated observations are about orthogonal."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import sparse
from sklearn.utils import gen_batches

from .._utils import Array, Sparse, dense, like

MAX_UNITS = 1024
# Whitening in as many dimensions as there are observations would make them all orthogonal.
OBSERVATIONS_PER_DIMENSION = 10
# A direction with less than this share of the largest variance is float32's rounding.
SMALLEST_VARIANCE = 1e-7
# A unit or a value is massive beyond this many times the range of the wider units.
MASSIVE = 100.0
ROWS_AT_ONCE = 2048


def fold(units: Array | Sparse) -> Array:
    """Add rows together at random, with random signs, until ``MAX_UNITS`` are left.

    This count sketch preserves inner products, and costs one pass. It stays on the device.
    """
    n_units = units.shape[0]
    if n_units <= MAX_UNITS:
        return units
    rng = np.random.default_rng(n_units)
    order = rng.permutation(n_units)
    signs = rng.choice(np.array([-1, 1], np.float32), (n_units, 1))

    def signed_rows(start: int) -> Array:
        rows = units[like(order[start : start + MAX_UNITS], units)]
        if sparse.issparse(rows):
            rows = dense(rows)
        return rows * like(signs[start : start + MAX_UNITS], rows)

    folded = signed_rows(0)
    for start in range(MAX_UNITS, n_units, MAX_UNITS):
        rows = signed_rows(start)
        folded[: len(rows)] += rows
    return folded


def in_bytes(vectors: np.ndarray, limit: int = 127) -> np.ndarray:
    """Of any length. Whole numbers up to 127 change a cosine by under 0.001."""
    largest = abs(vectors).max(axis=-1, keepdims=True, initial=1e-30)
    return np.rint(vectors * (limit / largest)).astype(np.int8)


def unit_rows(vectors: np.ndarray) -> np.ndarray:
    lengths = np.sqrt(np.einsum("...i,...i->...", vectors, vectors))[..., None]
    return vectors / np.where(lengths > 0, lengths, 1)


@dataclass(frozen=True)
class Whitener:
    """A fitted map from the units that describe observations to embeddings, also of new ones."""

    low: np.ndarray  # (n_units,): values are clipped to these bounds
    high: np.ndarray  # (n_units,)
    mean: np.ndarray  # (n_units,)
    scale: np.ndarray  # (n_units,): brings the centred values into float32's safe range
    projection: np.ndarray  # (n_units, n_dimensions)

    @classmethod
    def fit(cls, units: Array | Sparse, n_components: int, power: float) -> Self:
        """Fit on ``units`` of shape (n_units, n_observations).

        Each principal component is divided by its variance to the ``power``: 0.5 whitens fully.
        """
        values = dense(fold(units))
        low, high, shrinkage = _limits(values)
        blocks = [values.T[rows] for rows in gen_batches(values.shape[1], ROWS_AT_ONCE)]
        sums = sum(block.clip(low, high).sum(axis=0, dtype=np.float64) for block in blocks)
        mean = np.asarray(sums / values.shape[1], values.dtype)
        lowest, highest = values.min(axis=1).clip(low, high), values.max(axis=1).clip(low, high)
        reach = np.maximum(highest - mean, mean - lowest) / shrinkage
        centring = cls(low, high, mean, shrinkage * (reach.max() or 1), np.empty(0))
        scatter = np.zeros((len(values), len(values)))
        for block in blocks:
            centred = centring.centred(block)
            scatter += centred.T @ centred
        variances, directions = np.linalg.eigh(scatter)
        n_kept = min(n_components, max(2, values.shape[1] // OBSERVATIONS_PER_DIMENSION))
        kept = np.flatnonzero(variances > SMALLEST_VARIANCE * variances[-1])[-n_kept:]
        projection = directions[:, kept] / variances[kept] ** power
        return replace(centring, projection=projection.astype(np.float32))

    def embed(self, units: Array | Sparse) -> np.ndarray:
        """Unit vectors of shape (n_observations, n_dimensions)."""
        values = dense(fold(units)).T
        embeddings = np.empty((len(values), self.projection.shape[1]), np.float32)
        for start in range(0, len(values), ROWS_AT_ONCE):
            rows = slice(start, start + ROWS_AT_ONCE)
            embeddings[rows] = unit_rows(self.centred(values[rows]) @ self.projection)
        return embeddings

    def centred(self, rows: np.ndarray) -> np.ndarray:
        """Some observations' units, without their means and massive values."""
        centred = np.maximum(rows, self.low)
        np.minimum(centred, self.high, out=centred)
        centred -= self.mean
        centred /= self.scale
        return centred.astype(np.float32, copy=False)


def _limits(values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each unit's bounds, and a divisor that is 1 unless the unit is massive.

    One massive unit or value would push all other directions below ``SMALLEST_VARIANCE``.
    Ordinary layers come nowhere near these limits.
    """
    sample = np.sort(values[:, :: max(1, values.shape[1] // 1000)], axis=1)
    tail = min(max(1, sample.shape[1] // 100), (sample.shape[1] - 1) // 2)
    bottom, top = sample[:, tail], sample[:, -1 - tail]
    ranges = top - bottom
    if not ranges.any():
        unbounded = np.full(len(values), np.inf, values.dtype)
        return -unbounded, unbounded, np.ones_like(unbounded)
    wide = np.quantile(ranges[ranges > 0], 0.9, method="lower")
    shrinkage = np.where(ranges > MASSIVE * wide, ranges / wide, 1)
    margin = MASSIVE * wide * shrinkage
    return bottom - margin, top + margin, shrinkage
