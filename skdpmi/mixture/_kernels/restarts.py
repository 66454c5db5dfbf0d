"""The paper's solver: k-means++ starts at the full truncation, and plain updates."""

import math

import numpy as np

from ..._utils import kernel
from .._model import COUNT, SQUARES, SUM, Prior
from .variational import Scratch, copy_components, update


@kernel
def _seed(
    x: np.ndarray, draws: np.ndarray, distances: np.ndarray, owners: np.ndarray, stats: np.ndarray
) -> None:
    """Pick centres by k-means++ with the uniform ``draws``; give each value to the nearest."""
    n = len(x)
    for i in range(n):
        distances[i] = math.inf
    chosen = min(int(draws[0] * n), n - 1)
    for j in range(len(draws)):
        centre, total = x[chosen], 0.0
        for i in range(n):
            distance = (x[i] - centre) ** 2
            owners[i] = j if distance < distances[i] else owners[i]
            distances[i] = distance if distance < distances[i] else distances[i]
            total += distances[i]
        stats[j, COUNT], stats[j, SUM], stats[j, SQUARES] = 0.0, 0.0, 0.0
        target, chosen = draws[min(j + 1, len(draws) - 1)] * total, 0
        while chosen < n - 1 and distances[chosen] < target:
            target -= distances[chosen]
            chosen += 1
    for i in range(n):
        stats[owners[i], COUNT] += 1
        stats[owners[i], SUM] += x[i]
        stats[owners[i], SQUARES] += x[i] ** 2


@kernel
def best_of_restarts(
    values: np.ndarray,
    ones: np.ndarray,
    draws: np.ndarray,
    prior: Prior,
    max_iter: int,
    tol: float,
    scratch: Scratch,
    distances: np.ndarray,
    owners: np.ndarray,
    current: np.ndarray,
    stats: np.ndarray,
    bounds: np.ndarray,
    converged: np.ndarray,
) -> None:
    """Algorithm 3 on each row, once for each row of ``draws``; keep the best bound."""
    k = draws.shape[1]
    for row in range(len(values)):
        bounds[row] = -math.inf
        for start in range(len(draws)):
            _seed(values[row], draws[start], distances, owners, current)
            bound, settled = -math.inf, False
            for _ in range(max_iter):
                previous = bound
                bound = update(values[row], ones, current, k, prior, scratch, current)
                settled = abs(bound - previous) < tol
                if settled:
                    break
            if bound > bounds[row]:
                bounds[row], converged[row] = bound, settled
                copy_components(current, k, stats[row])
