"""Names for the kinds of value that several packages accept. Nothing here imports torch."""

import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Protocol, Self, TypeAlias, TypedDict, Union

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse

if TYPE_CHECKING:
    import torch

Array: TypeAlias = Union[np.ndarray, "torch.Tensor"]
"""A dense array, on the host or on a device."""

Sparse: TypeAlias = sparse.sparray | sparse.spmatrix
"""A scipy sparse array or matrix."""

Matrix: TypeAlias = Union[ArrayLike, pd.DataFrame, Sparse, "torch.Tensor"]
"""Activations, as users may pass them."""

Device: TypeAlias = Union[str, "torch.device", None]
DType: TypeAlias = Union[str, "torch.dtype", None]
Model: TypeAlias = Union[str, os.PathLike, "torch.nn.Module"]
"""A name on the hub, a folder, or a loaded model."""

Layers: TypeAlias = int | Sequence[int] | None
"""One layer, several, or None for all."""

Seed: TypeAlias = int | np.random.RandomState | None
"""A ``random_state``, as scikit-learn takes it."""

Json: TypeAlias = str | int | float | Sequence["Json"] | Mapping[str, "Json"] | None


class SiteRecord(TypedDict):
    """Frames, profiles and splitters record here where in a model some neurons were read."""

    label: str  # what stands before the index in the neurons' labels
    path: str
    capture: str
    layer: int
    call: int
    n_calls: int  # of its module, in one pass
    columns: list[int] | None  # start, stop and step, where the tensor holds other things too
    expert: int | None
    width: int
    channel_axis: int
    kind: str  # of the inputs: text, image or array
    pooling: str | None


class Scorer(Protocol):
    """A scorer has these methods, whether it is one of ours or a user's."""

    def fit(self, X: Matrix, y: ArrayLike | None = None) -> Self:
        """Fit on ``X``, of shape (n_neurons, n_observations), and return the scorer."""

    def score_samples(self, X: Matrix) -> np.ndarray:
        """Return a score for each row of ``X``, as (n_neurons,)."""

    def get_params(self, deep: bool = True) -> dict[str, object]:
        """Return the parameters by name; with ``deep``, also those of nested estimators."""

    def set_params(self, **params: object) -> Self:
        """Set parameters by name, and return the scorer."""

    def get_feature_names_out(self) -> np.ndarray:
        """Return the score's name, as an array of one string."""
