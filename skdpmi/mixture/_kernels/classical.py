"""Exact k-means, and maximum-likelihood mixtures chosen by BIC, on sorted standardised rows."""

import math
from typing import NamedTuple, Self

import numpy as np

from ..._utils import kernel
from .._model import COUNT, LOG_2PI, SQUARES, SUM, Fits
from .variational import CURVATURE, MEAN, OFFSET, Scratch, copy_components, e_step

# Added to every variance, as by GaussianMixture, so that tied values have a finite likelihood.
REGULARIZATION = 1e-6


class Tables(NamedTuple):
    """The dynamic programme of k-means fills these, for one row ``x`` of n sorted values.

    Entry ``[j, end]`` is about the best j + 1 clusters of ``x[:end]``. Those have the highest
    gain, which is the sum over clusters of total**2 / count, and so the lowest inertia.
    """

    prefix: np.ndarray  # (n + 1,): the sum of ``x[:end]``
    gains: np.ndarray  # (max_clusters, n + 1)
    cuts: np.ndarray  # (max_clusters, n + 1): where the last of the clusters begins

    @classmethod
    def allocate(cls, n_values: int, max_clusters: int) -> Self:
        """Return uninitialised tables for up to ``max_clusters`` of ``n_values``."""
        return cls(
            prefix=np.empty(n_values + 1),
            gains=np.empty((max_clusters, n_values + 1)),
            cuts=np.empty((max_clusters, n_values + 1), np.int64),
        )


@kernel
def k_means(values: np.ndarray, tables: Tables, stats: np.ndarray) -> None:
    """Write the statistics of the optimal clusters of each sorted row of ``values``.

    ``stats`` arrives zeroed, with the shape (n_rows, n_clusters, 3), and gets each cluster's count,
    sum and sum of squares, lowest cluster first. ``tables`` is room to work in.
    """
    for row in range(len(values)):
        k = _fill_tables(values[row], tables)
        _cluster_statistics(values[row], k, tables.cuts, stats[row])


@kernel
def lowest_bic(
    values: np.ndarray,
    ones: np.ndarray,
    max_iter: int,
    tol: float,
    scratch: Scratch,
    tables: Tables,
    current: np.ndarray,
    fits: Fits,
) -> None:
    """Run EM from the k-means of every size, and write each row's best to the zeroed ``fits``.

    ``values`` has sorted rows of n values, and ``ones`` is their n weights. ``max_iter`` and
    ``tol`` stop each run of EM. ``scratch``, ``tables`` and ``current`` are room to work in.
    ``fits`` gets each row's ``stats`` (each component's count, sum and sum of squares), its
    ``objectives`` and whether it ``converged``. The objective is minus the BIC.
    """
    n = values.shape[1]
    for row in range(len(values)):
        x = values[row]
        best_bic = math.inf
        max_k = _fill_tables(x, tables)
        for k in range(1, max_k + 1):
            _cluster_statistics(x, k, tables.cuts, current)
            log_likelihood, settled = _run_em(x, ones, k, max_iter, tol, scratch, current)
            n_parameters = 3 * k - 1
            bic = n_parameters * math.log(n) - 2 * log_likelihood
            if bic < best_bic:
                best_bic = bic
                fits.converged[row] = settled
                copy_components(current, k, fits.stats[row])
        fits.objectives[row] = -best_bic


@kernel
def _run_em(
    x: np.ndarray,
    ones: np.ndarray,
    k: int,
    max_iter: int,
    tol: float,
    scratch: Scratch,
    stats: np.ndarray,
) -> tuple[float, bool]:
    """Improve the mixture ``stats[:k]`` of the values ``x`` in place, by EM.

    A row of ``stats`` is a component's count, sum and sum of squares. ``ones`` is a weight of 1 for
    each value, and ``scratch`` is room to work in. Returns the total log likelihood, and whether
    its mean came to change by less than ``tol`` within ``max_iter`` rounds.
    """
    n = len(x)
    log_likelihood = -math.inf
    for _ in range(max_iter + 1):  # the first round only measures the start
        for j in range(k):
            count = stats[j, COUNT]
            mean = stats[j, SUM] / count
            variance = max(stats[j, SQUARES] / count - mean**2, 0.0) + REGULARIZATION
            log_weight = math.log(count / n)
            scratch.parabolas[j, OFFSET] = log_weight - (math.log(variance) + LOG_2PI) / 2
            scratch.parabolas[j, CURVATURE] = 0.5 / variance
            scratch.parabolas[j, MEAN] = mean
        previous = log_likelihood
        log_likelihood = e_step(x, ones, k, scratch, stats)
        if abs(log_likelihood - previous) < tol * n:
            return log_likelihood, True
    return log_likelihood, False


@kernel
def _fill_tables(x: np.ndarray, tables: Tables) -> int:
    """Solve k-means on the sorted ``x`` for each k that ``tables`` has room for and ties allow.

    The solutions go into ``tables``: the running sums of ``x``, and at ``[j, end]`` the gain and
    the last cut of the best j + 1 clusters of ``x[:end]``. Returns the largest such k.
    """
    prefix, gains, cuts = tables
    n_distinct = 0
    prefix[0] = 0.0
    for i in range(len(x)):
        prefix[i + 1] = prefix[i] + x[i]
        gains[0, i + 1] = prefix[i + 1] ** 2 / (i + 1)
        cuts[0, i + 1] = 0
        if i == 0 or x[i] > x[i - 1]:
            n_distinct += 1
    max_k = min(len(gains), n_distinct)
    for j in range(1, max_k):
        _add_cluster(j, tables)
    return max_k


@kernel
def _add_cluster(j: int, tables: Tables) -> None:
    """Fill row ``j`` of the gains and the cuts, from row ``j - 1``.

    Entry ``[j, end]`` of those ``tables`` is about the best j + 1 clusters of the first ``end``
    sorted values: their sum of total**2 / count, and where the last one begins. A cut never falls
    as ``end`` grows. So the ends are visited in halving strides, and the cuts of the two neighbours
    that are already known bracket each new one.
    """
    prefix, gains, cuts = tables
    n = len(prefix) - 1
    stride = 1
    while 2 * stride <= n - j:
        stride *= 2
    while stride > 0:
        for end in range(j + stride, n + 1, 2 * stride):
            earliest = j
            if end - stride > j:
                earliest = cuts[j, end - stride]
            latest = end - 1
            if end + stride <= n:
                latest = min(cuts[j, end + stride], latest)

            best_gain = -math.inf
            best_cut = earliest
            for begin in range(earliest, latest + 1):
                gain = gains[j - 1, begin] + (prefix[end] - prefix[begin]) ** 2 / (end - begin)
                if gain > best_gain:
                    best_gain = gain
                    best_cut = begin
            gains[j, end] = best_gain
            cuts[j, end] = best_cut
        stride //= 2


@kernel
def _cluster_statistics(x: np.ndarray, k: int, cuts: np.ndarray, stats: np.ndarray) -> None:
    """Write the best ``k`` clusters of ``x`` to ``stats``, following ``cuts`` back from the end.

    ``x`` is sorted, and ``cuts[j, end]`` is the index at which the last of the best j + 1 clusters
    of ``x[:end]`` begins. A row of ``stats`` is a component's count, sum and sum of squares.
    """
    end = len(x)
    for j in range(k - 1, -1, -1):
        begin = cuts[j, end]
        total = 0.0
        squares = 0.0
        for value in x[begin:end]:
            total += value
            squares += value * value
        stats[j, COUNT] = end - begin
        stats[j, SUM] = total
        stats[j, SQUARES] = squares
        end = begin
