"""Convergence of the variational updates, accelerated by damped Newton steps.

Plain updates, s <- T(s), need thousands of rounds where components overlap. T's Jacobian is
H C^-1, where C is the covariance of the statistics under the fitted components and H the part
of it that is due to uncertain assignments. So the step is C (C - H / (1 + damping))^-1 (T(s) - s):
Newton's at no damping, the plain update at infinite damping. A step that fails to raise the bound
gives way to the plain update, so the bound never falls.
"""

import math
from typing import NamedTuple

import numpy as np

from ..._utils import kernel
from .._model import (
    COUNT,
    DAMPING,
    MIN_COUNT,
    MIN_DAMPING,
    RELAX,
    SQUARES,
    SUM,
    TIGHTEN,
    TRUSTED_DAMPING,
    Prior,
)
from .variational import Scratch, copy_components, posterior, update


class NewtonScratch(NamedTuple):
    """Working memory of one thread."""

    system: np.ndarray  # (3 max_components, 3 max_components), lower triangle
    covariances: np.ndarray  # (max_components, 3, 3): the blocks of C
    solution: np.ndarray  # (3 max_components,)
    plain: np.ndarray  # (max_components, 3): T(s)
    proposal: np.ndarray  # (max_components, 3)
    after_proposal: np.ndarray  # (max_components, 3): T(proposal)

    @classmethod
    def allocate(cls, size: int) -> "NewtonScratch":
        system, covariances = np.empty((3 * size, 3 * size)), np.empty((size, 3, 3))
        return cls(system, covariances, np.empty(3 * size), *np.empty((3, size, 3)))


@kernel
def sort_by_count(stats: np.ndarray, k: int) -> bool:
    """Put large components first, which the sticks favour. Returns whether any moved."""
    changed = False
    for last in range(1, k):
        j = last
        while j > 0 and stats[j, COUNT] > stats[j - 1, COUNT]:
            for column in range(3):
                stats[j, column], stats[j - 1, column] = stats[j - 1, column], stats[j, column]
            j -= 1
            changed = True
    return changed


@kernel
def _sort_and_prune(stats: np.ndarray, k: int) -> tuple[int, bool]:
    """Also drop dead components. Returns how many are left, and whether anything changed."""
    changed = sort_by_count(stats, k)
    while k > 1 and stats[k - 1, COUNT] < MIN_COUNT:
        k -= 1
        for column in range(3):
            stats[0, column] += stats[k, column]
        changed = True
    return k, changed


@kernel
def _fill_covariances(stats: np.ndarray, k: int, prior: Prior, covariances: np.ndarray) -> None:
    """C, summed over changes in a component's count, its mean and its variance."""
    for j in range(k):
        mean, beta, nu, scatter = posterior(stats[j, 0], stats[j, 1], stats[j, 2], prior)
        variance = scatter / nu
        by_count, by_mean = (1.0, mean, mean**2 + variance), (0.0, 1.0, 2 * mean)
        for a in range(3):
            for b in range(3):
                covariances[j, a, b] = (stats[j, COUNT] + 0.5) * by_count[a] * by_count[b]
                covariances[j, a, b] += beta * variance * by_mean[a] * by_mean[b]
        covariances[j, 2, 2] += 2 * nu * variance**2


