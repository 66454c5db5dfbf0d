"""What a sparse autoencoder offers once it can encode and decode."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags, check_array, gen_batches
from sklearn.utils.validation import check_is_fitted, validate_data

from .._utils import Matrix, Sparse, check_input_rows, is_tensor, to_numpy

# The types that are kept. Any other input becomes the first.
FLOATS = [np.float64, np.float32]
# Latents that are computed at a time. They are dense until the strongest are chosen.
CHUNK_VALUES = 2**22
# The default size of an autoencoder.
LATENTS_PER_NEURON = 4


class BaseSAE(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """An autoencoder's rows are inputs. Subclasses give ``fit``, ``_encode`` and ``_decode``."""

    sparse_output: bool
    _n_features_out: int  # the number of latents, under scikit-learn's name

    def _encode(self, X: np.ndarray) -> sparse.csr_array:
        """Return the latents of ``X``, (n_inputs, n_neurons), as (n_inputs, n_latents)."""
        raise NotImplementedError

    def _decode(self, latents: np.ndarray | Sparse) -> np.ndarray:
        """Return the activations, (n_inputs, n_neurons), that ``latents`` stand for."""
        raise NotImplementedError

    def transform(self, X: Matrix) -> np.ndarray | Sparse:
        """Return the latents of ``X``, of shape (n_inputs, n_latents).

        ``X`` holds activations, of shape (n_inputs, n_neurons). The latents are a sparse array if
        ``sparse_output`` is set.
        """
        X = self._check(X)
        latents = sparse.vstack([self._encode(chunk) for chunk in self._chunks(X)])
        if self.sparse_output:
            return latents
        return latents.toarray()

    def inverse_transform(self, X: Matrix) -> np.ndarray:
        """Return the activations that the latents ``X`` stand for.

        ``X`` has the shape (n_inputs, n_latents), and the result (n_inputs, n_neurons).
        """
        check_is_fitted(self)
        if is_tensor(X):
            X = to_numpy(X)
        latents = check_array(X, accept_sparse="csr", dtype=FLOATS)
        if latents.shape[1] != self._n_features_out:
            raise ValueError(f"Expected {self._n_features_out} latents; got {latents.shape[1]}.")
        return self._decode(latents)

    def score(self, X: Matrix, y: ArrayLike | None = None) -> float:
        """Return the reconstruction's R², over all neurons together (Eq. 79).

        ``X`` holds activations, of shape (n_inputs, n_neurons). ``y`` is ignored.
        """
        X = self._check(X)
        mean = X.mean(axis=0, dtype=np.float64)
        error = 0.0
        spread = 0.0
        for chunk in self._chunks(X):
            rebuilt = self._decode(self._encode(chunk))
            error += np.square(chunk - rebuilt, dtype=np.float64).sum()
            spread += np.square(chunk - mean).sum()
        if spread > 0:
            return float(1 - error / spread)
        # As in r2_score, constant data is either rebuilt exactly or not explained at all.
        return 1.0 if error == 0 else 0.0

    def dead_share(self, X: Matrix) -> float:
        """Return the share of latents that are active on no row of ``X``.

        ``X`` holds activations, of shape (n_inputs, n_neurons).
        """
        X = self._check(X)
        is_used = np.zeros(self._n_features_out, bool)
        for chunk in self._chunks(X):
            _, active_latents = self._encode(chunk).nonzero()
            is_used[active_latents] = True
        return float(1 - is_used.mean())

    def _check(self, X: Matrix, *, reset: bool = False) -> np.ndarray:
        """Return ``X`` as a finite float array of shape (n_inputs, n_neurons).

        ``fit`` passes ``reset``, which records the columns. Otherwise they must be those.
        """
        if reset:
            min_inputs = 2
        else:
            check_is_fitted(self)
            min_inputs = 1
        check_input_rows(X)
        if is_tensor(X):
            X = to_numpy(X)
        return validate_data(self, X, dtype=FLOATS, reset=reset, ensure_min_samples=min_inputs)

    def _chunks(self, X: np.ndarray) -> Iterator[np.ndarray]:
        """Yield the rows of ``X`` in runs whose dense latents take little memory."""
        n_rows = max(1, CHUNK_VALUES // max(self._n_features_out, X.shape[1]))
        for rows in gen_batches(len(X), n_rows):
            yield X[rows]

    def __sklearn_tags__(self) -> Tags:
        """Return the tags of a transformer that keeps float32 and float64."""
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
