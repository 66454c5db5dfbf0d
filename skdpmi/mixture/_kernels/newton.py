"""Convergence of the variational updates, accelerated by damped Newton steps.

Plain updates, s <- T(s), need thousands of rounds where components overlap. T's Jacobian is
H C^-1, where C is the covariance of the statistics under the fitted components and H the part
of it that is due to uncertain assignments. So the step is C (C - H / (1 + damping))^-1 (T(s) - s):
Newton's at no damping, the plain update at infinite damping. A step that fails to raise the bound
gives way to the plain update, so the bound never falls.

In the vectors and matrices, entry ``3 * j + a`` is statistic ``a`` of component ``j``.
"""

import math
from typing import NamedTuple, Self

import numpy as np

from ..._utils import kernel
from .._model import (
    ALLOWED_LOSS,
    COUNT,
    FIRST_DAMPING,
    MAX_DAMPING,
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
    """One thread's Newton steps work here."""

    system: np.ndarray  # (3 max_components, 3 max_components), lower triangle
    covariances: np.ndarray  # (max_components, 3, 3): the blocks of C
    solution: np.ndarray  # (3 max_components,)
    plain: np.ndarray  # (max_components, 3): T(s)
    proposal: np.ndarray  # (max_components, 3): the end of the Newton step
    after_proposal: np.ndarray  # (max_components, 3): T(proposal)

    @classmethod
    def allocate(cls, max_components: int) -> Self:
        """Return uninitialised arrays for mixtures of up to ``max_components``."""
        return cls(
            system=np.empty((3 * max_components, 3 * max_components)),
            covariances=np.empty((max_components, 3, 3)),
            solution=np.empty(3 * max_components),
            plain=np.empty((max_components, 3)),
            proposal=np.empty((max_components, 3)),
            after_proposal=np.empty((max_components, 3)),
        )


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
    """Raise the bound of the mixture ``stats[:k]`` in place, until a step gains under ``tol``.

    A row of ``stats`` is a component's count, sum and sum of squares. ``scratch`` and ``newton``
    are room to work in. The points ``x``, with the weights ``w``, must fit one block of the E-step.
    Returns the number of surviving components, their bound, and whether it converged within
    ``max_iter`` steps.
    """
    k, _ = _sort_and_prune(stats, k)
    bound = update(x, w, stats, k, prior, scratch, newton.plain)
    damping = FIRST_DAMPING
    for _ in range(max_iter):
        previous = bound
        is_accepted = False
        _fill_covariances(stats, k, prior, newton.covariances)
        _fill_system(x, w, k, damping, scratch, newton)
        if _propose(stats, k, prior, newton):
            bound = update(x, w, newton.proposal, k, prior, scratch, newton.after_proposal)
            is_accepted = bound > previous - tol * ALLOWED_LOSS

        if is_accepted:
            copy_components(newton.proposal, k, stats)
            next_damping = max(damping * RELAX, MIN_DAMPING)
        else:
            copy_components(newton.plain, k, stats)
            next_damping = min(damping * TIGHTEN, MAX_DAMPING)
        k, has_changed = _sort_and_prune(stats, k)

        if is_accepted and not has_changed:
            if bound - previous < tol * min(1.0, TRUSTED_DAMPING / damping):
                return k, bound, True
            # The update that judged the proposal also serves the next step.
            copy_components(newton.after_proposal, k, newton.plain)
        else:
            bound = update(x, w, stats, k, prior, scratch, newton.plain)
        damping = next_damping
    return k, bound, False


@kernel
def sort_by_count(stats: np.ndarray, k: int) -> bool:
    """Put the large of ``stats[:k]`` first, which the sticks favour. Return whether any moved.

    Each row is a component, whose size is its column ``COUNT``. The rows are sorted in place.
    """
    has_changed = False
    for last in range(1, k):  # an insertion sort: there are few, and mostly in order
        j = last
        while j > 0 and stats[j, COUNT] > stats[j - 1, COUNT]:
            for column in range(3):
                stats[j, column], stats[j - 1, column] = stats[j - 1, column], stats[j, column]
            j -= 1
            has_changed = True
    return has_changed


@kernel
def _sort_and_prune(stats: np.ndarray, k: int) -> tuple[int, bool]:
    """Sort ``stats[:k]`` by count, and add the dead components to the largest.

    A row of ``stats`` is a component's count, sum and sum of squares. The rows change in place.
    Returns how many are left, and whether anything changed.
    """
    has_changed = sort_by_count(stats, k)
    while k > 1 and stats[k - 1, COUNT] < MIN_COUNT:
        k -= 1
        for column in range(3):
            stats[0, column] += stats[k, column]
        has_changed = True
    return k, has_changed


@kernel
def _fill_covariances(stats: np.ndarray, k: int, prior: Prior, covariances: np.ndarray) -> None:
    """Write the 3 by 3 block of C for each of ``stats[:k]`` to ``covariances``.

    A row of ``stats`` is a component's count, sum and sum of squares. C is the covariance of those
    three under the fitted components, and ``covariances`` has the shape (max_components, 3, 3). A
    block is summed over changes in the component's count, its mean and its variance.
    """
    for j in range(k):
        mean, beta, nu, scatter = posterior(
            stats[j, COUNT], stats[j, SUM], stats[j, SQUARES], prior
        )
        variance = scatter / nu
        # The directions in which those changes move the three statistics.
        by_count = (1.0, mean, mean**2 + variance)
        by_mean = (0.0, 1.0, 2 * mean)
        for a in range(3):
            for b in range(3):
                # The half keeps the block of an empty component positive definite.
                covariances[j, a, b] = (stats[j, COUNT] + 0.5) * by_count[a] * by_count[b]
                covariances[j, a, b] += beta * variance * by_mean[a] * by_mean[b]
        covariances[j, SQUARES, SQUARES] += 2 * nu * variance**2


@kernel
def _fill_system(
    x: np.ndarray, w: np.ndarray, k: int, damping: float, scratch: Scratch, newton: NewtonScratch
) -> None:
    """Write the lower triangle of C - H / (1 + damping) to ``newton.system``.

    C, which is read from ``newton.covariances``, is the covariance of the ``k`` components'
    statistics, and H is the part of it that is due to uncertain assignments. ``w`` is the weights
    of the points ``x``. H comes from what the last E-step left in ``scratch``, so the points ``x``
    must fit one block. Its block for two components holds the moments of the product of their
    responsibilities.
    """
    system = newton.system
    densities = scratch.densities
    factors = scratch.factors
    for i in range(len(x)):
        factors[i] = w[i] / (scratch.totals[i] ** 2 * (1 + damping))
    for j in range(k):
        for a in range(3):
            for b in range(3):
                system[3 * j + a, 3 * j + b] = newton.covariances[j, a, b]
        for other in range(j):
            m0, m1, m2, m3, m4 = 0.0, 0.0, 0.0, 0.0, 0.0
            for i in range(len(x)):
                overlap = densities[j, i] * densities[other, i] * factors[i]
                square = x[i] * x[i]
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
def _propose(stats: np.ndarray, k: int, prior: Prior, newton: NewtonScratch) -> bool:
    """Write the end of the Newton step from ``stats[:k]`` to ``newton.proposal``.

    A row of ``stats`` is a component's count, sum and sum of squares. ``newton`` must hold their
    plain update, their covariances and the system, which is used up. Returns whether there is such
    a step, and it ends at a mixture.
    """
    solution = newton.solution
    proposal = newton.proposal
    for j in range(k):
        for a in range(3):
            solution[3 * j + a] = newton.plain[j, a] - stats[j, a]
    if not _factorize(newton.system, 3 * k):
        return False
    _substitute(newton.system, solution, 3 * k)

    for j in range(k):
        for a in range(3):
            proposal[j, a] = stats[j, a]
            for b in range(3):
                proposal[j, a] += newton.covariances[j, a, b] * solution[3 * j + b]
        count = proposal[j, COUNT]
        scatter = posterior(count, proposal[j, SUM], proposal[j, SQUARES], prior).scatter
        # Real points only add to the prior's scatter, so far less than that is an overshoot.
        if not (count > 0 and scatter > prior.variance / 2):
            return False
    return True


@kernel
def _factorize(matrix: np.ndarray, n: int) -> bool:
    """Replace the lower triangle of ``matrix[:n, :n]`` by its Cholesky factor.

    The diagonal is kept inverted. Returns False, and stops, unless the matrix is positive
    definite. At these sizes a call to LAPACK costs more than the work.
    """
    for column in range(n):
        for row in range(column, n):
            value = matrix[row, column]
            for i in range(column):
                value -= matrix[row, i] * matrix[column, i]
            if row > column:
                matrix[row, column] = value * matrix[column, column]
            elif value > 0:
                matrix[row, column] = 1 / math.sqrt(value)
            else:
                return False
    return True


@kernel
def _substitute(factor: np.ndarray, vector: np.ndarray, n: int) -> None:
    """Replace ``vector[:n]`` by (L L^T)^-1 times it, where ``_factorize`` left L in ``factor``."""
    for row in range(n):
        value = vector[row]
        for i in range(row):
            value -= factor[row, i] * vector[i]
        vector[row] = value * factor[row, row]
    for row in range(n - 1, -1, -1):
        vector[row] *= factor[row, row]
        for i in range(row):
            vector[i] -= factor[row, i] * vector[row]
