"""The ablations' mixtures: k-means clusters, and maximum likelihood with BIC."""

import numpy as np

from ._kernels import classical
from ._kernels.variational import Scratch
from ._mixtures import Mixtures
from ._sketch import standardize


def fit_kmeans(values: np.ndarray, n_clusters: int) -> Mixtures:
    """Each row's globally optimal clusters, as Gaussians. The objective is minus the inertia."""
    standard, location, scale = _sorted_standard(values)
    stats = np.zeros((len(values), n_clusters, 3))
    classical.k_means(standard, *_tables(values.shape[1], n_clusters), stats)
    weights, means, deviations = _gaussians(stats)
    inertia = (stats[..., 2] - stats[..., 1] * means).sum(axis=1)
    return Mixtures(
        weights, means, deviations, location, scale, np.ones(len(stats), bool), -inertia
    )


def fit_bic(values: np.ndarray, *, max_components: int, max_iter: int, tol: float) -> Mixtures:
    """Each row's Gaussian mixture of the lowest BIC (Eq. 71). The objective is minus the BIC."""
    standard, location, scale = _sorted_standard(values)
    n_neurons, n = values.shape
    stats = np.zeros((n_neurons, max_components, 3))
    bics, converged = np.empty(n_neurons), np.empty(n_neurons, bool)
    scratch = Scratch.allocate(max_components), np.empty((max_components, 3))
    tables = _tables(n, max_components)
    classical.lowest_bic(
        standard, np.ones(n), max_iter, tol, *scratch, *tables, stats, bics, converged
    )
    return Mixtures(*_gaussians(stats), location, scale, converged, -bics)


def _sorted_standard(values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    ordered = np.sort(np.ascontiguousarray(values, np.float64), axis=1)
    return standardize(ordered, np.ones((1, values.shape[1])))


def _tables(n: int, k: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    return np.empty(n + 1), np.empty((k, n + 1)), np.empty((k, n + 1), np.int64)


def _gaussians(stats: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    counts, totals, squares = np.moveaxis(stats, -1, 0)
    divisor = np.where(counts > 0, counts, 1)
    means = totals / divisor
    variances = (squares / divisor - means**2).clip(min=0) + classical.REGULARIZATION
    return counts / counts.sum(axis=1, keepdims=True), means, np.sqrt(variances)
