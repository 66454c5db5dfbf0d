"""The TopK sparse autoencoder of the paper's appendix G.1."""

import math
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.utils import check_random_state
from tqdm.auto import trange

from .._utils import Matrix, Seed, Sparse, check_choice, check_integer, check_real
from ._base import BaseSAE

MAX_WEIGHTS = 2**30  # of the encoder; training holds eight arrays of this size


class TopKSAE(BaseSAE):
    """A sparse autoencoder that keeps ``k`` latents for each input. Its rows are inputs.

    It is trained on the CPU by Adam on the squared error, with unit-length decoder directions.
    That suits thousands of latents; train a larger one elsewhere, and pass its encoder to
    :func:`~skdpmi.profile`.

    Parameters
    ----------
    n_latents : int, default=None
        By default, four for each neuron.
    k : int, default=None
        Latents kept for each input, at most all. By default 1% of them, rounded up.
    select : {"magnitude", "value"}, default="magnitude"
        Keep the largest magnitudes, as in G.1, or the largest values, as is usual elsewhere.
    n_steps : int, default=5000
        Gradient steps.
    batch_size : int, default=256
        Inputs in a step.
    learning_rate : float, default=1e-3
        Adam's, on activations that are centred and scaled to unit mean square.
    sparse_output : bool, default=False
        Return latents as a sparse array.
    random_state : int, RandomState or None, default=0
        Seeds the start and the batches.
    verbose : bool, default=False
        Show a progress bar.

    Attributes
    ----------
    encoder_ : ndarray of shape (n_latents, n_neurons)
        With ``encoder_bias_``, it acts on the activations in their own units.
    decoder_ : ndarray of shape (n_latents, n_neurons)
        Rows of unit length, to which ``decoder_bias_`` is added.
    k_ : int
        Latents kept for each input.

    Examples
    --------
    >>> import numpy as np
    >>> from skdpmi.sae import TopKSAE
    >>> rng = np.random.default_rng(0)
    >>> A = np.eye(6)[rng.integers(6, size=1000)] @ rng.normal(size=(6, 10))
    >>> sae = TopKSAE(16, k=2, n_steps=1000).fit(A)
    >>> sae.transform(A).shape, sae.score(A) > 0.95
    ((1000, 16), True)
    """

    encoder_bias_: np.ndarray
    decoder_bias_: np.ndarray

    def __init__(
        self,
        n_latents: int | None = None,
        *,
        k: int | None = None,
        select: str = "magnitude",
        n_steps: int = 5000,
        batch_size: int = 256,
        learning_rate: float = 1e-3,
        sparse_output: bool = False,
        random_state: Seed = 0,
        verbose: bool = False,
    ) -> None:
        self.n_latents = n_latents
        self.k = k
        self.select = select
        self.n_steps = n_steps
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.sparse_output = sparse_output
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Matrix, y: ArrayLike | None = None) -> Self:
        """Train on ``X``, of shape (n_inputs, n_neurons)."""
        X = self._check(X, reset=True)
        check_integer("n_latents", self.n_latents, optional=True)
        n_latents = self.n_latents or 4 * X.shape[1]
        check_integer("n_latents", n_latents, 1, MAX_WEIGHTS // X.shape[1])
        check_integer("k", self.k, optional=True)
        check_choice("select", self.select, ("magnitude", "value"))
        check_integer("n_steps", self.n_steps)
        check_integer("batch_size", self.batch_size)
        check_real("learning_rate", self.learning_rate, 0)
        self._n_features_out = n_latents
        self.k_ = min(self.k or math.ceil(n_latents / 100), n_latents)

        mean = X.mean(axis=0, dtype=np.float64).astype(X.dtype)
        squares = sum(np.square(chunk - mean, dtype=np.float64).sum() for chunk in self._chunks(X))
        scale = math.sqrt(squares / X.size) or 1.0
        self._train(X, mean, scale, check_random_state(self.random_state))
        # The standardisation moves into the biases, so that Eqs. 77 and 78 hold as written.
        self.encoder_bias_ = scale * self.encoder_bias_ - self.encoder_ @ mean
        self.decoder_bias_ = scale * self.decoder_bias_ + mean
        return self

    def _train(
        self, X: np.ndarray, mean: np.ndarray, scale: float, rng: np.random.RandomState
    ) -> None:
        self.decoder_ = rng.standard_normal((self._n_features_out, X.shape[1])).astype(X.dtype)
        self._normalize_decoder()
        self.encoder_ = self.decoder_ / 2
        self.encoder_bias_, self.decoder_bias_ = np.zeros_like(self.decoder_[:, 0]), 0 * mean
        weights = self.encoder_, self.encoder_bias_, self.decoder_, self.decoder_bias_
        moments = [(np.zeros_like(weight), np.zeros_like(weight)) for weight in weights]
        for step in trange(1, self.n_steps + 1, disable=not self.verbose):
            batch = (X[rng.randint(len(X), size=self.batch_size)] - mean) / scale
            rate = self.learning_rate * math.sqrt(1 - 0.999**step) / (1 - 0.9**step)
            for weight, gradient, (first, second) in zip(weights, self._gradients(batch), moments):
                gradient += 1e-12  # a dead latent's moments would decay into slow denormals
                first += 0.1 * (gradient - first)
                second += 0.001 * (gradient * gradient - second)
                weight -= rate * first / (np.sqrt(second) + 1e-8)
            self._normalize_decoder()

    def _gradients(self, batch: np.ndarray) -> tuple[np.ndarray, ...]:
        """Of the mean squared distance, for the encoder, its bias, the decoder and its bias."""
        latents = self._encode(batch)
        by_output = (self._decode(latents) - batch) * (2 / len(batch))
        by_latent, kept = latents.copy(), latents.indices.reshape(len(batch), -1)
        by_latent.data = (self.decoder_[kept] @ by_output[:, :, None]).ravel()
        return by_latent.T @ batch, by_latent.sum(axis=0), latents.T @ by_output, by_output.sum(0)

    def _normalize_decoder(self) -> None:
        self.decoder_ /= np.linalg.norm(self.decoder_, axis=1, keepdims=True).clip(min=1e-30)

    def _encode(self, X: np.ndarray) -> sparse.csr_array:
        drive = (X @ self.encoder_.T + self.encoder_bias_).astype(X.dtype, copy=False)
        strength = abs(drive) if self.select == "magnitude" else drive
        kept = np.argpartition(strength, -self.k_, axis=1)[:, -self.k_ :]
        values, starts = np.take_along_axis(drive, kept, 1), np.arange(len(X) + 1) * self.k_
        return sparse.csr_array((values.ravel(), kept.ravel(), starts), shape=drive.shape)

    def _decode(self, latents: np.ndarray | Sparse) -> np.ndarray:
        return latents @ self.decoder_ + self.decoder_bias_
