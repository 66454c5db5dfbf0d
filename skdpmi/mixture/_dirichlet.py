"""Fit a Dirichlet-process mixture to each neuron, with either solver and on either engine."""

import numpy as np

from .._utils import Array, is_tensor, like, to_numpy
from ._kernels import restarts, search
from ._kernels.newton import NewtonScratch
from ._kernels.variational import Scratch
from ._mixtures import Mixtures
from ._model import COUNT, Prior, posterior
from ._sketch import SIZE, Sketch, standardize


def _solver_points(sketch: Sketch) -> tuple[Array, Array, Array, Array]:
    """Standardised points and their weights, with the location and scale that were removed."""
    sketch = sketch.without_outliers()
    standard, location, scale = standardize(sketch.points, sketch.weights)
    return standard, sketch.weights, location, scale


def _search_size(n_observations: np.ndarray) -> np.ndarray:
    """The prior lets components narrow as 1 / sqrt(N), so more observations need more points."""
    return np.where(n_observations <= 10_000, SIZE // 2, SIZE)


def fit_converged(
    sketch: Sketch, prior: Prior, *, max_components: int, max_iter: int, tol: float
) -> Mixtures:
    """The mixture with the best evidence bound that a search by splitting finds."""
    points, weights, location, scale = _solver_points(sketch)
    n_neurons = len(points)
    stats = np.zeros((n_neurons, max_components, 3))
    bounds, converged = np.zeros(n_neurons), np.ones(n_neurons, bool)
    sizes = np.where(to_numpy(scale) > 0, _search_size(sketch.counts()), 0)
    for size in np.unique(sizes[sizes > 0]):
        rows = np.flatnonzero(sizes == size)
        coarse = Sketch(points[like(rows, points)], weights[like(rows, points)], -np.inf)
        coarse = coarse.compress(int(size)) if size < SIZE else coarse
        stats[rows], bounds[rows], converged[rows] = search_points(
            coarse.points, coarse.weights, prior, max_components, max_iter, tol
        )
    return _mixtures(stats, stats[..., COUNT] > 0, prior, location, scale, converged, bounds)


def search_points(
    points: Array, weights: Array, prior: Prior, max_components: int, max_iter: int, tol: float
) -> tuple[np.ndarray, ...]:
    """Each row's best statistics, their bound, and whether they converged."""
    if is_tensor(points):
        from ._torch.search import search as search_batch

        limits = max_components, max_iter, tol
        *found, is_left = map(to_numpy, search_batch(points, weights, prior, *limits))
        left = like(np.flatnonzero(is_left), points)
        on_host = search_points(to_numpy(points[left]), to_numpy(weights[left]), prior, *limits)
        for whole, own in zip(found, on_host):
            whole[is_left] = own
        return tuple(found)
    results = _empty_results(len(points), max_components)
    scratch = Scratch.allocate(max_components), NewtonScratch.allocate(max_components)
    spare = np.empty((3, max_components, 3))
    search.search(points, weights, prior, max_iter, tol, *scratch, spare, *results)
    return results


def fit_paper(
    values: Array, prior: Prior, draws: np.ndarray, *, max_iter: int, tol: float
) -> Mixtures:
    """The published recipe on float64 ``values``.

    ``draws`` holds the uniform numbers of the k-means++ starts, as (n_starts, n_components).
    """
    n_neurons, n = values.shape
    ones = np.ones((1, n))
    standard, location, scale = standardize(values, like(ones, values))
    truncation, draws = draws.shape[1], np.ascontiguousarray(draws[:, :n])
    k = draws.shape[1]
    if is_tensor(values):
        from ._torch.restarts import best_of_restarts

        results = tuple(map(to_numpy, best_of_restarts(standard, draws, prior, max_iter, tol)))
    else:
        results = _empty_results(n_neurons, k)
        scratch = Scratch.allocate(k), np.empty(n), np.empty(n, np.int64), np.empty((k, 3))
        standard = np.ascontiguousarray(standard)
        restarts.best_of_restarts(
            standard, ones[0], draws, prior, max_iter, tol, *scratch, *results
        )
    stats, bounds, converged = results
    stats = np.pad(stats, [(0, 0), (0, truncation - k), (0, 0)])
    return _mixtures(stats, np.arange(truncation) < k, prior, location, scale, converged, bounds)


def split_gain(sketch: Sketch, prior: Prior) -> np.ndarray:
    """The gain in the bound from a second component, after a fixed number of updates.

    Run to convergence, a needless component dies and the gain is exactly 0. Stopping early keeps
    the statistic continuous under a Gaussian, as a test needs.
    """
    points, weights, _, scale = map(to_numpy, _solver_points(sketch))
    gains = np.empty(len(points))
    search.split_gains(points, weights, prior, Scratch.allocate(2), np.empty((3, 2, 3)), gains)
    return np.where(scale > 0, gains, -np.inf)


def _empty_results(n_neurons: int, k: int) -> tuple[np.ndarray, ...]:
    return np.zeros((n_neurons, k, 3)), np.empty(n_neurons), np.empty(n_neurons, bool)


def _mixtures(
    stats: np.ndarray,
    present: np.ndarray,
    prior: Prior,
    location: Array,
    scale: Array,
    converged: np.ndarray,
    bounds: np.ndarray,
) -> Mixtures:
    """Posterior means as scikit-learn reports them; the weights are Eq. 35, renormalised."""
    counts, totals, squares = np.moveaxis(stats, -1, 0)
    means, _, nu, scatter = posterior(counts, totals, squares, prior)
    from_here = counts[:, ::-1].cumsum(axis=1)[:, ::-1]
    sticks = (1 + counts) / (1 + prior.alpha + from_here)
    weights = sticks * present
    weights[:, 1:] *= (1 - sticks[:, :-1]).cumprod(axis=1)
    weights /= weights.sum(axis=1, keepdims=True).clip(min=1e-300)
    deviations = np.sqrt(scatter / nu)
    return Mixtures(
        weights, means, deviations, to_numpy(location), to_numpy(scale), converged, bounds
    )
