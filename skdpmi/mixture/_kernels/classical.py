"""Exact k-means, and maximum-likelihood mixtures chosen by BIC, on sorted standardised rows."""

import math

import numpy as np

from ..._utils import kernel
from .._model import COUNT, SQUARES, SUM
from .special import LOG_2PI
from .variational import CURVATURE, MEAN, OFFSET, Scratch, copy_components, e_step

# Added to every variance, as by GaussianMixture, so that tied values have a finite likelihood.
REGULARIZATION = 1e-6


@kernel
def _optimal_cuts(
    x: np.ndarray, max_k: int, prefix: np.ndarray, gains: np.ndarray, cuts: np.ndarray
) -> int:
    """Solve k-means for each k by dynamic programming; return the largest k that ties allow.

    ``cuts[j, end]`` is where the last of j + 1 clusters of ``x[:end]`` begins. Clusters maximise
    the sum of total**2 / count. A cut never falls as ``end`` grows, so halving strides bracket it.
    """
    n, distinct = len(x), 0
    prefix[0] = 0.0
    for i in range(n):
        prefix[i + 1] = prefix[i] + x[i]
        gains[0, i + 1], cuts[0, i + 1] = prefix[i + 1] ** 2 / (i + 1), 0
        distinct += i == 0 or x[i] > x[i - 1]
    max_k = min(max_k, distinct)
    for j in range(1, max_k):
        stride = 1
        while 2 * stride <= n - j:
            stride *= 2
        while stride:
            for end in range(j + stride, n + 1, 2 * stride):
                low = cuts[j, end - stride] if end - stride > j else j
                high = min(cuts[j, end + stride] if end + stride <= n else n, end - 1)
                best, cut = -math.inf, low
                for begin in range(low, high + 1):
                    gain = gains[j - 1, begin] + (prefix[end] - prefix[begin]) ** 2 / (end - begin)
                    if gain > best:
                        best, cut = gain, begin
                gains[j, end], cuts[j, end] = best, cut
            stride //= 2
    return max_k


@kernel
def _cluster_statistics(x: np.ndarray, k: int, cuts: np.ndarray, stats: np.ndarray) -> None:
    end = len(x)
    for j in range(k - 1, -1, -1):
        begin, first, second = cuts[j, end], 0.0, 0.0
        for value in x[begin:end]:
            first += value
            second += value * value
        stats[j, COUNT], stats[j, SUM], stats[j, SQUARES] = end - begin, first, second
        end = begin


@kernel
def k_means(
    values: np.ndarray, prefix: np.ndarray, gains: np.ndarray, cuts: np.ndarray, stats: np.ndarray
) -> None:
    """Write the statistics of each row's optimal clusters into the zeroed ``stats``."""
    for row in range(len(values)):
        k = _optimal_cuts(values[row], stats.shape[1], prefix, gains, cuts)
        _cluster_statistics(values[row], k, cuts, stats[row])


@kernel
def lowest_bic(
    values: np.ndarray,
    ones: np.ndarray,
    max_iter: int,
    tol: float,
    scratch: Scratch,
    current: np.ndarray,
    prefix: np.ndarray,
    gains: np.ndarray,
    cuts: np.ndarray,
    stats: np.ndarray,
    bics: np.ndarray,
    converged: np.ndarray,
) -> None:
    """Run EM from the k-means of every size; write the best into the zeroed ``stats``."""
    n = values.shape[1]
    for row in range(len(values)):
        x, bics[row] = values[row], math.inf
        for k in range(1, _optimal_cuts(x, stats.shape[1], prefix, gains, cuts) + 1):
            _cluster_statistics(x, k, cuts, current)
            likelihood, settled = -math.inf, False
            for _ in range(max_iter + 1):
                for j in range(k):
                    count = current[j, COUNT]
                    mean = current[j, SUM] / count
                    variance = max(current[j, SQUARES] / count - mean**2, 0.0) + REGULARIZATION
                    log_weight = math.log(count / n)
                    scratch.parabolas[j, OFFSET] = log_weight - (math.log(variance) + LOG_2PI) / 2
                    scratch.parabolas[j, CURVATURE] = 0.5 / variance
                    scratch.parabolas[j, MEAN] = mean
                previous, likelihood = likelihood, e_step(x, ones, k, scratch, current)
                settled = abs(likelihood - previous) < tol * n
                if settled:
                    break
            bic = (3 * k - 1) * math.log(n) - 2 * likelihood
            if bic < bics[row]:
                bics[row], converged[row] = bic, settled
                copy_components(current, k, stats[row])
