"""The TopK sparse autoencoder of the paper's appendix G.1."""

import math
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.utils import check_random_state
from tqdm.auto import trange

from .._utils import Matrix, Seed, Sparse, check_choice, check_integer, check_real
from ._base import LATENTS_PER_NEURON, BaseSAE

# The most weights that the encoder may have. Training holds eight arrays of this size.
MAX_WEIGHTS = 2**30
# Added to every gradient, or a dead latent's moments would decay into slow denormals.
_LEAST_GRADIENT = 1e-12
# The floor of a decoder direction's length, which float32 can still divide by.
_LEAST_LENGTH = 1e-30


class Weights(NamedTuple):
    """An autoencoder has one of each of these, and so has its gradient."""

    encoder: np.ndarray  # (n_latents, n_neurons)
    encoder_bias: np.ndarray  # (n_latents,)
    decoder: np.ndarray  # (n_latents, n_neurons)
    decoder_bias: np.ndarray  # (n_neurons,)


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
        """Store the parameters of an autoencoder that keeps ``k`` of ``n_latents`` for each input.

        By default it has four latents for each neuron, and keeps 1% of them. ``select`` ranks them
        by "magnitude" or by "value". The class describes every parameter.
        """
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
        """Train on ``X``, of shape (n_inputs, n_neurons).

        ``y`` is ignored. Returns the autoencoder itself.
        """
        X = self._check(X, reset=True)
        n_neurons = X.shape[1]
        check_integer("n_latents", self.n_latents, optional=True)
        n_latents = self.n_latents or LATENTS_PER_NEURON * n_neurons
        check_integer("n_latents", n_latents, 1, MAX_WEIGHTS // n_neurons)
        check_integer("k", self.k, optional=True)
        check_choice("select", self.select, ("magnitude", "value"))
        check_integer("n_steps", self.n_steps)
        check_integer("batch_size", self.batch_size)
        check_real("learning_rate", self.learning_rate, 0)
        self._n_features_out = n_latents
        k = self.k or math.ceil(n_latents / 100)
        self.k_ = min(k, n_latents)

        mean = X.mean(axis=0, dtype=np.float64).astype(X.dtype)
        scale = self._scale(X, mean)
        self._train(X, mean, scale, check_random_state(self.random_state))
        # The standardisation moves into the biases, so that Eqs. 77 and 78 hold as written.
        self.encoder_bias_ = scale * self.encoder_bias_ - self.encoder_ @ mean
        self.decoder_bias_ = scale * self.decoder_bias_ + mean
        return self

    def _scale(self, X: np.ndarray, mean: np.ndarray) -> float:
        """Return the root mean square of ``X - mean`` over all neurons together; 1 if that is 0."""
        squares = 0.0
        for chunk in self._chunks(X):
            squares += np.square(chunk - mean, dtype=np.float64).sum()
        return math.sqrt(squares / X.size) or 1.0

    def _train(
        self, X: np.ndarray, mean: np.ndarray, scale: float, rng: np.random.RandomState
    ) -> None:
        """Set the weights by Adam from a random start, on batches of ``(X - mean) / scale``.

        ``X`` has the shape (n_inputs, n_neurons), and ``mean`` (n_neurons,).
        """
        self.decoder_ = rng.standard_normal((self._n_features_out, X.shape[1])).astype(X.dtype)
        self._normalize_decoder()
        self.encoder_ = self.decoder_ / 2  # each latent starts by reading what it writes
        self.encoder_bias_ = np.zeros(self._n_features_out, X.dtype)
        self.decoder_bias_ = np.zeros(X.shape[1], X.dtype)

        # The steps change these arrays in place.
        weights = Weights(self.encoder_, self.encoder_bias_, self.decoder_, self.decoder_bias_)
        means = [np.zeros_like(weight) for weight in weights]
        mean_squares = [np.zeros_like(weight) for weight in weights]
        for step in trange(1, self.n_steps + 1, disable=not self.verbose):
            rows = rng.randint(len(X), size=self.batch_size)
            gradients = self._gradients((X[rows] - mean) / scale)
            # Adam's usual decays are 0.9 and 0.999. The rate makes up for moments that start at 0.
            rate = self.learning_rate * math.sqrt(1 - 0.999**step) / (1 - 0.9**step)
            for weight, gradient, first, second in zip(weights, gradients, means, mean_squares):
                gradient += _LEAST_GRADIENT
                first += 0.1 * (gradient - first)
                second += 0.001 * (gradient * gradient - second)
                weight -= rate * first / (np.sqrt(second) + 1e-8)
            self._normalize_decoder()

    def _gradients(self, batch: np.ndarray) -> Weights:
        """Return the gradients of the mean squared error on ``batch``, (n_inputs, n_neurons).

        The result has one for each of ``encoder``, ``encoder_bias``, ``decoder`` and
        ``decoder_bias``, in that array's shape.
        """
        latents = self._encode(batch)
        by_output = (self._decode(latents) - batch) * (2 / len(batch))
        # Only the k latents that an input kept have a gradient, so it is as sparse as they are.
        kept = latents.indices.reshape(len(batch), self.k_)
        by_latent = latents.copy()
        by_latent.data = (self.decoder_[kept] @ by_output[:, :, None]).ravel()
        return Weights(
            encoder=by_latent.T @ batch,
            encoder_bias=by_latent.sum(axis=0),
            decoder=latents.T @ by_output,
            decoder_bias=by_output.sum(axis=0),
        )

    def _normalize_decoder(self) -> None:
        """Scale each latent's direction in the decoder to unit length, in place."""
        lengths = np.linalg.norm(self.decoder_, axis=1, keepdims=True)
        self.decoder_ /= lengths.clip(min=_LEAST_LENGTH)

    def _encode(self, X: np.ndarray) -> sparse.csr_array:
        """Return the ``k_`` strongest latents of each row of ``X``, as (n_inputs, n_latents)."""
        all_latents = (X @ self.encoder_.T + self.encoder_bias_).astype(X.dtype, copy=False)
        strengths = abs(all_latents) if self.select == "magnitude" else all_latents
        kept = np.argpartition(strengths, -self.k_, axis=1)[:, -self.k_ :]
        values = np.take_along_axis(all_latents, kept, axis=1)
        row_starts = np.arange(len(X) + 1) * self.k_
        return sparse.csr_array((values.ravel(), kept.ravel(), row_starts), shape=all_latents.shape)

    def _decode(self, latents: np.ndarray | Sparse) -> np.ndarray:
        """Return the activations, (n_inputs, n_neurons), that ``latents`` stand for."""
        return latents @ self.decoder_ + self.decoder_bias_
