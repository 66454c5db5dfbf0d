"""Mean-field updates for a batch of mixtures; ``_kernels.variational`` has the derivation.

A device pays for every call, so ``add`` with ``alpha`` and ``addcmul`` do two steps in one.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from .._model import COUNT, LOG_2PI, Prior, posterior


class Expected(NamedTuple):
    """A component's log responsibility (Eq. 28) is offset - curvature * (x - mean)**2.

    The other fields are what those came from. All but the last have the shape (n_rows, width).
    """

    offset: Tensor
    curvature: Tensor
    mean: Tensor
    beta: Tensor
    half_nu: Tensor
    log_rate: Tensor
    stick: Tensor  # alpha, plus the count of this component and the later ones
    whole_stick: Tensor  # (n_rows, 1): alpha, plus all counts


class Update(NamedTuple):
    """One coordinate-ascent update yields these."""

    bound: Tensor  # (n_rows,): the evidence bound before the update
    stats: Tensor  # (n_rows, width, 3): after it
    responsibilities: Tensor  # (n_rows, width, n_points)


def present(stats: Tensor, k: Tensor) -> Tensor:
    """Return which components exist, as a mask (n_rows, width): each row's first ``k``.

    ``stats``, (n_rows, width, 3), gives only the width. ``k`` has the shape (n_rows,).
    """
    return torch.arange(stats.shape[1], device=stats.device) < k[:, None]


def weighted_powers(x: Tensor, w: Tensor, degree: int = 2) -> Tensor:
    """Return w, w x, w x**2 and so on, as (n_rows, n_points, degree + 1).

    ``x`` and ``w`` are the points and their weights, each (n_rows, n_points).
    """
    return torch.stack([w * x**power for power in range(degree + 1)], -1)


def update(x: Tensor, powers: Tensor, stats: Tensor, k: Tensor, prior: Prior) -> Update:
    """Return one update of each row's ``k`` components, on the points ``x`` with ``powers``.

    ``x`` has the standardised points, as (n_rows, n_points). ``powers``,
    (n_rows, n_points, 3 or more), has each point's weight times 1, x, x**2 and so on. ``stats``,
    (n_rows, width, 3), has each component's count, sum and sum of squares. ``k``, (n_rows,), counts
    the components in use, which come first.

    The result has the evidence ``bound`` before the update, (n_rows,), the new ``stats``, and the
    ``responsibilities``, (n_rows, width, n_points).
    """
    logs = _expected_logs(stats, prior)
    exists = present(stats, k)
    heights = _heights(x, logs, exists)
    responsibilities = heights.softmax(1)
    bound = (heights.logsumexp(1) * powers[..., COUNT]).sum(1)
    bound -= _divergence(stats, exists, logs, prior)
    return Update(bound, responsibilities @ powers[..., :3], responsibilities)


def updated_stats(x: Tensor, powers: Tensor, stats: Tensor, exists: Tensor, prior: Prior) -> Tensor:
    """Return ``stats`` after one update, without the bound and so in half the calls of ``update``.

    ``x`` has the standardised points, as (n_rows, n_points). ``powers``, (n_rows, n_points, 3), has
    each point's weight times 1, x and x**2. ``stats``, (n_rows, width, 3), has each component's
    count, sum and sum of squares. ``exists`` is a mask, (n_rows, width), of the components in use.
    """
    heights = _heights(x, _expected_logs(stats, prior), exists)
    return heights.softmax(1) @ powers


def order_by_count(stats: Tensor) -> Tensor:
    """Return the indices, of shape (n_rows, width), that put each row's large components first.

    ``stats``, (n_rows, width, 3), has each component's count, sum and sum of squares.
    """
    return stats[..., COUNT].argsort(dim=1, descending=True, stable=True)


def sorted_by_count(stats: Tensor) -> Tensor:
    """Return ``stats`` with each row's large components first, which the sticks favour.

    ``stats``, (n_rows, width, 3), has each component's count, sum and sum of squares.
    """
    return stats.take_along_dim(order_by_count(stats)[..., None], 1)


def _expected_logs(stats: Tensor, prior: Prior) -> Expected:
    """Return E[log weight + log density] of each component of ``stats``, as a parabola.

    ``stats``, (n_rows, width, 3), has each component's count, sum and sum of squares. The parabola
    is ``offset - curvature * (x - mean)**2``, and each of those fields has the shape
    (n_rows, width). The other fields are what they came from.
    """
    count, total, squares = stats.unbind(-1)
    mean, beta, nu, scatter = posterior(count, total, squares, prior)
    whole_stick = prior.alpha + count.sum(1, keepdim=True)
    stick = (whole_stick - count.cumsum(1) + count).clamp(min=prior.alpha)
    half_nu = nu / 2
    log_rate = (scatter / 2).log()
    log_weight = (1 + count).digamma() - whole_stick.digamma() - stick.reciprocal().cumsum(1)
    twice_log_height = half_nu.digamma() - log_rate - LOG_2PI - beta.reciprocal()
    return Expected(
        offset=log_weight.add(twice_log_height, alpha=0.5),
        curvature=half_nu / scatter,
        mean=mean,
        beta=beta,
        half_nu=half_nu,
        log_rate=log_rate,
        stick=stick,
        whole_stick=whole_stick,
    )


def _divergence(stats: Tensor, exists: Tensor, logs: Expected, prior: Prior) -> Tensor:
    """Return KL(posterior || prior) of the components that ``exists`` marks, as (n_rows,).

    It is E[log likelihood of the statistics] less the log of their marginal likelihood. ``stats``,
    (n_rows, width, 3), has each component's count, sum and sum of squares. ``exists`` is a mask,
    (n_rows, width), and ``logs`` is ``_expected_logs`` of ``stats``.
    """
    count, total, squares = stats.unbind(-1)
    scatter = squares.addcmul(logs.mean, total, value=-2).addcmul(count, logs.mean.square())
    expected = (count * (logs.offset + LOG_2PI / 2)).addcmul(logs.curvature, scatter, value=-1)

    log_marginal = (1 + count).lgamma() + logs.half_nu.lgamma() - logs.half_nu * logs.log_rate
    log_marginal -= (logs.stick * logs.beta.sqrt()).log()
    half_freedom = prior.degrees_of_freedom / 2
    prior_normaliser = half_freedom * math.log(prior.variance / 2) - math.lgamma(half_freedom)
    prior_normaliser += math.log(prior.alpha) + math.log(prior.mean_precision) / 2

    by_component = (expected - log_marginal - prior_normaliser).where(exists, 0.0)
    return by_component.sum(1) + logs.whole_stick[:, 0].lgamma() - math.lgamma(prior.alpha)


def _heights(x: Tensor, logs: Expected, exists: Tensor) -> Tensor:
    """Return the unnormalised logs of the responsibilities, as (n_rows, width, n_points).

    ``x`` has the standardised points, as (n_rows, n_points). ``logs`` has each component's
    parabola. A component outside the mask ``exists``, (n_rows, width), gets minus infinity.
    """
    offset = logs.offset.where(exists, -math.inf)[..., None]
    squared_distances = (x[:, None] - logs.mean[..., None]).square_()
    return offset.addcmul(squared_distances, logs.curvature[..., None], value=-1)
