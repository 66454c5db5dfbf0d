"""Damped Newton steps for a batch of mixtures; ``_kernels.newton`` has the derivation."""

from typing import NamedTuple

import torch
from torch import Tensor

from .._model import (
    ALLOWED_LOSS,
    COUNT,
    FIRST_DAMPING,
    MAX_DAMPING,
    MIN_COUNT,
    MIN_DAMPING,
    RELAX,
    TIGHTEN,
    TRUSTED_DAMPING,
    Prior,
    posterior,
)
from .variational import Update, order_by_count, present, update, weighted_powers


class Stopping(NamedTuple):
    """These say when the steps stop."""

    max_iter: int
    tol: float
    n_stragglers: int  # this many rows may be left unfinished


class Outcome(NamedTuple):
    """The Newton steps end here. All but ``stats`` have the shape (n_rows,)."""

    stats: Tensor  # (n_rows, width, 3)
    k: Tensor  # the number of surviving components
    bound: Tensor
    converged: Tensor
    is_unfinished: Tensor  # a straggler, whose other fields mean nothing


def converge(
    x: Tensor, w: Tensor, stats: Tensor, k: Tensor, prior: Prior, stopping: Stopping
) -> Outcome:
    """Raise the bound of each row's mixture on the points ``x``, ``w``, and return the outcome.

    ``x`` and ``w`` are the standardised points and their weights, each (n_rows, n_points).
    ``stats``, (n_rows, width, 3), has each component's count, sum and sum of squares. ``k``,
    (n_rows,), counts the components in use, which come first. ``stopping`` has the limit on steps,
    the tolerance, and how many rows may be left unfinished.

    The outcome has the new ``stats`` and ``k``, and for each row its ``bound``, whether it
    ``converged``, and whether it ``is_unfinished``, when its other fields mean nothing.
    """
    all_powers = weighted_powers(x, w, degree=4)
    stats, k, _ = _sort_and_prune(stats, k)
    converged = torch.zeros_like(k, dtype=torch.bool)
    is_unfinished = torch.zeros_like(converged)
    rows = torch.arange(len(x), device=x.device)  # those still running
    damping = torch.full_like(x[:, 0], FIRST_DAMPING)  # of each of those
    for _ in range(stopping.max_iter):
        points = x[rows]
        powers = all_powers[rows]
        current = stats[rows]
        current_k = k[rows]
        plain = update(points, powers, current, current_k, prior)
        proposal, is_valid = _propose(powers, current, current_k, plain, damping, prior)
        proposal = proposal.where(is_valid[:, None, None], current)
        gain = update(points, powers, proposal, current_k, prior).bound - plain.bound
        is_accepted = is_valid & (gain > -stopping.tol * ALLOWED_LOSS)
        stepped = proposal.where(is_accepted[:, None, None], plain.stats)
        stats[rows], k[rows], has_changed = _sort_and_prune(stepped, current_k)

        least_gain = stopping.tol * (TRUSTED_DAMPING / damping).clamp(max=1)
        is_done = is_accepted & ~has_changed & (gain < least_gain)
        converged[rows] = is_done
        damping = torch.where(is_accepted, damping * RELAX, damping * TIGHTEN)
        damping = damping.clamp(MIN_DAMPING, MAX_DAMPING)[~is_done]
        rows = rows[~is_done]
        if len(rows) <= stopping.n_stragglers:
            is_unfinished[rows] = True
            break
    bound = update(x, all_powers, stats, k, prior).bound
    return Outcome(stats, k, bound, converged, is_unfinished)


