"""Bring each neuron's values to mean 0 and variance 1, where the priors and solvers work."""

from typing import NamedTuple

import numpy as np

from .._utils import Array, like, namespace
from ._model import TINY


class Standardized(NamedTuple):
    """The original values are ``location + scale * points``, row by row."""

    points: Array  # (n_neurons, n_points); all 0 for a constant neuron
    location: Array  # (n_neurons,): the mean
    scale: Array  # (n_neurons,): the standard deviation; 0 for a constant neuron


def standardize(points: Array, weights: Array) -> Standardized:
    """Return weighted points at mean 0 and variance 1, with each row's mean and deviation.

    ``points`` has the shape (n_neurons, n_points). ``weights`` has too, or one row for all. The
    result's ``points`` are (original - ``location``) / ``scale``. Those two have the shape
    (n_neurons,), and a constant row has a scale of 0.
    """
    xp = namespace(points)
    lowest = xp.amin(points, 1)[:, None]
    span = xp.amax(points, 1)[:, None] - lowest
    # Between 0 and 1, squares cannot overflow.
    scaled = (points - lowest) / xp.where(span > 0, span, 1.0)

    shares = weights / weights.sum(1)[:, None].clip(min=TINY)
    mean = (shares * scaled).sum(1)[:, None]
    variance = (shares * (scaled - mean) ** 2).sum(1)[:, None]
    deviation = xp.sqrt(variance)
    return Standardized(
        points=(scaled - mean) / xp.where(deviation > 0, deviation, 1.0),
        location=(lowest + mean * span)[:, 0],
        scale=(deviation * span)[:, 0],
    )


def standardize_values(values: Array) -> Standardized:
    """Return ``values``, of shape (n_neurons, n_observations), standardised with equal weights.

    The result has the new ``points`` in that shape, and each row's mean and deviation as
    ``location`` and ``scale``.
    """
    ones = np.ones((1, values.shape[1]))
    return standardize(values, like(ones, values))
