"""Fit a Dirichlet-process mixture to each neuron, with either solver and on either engine."""

from typing import NamedTuple

import numpy as np

from .._utils import Array, is_tensor, like, to_numpy
from ._kernels import restarts, search
from ._kernels.variational import Scratch
from ._mixtures import Mixtures
from ._model import COUNT, SQUARES, SUM, TINY, Fits, Prior, posterior
from ._sketch import SIZE, Sketch
from ._standardize import standardize, standardize_values

# The prior lets components narrow as 1 / sqrt(N), so more observations need more points. Up to
# this many, the search runs on half of the sketch's points.
MAX_COARSE_OBSERVATIONS = 10_000


class SolverPoints(NamedTuple):
    """A solver sees a sketch as these points: standardised, and without far outliers."""

    points: Array  # (n_neurons, n_points)
    weights: Array  # (n_neurons, n_points)
    location: Array  # (n_neurons,): the mean that was removed
    scale: Array  # (n_neurons,): the deviation that was removed; 0 for a constant neuron


def fit_converged(
    sketch: Sketch, prior: Prior, *, max_components: int, max_iter: int, tol: float
) -> Mixtures:
    """Return each neuron's mixture of the best evidence bound that a search by splits finds.

    ``sketch`` has weighted points for each neuron. Each fit in the search takes at most
    ``max_iter`` steps, and stops when one gains under ``tol``. The result's ``weights``, ``means``
    and ``deviations`` have a row for each neuron and a column for each component. They are on the
    standardised scale, which its ``location`` and ``scale`` undo, and an unused component has
    weight 0.
    """
    points, weights, location, scale = _solver_points(sketch)
    varies = to_numpy(scale) > 0
    sizes = np.where(sketch.counts() <= MAX_COARSE_OBSERVATIONS, SIZE // 2, SIZE)

    fits = Fits.allocate(len(points), max_components)
    for size in np.unique(sizes[varies]):
        rows = np.flatnonzero(varies & (sizes == size))
        # The points are standardised, so the activity threshold has no place among them.
        part = Sketch(points, weights, threshold=-np.inf)[like(rows, points)]
        if size < SIZE:
            part = part.compress(int(size))
        found = search_points(part.points, part.weights, prior, max_components, max_iter, tol)
        fits.put(rows, found)

    return _mixtures(
        stats=fits.stats,
        present=fits.stats[..., COUNT] > 0,
        prior=prior,
        location=location,
        scale=scale,
        converged=fits.converged,
        bounds=fits.objectives,
    )


def search_points(
    points: Array, weights: Array, prior: Prior, max_components: int, max_iter: int, tol: float
) -> Fits:
    """Return the best fit that the search by splits finds for each row, in numpy arrays.

    ``points`` are standardised, and like ``weights`` of shape (n_rows, n_points). Tensors go to the
    torch engine, and arrays to numba's. Each fit takes at most ``max_iter`` steps, and stops when
    one gains under ``tol``. The fits hold ``stats`` (each component's count, sum and sum of
    squares), the evidence bounds as ``objectives``, and the mask ``converged``.
    """
    if not is_tensor(points):
        fits = Fits.allocate(len(points), max_components)
        scratch = search.SearchScratch.allocate(max_components)
        search.search(points, weights, prior, max_iter, tol, scratch, fits)
        return fits

    from ._torch.search import search as search_batch

    on_device, is_unfinished = search_batch(points, weights, prior, max_components, max_iter, tol)
    fits = _on_host(on_device)
    # A device leaves its few slowest rows, which numba fits from the start.
    slow_points = to_numpy(points[is_unfinished])
    slow_weights = to_numpy(weights[is_unfinished])
    slow_fits = search_points(slow_points, slow_weights, prior, max_components, max_iter, tol)
    fits.put(to_numpy(is_unfinished), slow_fits)
    return fits


def fit_paper(
    values: Array, prior: Prior, draws: np.ndarray, *, max_iter: int, tol: float
) -> Mixtures:
    """Return each neuron's mixture by the published recipe: the best of several random starts.

    ``values`` is float64, of shape (n_neurons, n_observations). ``draws`` holds the uniform numbers
    of the k-means++ starts, as (n_starts, max_components). A start stops after ``max_iter``
    updates, or when its bound changes by under ``tol``. The result's ``weights``, ``means`` and
    ``deviations`` have a row for each neuron and a column for each component. They are on the
    standardised scale, which its ``location`` and ``scale`` undo, and an unused component has
    weight 0.
    """
    n_neurons, n_observations = values.shape
    max_components = draws.shape[1]
    n_components = min(max_components, n_observations)  # each starts at a value
    draws = np.ascontiguousarray(draws[:, :n_components])
    standard = standardize_values(values)

    if is_tensor(values):
        from ._torch.restarts import best_of_restarts

        fits = _on_host(best_of_restarts(standard.points, draws, prior, max_iter, tol))
    else:
        fits = Fits.allocate(n_neurons, n_components)
        restarts.best_of_restarts(
            values=np.ascontiguousarray(standard.points),
            ones=np.ones(n_observations),
            draws=draws,
            prior=prior,
            max_iter=max_iter,
            tol=tol,
            scratch=restarts.RestartScratch.allocate(n_observations, n_components),
            fits=fits,
        )

    return _mixtures(
        stats=np.pad(fits.stats, [(0, 0), (0, max_components - n_components), (0, 0)]),
        present=np.arange(max_components) < n_components,
        prior=prior,
        location=standard.location,
        scale=standard.scale,
        converged=fits.converged,
        bounds=fits.objectives,
    )


def split_gain(sketch: Sketch, prior: Prior) -> np.ndarray:
    """Return each neuron's gain in the bound from a second component, as (n_neurons,) nats.

    A constant neuron gets minus infinity. The number of updates is fixed: run to convergence, a
    needless component dies and the gain is exactly 0. Stopping early keeps the statistic
    continuous under a Gaussian, as a test needs.
    """
    standard = _solver_points(sketch)
    gains = np.empty(len(standard.points))
    search.split_gains(
        points=to_numpy(standard.points),
        weights=to_numpy(standard.weights),
        prior=prior,
        scratch=Scratch.allocate(2),
        spare_stats=np.empty((3, 2, 3)),
        gains=gains,
    )
    return np.where(to_numpy(standard.scale) > 0, gains, -np.inf)


def _solver_points(sketch: Sketch) -> SolverPoints:
    """Return the sketch's points without far outliers, and standardised.

    ``points`` and ``weights`` have the shape (n_neurons, n_points). ``location`` and ``scale``,
    each (n_neurons,), are the mean and the deviation that were removed.
    """
    kept = sketch.without_outliers()
    standard = standardize(kept.points, kept.weights)
    return SolverPoints(standard.points, kept.weights, standard.location, standard.scale)


def _on_host(fits: Fits) -> Fits:
    """Return fits that are in tensors as numpy arrays."""
    return Fits(to_numpy(fits.stats), to_numpy(fits.objectives), to_numpy(fits.converged))


def _mixtures(
    stats: np.ndarray,
    present: np.ndarray,
    prior: Prior,
    location: Array,
    scale: Array,
    converged: np.ndarray,
    bounds: np.ndarray,
) -> Mixtures:
    """Return the posterior means that ``stats`` imply, as scikit-learn reports them.

    ``stats``, (n_neurons, max_components, 3), has each component's count, sum and sum of squares on
    the standardised scale, where the result's components are too. ``present`` is a mask of those
    that exist. The other arrays have one entry for each neuron, and are passed on: the mean and the
    deviation that were removed, whether the fit converged, and its evidence bound.
    """
    counts = stats[..., COUNT]
    components = posterior(counts, stats[..., SUM], stats[..., SQUARES], prior)
    return Mixtures(
        weights=_stick_weights(counts, present, prior.alpha),
        means=components.mean,
        deviations=np.sqrt(components.scatter / components.nu),
        location=to_numpy(location),
        scale=to_numpy(scale),
        converged=converged,
        objective=bounds,
    )


def _stick_weights(counts: np.ndarray, present: np.ndarray, alpha: float) -> np.ndarray:
    """Return the weights of Eq. 35, renormalised over the ``present`` components.

    Like ``counts``, they have the shape (n_neurons, max_components). Each component breaks off its
    expected share of what the earlier ones left of a stick. ``counts`` are the components' numbers
    of observations, ``present`` is a mask, and ``alpha`` is the Dirichlet process's concentration.
    """
    counts_from_here = counts[:, ::-1].cumsum(axis=1)[:, ::-1]
    shares = (1 + counts) / (1 + alpha + counts_from_here)
    weights = np.where(present, shares, 0.0)
    weights[:, 1:] *= (1 - shares[:, :-1]).cumprod(axis=1)
    return weights / weights.sum(axis=1, keepdims=True).clip(min=TINY)
