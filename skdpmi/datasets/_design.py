"""The layout that the generators share."""

from collections.abc import Sequence

import numpy as np

from .._utils import check_integer


def balanced_design(
    n_neurons: int, n_features: Sequence[int], n_groups: int, rng: np.random.RandomState
) -> tuple[np.ndarray, np.ndarray]:
    """Shuffled true counts, equally frequent, and groups that each hold every count."""
    check_integer("n_neurons", n_neurons)
    check_integer("n_groups", n_groups)
    if not (np.ndim(n_features) == 1 and len(n_features)):
        raise ValueError(f"n_features must be a sequence of counts; got {n_features!r}.")
    for count in n_features:
        check_integer("Each of n_features", count)
    replicate, which = np.divmod(rng.permutation(n_neurons), len(n_features))
    complete = max(1, min(n_groups, n_neurons // len(n_features)))
    return np.asarray(n_features)[which], replicate % complete
