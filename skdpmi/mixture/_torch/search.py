"""The converged solver's search by splits, with all rows in one round together."""

import math

import torch
from torch import Tensor
from torch.nn.functional import pad

from .._model import MIN_GAIN, PATIENCE, SPLITS, TRIAL_UPDATES, Prior
from .newton import converge
from .variational import sort_by_count, update, weighted_powers


def _best_split(x: Tensor, powers: Tensor, stats: Tensor, k: Tensor, prior: Prior) -> Tensor:
    """Try every split of every component briefly. ``stats`` has room for one more."""
    best, best_bound = stats.clone(), torch.full_like(x[:, 0], -math.inf)
    for j in range(int(k.max())):
        rows = (k > j).nonzero()[:, 0]
        points, own_powers, own_k = x[rows], powers[rows], k[rows]
        count, total, squares = stats[rows, j].unbind(-1)
        mean = total / count
        variance = (squares / count - mean**2).clamp(min=0)
        for share, shift, ratio in SPLITS:
            child_mean = mean + shift * variance.sqrt()
            moments = [torch.ones_like(mean), child_mean, child_mean**2 + ratio * variance]
            child = share * count[:, None] * torch.stack(moments, -1)
            trial = stats[rows]
            trial[torch.arange(len(rows), device=x.device), own_k] = child
            trial[:, j] -= child
            for _ in range(TRIAL_UPDATES):
                bound, trial, _ = update(points, own_powers, trial, own_k + 1, prior)
                trial, _ = sort_by_count(trial)
            better = bound > best_bound[rows]
            best_bound[rows] = bound.where(better, best_bound[rows])
            best[rows] = trial.where(better[:, None, None], best[rows])
    return best


def search(
    x: Tensor, w: Tensor, prior: Prior, max_components: int, max_iter: int, tol: float
) -> tuple[Tensor, Tensor, Tensor]:
    """Each row's best statistics, their bound, and whether they converged."""
    powers = weighted_powers(x, w)
    rows = torch.arange(len(x), device=x.device)  # those still searching
    current, k, failures = (
        powers.sum(1, keepdim=True),
        torch.ones_like(rows),
        torch.zeros_like(rows),
    )
    bounds, converged = update(x, powers, current, k, prior)[0], rows >= 0
    best = _resize(current, max_components).clone()
    going = k < max_components
    for _ in range(2 * max_components):
        rows, current, before, failures = rows[going], current[going], k[going], failures[going]
        if not len(rows):
            break
        current = _resize(current, int(before.max()) + 1)
        grown = _best_split(x[rows], powers[rows], current, before, prior)
        current, k, bound, settled = converge(
            x[rows], w[rows], grown, before + 1, prior, max_iter, tol
        )
        better = bound > bounds[rows] + MIN_GAIN
        won = rows[better]
        best[won] = _resize(current[better], max_components)
        bounds[won], converged[won] = bound[better], settled[better]
        failures = (failures + 1) * ~better
        going = (better | (k > before)) & (k < max_components) & (failures < PATIENCE)
    return best, bounds, converged


def _resize(stats: Tensor, width: int) -> Tensor:
    return pad(stats, (0, 0, 0, width - stats.shape[1]))
