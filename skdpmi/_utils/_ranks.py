"""Rank correlation of scores with a known truth."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

# The floor of a divisor that is 0 for a constant vector, which then correlates 0 with anything.
_TINY = 1e-300


def spearman(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Return Spearman's rho of ``a`` and ``b`` along their last axis; 0 where one is constant.

    The other axes broadcast, and are the result's shape. A NaN in a vector makes its rho NaN.
    """
    return correlation(stats.rankdata(a, axis=-1), stats.rankdata(b, axis=-1))


def correlation(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Return Pearson's r of ``a`` and ``b`` along their last axis; 0 where one is constant.

    The other axes broadcast, and are the result's shape.
    """
    a = a - a.mean(axis=-1, keepdims=True)
    b = b - b.mean(axis=-1, keepdims=True)
    norms = np.sqrt((a**2).sum(axis=-1) * (b**2).sum(axis=-1))
    return (a * b).sum(axis=-1) / norms.clip(min=_TINY)


def check_truth(y: ArrayLike, n_neurons: int) -> np.ndarray:
    """Return the true values ``y`` as floats of shape (n_neurons,), which are finite and vary."""
    truth = np.asarray(y, dtype=float)
    if truth.shape != (n_neurons,) or not np.isfinite(truth).all():
        raise ValueError(
            f"Expected one finite label for each of {n_neurons} neurons; "
            f"got the shape {truth.shape}."
        )
    if np.ptp(truth) == 0:
        raise ValueError(
            "The labels are constant, so no rank correlation exists. Shuffle the neurons, or use "
            "groups that each hold every K."
        )
    return truth
