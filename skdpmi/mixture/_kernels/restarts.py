"""The paper's solver: k-means++ starts at the full truncation, and plain updates."""

import math
from typing import NamedTuple, Self

import numpy as np

from ..._utils import kernel
from .._model import COUNT, SQUARES, SUM, Fits, Prior
from .variational import Scratch, clear_components, copy_components, update


class RestartScratch(NamedTuple):
    """One thread's restarts work here."""

    updates: Scratch
    distances: np.ndarray  # (n_values,): squared, from each value to its nearest centre
    nearest: np.ndarray  # (n_values,): which centre that is
    current: np.ndarray  # (n_components, 3): the mixture of this start

    @classmethod
    def allocate(cls, n_values: int, n_components: int) -> Self:
        """Return uninitialised arrays for mixtures of ``n_components`` on ``n_values``."""
        return cls(
            updates=Scratch.allocate(n_components),
            distances=np.empty(n_values),
            nearest=np.empty(n_values, np.int64),
            current=np.empty((n_components, 3)),
        )


@kernel
def best_of_restarts(
    values: np.ndarray,
    ones: np.ndarray,
    draws: np.ndarray,
    prior: Prior,
    max_iter: int,
    tol: float,
    scratch: RestartScratch,
    fits: Fits,
) -> None:
    """Run Algorithm 3 on each row from every start, and write the best bound's fit to ``fits``.

    ``values`` has standardised rows of n values, and ``ones`` is their n weights. ``draws`` holds
    the uniform numbers of the starts, as (n_starts, n_components). A start stops after ``max_iter``
    updates, or when its bound changes by under ``tol``. ``fits`` gets each row's ``stats`` (each
    component's count, sum and sum of squares), its ``objectives`` and whether it ``converged``. The
    objective is the evidence bound.
    """
    updates, distances, nearest, current = scratch
    stats, bounds, converged = fits
    k = draws.shape[1]
    for row in range(len(values)):
        x = values[row]
        bounds[row] = -math.inf
        for start in range(len(draws)):
            _seed(x, draws[start], distances, nearest, current)
            bound = -math.inf
            settled = False
            for _ in range(max_iter):
                previous = bound
                bound = update(x, ones, current, k, prior, updates, current)
                settled = abs(bound - previous) < tol
                if settled:
                    break
            if bound > bounds[row]:
                bounds[row] = bound
                converged[row] = settled
                copy_components(current, k, stats[row])


@kernel
def _seed(
    x: np.ndarray, draws: np.ndarray, distances: np.ndarray, nearest: np.ndarray, stats: np.ndarray
) -> None:
    """Write to ``stats`` the clusters of ``x`` around centres that k-means++ picks.

    Each of the uniform ``draws`` picks one centre. ``distances`` and ``nearest`` are room, as long
    as ``x``. A row of ``stats`` is a cluster's count, sum and sum of squares.
    """
    n = len(x)
    k = len(draws)
    for i in range(n):
        distances[i] = math.inf
    chosen = min(int(draws[0] * n), n - 1)
    for j in range(k):
        centre = x[chosen]
        total = 0.0
        for i in range(n):
            distance = (x[i] - centre) ** 2
            # Unconditional stores keep the loop vectorised.
            nearest[i] = j if distance < distances[i] else nearest[i]
            distances[i] = distance if distance < distances[i] else distances[i]
            total += distances[i]
        if j + 1 < k:
            chosen = _reaching(distances, draws[j + 1] * total)

    clear_components(stats, 0, k)
    for i in range(n):
        stats[nearest[i], COUNT] += 1
        stats[nearest[i], SUM] += x[i]
        stats[nearest[i], SQUARES] += x[i] ** 2


@kernel
def _reaching(sizes: np.ndarray, target: float) -> int:
    """Return the first index at which the sum of ``sizes`` reaches ``target``, or else the last."""
    index = 0
    while index < len(sizes) - 1 and sizes[index] < target:
        target -= sizes[index]
        index += 1
    return index