def _sort_and_prune(stats: Tensor, k: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Sort each row's ``k`` components by count, and add the dead ones to the largest.

    ``stats``, (n_rows, width, 3), has each component's count, sum and sum of squares. ``k`` has the
    shape (n_rows,). Returns the new ``stats``, the new ``k``, and for each row whether anything
    changed.
    """
    order = order_by_count(stats)
    has_moved = (order.diff(dim=1) != 1).any(1)
    stats = stats.take_along_dim(order[..., None], 1)

    n_alive = (stats[..., COUNT] >= MIN_COUNT).sum(1).clamp(min=1)
    is_alive = present(stats, n_alive)[..., None]
    kept = stats.where(is_alive, 0.0)
    kept[:, 0] += stats.masked_fill(is_alive, 0.0).sum(1)
    return kept, n_alive, has_moved | (n_alive < k)


def _propose(
    powers: Tensor, stats: Tensor, k: Tensor, plain: Update, damping: Tensor, prior: Prior
) -> tuple[Tensor, Tensor]:
    """Return the end of each row's Newton step, shaped like ``stats``, and whether it is a mixture.

    ``stats``, (n_rows, width, 3), has each component's count, sum and sum of squares. ``k``,
    (n_rows,), counts the components in use, which come first. ``plain`` is the update of ``stats``.
    ``powers``, (n_rows, n_points, 5), has each point's weight times 1 to x**4. ``damping`` and the
    returned mask have the shape (n_rows,).
    """
    n_rows, width, _ = stats.shape
    covariances = _covariances(stats, prior)
    system = _system(powers, plain.responsibilities, covariances, damping)
    factor, error_code = torch.linalg.cholesky_ex(system)
    solution = torch.cholesky_solve((plain.stats - stats).reshape(n_rows, -1, 1), factor)
    proposal = stats + (covariances @ solution.reshape(n_rows, width, 3, 1))[..., 0]

    count, total, squares = proposal.unbind(-1)
    scatter = posterior(count, total, squares, prior).scatter
    is_proper = (count > 0) & (scatter > prior.variance / 2)
    all_are_proper = (is_proper | ~present(stats, k)).all(1)
    return proposal, (error_code == 0) & all_are_proper


def _covariances(stats: Tensor, prior: Prior) -> Tensor:
    """Return the blocks of C, the covariance of each component's ``stats``: (n_rows, width, 3, 3).

    ``stats``, (n_rows, width, 3), has each component's count, sum and sum of squares. A block is
    summed over changes in the component's count, its mean and its variance.
    """
    count, total, squares = stats.unbind(-1)
    mean, beta, nu, scatter = posterior(count, total, squares, prior)
    variance = scatter / nu
    zero = torch.zeros_like(mean)
    one = torch.ones_like(mean)
    by_count = torch.stack([one, mean, mean**2 + variance], -1)
    by_mean = torch.stack([zero, one, 2 * mean], -1)
    by_variance = torch.stack([zero, zero, one], -1)
    directions = torch.stack([by_count, by_mean, by_variance], -1)
    sizes = torch.stack([count + 0.5, beta * variance, 2 * nu * variance**2], -1)
    return (directions * sizes[..., None, :]) @ directions.mT


def _system(
    powers: Tensor, responsibilities: Tensor, covariances: Tensor, damping: Tensor
) -> Tensor:
    """Return C - H / (1 + damping) for each row, as (n_rows, 3 width, 3 width).

    C is the covariance of the components' statistics, whose blocks are ``covariances``,
    (n_rows, width, 3, 3). H is the part of it that is due to uncertain assignments. ``powers``,
    (n_rows, n_points, 5), has each point's weight times 1 to x**4. ``responsibilities`` is
    (n_rows, width, n_points), and ``damping`` (n_rows,). H's block for two components holds the
    moments of the product of their responsibilities.
    """
    n_rows, width, _ = responsibilities.shape
    identity = torch.eye(width, dtype=powers.dtype, device=powers.device)
    overlaps = [
        (responsibilities * power[:, None]) @ responsibilities.mT for power in powers.unbind(-1)
    ]
    # (n_rows, width, width, 5), for pairs of different components
    moments = torch.stack(overlaps, -1) * (1 - identity)[..., None]
    moments = moments / (1 + damping[:, None, None, None])
    # (n_rows, width, width, 3, 3), where entry (a, b) is the moment of order a + b
    blocks = moments.unfold(-1, 3, 1)
    diagonal_blocks = covariances - blocks.sum(2)
    blocks = blocks + identity[..., None, None] * diagonal_blocks[:, :, None]
    return blocks.transpose(2, 3).reshape(n_rows, 3 * width, 3 * width)
