"""What a sparse autoencoder offers once it can encode and decode."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags, check_array, gen_batches
from sklearn.utils.validation import check_is_fitted, validate_data

from .._utils import Matrix, Sparse, check_input_rows, is_tensor, to_numpy

FLOATS = [np.float64, np.float32]
CHUNK_VALUES = 2**22  # latents computed at a time


class BaseSAE(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Its rows are inputs. Subclasses give ``fit``, ``_encode`` and ``_decode``."""

    sparse_output: bool
    _n_features_out: int

    def _encode(self, X: np.ndarray) -> sparse.csr_array:
        raise NotImplementedError

    def _decode(self, latents: np.ndarray | Sparse) -> np.ndarray:
        raise NotImplementedError

    def transform(self, X: Matrix) -> np.ndarray | Sparse:
        """Return the latents of ``X``, of shape (n_inputs, n_latents)."""
        latents = sparse.vstack([self._encode(chunk) for chunk in self._chunks(self._check(X))])
        return latents if self.sparse_output else latents.toarray()

    def inverse_transform(self, X: Matrix) -> np.ndarray:
        """Return the activations that the latents ``X`` stand for."""
        check_is_fitted(self)
        latents = check_array(to_numpy(X) if is_tensor(X) else X, accept_sparse="csr", dtype=FLOATS)
        if latents.shape[1] != self._n_features_out:
            raise ValueError(f"Expected {self._n_features_out} latents; got {latents.shape[1]}.")
        return self._decode(latents)

    def score(self, X: Matrix, y: ArrayLike | None = None) -> float:
        """Return the reconstruction's R², over all neurons together (Eq. 79)."""
        X = self._check(X)
        mean, error, spread = X.mean(axis=0, dtype=np.float64), 0.0, 0.0
        for chunk in self._chunks(X):
            error += np.square(chunk - self._decode(self._encode(chunk)), dtype=np.float64).sum()
            spread += np.square(chunk - mean).sum()
        return float(1 - error / spread if spread else error == 0)

    def dead_share(self, X: Matrix) -> float:
        """Return the share of latents that are active on no row of ``X``."""
        chunks = self._chunks(self._check(X))
        used = np.zeros(self._n_features_out, bool)
        for chunk in chunks:
            used[self._encode(chunk).nonzero()[1]] = True
        return float(1 - used.mean())

    def _check(self, X: Matrix, *, reset: bool = False) -> np.ndarray:
        if not reset:
            check_is_fitted(self)
        check_input_rows(X)
        X = to_numpy(X) if is_tensor(X) else X
        return validate_data(self, X, dtype=FLOATS, reset=reset, ensure_min_samples=1 + reset)

    def _chunks(self, X: np.ndarray) -> Iterator[np.ndarray]:
        size = max(1, CHUNK_VALUES // max(self._n_features_out, X.shape[1]))
        return (X[rows] for rows in gen_batches(len(X), size))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
