"""Mean-field updates for a Dirichlet-process mixture of Gaussians on weighted points.

The state of a fit is ``stats``, one row of sufficient statistics to a component. The M-step is
conjugate, so they determine the whole posterior. The updates are scikit-learn's; the paper's
Eqs. 31 and 32 have slips.
"""

import math
from typing import NamedTuple, Self

import numpy as np

from ..._utils import inlined, kernel
from .. import _model
from .._model import COUNT, LOG_2PI, SQUARES, SUM, Prior
from .special import exp, log, log_gamma_and_digamma

# Points that the E-step takes at a time, so that its arrays stay in the first-level cache.
BLOCK = 256

# The columns of ``parabolas``. A component's log responsibility for x, up to normalisation, is
# offset - curvature * (x - mean)**2.
OFFSET = 0
CURVATURE = 1
MEAN = 2

posterior = inlined(_model.posterior)


class Scratch(NamedTuple):
    """One thread's E-step works here, and leaves here what it found for its last block."""

    parabolas: np.ndarray  # (max_components, 3)
    densities: np.ndarray  # (max_components, BLOCK): responsibilities before normalisation
    peaks: np.ndarray  # (BLOCK,): each point's highest parabola, which its densities are over
    totals: np.ndarray  # (BLOCK,): the sum of each point's densities
    factors: np.ndarray  # (BLOCK,): each point's weight in the sums that are being taken

    @classmethod
    def allocate(cls, max_components: int) -> Self:
        """Return uninitialised arrays for mixtures of up to ``max_components``."""
        rows = np.empty((3 + max_components, BLOCK))  # in one piece, for the cache
        return cls(
            parabolas=np.empty((max_components, 3)),
            densities=rows[3:],
            peaks=rows[0],
            totals=rows[1],
            factors=rows[2],
        )


@kernel
def update(
    x: np.ndarray,
    w: np.ndarray,
    stats: np.ndarray,
    k: int,
    prior: Prior,
    scratch: Scratch,
    updated: np.ndarray,
) -> float:
    """Write one coordinate-ascent update of ``stats[:k]`` to ``updated``, which may be ``stats``.

    Returns the evidence bound before the update, on the points ``x`` with the weights ``w``. A row
    of ``stats`` is a component's count, sum and sum of squares, and the first ``k`` are in use.
    ``scratch`` is room to work in.
    """
    divergence = expected_logs(stats, k, prior, scratch.parabolas)
    return e_step(x, w, k, scratch, updated) - divergence


@kernel
def expected_logs(stats: np.ndarray, k: int, prior: Prior, parabolas: np.ndarray) -> float:
    """Write E[log weight + log density] (Eq. 28) of each of ``stats[:k]`` to ``parabolas``.

    A row of ``stats`` is a component's count, sum and sum of squares. A row of ``parabolas`` gets
    the offset, the curvature and the mean in offset - curvature * (x - mean)**2. Returns
    KL(posterior || prior), which is E[log likelihood of the statistics] less the log of their
    marginal likelihood.

    The sticks are Beta(1 + n_j, alpha + later counts), so sums over them telescope:
    E[log weight_j] = digamma(1 + n_j) - digamma(alpha + N) - sum_{i <= j} 1 / (alpha + n_{>=i}).
    """
    remaining = 0.0  # the count of this component and the later ones
    for j in range(k):
        remaining += stats[j, COUNT]
    log_gamma_all, digamma_all = log_gamma_and_digamma(prior.alpha + remaining)
    prior_normaliser = prior.degrees_of_freedom / 2 * log(prior.variance / 2)
    prior_normaliser -= log_gamma_and_digamma(prior.degrees_of_freedom / 2)[0]
    log_marginal = log_gamma_and_digamma(prior.alpha)[0] - log_gamma_all + k * prior_normaliser

    expected = 0.0
    broken_off = 0.0  # the sum over i <= j
    for j in range(k):
        count = stats[j, COUNT]
        total = stats[j, SUM]
        squares = stats[j, SQUARES]
        mean, beta, nu, scatter = posterior(count, total, squares, prior)
        log_gamma_count, digamma_count = log_gamma_and_digamma(1 + count)
        log_gamma_nu, digamma_nu = log_gamma_and_digamma(nu / 2)
        log_rate = log(scatter / 2)
        stick = prior.alpha + max(remaining, 0.0)
        remaining -= count
        broken_off += 1 / stick

        log_weight = digamma_count - digamma_all - broken_off
        log_precision = digamma_nu - log_rate
        offset = log_weight + (log_precision - LOG_2PI - 1 / beta) / 2
        curvature = nu / scatter / 2
        parabolas[j, OFFSET] = offset
        parabolas[j, CURVATURE] = curvature
        parabolas[j, MEAN] = mean

        expected += count * offset - curvature * (squares - 2 * mean * total + count * mean**2)
        log_marginal += log_gamma_count + log_gamma_nu - nu / 2 * log_rate - count / 2 * LOG_2PI
        log_marginal += log((prior.alpha / stick) ** 2 * prior.mean_precision / beta) / 2
    return expected - log_marginal


