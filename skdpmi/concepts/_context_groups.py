"""The groups that the context score reports. Compiled, so that threads run side by side."""

import math

import numpy as np

from .._utils import kernel
from ._groups import average_linkage

MIN_GROUP_SHARE = 0.08
# Groups are related if their mean cosine exceeds this many deviations of a random pair's.
RELATED = 0.4
# Random inputs hold small groups too, such as commas. Together, groups must cover this share.
MIN_COVERAGE = 0.5


def find_groups(cosines: np.ndarray, dimensions: float) -> np.ndarray:
    """Clusters that are unrelated to each other and tighter than chance, largest first; -1 is none.

    The diagonal of ``cosines`` is 0.
    """
    n = len(cosines)
    clusters = average_linkage(cosines[None], RELATED / math.sqrt(dimensions))[0]
    groups = np.full(n, -1)
    n_grouped = _number_groups(cosines.copy(), dimensions, clusters, np.bincount(clusters), groups)
    if n_grouped < MIN_COVERAGE * n:
        return np.zeros(n, int)
    return groups


@kernel
def _number_groups(
    cosines: np.ndarray,
    dimensions: float,
    clusters: np.ndarray,
    sizes: np.ndarray,
    groups: np.ndarray,
) -> int:
    """Number the large clusters that beat chance, and count their members."""
    n, count, n_grouped = len(cosines), 0, 0
    for size in range(n, math.ceil(max(MIN_GROUP_SHARE * n, 3)) - 1, -1):
        for cluster in range(len(sizes)):
            if sizes[cluster] != size:
                continue
            if _beats_chance(cosines, dimensions, clusters, cluster, size):
                for i in range(n):
                    if clusters[i] == cluster:
                        groups[i] = count
                count += 1
                n_grouped += size
    return n_grouped


@kernel
def _beats_chance(
    cosines: np.ndarray, dimensions: float, clusters: np.ndarray, cluster: int, size: int
) -> bool:
    n, total = len(cosines), 0.0
    for i in range(n):
        if clusters[i] != cluster:
            continue
        for j in range(n):
            total += cosines[i, j] * (clusters[j] == cluster)
    # For random inputs, the squared length of the sum over its expectation is chi-squared over its
    # degrees of freedom. Chernoff's bound on that must beat the count of possible clusters.
    excess = max(total / size, 0.0)
    log_possible = math.lgamma(n + 1) - math.lgamma(n - size + 1) - math.lgamma(size + 1)
    return dimensions / 2 * (excess - math.log1p(excess)) > log_possible
