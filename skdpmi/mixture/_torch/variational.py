"""Mean-field updates for a batch of mixtures; ``_kernels.variational`` has the derivation.

``stats`` has the shape (n_rows, width, 3). A row's first ``k`` components exist; the rest are 0.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from .._model import COUNT, Prior, posterior

LOG_2PI = math.log(2 * math.pi)


def present(stats: Tensor, k: Tensor) -> Tensor:
    return torch.arange(stats.shape[1], device=stats.device) < k[:, None]


class Expected(NamedTuple):
    """Each component's terms in the log of a responsibility (Eq. 28), and what they came from."""

    offset: Tensor
    curvature: Tensor
    mean: Tensor
    beta: Tensor
    half_nu: Tensor
    log_rate: Tensor
    stick: Tensor
    everything: Tensor


def expected_logs(stats: Tensor, prior: Prior) -> Expected:
    count, total, squares = stats.unbind(-1)
    mean, beta, nu, scatter = posterior(count, total, squares, prior)
    everything = prior.alpha + count.sum(1, keepdim=True)
    stick = (everything - count.cumsum(1) + count).clamp(min=prior.alpha)
    half_nu, log_rate = nu / 2, (scatter / 2).log()
    log_weight = (1 + count).digamma() - everything.digamma() - stick.reciprocal().cumsum(1)
    offset = log_weight.add(half_nu.digamma() - log_rate - LOG_2PI - beta.reciprocal(), alpha=0.5)
    return Expected(offset, half_nu / scatter, mean, beta, half_nu, log_rate, stick, everything)


def _divergence(stats: Tensor, exists: Tensor, logs: Expected, prior: Prior) -> Tensor:
    """KL(posterior || prior)."""
    count, total, squares = stats.unbind(-1)
    scatter = squares.addcmul(logs.mean, total, value=-2).addcmul(count, logs.mean.square())
    expected = (count * (logs.offset + LOG_2PI / 2)).addcmul(logs.curvature, scatter, value=-1)
    half = prior.degrees_of_freedom / 2
    log_marginal = (1 + count).lgamma() + logs.half_nu.lgamma() - logs.half_nu * logs.log_rate
    log_marginal -= (logs.stick * logs.beta.sqrt()).log()
    constant = half * math.log(prior.variance / 2) - math.lgamma(half)
    constant += math.log(prior.alpha) + math.log(prior.mean_precision) / 2
    divergence = ((expected - log_marginal - constant) * exists).sum(1)
    return divergence + logs.everything[:, 0].lgamma() - math.lgamma(prior.alpha)


def weighted_powers(x: Tensor, w: Tensor, degree: int = 2) -> Tensor:
    """w, w x, w x**2 and so on, along a new last axis."""
    return torch.stack([w * x**power for power in range(degree + 1)], -1)


def _heights(x: Tensor, logs: Expected, exists: Tensor) -> Tensor:
    """The unnormalised logs of the responsibilities, of shape (n_rows, width, n_points)."""
    offset = logs.offset.where(exists, -math.inf)[..., None]
    distances = (x[:, None] - logs.mean[..., None]).square_()
    return offset.addcmul(distances, logs.curvature[..., None], value=-1)


def step(x: Tensor, powers: Tensor, stats: Tensor, exists: Tensor, prior: Prior) -> Tensor:
    """The updated statistics alone, in half the calls of ``update``."""
    return _heights(x, expected_logs(stats, prior), exists).softmax(1) @ powers


def update(
    x: Tensor, powers: Tensor, stats: Tensor, k: Tensor, prior: Prior
) -> tuple[Tensor, Tensor, Tensor]:
    """The evidence bound of ``stats``, the updated statistics, and the responsibilities."""
    logs, exists = expected_logs(stats, prior), present(stats, k)
    heights = _heights(x, logs, exists)
    responsibilities = heights.softmax(1)
    bound = (heights.logsumexp(1) * powers[..., COUNT]).sum(1)
    bound -= _divergence(stats, exists, logs, prior)
    return bound, responsibilities @ powers[..., :3], responsibilities


def by_count(stats: Tensor) -> Tensor:
    order = stats[..., :1].argsort(dim=1, descending=True, stable=True)
    return stats.take_along_dim(order, 1)


def sort_by_count(stats: Tensor) -> tuple[Tensor, Tensor]:
    """Large components first; and which rows changed."""
    order = stats[..., COUNT].argsort(dim=1, descending=True, stable=True)
    return stats.take_along_dim(order[..., None], 1), (order.diff(dim=1) != 1).any(1)