@kernel
def e_step(x: np.ndarray, w: np.ndarray, k: int, scratch: Scratch, stats: np.ndarray) -> float:
    """Share the points ``x`` among the ``k`` parabolas of ``scratch``, and write ``stats[:k]``.

    A parabola is a component's log weight plus log density. A row of ``stats`` is a component's
    count, sum and sum of squares. Returns the sum, with the weights ``w``, of each point's log sum
    of exp(parabola).
    """
    clear_components(stats, 0, k)
    log_normaliser = 0.0
    for start in range(0, len(x), BLOCK):
        block_x = x[start : start + BLOCK]
        block_w = w[start : start + BLOCK]
        _fill_densities(block_x, k, scratch)
        for i in range(len(block_x)):
            log_normaliser += block_w[i] * (scratch.peaks[i] + log(scratch.totals[i]))
            scratch.factors[i] = block_w[i] / scratch.totals[i]
        _add_statistics(block_x, k, scratch, stats)
    return log_normaliser


@kernel
def _fill_densities(x: np.ndarray, k: int, scratch: Scratch) -> None:
    """Write the densities, peaks and totals of ``scratch`` for one block of points ``x``.

    For the first ``k`` of its parabolas, a point's peak is the highest one there, its densities are
    exp(parabola - peak), and its total is their sum.
    """
    parabolas, densities, peaks, totals, _ = scratch
    for i in range(len(x)):
        peaks[i] = -math.inf
        totals[i] = 0.0
    for j in range(k):
        offset = parabolas[j, OFFSET]
        curvature = parabolas[j, CURVATURE]
        mean = parabolas[j, MEAN]
        for i in range(len(x)):
            height = offset - curvature * (x[i] - mean) ** 2
            densities[j, i] = height
            # An unconditional store keeps the loop vectorised.
            peaks[i] = height if height > peaks[i] else peaks[i]
    for j in range(k):
        for i in range(len(x)):
            density = exp(densities[j, i] - peaks[i])
            densities[j, i] = density
            totals[i] += density


@kernel
def _add_statistics(x: np.ndarray, k: int, scratch: Scratch, stats: np.ndarray) -> None:
    """Add one block of points ``x`` to ``stats[:k]``, by the densities and factors of scratch.

    A row of ``stats`` is a component's count, sum and sum of squares. A point's weight in component
    j is ``densities[j]`` times ``factors`` at that point.
    """
    for j in range(k):
        count = 0.0
        total = 0.0
        squares = 0.0
        for i in range(len(x)):
            share = scratch.densities[j, i] * scratch.factors[i]
            count += share
            total += share * x[i]
            squares += share * x[i] * x[i]
        stats[j, COUNT] += count
        stats[j, SUM] += total
        stats[j, SQUARES] += squares


@kernel
def copy_components(source: np.ndarray, k: int, target: np.ndarray) -> None:
    """Do ``target[:k] = source[:k]``, which numba would route through a temporary array."""
    for j in range(k):
        for column in range(3):
            target[j, column] = source[j, column]


@kernel
def clear_components(stats: np.ndarray, start: int, stop: int) -> None:
    """Set ``stats[start:stop]`` to 0."""
    for j in range(start, stop):
        for column in range(3):
            stats[j, column] = 0.0
