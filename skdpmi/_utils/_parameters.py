"""An estimator's parameters, as a stored file holds them."""

import os

import numpy as np
from sklearn.base import BaseEstimator

from ._typing import Json

# These say how a scorer runs, and do not bear on its results.
_NOT_RECORDED = ("n_jobs", "verbose", "device")


def recorded_parameters(scorer: BaseEstimator) -> dict[str, Json]:
    """Return the parameters that bear on a scorer's results, by name and as JSON can hold them."""
    parameters = scorer.get_params()
    return {name: plain(value) for name, value in parameters.items() if name not in _NOT_RECORDED}


def plain(value: object) -> Json:
    """Return a parameter as JSON can hold it. Any other object becomes the name of its class.

    A path, a device or a dtype becomes its text, and a ``RandomState`` becomes None.
    """
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    if isinstance(value, list | tuple | range):
        return [plain(item) for item in value]
    if isinstance(value, os.PathLike) or type(value).__module__ == "torch":  # a device or a dtype
        return str(value)
    if isinstance(value, np.random.RandomState):
        return None
    if isinstance(value, str | int | float | None):
        return value
    return type(value).__name__
