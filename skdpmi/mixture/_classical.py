"""The ablations' mixtures: k-means clusters, and maximum likelihood with BIC."""

import numpy as np

from ._kernels import classical
from ._kernels.variational import Scratch
from ._mixtures import Mixtures
from ._model import COUNT, SQUARES, SUM, Fits
from ._standardize import Standardized, standardize_values


def fit_kmeans(values: np.ndarray, n_clusters: int) -> Mixtures:
    """Return each neuron's globally optimal clusters, as Gaussians.

    ``values`` has the shape (n_neurons, n_observations). The objective is minus the inertia. The
    result's ``weights``, ``means`` and ``deviations`` have a row for each neuron and a column for
    each component. They are on the standardised scale, which its ``location`` and ``scale`` undo,
    and an unused component has weight 0.
    """
    n_neurons, n_observations = values.shape
    standard = _sorted_standard(values)
    tables = classical.Tables.allocate(n_observations, n_clusters)
    fits = Fits.allocate(n_neurons, n_clusters)
    classical.k_means(standard.points, tables, fits.stats)

    means = _means_of(fits.stats, SUM)
    inertias = (fits.stats[..., SQUARES] - fits.stats[..., SUM] * means).sum(axis=1)
    return _gaussians(fits._replace(objectives=-inertias), standard)


def fit_bic(values: np.ndarray, *, max_components: int, max_iter: int, tol: float) -> Mixtures:
    """Return each neuron's Gaussian mixture of the lowest BIC (Eq. 71).

    ``values`` has the shape (n_neurons, n_observations). The objective is minus the BIC.
    ``max_iter`` and ``tol`` stop each run of EM. The result's ``weights``, ``means`` and
    ``deviations`` have a row for each neuron and a column for each component. They are on the
    standardised scale, which its ``location`` and ``scale`` undo, and an unused component has
    weight 0.
    """
    n_neurons, n_observations = values.shape
    standard = _sorted_standard(values)
    fits = Fits.allocate(n_neurons, max_components)
    classical.lowest_bic(
        values=standard.points,
        ones=np.ones(n_observations),
        max_iter=max_iter,
        tol=tol,
        scratch=Scratch.allocate(max_components),
        tables=classical.Tables.allocate(n_observations, max_components),
        current=np.empty((max_components, 3)),
        fits=fits,
    )
    return _gaussians(fits, standard)


def _sorted_standard(values: np.ndarray) -> Standardized:
    """Return the rows of ``values`` sorted and standardised, in float64.

    The result has them as ``points``, with each row's mean and deviation as ``location`` and
    ``scale``.
    """
    ordered = np.sort(np.ascontiguousarray(values, np.float64), axis=1)
    return standardize_values(ordered)


def _means_of(stats: np.ndarray, column: int) -> np.ndarray:
    """Return a column of ``stats`` over the counts, as (n_neurons, n_components); 0 if empty.

    ``stats``, (n_neurons, n_components, 3), has each component's count, sum and sum of squares. So
    the ``column`` 1 gives the means, and 2 the mean squares.
    """
    counts = stats[..., COUNT]
    return stats[..., column] / np.where(counts > 0, counts, 1)


def _gaussians(fits: Fits, standard: Standardized) -> Mixtures:
    """Return the maximum-likelihood Gaussians of ``fits``, which were made on ``standard``.

    ``fits.stats`` has each component's count, sum and sum of squares. ``standard`` gives each
    neuron's location and scale. The result's ``weights``, ``means`` and ``deviations`` have a row
    for each neuron and a column for each component. They are on the standardised scale, which its
    ``location`` and ``scale`` undo, and an unused component has weight 0.
    """
    counts = fits.stats[..., COUNT]
    means = _means_of(fits.stats, SUM)
    variances = (_means_of(fits.stats, SQUARES) - means**2).clip(min=0)
    return Mixtures(
        weights=counts / counts.sum(axis=1, keepdims=True),
        means=means,
        deviations=np.sqrt(variances + classical.REGULARIZATION),
        location=standard.location,
        scale=standard.scale,
        converged=fits.converged,
        objective=fits.objectives,
    )
