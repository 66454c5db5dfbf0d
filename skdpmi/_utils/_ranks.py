"""Rank correlation of scores with a known truth."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats


def spearman(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Spearman's rho along the last axis; 0 where either side is constant."""
    return correlation(stats.rankdata(a, axis=-1), stats.rankdata(b, axis=-1))


def correlation(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    a, b = a - a.mean(-1, keepdims=True), b - b.mean(-1, keepdims=True)
    return (a * b).sum(-1) / np.sqrt((a**2).sum(-1) * (b**2).sum(-1)).clip(min=1e-300)


def check_truth(y: ArrayLike, n_neurons: int) -> np.ndarray:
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