@kernel
def _fill_system(
    x: np.ndarray, w: np.ndarray, k: int, damping: float, scratch: Scratch, newton: NewtonScratch
) -> None:
    """C - H / (1 + damping), from the last E-step, whose points must fit one block."""
    system, densities, factor = newton.system, scratch.densities, scratch.peak
    for i in range(len(x)):
        factor[i] = w[i] / (scratch.total[i] ** 2 * (1 + damping))
    for j in range(k):
        for a in range(3):
            for b in range(3):
                system[3 * j + a, 3 * j + b] = newton.covariances[j, a, b]
        for other in range(j):
            m0, m1, m2, m3, m4 = 0.0, 0.0, 0.0, 0.0, 0.0
            for i in range(len(x)):
                overlap, square = densities[j, i] * densities[other, i] * factor[i], x[i] * x[i]
                m0 += overlap
                m1 += overlap * x[i]
                m2 += overlap * square
                m3 += overlap * square * x[i]
                m4 += overlap * square * square
            moments = (m0, m1, m2, m3, m4)
            for a in range(3):
                for b in range(3):
                    system[3 * j + a, 3 * other + b] = moments[a + b]
                    system[3 * j + a, 3 * j + b] -= moments[a + b]
                    system[3 * other + a, 3 * other + b] -= moments[a + b]


@kernel
def _solve(matrix: np.ndarray, vector: np.ndarray, n: int) -> bool:
    """Solve in place by Cholesky; False unless positive definite. LAPACK's call costs more."""
    for column in range(n):
        for row in range(column, n):
            value = matrix[row, column]
            for i in range(column):
                value -= matrix[row, i] * matrix[column, i]
            if row > column:
                matrix[row, column] = value * matrix[column, column]
            elif value > 0:
                matrix[row, column] = 1 / math.sqrt(value)  # the diagonal is kept inverted
            else:
                return False
    for row in range(n):
        value = vector[row]
        for i in range(row):
            value -= matrix[row, i] * vector[i]
        vector[row] = value * matrix[row, row]
    for row in range(n - 1, -1, -1):
        vector[row] *= matrix[row, row]
        for i in range(row):
            vector[i] -= matrix[row, i] * vector[row]
    return True


@kernel
def _propose(stats: np.ndarray, k: int, prior: Prior, newton: NewtonScratch) -> bool:
    """Write the Newton step's end to ``newton.proposal``; False if that is no mixture."""
    solution, proposal = newton.solution, newton.proposal
    for j in range(k):
        for a in range(3):
            solution[3 * j + a] = newton.plain[j, a] - stats[j, a]
    if not _solve(newton.system, solution, 3 * k):
        return False
    for j in range(k):
        for a in range(3):
            proposal[j, a] = stats[j, a]
            for b in range(3):
                proposal[j, a] += newton.covariances[j, a, b] * solution[3 * j + b]
        count = proposal[j, COUNT]
        scatter = posterior(count, proposal[j, SUM], proposal[j, SQUARES], prior)[3]
        if not (count > 0 and scatter > prior.variance / 2):
            return False
    return True


@kernel
def converge(
    x: np.ndarray,
    w: np.ndarray,
    stats: np.ndarray,
    k: int,
    prior: Prior,
    max_iter: int,
    tol: float,
    scratch: Scratch,
    newton: NewtonScratch,
) -> tuple[int, float, bool]:
    """Raise the bound in place. Returns the surviving components, the bound, and convergence."""
    k, _ = _sort_and_prune(stats, k)
    bound = update(x, w, stats, k, prior, scratch, newton.plain)
    damping = DAMPING
    for _ in range(max_iter):
        previous, accepted = bound, False
        _fill_covariances(stats, k, prior, newton.covariances)
        _fill_system(x, w, k, damping, scratch, newton)
        if _propose(stats, k, prior, newton):
            bound = update(x, w, newton.proposal, k, prior, scratch, newton.after_proposal)
            accepted = bound > previous - tol * 1e-3  # rounding must not hide an optimum
        copy_components(newton.proposal if accepted else newton.plain, k, stats)
        k, changed = _sort_and_prune(stats, k)
        if accepted and not changed:
            if bound - previous < tol * min(1.0, TRUSTED_DAMPING / damping):
                return k, bound, True
            copy_components(newton.after_proposal, k, newton.plain)
        else:
            bound = update(x, w, stats, k, prior, scratch, newton.plain)
        damping = max(damping * RELAX, MIN_DAMPING) if accepted else min(damping * TIGHTEN, 1e3)
    return k, bound, False
