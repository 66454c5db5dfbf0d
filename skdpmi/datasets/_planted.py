"""Neurons drawn from a known Gaussian mixture."""

from collections.abc import Sequence

import numpy as np
from sklearn.utils import check_random_state

from .._utils import Seed, check_choice, check_integer, check_real
from ._design import balanced_design


def make_planted_neurons(
    n_neurons: int = 500,
    n_observations: int = 500,
    *,
    n_features: Sequence[int] = (1, 2, 3, 4, 5),
    form: str = "modes",
    noise: float = 0.1,
    sparsity: float = 0.9,
    n_groups: int = 5,
    random_state: Seed = None,
    return_groups: bool = False,
) -> tuple[np.ndarray, ...]:
    """Make neurons with K planted activation levels, for calibration (Algorithm 4).

    This is the case that DPMI assumes, so doing well here says little about real neurons.

    Parameters
    ----------
    n_neurons : int, default=500
        Rows.
    n_observations : int, default=500
        Columns.
    n_features : sequence of int, default=(1, 2, 3, 4, 5)
        The values of K, used equally often.
    form : {"modes", "background"}, default="modes"
        K equally likely modes, or the form of Eq. 47: K features that fire independently and add
        to a background at 0. Either way the levels are drawn from N(0, 1).
    noise : float, default=0.1
        Deviation of each mode.
    sparsity : float, default=0.9
        With ``form="background"``, the chance that a feature is off.
    n_groups : int, default=5
        Replicates, each with every K.
    random_state : int, RandomState or None, default=None
        Seed.
    return_groups : bool, default=False
        Also return each neuron's replicate, for ``GroupKFold``.

    Returns
    -------
    X : ndarray of shape (n_neurons, n_observations)
        The neurons, in random order.
    k_true : ndarray of shape (n_neurons,)
        Each one's K.
    groups : ndarray of shape (n_neurons,)
        Only with ``return_groups``.

    Examples
    --------
    >>> from skdpmi.datasets import make_planted_neurons
    >>> X, k_true = make_planted_neurons(10, 200, random_state=0)
    >>> X.shape, sorted(k_true.tolist())
    ((10, 200), [1, 1, 2, 2, 3, 3, 4, 4, 5, 5])
    """
    check_integer("n_observations", n_observations, 2)
    check_choice("form", form, ("modes", "background"))
    check_real("noise", noise, 0, closed=True)
    check_real("sparsity", sparsity, 0, 1, closed=True)
    rng = check_random_state(random_state)
    design = balanced_design(n_neurons, n_features, n_groups, rng)
    X = noise * rng.standard_normal((n_neurons, n_observations))
    for row, k in zip(X, design.k_true):
        levels = rng.standard_normal(k)
        if form == "modes":
            row += rng.choice(levels, n_observations)
        else:
            features = np.where(rng.rand(k, n_observations) < sparsity, 0.0, 1.0)
            row += levels @ features
    return design.with_neurons(X, return_groups=return_groups)
