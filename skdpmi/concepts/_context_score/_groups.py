"""The groups that the context score reports among one neuron's strongest inputs."""

import math

import numpy as np

from .._linkage import average_linkage

# A group holds at least this many of the inputs, and this share of them.
MIN_GROUP_SIZE = 3
MIN_GROUP_SHARE = 0.08
# Groups are related if their mean cosine exceeds this many deviations of a random pair's.
RELATED = 0.4
# Random inputs hold small groups too, such as commas. Together, groups must cover this share.
MIN_COVERAGE = 0.5


def context_groups(cosines: np.ndarray, dimensions: float) -> np.ndarray:
    """Return each input's group, largest first, or -1. Without evidence, all are in group 0.

    Groups are unrelated to each other, and tighter than chance in so many effective ``dimensions``.
    ``cosines`` has the shape (n_inputs, n_inputs), and 0 on its diagonal.
    """
    n_inputs = len(cosines)
    clusters = average_linkage(cosines[None], RELATED / math.sqrt(dimensions))[0]
    sizes = np.bincount(clusters)
    least_size = max(MIN_GROUP_SHARE * n_inputs, MIN_GROUP_SIZE)

    groups = np.full(n_inputs, -1)
    n_groups = 0
    for cluster in np.argsort(-sizes, kind="stable"):
        if sizes[cluster] < least_size:
            break
        is_member = clusters == cluster
        if _beats_chance(cosines[is_member][:, is_member], n_inputs, dimensions):
            groups[is_member] = n_groups
            n_groups += 1
    if np.count_nonzero(groups >= 0) < MIN_COVERAGE * n_inputs:
        return np.zeros(n_inputs, int)
    return groups


def _beats_chance(cosines: np.ndarray, n_inputs: int, dimensions: float) -> bool:
    """Return whether a cluster with these ``cosines`` is tighter than any of random inputs is.

    ``cosines`` is the square matrix of its members, with 0 on the diagonal. They were chosen among
    ``n_inputs``, in a space of so many effective ``dimensions``. For random inputs, the squared
    length of the sum over its expectation is chi-squared over its degrees of freedom. Chernoff's
    bound on that must beat the count of possible clusters.
    """
    size = len(cosines)
    excess = max(float(cosines.sum(dtype=np.float64)) / size, 0.0)
    return dimensions / 2 * (excess - math.log1p(excess)) > math.log(math.comb(n_inputs, size))
