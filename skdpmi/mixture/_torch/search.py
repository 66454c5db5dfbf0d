"""The converged solver's search by splits, with all rows in one round together."""

import math

import torch
from torch import Tensor
from torch.nn.functional import pad

from .._model import MIN_GAIN, PATIENCE, SPLITS, TRIAL_UPDATES, Fits, Prior
from .newton import Stopping, converge
from .variational import present, sorted_by_count, update, updated_stats, weighted_powers

# Every call costs a launch, however few rows it serves. So once only this share of a block is
# still at work, those rows are left to the processor.
STRAGGLERS = 0.02


def search(
    x: Tensor, w: Tensor, prior: Prior, max_components: int, max_iter: int, tol: float
) -> tuple[Fits, Tensor]:
    """Return the best fit that is found for each row of the standardised points ``x``, ``w``.

    ``x`` and ``w`` are the standardised points and their weights, each (n_rows, n_points). Each fit
    takes at most ``max_iter`` steps, and stops when one gains under ``tol``. The fits hold
    ``stats`` (each component's count, sum and sum of squares), the evidence bounds as
    ``objectives``, and the mask ``converged``. With the fits comes a mask, of shape (n_rows,), of
    the stragglers that were left unfinished.
    """
    stopping = Stopping(max_iter, tol, n_stragglers=int(STRAGGLERS * len(x)))
    powers = weighted_powers(x, w)

    # These are of the rows that are still searching. Each begins as one component.
    rows = torch.arange(len(x), device=x.device)
    current = powers.sum(1, keepdim=True)
    k = torch.ones_like(rows)
    n_failures = torch.zeros_like(rows)
    goes_on = k < max_components

    best = Fits(
        stats=_resized(current, max_components).clone(),
        objectives=update(x, powers, current, k, prior).bound,
        converged=torch.ones_like(goes_on),
    )
    is_unfinished = torch.zeros_like(goes_on)
    # A round may gain without growing, so there are more rounds than components.
    for _ in range(2 * max_components):
        rows = rows[goes_on]
        if len(rows) <= stopping.n_stragglers:
            is_unfinished[rows] = True
            break
        k_before = k[goes_on]
        with_room = _resized(current[goes_on], int(k_before.max()) + 1)
        grown = _best_split(x[rows], powers[rows], with_room, k_before, prior)
        outcome = converge(x[rows], w[rows], grown, k_before + 1, prior, stopping)
        current = outcome.stats
        k = outcome.k
        is_unfinished[rows] = outcome.is_unfinished

        is_better = outcome.bound > best.objectives[rows] + MIN_GAIN
        winners = Fits(
            stats=_resized(current[is_better], max_components),
            objectives=outcome.bound[is_better],
            converged=outcome.converged[is_better],
        )
        best.put(rows[is_better], winners)

        n_failures = (n_failures[goes_on] + 1).masked_fill(is_better, 0)
        # If the split died without a gain, the next round would repeat this one.
        has_moved = is_better | (k > k_before)
        may_grow = (k < max_components) & (n_failures < PATIENCE)
        goes_on = has_moved & may_grow & ~outcome.is_unfinished
    return best, is_unfinished


def _best_split(x: Tensor, powers: Tensor, stats: Tensor, k: Tensor, prior: Prior) -> Tensor:
    """Try every split of every component for a few updates, and return each row's best.

    ``x`` has the standardised points, as (n_rows, n_points). ``powers``, (n_rows, n_points, 3), has
    each point's weight times 1, x and x**2. ``stats``, (n_rows, width, 3), has each component's
    count, sum and sum of squares. ``k``, (n_rows,), counts the components in use, which come first.
    There is room for one more, and the result is such ``stats`` with k + 1 components.
    """
    # All candidates are tried side by side: a device gains by size what it loses by each call.
    # A row has a slot for each way to split each component, and a candidate in those that exist.
    is_candidate = present(stats, k).repeat_interleave(len(SPLITS), 1)
    rows, slots = is_candidate.nonzero().unbind(1)
    candidates = torch.arange(len(rows), device=x.device)
    parents = slots // len(SPLITS)
    splits = x.new_tensor(SPLITS)[slots % len(SPLITS)]

    # The new child goes last, and the parent keeps the rest.
    trial = stats[rows]
    k_before = k[rows]
    children = _children(trial[candidates, parents], splits)
    trial[candidates, k_before] = children
    trial[candidates, parents] -= children

    trial_x = x[rows]
    trial_powers = powers[rows]
    exists = present(trial, k_before + 1)
    for _ in range(TRIAL_UPDATES - 1):
        trial = sorted_by_count(updated_stats(trial_x, trial_powers, trial, exists, prior))
    last = update(trial_x, trial_powers, trial, k_before + 1, prior)

    bound_in_slot = x.new_full(is_candidate.shape, -math.inf)
    bound_in_slot[rows, slots] = last.bound
    candidate_in_slot = rows.new_zeros(is_candidate.shape)
    candidate_in_slot[rows, slots] = candidates
    best_slots = bound_in_slot.argmax(1, keepdim=True)
    best_candidates = candidate_in_slot.gather(1, best_slots)[:, 0]
    return sorted_by_count(last.stats[best_candidates])


def _children(parents: Tensor, splits: Tensor) -> Tensor:
    """Return the statistics, as (n, 3), of a child of each of the statistics ``parents``.

    Both are a count, a sum and a sum of squares. ``splits``, (n, 3), has each child's share of the
    count, its shift in the parent's deviations, and its ratio of variances.
    """
    count, total, squares = parents.unbind(1)
    share, shift, ratio = splits.unbind(1)
    mean = total / count
    variance = (squares / count - mean**2).clamp(min=0)
    child_mean = mean + shift * variance.sqrt()
    moments = [torch.ones_like(mean), child_mean, child_mean**2 + ratio * variance]
    return (share * count)[:, None] * torch.stack(moments, -1)


def _resized(stats: Tensor, width: int) -> Tensor:
    """Return ``stats`` cut, or padded with empty components, to the shape (n_rows, width, 3)."""
    return pad(stats, (0, 0, 0, width - stats.shape[1]))
