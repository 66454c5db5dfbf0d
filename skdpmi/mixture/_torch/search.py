"""The converged solver's search by splits, with all rows in one round together."""

import math

import torch
from torch import Tensor
from torch.nn.functional import pad

from .._model import MIN_GAIN, PATIENCE, SPLITS, TRIAL_UPDATES, Prior
from .newton import Stopping, converge
from .variational import by_count, present, step, update, weighted_powers

# Every call costs a launch, however few rows it serves. So once only this share of a block is
# still at work, those rows are left to the processor.
STRAGGLERS = 0.02


def _best_split(x: Tensor, powers: Tensor, stats: Tensor, k: Tensor, prior: Prior) -> Tensor:
    """Try every split of every component briefly. ``stats`` has room for one more."""
    # All candidates are tried side by side: a device gains by size what it loses by each call.
    rows, slots = present(stats, k).repeat_interleave(len(SPLITS), 1).nonzero().unbind(1)
    each, parents = torch.arange(len(rows), device=x.device), slots // len(SPLITS)
    share, shift, ratio = x.new_tensor(SPLITS)[slots % len(SPLITS)].unbind(1)
    trial, own_k = stats[rows], k[rows]
    count, total, squares = trial[each, parents].unbind(-1)
    mean = total / count
    variance = (squares / count - mean**2).clamp(min=0)
    child_mean = mean + shift * variance.sqrt()
    moments = [torch.ones_like(mean), child_mean, child_mean**2 + ratio * variance]
    child = (share * count)[:, None] * torch.stack(moments, -1)
    trial[each, own_k] = child
    trial[each, parents] -= child

    points, own_powers, exists = x[rows], powers[rows], present(trial, own_k + 1)
    for _ in range(TRIAL_UPDATES - 1):
        trial = by_count(step(points, own_powers, trial, exists, prior))
    bound, trial, _ = update(points, own_powers, trial, own_k + 1, prior)
    shape = len(x), stats.shape[1] * len(SPLITS)
    bounds, numbers = x.new_full(shape, -math.inf), rows.new_zeros(shape)
    bounds[rows, slots], numbers[rows, slots] = bound, each
    return by_count(trial[numbers.gather(1, bounds.argmax(1, keepdim=True))[:, 0]])


def search(
    x: Tensor, w: Tensor, prior: Prior, max_components: int, max_iter: int, tol: float
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Each row's best statistics, their bound, whether they converged, and whether it was left."""
    powers = weighted_powers(x, w)
    rows = torch.arange(len(x), device=x.device)  # those still searching
    current, k, failures = (
        powers.sum(1, keepdim=True),
        torch.ones_like(rows),
        torch.zeros_like(rows),
    )
    bounds, converged = update(x, powers, current, k, prior)[0], rows >= 0
    best = _resize(current, max_components).clone()
    going, is_left, few = k < max_components, rows < 0, int(STRAGGLERS * len(x))
    for _ in range(2 * max_components):
        rows, current, before, failures = rows[going], current[going], k[going], failures[going]
        if len(rows) <= few:
            is_left[rows] = True
            break
        current = _resize(current, int(before.max()) + 1)
        grown = _best_split(x[rows], powers[rows], current, before, prior)
        current, k, bound, settled, unfinished = converge(
            x[rows], w[rows], grown, before + 1, prior, Stopping(max_iter, tol, few)
        )
        is_left[rows] = unfinished
        better = bound > bounds[rows] + MIN_GAIN
        won = rows[better]
        best[won] = _resize(current[better], max_components)
        bounds[won], converged[won] = bound[better], settled[better]
        failures = (failures + 1) * ~better
        going = (better | (k > before)) & (k < max_components) & (failures < PATIENCE) & ~unfinished
    return best, bounds, converged, is_left


def _resize(stats: Tensor, width: int) -> Tensor:
    return pad(stats, (0, 0, 0, width - stats.shape[1]))
