"""Mean-field updates for a batch of mixtures; ``_kernels.variational`` has the derivation.

``stats`` has the shape (n_rows, width, 3). A row's first ``k`` components exist; the rest are 0.
"""

import math

import torch
from torch import Tensor

from .._model import COUNT, Prior, posterior

LOG_2PI = math.log(2 * math.pi)


def present(stats: Tensor, k: Tensor) -> Tensor:
    return torch.arange(stats.shape[1], device=stats.device) < k[:, None]


def expected_logs(stats: Tensor, k: Tensor, prior: Prior) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Each component's offset, curvature and mean (Eq. 28), and KL(posterior || prior)."""
    count, total, squares = stats.unbind(-1)
    mean, beta, nu, scatter = posterior(count, total, squares, prior)
    everything = prior.alpha + count.sum(1, keepdim=True)
    stick = (everything - count.cumsum(1) + count).clamp(min=prior.alpha)
    log_rate = (scatter / 2).log()

    log_weight = (1 + count).digamma() - everything.digamma() - (1 / stick).cumsum(1)
    log_precision = (nu / 2).digamma() - log_rate
    offset = log_weight + (log_precision - LOG_2PI - 1 / beta) / 2
    curvature = nu / scatter / 2

    expected = count * offset - curvature * (squares - 2 * mean * total + count * mean**2)
    half = prior.degrees_of_freedom / 2
    log_marginal = (1 + count).lgamma() + (nu / 2).lgamma() - nu / 2 * log_rate
    log_marginal += half * math.log(prior.variance / 2) - math.lgamma(half) - count / 2 * LOG_2PI
    log_marginal += ((prior.alpha / stick) ** 2 * prior.mean_precision / beta).log() / 2
    exists = present(stats, k)
    divergence = ((expected - log_marginal) * exists).sum(1)
    divergence += everything[:, 0].lgamma() - math.lgamma(prior.alpha)
    return offset.masked_fill(~exists, -math.inf), curvature, mean, divergence


def weighted_powers(x: Tensor, w: Tensor, degree: int = 2) -> Tensor:
    """w, w x, w x**2 and so on, along a new last axis."""
    return torch.stack([w * x**power for power in range(degree + 1)], -1)


def update(
    x: Tensor, powers: Tensor, stats: Tensor, k: Tensor, prior: Prior
) -> tuple[Tensor, Tensor, Tensor]:
    """The evidence bound of ``stats``, the updated statistics, and the responsibilities."""
    offset, curvature, mean, divergence = expected_logs(stats, k, prior)
    heights = (x[:, None] - mean[..., None]).square_().mul_(-curvature[..., None])
    peak = heights.add_(offset[..., None]).amax(1, keepdim=True)
    densities = heights.sub_(peak).clamp_(min=-100).exp_().mul_(offset.isfinite()[..., None])
    total = densities.sum(1, keepdim=True)
    responsibilities = densities.div_(total)
    log_normaliser = ((peak + total.log())[:, 0] * powers[..., COUNT]).sum(1)
    return log_normaliser - divergence, responsibilities @ powers[..., :3], responsibilities


def sort_by_count(stats: Tensor) -> tuple[Tensor, Tensor]:
    """Large components first; and which rows changed."""
    order = stats[..., COUNT].argsort(dim=1, descending=True, stable=True)
    return stats.take_along_dim(order[..., None], 1), (order.diff(dim=1) != 1).any(1)
