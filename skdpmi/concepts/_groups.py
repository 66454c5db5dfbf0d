"""Step 4: the concepts are clusters of the pairs' chances. Arrays have a row for each neuron."""

import numpy as np

from .._utils import kernel

MAX_CONCEPTS = 6
MIN_MEMBERS, MIN_SHARE = 3, 0.1  # of a neuron's strong inputs, in one concept


def groups_at(
    chances: np.ndarray, documents: np.ndarray, least: float, min_documents: int
) -> np.ndarray:
    """Each input's group, or -1. ``documents`` is -1 where there is no input."""
    is_input = documents >= 0
    clusters = average_linkage(chances * (is_input[:, :, None] & is_input[:, None]), least)
    is_member = clusters[:, :, None] == np.arange(clusters.shape[1])
    sizes = is_member.sum(axis=1)
    is_large = sizes >= np.maximum(MIN_MEMBERS, MIN_SHARE * is_input.sum(axis=1, keepdims=True))
    is_concept = is_large & (count_documents(is_member, documents) >= min_documents)
    return renumber_by_size(clusters, sizes * is_concept)


def renumber_by_size(groups: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """The largest becomes 0. Groups of size 0, and those beyond the sixth, become -1."""
    numbers = np.argsort(np.argsort(-sizes, axis=1, kind="stable"), axis=1)
    numbers[(sizes == 0) | (numbers >= MAX_CONCEPTS)] = -1
    return np.where(groups < 0, -1, np.take_along_axis(numbers, groups, 1))


def memberships(groups: np.ndarray) -> np.ndarray:
    """A mask of shape (n_neurons, n_inputs, MAX_CONCEPTS)."""
    return groups[:, :, None] == np.arange(MAX_CONCEPTS)


def count_documents(is_member: np.ndarray, documents: np.ndarray) -> np.ndarray:
    """For each group. The members from one document share a single vote."""
    is_member = is_member.astype(np.float32)
    alongside = (documents[:, :, None] == documents[:, None]).astype(np.float32) @ is_member
    return np.rint((is_member / alongside.clip(min=1)).sum(axis=1)).astype(int)


def average_linkage(similarities: np.ndarray, least: float) -> np.ndarray:
    """Each input's cluster, named by its first member, once no two have a mean over ``least``."""
    means, shape = similarities.astype(np.float64), similarities.shape[:2]
    clusters = np.tile(np.arange(shape[1]), (shape[0], 1))
    _merge_each(means, least, clusters, np.ones(shape), np.empty(shape[1], int))
    return clusters


@kernel
def _merge_each(
    means: np.ndarray, least: float, clusters: np.ndarray, sizes: np.ndarray, chain: np.ndarray
) -> None:
    for neuron in range(len(means)):
        _merge_clusters(means[neuron], least, clusters[neuron], sizes[neuron], chain)


@kernel
def _merge_clusters(
    means: np.ndarray, least: float, clusters: np.ndarray, sizes: np.ndarray, chain: np.ndarray
) -> None:
    """Follow a chain of nearest neighbours, as scipy does with the GIL held. Size 0 is closed."""
    n, length = len(means), 0
    for first in range(n):
        while sizes[first] or length:
            if not length:
                chain[0], length = first, 1
            last = chain[length - 1]
            previous, best = -1, least
            if length > 1:  # it wins a tie, so that the chain ends
                previous = chain[length - 2]
                best = means[last, previous]
            nearest = previous
            for other in range(n):
                if means[last, other] > best and sizes[other] and other != last:
                    nearest, best = other, means[last, other]
            if nearest < 0:  # no later merge can bring a cluster closer
                sizes[last], length = 0, 0
            elif nearest != previous:
                chain[length], length = nearest, length + 1
            else:
                kept, gone = min(last, nearest), max(last, nearest)
                share = sizes[gone] / (sizes[kept] + sizes[gone])
                for other in range(n):
                    means[kept, other] += share * (means[gone, other] - means[kept, other])
                    means[other, kept] = means[kept, other]
                    if clusters[other] == gone:
                        clusters[other] = kept
                sizes[kept] += sizes[gone]
                sizes[gone], length = 0, length - 2
