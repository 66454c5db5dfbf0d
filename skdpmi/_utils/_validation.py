"""Turn what users pass into labelled matrices, and refuse what cannot be scored."""

import difflib
import math
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from numbers import Real
from typing import TypeGuard

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils import check_array

from ._optional import is_tensor, namespace, to_numpy
from ._typing import Array, Matrix, Sparse

NEURON, INPUT = "neuron", "input"
# The key of DataFrame.attrs under which an extractor records what it observed.
OBSERVED = "skdpmi_observed"
# Likewise, the sites with two ends.
BOTH_SIGNS = "skdpmi_both_signs"
# Likewise, a SiteRecord for each site.
SITES = "skdpmi_sites"


def is_sparse(value: object) -> TypeGuard[Sparse]:
    return sparse.issparse(value)


@dataclass(frozen=True)
class Neurons:
    """A validated matrix whose rows are neurons, not yet read."""

    values: Array | Sparse  # an array, a memory map, a tensor or a CSR matrix
    labels: pd.Index

    def take(self, rows: slice) -> Array:
        """Some rows, checked to be finite. Reading by blocks keeps a large input on disk."""
        block = self.values[rows]
        if is_sparse(block):
            bad = block.tocoo().row[~np.isfinite(block.data)]
        else:
            bad = np.flatnonzero(~to_numpy(namespace(block).isfinite(block).all(1)))
        if len(bad):
            raise ValueError(
                f"Neuron {self.labels[rows][bad[0]]} contains NaN or infinity. Drop it or those "
                "inputs; if the model ran in float16, run it in float32."
            )
        return block

    def at(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Single values, on the host."""
        return dense(self.values[rows, columns]).ravel() if len(rows) else np.empty(0)


def dense(block: Array | Sparse) -> np.ndarray:
    """A block of rows as a float array on the host."""
    values = block.toarray() if is_sparse(block) else to_numpy(block)
    return values.astype(np.result_type(values.dtype, np.float32), copy=False)


def check_neurons(X: Matrix, *, min_observations: int = 2) -> Neurons:
    """Validate ``X`` of shape (n_neurons, n_observations) without copying it."""
    labels = None
    if isinstance(X, pd.DataFrame):
        if X.index.name == INPUT or X.columns.name == NEURON:
            raise ValueError(
                "Expected one row per neuron, but this frame's axis names show one row per input. "
                "Pass neuron_rows(X), call score_features(X), or extract with rows='neurons'."
            )
        labels = X.index
        # check_array looks at a frame column by column, and there may be a million.
        if len(set(X.dtypes)) == 1:
            X = X.to_numpy()
    if is_tensor(X) and X.ndim == 2 and X.shape[1] >= min_observations and len(X):
        values = X.detach()
    else:
        values = check_array(
            to_numpy(X) if is_tensor(X) else X,
            accept_sparse="csr",
            ensure_all_finite=False,
            ensure_min_features=min_observations,
        )
        if values.dtype == object:
            values = values.astype(np.float64)
    if labels is None:
        labels = pd.RangeIndex(values.shape[0], name=NEURON)
    return Neurons(values, labels)


def check_input_rows(A: Matrix) -> None:
    """Refuse a frame whose axis names show that its rows are neurons."""
    if isinstance(A, pd.DataFrame) and (A.index.name == NEURON or A.columns.name == INPUT):
        raise ValueError(
            "Expected one row per input, but this frame's axis names show one row per neuron. "
            "Score it with score_samples, pass X.T, or extract with rows='inputs'."
        )


def neuron_rows(A: Matrix) -> pd.DataFrame | Sparse:
    """Transpose activations so that rows are neurons, as the scorers need.

    Parameters
    ----------
    A : array, DataFrame, tensor or sparse matrix of shape (n_inputs, n_neurons)
        Activations with one row per input.

    Returns
    -------
    DataFrame of shape (n_neurons, n_inputs)
        With axes named ``neuron`` and ``input``. Sparse input stays a sparse matrix.

    Examples
    --------
    >>> import pandas as pd
    >>> from skdpmi import neuron_rows
    >>> neuron_rows(pd.DataFrame({"mlp:0": [1, 2, 3], "mlp:1": [4, 5, 6]}))
    input   0  1  2
    neuron
    mlp:0   1  2  3
    mlp:1   4  5  6
    """
    check_input_rows(A)
    if is_sparse(A):
        return A.T
    if not isinstance(A, pd.DataFrame):
        values = to_numpy(A)
        if values.ndim != 2:
            raise ValueError(f"Expected the shape (n_inputs, n_neurons), got {values.shape}.")
        A = pd.DataFrame(values, copy=False)
    return A.T.rename_axis(index=NEURON, columns=INPUT)


def check_choice(name: str, value: object, choices: Collection[str | None]) -> None:
    if not (isinstance(value, str | None) and value in choices):
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}; got {value!r}.")


def check_integer(
    name: str, value: object, low: int = 1, high: float = math.inf, *, optional: bool = False
) -> None:
    if optional and value is None:
        return
    if not (isinstance(value, int | np.integer) and low <= value <= high):
        bounds = f"of at least {low}" if high == math.inf else f"from {low} to {high}"
        raise ValueError(f"{name} must be an integer {bounds}; got {value!r}.")


def check_real(
    name: str,
    value: object,
    low: float = -math.inf,
    high: float = math.inf,
    *,
    closed: bool = False,
) -> None:
    """Require ``low < value < high``; ``closed`` admits ``low`` itself."""
    if not (isinstance(value, Real) and (low < float(value) < high or (closed and value == low))):
        raise ValueError(
            f"{name} must be in {'[' if closed else '('}{low}, {high}); got {value!r}."
        )


def nearest_names(name: object, known: Iterable[object]) -> str:
    """For an error's message: a few of the ``known`` names, those most like ``name`` first."""
    by_spelling = {str(own).casefold(): own for own in known}
    near = difflib.get_close_matches(str(name).casefold(), by_spelling, n=5, cutoff=0)
    return ", ".join(repr(by_spelling[spelling]) for spelling in near) or "none"
