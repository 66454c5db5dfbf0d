"""One unit vector for each observation, in which unrelated observations are about orthogonal."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import linalg, sparse

from .._optional import like
from .._typing import Array, Sparse
from .._validation import dense

MAX_UNITS = 1024
# Whitening in as many dimensions as there are observations would make them all orthogonal.
OBSERVATIONS_PER_DIMENSION = 10
# A direction with less than this share of the largest variance is float32's rounding.
SMALLEST_VARIANCE = 1e-7
# A unit or a value is massive beyond this many times the range of the wider units.
MASSIVE = 100.0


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


def unit_rows(vectors: np.ndarray) -> np.ndarray:
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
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
        centred = values.clip(low[:, None], high[:, None])
        mean = centred.mean(axis=1, dtype=np.float64).astype(values.dtype)
        centred -= mean[:, None]
        reach = np.maximum(centred.max(axis=1), -centred.min(axis=1)) / shrinkage
        scale = shrinkage * (reach.max() or 1)
        centred /= scale[:, None]
        centred = centred.astype(np.float32, copy=False)

        variances, directions = linalg.eigh((centred @ centred.T).astype(np.float64), driver="evd")
        n_kept = min(n_components, max(2, values.shape[1] // OBSERVATIONS_PER_DIMENSION))
        kept = np.flatnonzero(variances > SMALLEST_VARIANCE * variances[-1])[-n_kept:]
        projection = directions[:, kept] / variances[kept] ** power
        return cls(low, high, mean, scale, projection.astype(np.float32))

    def embed(self, units: Array | Sparse) -> np.ndarray:
        """Unit vectors of shape (n_observations, n_dimensions)."""
        return unit_rows(self.centred(units) @ self.projection)

    def centred(self, units: Array | Sparse) -> np.ndarray:
        """The units without their means and massive values, as (n_observations, n_units)."""
        centred = dense(fold(units)).T.clip(self.low, self.high)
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


def effective_dimensions(embeddings: np.ndarray) -> float:
    """One over the mean squared cosine of two random observations."""
    second_moments = embeddings.T @ embeddings / len(embeddings)
    return 1 / float((second_moments**2).sum() or 1)
