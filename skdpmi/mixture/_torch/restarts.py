"""The paper's solver for a batch of neurons."""

import math

import numpy as np
import torch
from torch import Tensor

from .._model import Fits, Prior
from .variational import update, weighted_powers


def best_of_restarts(x: Tensor, draws: np.ndarray, prior: Prior, max_iter: int, tol: float) -> Fits:
    """Run Algorithm 3 on each row of ``x`` from every start, and return its best bound's fit.

    ``draws`` holds the uniform numbers of the starts, as (n_starts, n_components). ``x`` has the
    standardised points, as (n_rows, n_points). A start stops after ``max_iter`` updates, or when
    its bound changes by under ``tol``. The fits hold ``stats`` (each component's count, sum and sum
    of squares), the evidence bounds as ``objectives``, and the mask ``converged``.
    """
    powers = weighted_powers(x, torch.ones_like(x))
    runs = []
    for start_draws in draws:
        stats = _seed(x, powers, start_draws)
        runs.append(_run_updates(x, powers, stats, prior, max_iter, tol))

    bounds = torch.stack([run.objectives for run in runs])
    best = bounds.argmax(0)
    rows = torch.arange(len(x), device=x.device)
    return Fits(
        stats=torch.stack([run.stats for run in runs])[best, rows],
        objectives=bounds[best, rows],
        converged=torch.stack([run.converged for run in runs])[best, rows],
    )


def _seed(x: Tensor, powers: Tensor, draws: np.ndarray) -> Tensor:
    """Return the statistics of k-means++ clusters of ``x``, as (n_rows, len(draws), 3).

    ``x`` has the standardised points, as (n_rows, n_points). ``powers``, (n_rows, n_points, 3), has
    each point's weight times 1, x and x**2. The statistics are a cluster's sums of those three.
    Each of the uniform ``draws`` picks one centre.
    """
    n_rows, n_points = x.shape
    first = min(int(draws[0] * n_points), n_points - 1)
    distances = (x - x[:, first, None]) ** 2  # to the nearest centre
    nearest = torch.zeros_like(x, dtype=torch.long)
    for j in range(1, len(draws)):
        cumulative = distances.cumsum(1)
        targets = float(draws[j]) * cumulative[:, -1:]
        chosen = torch.searchsorted(cumulative, targets).clamp(max=n_points - 1)
        to_chosen = (x - x.gather(1, chosen)) ** 2
        nearest.masked_fill_(to_chosen < distances, j)
        distances = distances.minimum(to_chosen)
    stats = x.new_zeros(n_rows, len(draws), 3)
    return stats.scatter_add_(1, nearest[..., None].expand_as(powers), powers)


def _run_updates(
    x: Tensor, powers: Tensor, stats: Tensor, prior: Prior, max_iter: int, tol: float
) -> Fits:
    """Update each row's ``stats`` until its bound changes by under ``tol``, and return the fits.

    ``x`` has the standardised points, as (n_rows, n_points). ``powers``, (n_rows, n_points, 3), has
    each point's weight times 1, x and x**2. ``stats``, (n_rows, width, 3), has each component's
    count, sum and sum of squares. There are at most ``max_iter`` updates. The fits hold the new
    ``stats``, the evidence bounds as ``objectives``, and the mask ``converged``.
    """
    k = torch.full((len(x),), stats.shape[1], device=x.device)
    bounds = torch.full_like(x[:, 0], -math.inf)
    settled = torch.zeros_like(k, dtype=torch.bool)
    for _ in range(max_iter):
        updated = update(x, powers, stats, k, prior)
        previous = bounds
        # A row that has settled stays as it is, while the others go on.
        stats = stats.where(settled[:, None, None], updated.stats)
        bounds = bounds.where(settled, updated.bound)
        settled = settled | ((bounds - previous).abs() < tol)
        if settled.all():
            break
    return Fits(stats, bounds, settled)
