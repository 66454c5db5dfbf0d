"""The converged solver: grow the mixture by splits, and keep the best evidence bound."""

import math
from typing import NamedTuple, Self, cast

import numpy as np

from ..._utils import kernel
from .._model import COUNT, MIN_GAIN, PATIENCE, SPLITS, SQUARES, SUM, TRIAL_UPDATES, Fits, Prior
from .newton import NewtonScratch, converge, sort_by_count
from .variational import Scratch, clear_components, copy_components, update

# A literal 1 would have numba compile each callee a second time, for that value.
ONE = cast(int, np.int64(1))


class SearchScratch(NamedTuple):
    """One thread's search works here."""

    updates: Scratch
    newton: NewtonScratch
    current: np.ndarray  # (max_components, 3): the mixture that is split next
    trial: np.ndarray  # (max_components, 3): the split that is being tried
    grown: np.ndarray  # (max_components, 3): the best split of this round

    @classmethod
    def allocate(cls, max_components: int) -> Self:
        """Return uninitialised arrays for mixtures of up to ``max_components``."""
        return cls(
            updates=Scratch.allocate(max_components),
            newton=NewtonScratch.allocate(max_components),
            current=np.empty((max_components, 3)),
            trial=np.empty((max_components, 3)),
            grown=np.empty((max_components, 3)),
        )


@kernel
def search(
    points: np.ndarray,
    weights: np.ndarray,
    prior: Prior,
    max_iter: int,
    tol: float,
    scratch: SearchScratch,
    fits: Fits,
) -> None:
    """Write the best mixture that is found for each row to ``fits``.

    ``points`` are standardised, and like ``weights`` of shape (n_rows, n_points). Each round takes
    the most promising split and converges it, and components may die on the way. A fit takes at
    most ``max_iter`` steps, and stops when one gains under ``tol``. ``fits`` gets each row's
    ``stats`` (each component's count, sum and sum of squares), its ``objectives`` and whether it
    ``converged``. The objective is the evidence bound.
    """
    updates, newton, current, trial, grown = scratch
    stats, bounds, converged = fits
    max_components = stats.shape[1]
    for row in range(len(points)):
        x = points[row]
        w = weights[row]
        k = ONE
        bounds[row] = _single_component(x, w, prior, updates, current)
        converged[row] = True
        copy_components(current, k, stats[row])
        best_k = k
        n_failures = 0

        # A round may gain without growing, so there are more rounds than components.
        for _ in range(2 * max_components):
            if k == max_components or n_failures == PATIENCE:
                break
            _best_split(x, w, current, k, prior, updates, trial, grown)
            k_before = k
            k, bound, settled = converge(x, w, grown, k + 1, prior, max_iter, tol, updates, newton)
            copy_components(grown, k, current)
            if bound > bounds[row] + MIN_GAIN:
                bounds[row] = bound
                converged[row] = settled
                copy_components(current, k, stats[row])
                best_k = k
                n_failures = 0
            elif k <= k_before:  # the split died, and the next round would repeat this one
                break
            else:
                n_failures += 1
        # An earlier best may have had more components.
        clear_components(stats[row], best_k, max_components)


@kernel
def split_gains(
    points: np.ndarray,
    weights: np.ndarray,
    prior: Prior,
    scratch: Scratch,
    spare_stats: np.ndarray,
    gains: np.ndarray,
) -> None:
    """Write to ``gains`` what the search's first split adds to each row's bound, unconverged.

    ``points`` are standardised, and like ``weights`` of shape (n_rows, n_points). ``spare_stats``
    is room for three mixtures of two components. ``gains`` has the shape (n_rows,), and is in nats.
    """
    single = spare_stats[0]
    trial = spare_stats[1]
    best = spare_stats[2]
    for row in range(len(points)):
        x = points[row]
        w = weights[row]
        single_bound = _single_component(x, w, prior, scratch, single)
        split_bound = _best_split(x, w, single, ONE, prior, scratch, trial, best)
        gains[row] = split_bound - single_bound


@kernel
def _single_component(
    x: np.ndarray, w: np.ndarray, prior: Prior, scratch: Scratch, stats: np.ndarray
) -> float:
    """Give all points ``x``, with the weights ``w``, to ``stats[0]``. Return that fit's bound.

    A row of ``stats`` is a component's count, sum and sum of squares. ``scratch`` is room to work
    in.
    """
    count = 0.0
    total = 0.0
    squares = 0.0
    for i in range(len(x)):
        count += w[i]
        total += w[i] * x[i]
        squares += w[i] * x[i] * x[i]
    stats[0, COUNT] = count
    stats[0, SUM] = total
    stats[0, SQUARES] = squares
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
    """Try every split of each of ``stats[:k]`` for a few updates, using ``trial`` as room.

    ``x`` and ``w`` are one neuron's standardised points and their weights, each (n_points,). A row
    of ``stats`` is a component's count, sum and sum of squares. Writes the best mixture, of k + 1
    such rows, to ``best``, and returns its evidence bound.
    """
    best_bound = -math.inf
    for j in range(k):
        count = stats[j, COUNT]
        mean = stats[j, SUM] / count
        variance = max(stats[j, SQUARES] / count - mean**2, 0.0)
        for share, shift, ratio in SPLITS:
            # The new child goes last, and the parent keeps the rest.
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
