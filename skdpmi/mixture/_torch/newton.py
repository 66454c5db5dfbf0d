"""Damped Newton steps for a batch of mixtures; ``_kernels.newton`` has the derivation."""

from typing import NamedTuple

import torch
from torch import Tensor

from .._model import (
    COUNT,
    DAMPING,
    MIN_COUNT,
    MIN_DAMPING,
    RELAX,
    TIGHTEN,
    TRUSTED_DAMPING,
    Prior,
    posterior,
)
from .variational import present, sort_by_count, update, weighted_powers


class Stopping(NamedTuple):
    max_iter: int
    tol: float
    n_stragglers: int  # this many rows may be left unfinished


def _sort_and_prune(stats: Tensor, k: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    stats, changed = sort_by_count(stats)
    left = (stats[..., COUNT] >= MIN_COUNT).sum(1).clamp(min=1)
    alive = present(stats, left)[..., None]
    kept = stats * alive
    kept[:, 0] += (stats * ~alive).sum(1)
    return kept, left, changed | (left < k)


def _covariances(stats: Tensor, prior: Prior) -> Tensor:
    """The 3 by 3 blocks of C."""
    count, total, squares = stats.unbind(-1)
    mean, beta, nu, scatter = posterior(count, total, squares, prior)
    variance, zero, one = scatter / nu, torch.zeros_like(mean), torch.ones_like(mean)
    changes = [(one, mean, mean**2 + variance), (zero, one, 2 * mean), (zero, zero, one)]
    directions = torch.stack([torch.stack(change, -1) for change in changes], -1)
    sizes = torch.stack([count + 0.5, beta * variance, 2 * nu * variance**2], -1)
    return directions * sizes[..., None, :] @ directions.mT


def _propose(
    powers: Tensor,
    stats: Tensor,
    k: Tensor,
    plain: Tensor,
    responsibilities: Tensor,
    damping: Tensor,
    prior: Prior,
) -> tuple[Tensor, Tensor]:
    """The end of each row's Newton step, and whether it is a mixture."""
    n_rows, width, _ = stats.shape
    identity = torch.eye(width, dtype=stats.dtype, device=stats.device)
    overlaps = [
        responsibilities * power[:, None] @ responsibilities.mT for power in powers.unbind(-1)
    ]
    moments = (
        torch.stack(overlaps, -1) * (1 - identity)[..., None] / (1 + damping[:, None, None, None])
    )
    blocks = moments.unfold(-1, 3, 1)  # entry (a, b) is the moment of order a + b
    covariances = _covariances(stats, prior)
    blocks = blocks + identity[..., None, None] * (covariances - blocks.sum(2))[:, :, None]
    factor, failure = torch.linalg.cholesky_ex(
        blocks.transpose(2, 3).reshape(n_rows, 3 * width, -1)
    )
    solution = torch.cholesky_solve((plain - stats).reshape(n_rows, -1, 1), factor)
    proposal = stats + (covariances @ solution.reshape(n_rows, width, 3, 1))[..., 0]
    count, total, squares = proposal.unbind(-1)
    proper = (count > 0) & (posterior(count, total, squares, prior)[3] > prior.variance / 2)
    return proposal, (failure == 0) & (proper | ~present(stats, k)).all(1)


def converge(
    x: Tensor, w: Tensor, stats: Tensor, k: Tensor, prior: Prior, stopping: Stopping
) -> tuple[Tensor, Tensor, Tensor, Tensor, Tensor]:
    """Raise each row's bound.

    Returns the statistics, their count, the bound, convergence, and which rows were left.
    """
    max_iter, tol, n_stragglers = stopping
    is_left = k < 0
    all_powers = weighted_powers(x, w, 4)
    stats, k, _ = _sort_and_prune(stats, k)
    rows = torch.arange(len(x), device=x.device)  # those still running
    damping, converged = torch.full_like(x[:, 0], DAMPING), torch.zeros_like(k, dtype=torch.bool)
    for _ in range(max_iter):
        points, powers, current, own_k = x[rows], all_powers[rows], stats[rows], k[rows]
        previous, plain, responsibilities = update(points, powers, current, own_k, prior)
        proposal, valid = _propose(powers, current, own_k, plain, responsibilities, damping, prior)
        proposal = proposal.where(valid[:, None, None], current)
        gain = update(points, powers, proposal, own_k, prior)[0] - previous
        accepted = valid & (gain > -tol * 1e-3)
        stats[rows], k[rows], changed = _sort_and_prune(
            proposal.where(accepted[:, None, None], plain), own_k
        )
        done = accepted & ~changed & (gain < tol * (TRUSTED_DAMPING / damping).clamp(max=1))
        converged[rows] = done
        damping = (damping * RELAX).where(accepted, damping * TIGHTEN).clamp(MIN_DAMPING, 1e3)
        rows, damping = rows[~done], damping[~done]
        if len(rows) <= n_stragglers:
            is_left[rows] = True
            break
    return stats, k, update(x, all_powers, stats, k, prior)[0], converged, is_left
