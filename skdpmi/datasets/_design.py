"""The layout that the generators share."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._utils import check_integer


class Design(NamedTuple):
    """Each neuron that is to be made has a true count and a group."""

    k_true: np.ndarray  # (n_neurons,)
    groups: np.ndarray  # (n_neurons,)

    def with_neurons(self, X: np.ndarray, *, return_groups: bool) -> tuple[np.ndarray, ...]:
        """Return the neurons ``X``, their true counts and, if asked, their groups."""
        if return_groups:
            return X, self.k_true, self.groups
        return X, self.k_true


def balanced_design(
    n_neurons: int, n_features: Sequence[int], n_groups: int, rng: np.random.RandomState
) -> Design:
    """Return the counts ``n_features``, equally often and shuffled, in groups that each have all.

    There are fewer than ``n_groups`` if the neurons are too few to give each group every count. The
    result has each neuron's count as ``k_true`` and the number of its group as ``groups``, each
    (n_neurons,).
    """
    check_integer("n_neurons", n_neurons)
    check_integer("n_groups", n_groups)
    if np.ndim(n_features) != 1 or len(n_features) == 0:
        raise ValueError(f"n_features must be a sequence of counts; got {n_features!r}.")
    for count in n_features:
        check_integer("Each of n_features", count)

    # The neurons are dealt out in rounds, one to each count, and a whole round goes to one group.
    rounds, which_count = np.divmod(rng.permutation(n_neurons), len(n_features))
    n_whole_rounds = n_neurons // len(n_features)
    n_groups = max(1, min(n_groups, n_whole_rounds))
    return Design(k_true=np.asarray(n_features)[which_count], groups=rounds % n_groups)
