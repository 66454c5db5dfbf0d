"""One unit vector for each observation, in which unrelated observations are about orthogonal."""

import numpy as np
from scipy import linalg, sparse

from .._optional import Array, like
from .._validation import dense

MAX_UNITS = 1024
# Just short of full whitening (0.5), which also inflates directions that hold only noise.
WHITENING = 0.45
# Whitening in as many dimensions as there are observations would make them all orthogonal.
OBSERVATIONS_PER_DIMENSION = 10


def fold(units: Array) -> Array:
    """Add rows together at random, with random signs, until ``MAX_UNITS`` are left.

    This count sketch preserves inner products, and costs one pass. It stays on the device.
    """
    n_units = units.shape[0]
    if n_units <= MAX_UNITS:
        return units
    rng = np.random.default_rng(n_units)
    order, signs = rng.permutation(n_units), rng.choice(np.array([-1, 1], np.float32), (n_units, 1))
    folded = None
    for start in range(0, n_units, MAX_UNITS):
        part = units[like(order[start : start + MAX_UNITS], units)]
        part = part.toarray() if sparse.issparse(part) else part
        part = part * like(signs[start : start + MAX_UNITS], part)
        if folded is None:
            folded = part
        else:
            folded[: len(part)] += part
    return folded


def unit_rows(vectors: np.ndarray) -> np.ndarray:
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    return vectors / np.where(lengths > 0, lengths, 1)


def whitened_embeddings(units: Array, n_components: int) -> np.ndarray:
    """Shape (n_observations, dimensions), from ``units`` of shape (n_units, n_observations)."""
    centred = dense(fold(units))
    centred = centred - centred.mean(axis=1, keepdims=True, dtype=np.float64).astype(centred.dtype)
    centred /= max(centred.max(), -centred.min()) or 1
    centred = centred.astype(np.float32, copy=False)
    variances, directions = linalg.eigh((centred @ centred.T).astype(np.float64), driver="evd")
    n_kept = min(n_components, max(2, centred.shape[1] // OBSERVATIONS_PER_DIMENSION))
    kept = np.flatnonzero(variances > 1e-7 * variances[-1])[-n_kept:]
    projection = (directions[:, kept] / variances[kept] ** WHITENING).astype(np.float32)
    return unit_rows(centred.T @ projection)
