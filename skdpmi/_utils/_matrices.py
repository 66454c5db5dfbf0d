"""Turn what users pass into labelled matrices, and refuse what cannot be scored."""

from dataclasses import dataclass
from typing import TypeGuard

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils import check_array

from ._optional import is_tensor, namespace, to_numpy
from ._typing import Array, Matrix, Sparse

# The names of a frame's axes, by which a frame that lies the wrong way round is known.
NEURON = "neuron"
INPUT = "input"


def is_sparse(value: object) -> TypeGuard[Sparse]:
    """Return whether ``value`` is a scipy sparse matrix or array."""
    return sparse.issparse(value)


@dataclass(frozen=True)
class Neurons:
    """This matrix has a row for each neuron. Its values are checked only as they are read."""

    values: Array | Sparse  # an array, a memory map, a tensor or a CSR matrix
    labels: pd.Index  # of the rows

    def take(self, rows: slice) -> Array:
        """Return a slice of the neurons, (n_rows, n_observations), and refuse NaN and infinity.

        The block is an array, a tensor or a sparse matrix, as the values are. Reading by blocks
        keeps a large input on disk.
        """
        block = self.values[rows]
        if is_sparse(block):
            bad_rows = block.tocoo().row[~np.isfinite(block.data)]
        else:
            is_finite = namespace(block).isfinite(block).all(1)
            bad_rows = np.flatnonzero(~to_numpy(is_finite))
        if len(bad_rows):
            raise ValueError(
                f"Neuron {self.labels[rows][bad_rows[0]]} contains NaN or infinity. Drop it or "
                "those inputs; if the model ran in float16, run it in float32."
            )
        return block

    def at(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Return the value at each pair of ``rows`` and ``columns``, as a vector on the host.

        Both are equally long vectors of integer indices, of neurons and of observations.
        """
        if len(rows) == 0:
            return np.empty(0)
        return dense(self.values[rows, columns]).ravel()


def dense(block: Array | Sparse) -> np.ndarray:
    """Return ``block`` as a numpy array of its shape, in float32 or wider, copied if need be."""
    values = block.toarray() if is_sparse(block) else to_numpy(block)
    return values.astype(np.result_type(values.dtype, np.float32), copy=False)


def check_neurons(X: Matrix, *, min_observations: int = 2) -> Neurons:
    """Return ``X``, of shape (n_neurons, n_observations), with its rows' labels and uncopied.

    The result's ``values`` are an array, a tensor or a CSR matrix, and are not yet checked for NaN.
    Its ``labels`` are a frame's index, or else the positions. A matrix with fewer columns than
    ``min_observations`` is refused.
    """
    if not isinstance(X, pd.DataFrame):
        values = _checked_values(X, min_observations)
        return Neurons(values, pd.RangeIndex(values.shape[0], name=NEURON))

    if X.index.name == INPUT or X.columns.name == NEURON:
        raise ValueError(
            "Expected one row per neuron, but this frame's axis names show one row per input. "
            "Pass neuron_rows(X), call score_features(X), or extract with rows='neurons'."
        )
    labels = X.index
    # check_array looks at a frame column by column, and there may be a million.
    if len(set(X.dtypes)) == 1:
        X = X.to_numpy()
    return Neurons(_checked_values(X, min_observations), labels)


def _checked_values(X: Matrix, min_observations: int) -> Array | Sparse:
    """Return ``X`` as a 2-D numeric array, tensor or CSR matrix with enough columns, or raise."""
    if is_tensor(X):
        if X.ndim == 2 and len(X) > 0 and X.shape[1] >= min_observations:
            return X.detach()  # it stays on its device
        X = to_numpy(X)  # so that check_array says what is wrong with it
    values = check_array(
        X, accept_sparse="csr", ensure_all_finite=False, ensure_min_features=min_observations
    )
    if values.dtype == object:
        return values.astype(np.float64)
    return values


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
