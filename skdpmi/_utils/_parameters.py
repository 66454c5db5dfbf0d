"""An estimator's parameters, as a stored file holds them."""

import os

import numpy as np
from sklearn.base import BaseEstimator

from ._typing import Json


def recorded_parameters(scorer: BaseEstimator) -> dict[str, Json]:
    """The parameters that bear on a scorer's results."""
    ignored = ("n_jobs", "verbose", "device")
    return {
        name: plain(value) for name, value in scorer.get_params().items() if name not in ignored
    }


def plain(value: object) -> Json:
    """A parameter as JSON can hold it; an object is known by its class."""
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
