"""The converged solver: grow the mixture by splits, and keep the best evidence bound."""

import math
from typing import cast

import numpy as np

from ..._utils import kernel
from .._model import COUNT, MIN_GAIN, PATIENCE, SPLITS, SQUARES, SUM, TRIAL_UPDATES, Prior
from .newton import NewtonScratch, converge, sort_by_count
from .variational import Scratch, copy_components, update

# A literal 1 would have numba compile each callee a second time, for that value.
ONE = cast(int, np.int64(1))


@kernel
def _single_component(
    x: np.ndarray, w: np.ndarray, prior: Prior, scratch: Scratch, stats: np.ndarray
) -> float:
    count, first, second = 0.0, 0.0, 0.0
    for i in range(len(x)):
        count += w[i]
        first += w[i] * x[i]
        second += w[i] * x[i] * x[i]
    stats[0, COUNT], stats[0, SUM], stats[0, SQUARES] = count, first, second
    return update(x, w, stats, ONE, prior, scratch, stats)


@kernel
def _best_split(
    x: np.ndarray,
    w: np.ndarray,
    stats: np.ndarray,
    k: int,
    prior: Prior,
    scratch: Scratch,
    trial: np.ndarray,
    best: np.ndarray,
) -> float:
    """Try every split of every component briefly; write the best and return its bound."""
    best_bound = -math.inf
    for j in range(k):
        count = stats[j, COUNT]
        mean = stats[j, SUM] / count
        variance = max(stats[j, SQUARES] / count - mean**2, 0.0)
        for share, shift, ratio in SPLITS:
            copy_components(stats, k, trial)
            child_mean = mean + shift * math.sqrt(variance)
            trial[k, COUNT] = share * count
            trial[k, SUM] = share * count * child_mean
            trial[k, SQUARES] = share * count * (child_mean**2 + ratio * variance)
            for column in range(3):
                trial[j, column] -= trial[k, column]
            bound = -math.inf
            # Equal halves have no order by size, so the first update comes before any sorting.
            for _ in range(TRIAL_UPDATES):
                bound = update(x, w, trial, k + 1, prior, scratch, trial)
                sort_by_count(trial, k + 1)
            if bound > best_bound:
                best_bound = bound
                copy_components(trial, k + 1, best)
    return best_bound


@kernel
def search(
    points: np.ndarray,
    weights: np.ndarray,
    prior: Prior,
    max_iter: int,
    tol: float,
    scratch: Scratch,
    newton: NewtonScratch,
    spare: np.ndarray,
    stats: np.ndarray,
    bounds: np.ndarray,
    converged: np.ndarray,
) -> None:
    """Fit each row of ``points`` into ``stats``, which arrives zeroed; also its bound."""
    current, trial, grown = spare[0], spare[1], spare[2]
    for row in range(len(points)):
        x, w = points[row], weights[row]
        bounds[row], converged[row] = _single_component(x, w, prior, scratch, current), True
        k, best_k, failures = ONE, 1, 0
        copy_components(current, k, stats[row])
        for _ in range(2 * stats.shape[1]):
            if k == stats.shape[1] or failures == PATIENCE:
                break
            _best_split(x, w, current, k, prior, scratch, trial, grown)
            before = k
            k, bound, settled = converge(x, w, grown, k + 1, prior, max_iter, tol, scratch, newton)
            copy_components(grown, k, current)
            if bound > bounds[row] + MIN_GAIN:
                bounds[row], converged[row], best_k, failures = bound, settled, k, 0
                copy_components(current, k, stats[row])
            elif k <= before:  # the split died, and the next round would repeat this one
                break
            else:
                failures += 1
        for j in range(best_k, stats.shape[1]):
            stats[row, j, COUNT], stats[row, j, SUM], stats[row, j, SQUARES] = 0.0, 0.0, 0.0


@kernel
def split_gains(
    points: np.ndarray,
    weights: np.ndarray,
    prior: Prior,
    scratch: Scratch,
    spare: np.ndarray,
    gains: np.ndarray,
) -> None:
    """Each row's gain in the bound from the search's first split, before it is converged."""
    for row in range(len(points)):
        x, w = points[row], weights[row]
        single = _single_component(x, w, prior, scratch, spare[0])
        k = ONE
        gains[row] = _best_split(x, w, spare[0], k, prior, scratch, spare[1], spare[2]) - single
