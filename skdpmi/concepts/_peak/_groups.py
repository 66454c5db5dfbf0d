"""Cluster each neuron's peak inputs by the chances of their pairs.

``groups`` and ``documents`` have the shape (n_neurons, n_inputs), and -1 is none in both.
"""

from collections.abc import Sequence

import numpy as np

from .._linkage import average_linkage
from ._pairs import pairs_among

# A reader seldom names more among 20 examples.
MAX_CONCEPTS = 6
# A group holds at least this many of a neuron's peak inputs, and this share of them.
MIN_MEMBERS = 3
MIN_SHARE = 0.1
# An input's best partners count as at least this alike, so that noise is not blown up into groups.
LEAST_BEST_CHANCE = 0.5


def find_groups(
    alike: np.ndarray,
    documents: np.ndarray,
    *,
    cuts: Sequence[float],
    n_wanted: int,
    min_documents: int,
) -> np.ndarray:
    """Return each input's group, at the first of the ``cuts`` that gives ``n_wanted`` groups.

    ``alike``, (n_neurons, n_inputs, n_inputs), has the chances of the pairs. ``documents``,
    (n_neurons, n_inputs), has the number of each input's document, or -1 where there is no input.
    The result has that shape, and numbers the groups from 0 for the largest, with -1 for none. A
    group spans at least ``min_documents``.

    A cut is a share of the usual chance of an input's two best partners. A neuron for which no cut
    will do keeps the groups of the first.
    """
    chances = np.where(pairs_among(documents), alike, 0)
    of_best_partners = np.sort(chances, axis=2)[..., -2:].mean(axis=2)
    n_inputs = np.count_nonzero(documents >= 0, axis=1).clip(min=1)
    usual = (of_best_partners.sum(axis=1) / n_inputs).clip(min=LEAST_BEST_CHANCE)
    relative = alike / usual[:, None, None]

    groups = groups_at(relative, documents, cuts[0], min_documents)
    for cut in cuts[1:]:
        lacking = np.flatnonzero(count_groups(groups) < n_wanted)
        again = groups_at(relative[lacking], documents[lacking], cut, min_documents)
        will_do = count_groups(again) >= n_wanted
        groups[lacking[will_do]] = again[will_do]
    return groups


def groups_at(
    chances: np.ndarray, documents: np.ndarray, cut: float, min_documents: int
) -> np.ndarray:
    """Return each input's group, or -1, once no two clusters have a mean chance over ``cut``.

    ``chances`` has the shape (n_neurons, n_inputs, n_inputs). ``documents``, (n_neurons, n_inputs),
    has the number of each input's document, or -1 where there is no input. The result has that
    shape. Groups are the clusters that are large and recur in at least ``min_documents``, from 0
    for the largest.
    """
    is_input = documents >= 0
    are_inputs = is_input[:, :, None] & is_input[:, None]
    clusters = average_linkage(np.where(are_inputs, chances, 0), cut)
    is_member = clusters[:, :, None] == np.arange(clusters.shape[1])
    sizes = is_member.sum(axis=1)
    least_size = np.maximum(MIN_MEMBERS, MIN_SHARE * is_input.sum(axis=1, keepdims=True))
    recurs = count_documents(is_member, documents) >= min_documents
    return renumber_by_size(clusters, np.where((sizes >= least_size) & recurs, sizes, 0))


def renumber_by_size(groups: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Return ``groups`` with the largest as 0. ``sizes`` has the shape (n_neurons, n_groups).

    ``groups``, (n_neurons, n_inputs), has the number of each input's group, or -1 for none, as does
    the result. Groups of size 0, and those beyond the sixth, become -1.
    """
    largest_first = np.argsort(-sizes, axis=1, kind="stable")
    numbers = np.argsort(largest_first, axis=1)
    numbers[(sizes == 0) | (numbers >= MAX_CONCEPTS)] = -1
    return np.where(groups < 0, -1, np.take_along_axis(numbers, groups, 1))


def count_groups(groups: np.ndarray) -> np.ndarray:
    """Return each neuron's number of groups, of shape (n_neurons,).

    ``groups``, (n_neurons, n_inputs), has the number of each input's group, or -1 for none.
    """
    return groups.max(axis=1) + 1


def memberships(groups: np.ndarray) -> np.ndarray:
    """Return which input is in which group, as a mask of (n_neurons, n_inputs, MAX_CONCEPTS).

    ``groups``, (n_neurons, n_inputs), has the number of each input's group, or -1 for none.
    """
    return groups[:, :, None] == np.arange(MAX_CONCEPTS)


def count_documents(is_member: np.ndarray, documents: np.ndarray) -> np.ndarray:
    """Return the number of documents in each group, of shape (n_neurons, n_groups).

    ``is_member`` is a mask of shape (n_neurons, n_inputs, n_groups). ``documents``,
    (n_neurons, n_inputs), has the number of each input's document, or -1 where there is no input.
    """
    members = is_member.astype(np.float32)
    is_alongside = documents[:, :, None] == documents[:, None]
    # The members from one document share a single vote.
    n_alongside = is_alongside.astype(np.float32) @ members
    votes = members / n_alongside.clip(min=1)
    return np.rint(votes.sum(axis=1)).astype(int)
