"""The paper's solver for a batch of neurons."""

import math

import numpy as np
import torch
from torch import Tensor

from .._model import Prior
from .variational import update, weighted_powers


def _seed(x: Tensor, powers: Tensor, draws: np.ndarray) -> Tensor:
    """The statistics of k-means++ clusters, picked with the uniform ``draws``."""
    n = x.shape[1]
    distances = (x - x[:, min(int(draws[0] * n), n - 1), None]) ** 2
    owners = torch.zeros_like(x, dtype=torch.long)
    for j, draw in enumerate(draws.tolist()[1:], 1):
        cumulative = distances.cumsum(1)
        chosen = torch.searchsorted(cumulative, draw * cumulative[:, -1:]).clamp(max=n - 1)
        distance = (x - x.gather(1, chosen)) ** 2
        owners.masked_fill_(distance < distances, j)
        distances = distances.minimum(distance)
    stats = x.new_zeros(len(x), len(draws), 3)
    return stats.scatter_add_(1, owners[..., None].expand_as(powers), powers)


def best_of_restarts(
    x: Tensor, draws: np.ndarray, prior: Prior, max_iter: int, tol: float
) -> tuple[Tensor, Tensor, Tensor]:
    """Algorithm 3 on each row, once for each row of ``draws``; keep the best bound."""
    powers = weighted_powers(x, torch.ones_like(x))
    k = torch.full((len(x),), draws.shape[1], device=x.device)
    starts = []
    for own_draws in draws:
        stats = _seed(x, powers, own_draws)
        bounds, settled = torch.full_like(x[:, 0], -math.inf), k < 0
        for _ in range(max_iter):
            bound, updated, _ = update(x, powers, stats, k, prior)
            stats, bound = (
                stats.where(settled[:, None, None], updated),
                bounds.where(settled, bound),
            )
            settled, bounds = settled | ((bound - bounds).abs() < tol), bound
            if settled.all():
                break
        starts.append((stats, bounds, settled))
    stats, bounds, settled = map(torch.stack, zip(*starts))
    best = bounds.argmax(0), torch.arange(len(x), device=x.device)
    return stats[best], bounds[best], settled[best]
