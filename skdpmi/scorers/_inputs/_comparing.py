"""The contract of scorers that compare inputs, and MonoScore."""

from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted
from threadpoolctl import threadpool_limits

from ..._utils import Array, Columns, Matrix, Neurons, Sparse, check_neurons, dense
from ...concepts import note_of, unit_rows
from .._base import BaseScorer, Block, Result


class Seen(NamedTuple):
    """What tells one matrix's observations from another's. Each field is None if unknown."""

    labels: pd.Index | None
    digest: str | None  # its extractor's

    @classmethod
    def of(cls, X: Matrix) -> "Seen":
        """Return what ``X``, whose rows are neurons, shows of its observations.

        That is a frame's column ``labels``, unless they are the default range, and the ``digest``
        of the observations that an extractor noted. Each is None if ``X`` has none.
        """
        if not isinstance(X, pd.DataFrame):
            return cls(labels=None, digest=None)
        note = note_of(X)
        labels = None if isinstance(X.columns, pd.RangeIndex) else X.columns
        return cls(labels, digest=None if note is None else note.digest)

    def differs_from(self, other: "Seen") -> bool:
        """Return whether the two are known to be of different observations."""
        for ours, theirs in zip(self, other):
            if ours is not None and theirs is not None and not np.array_equal(ours, theirs):
                return True
        return False


class ComparingScorer(BaseScorer):
    """Learns an embedding of each observation, and scores neurons on those same observations."""

    def __init__(self, *, n_jobs: int | None = None, verbose: bool = False) -> None:
        """Store the number of threads, ``n_jobs``, and whether to show a progress bar."""
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _embed(self, units: Array | Sparse) -> np.ndarray:
        """Return each observation's embedding, as (n_observations, n_dimensions).

        ``units`` describes the observations, and has the shape (n_units, n_observations).
        """
        raise NotImplementedError

    def _score_block(self, block: Array) -> Columns:
        """Return the column ``score`` for a block of shape (n_neurons, n_observations)."""
        raise NotImplementedError

    def fit(self, X: Matrix, y: ArrayLike | None = None, *, context: Matrix | None = None) -> Self:
        """Embed the observations.

        Parameters
        ----------
        X : array, DataFrame, tensor or sparse matrix of shape (n_units, n_observations)
            What describes each observation: the layer itself, its input (``site="mlp_in"``), or
            outside embeddings, transposed.
        y : None
            Ignored.
        context : matrix of shape (n_other_units, n_observations), default=None
            Describes the observations in place of ``X``. A search hands each fold a few rows of
            ``X``, so give it the whole layer here, as in ``search.fit(X, y, context=layer)``.
        """
        self._check_parameters()
        self.embeddings_ = self._embed(self._describing_units(X, context))
        self._record_observations(X)
        return self

    def score_samples(self, X: Matrix) -> np.ndarray:
        """Score each neuron by comparing the inputs on which it fires.

        Parameters
        ----------
        X : array, DataFrame, tensor or sparse matrix of shape (n_neurons, n_observations)
            One row per neuron, on the observations seen in ``fit``.

        Returns
        -------
        ndarray of shape (n_neurons,)
        """
        return self._map(self._score_block, self._check_observations(X))["score"]

    def _describing_units(self, X: Matrix, context: Matrix | None) -> Array | Sparse:
        """Return the checked values of ``context`` or else of ``X``: (n_units, n_observations)."""
        neurons = check_neurons(X)
        if context is None:
            return neurons.take(slice(None))
        units = check_neurons(context).take(slice(None))
        n_observations = neurons.values.shape[1]
        if units.shape[1] != n_observations or Seen.of(context).differs_from(Seen.of(X)):
            raise ValueError(
                f"context must have a column for each of X's {n_observations:,} observations, in "
                "order. Extract both from the same inputs, with the same max_observations."
            )
        return units

    def _record_observations(self, X: Matrix) -> None:
        """Remember the observations of ``X``, so that others can be refused."""
        self._record_shape(X, check_neurons(X))
        self._seen = Seen.of(X)

    def _check_observations(self, X: Matrix) -> Neurons:
        """Return the neurons of ``X``, which must be on the observations that ``fit`` saw.

        ``X`` has the shape (n_neurons, n_observations). The result holds its ``values``, and its
        rows' ``labels``.
        """
        check_is_fitted(self)
        neurons = check_neurons(X, min_observations=1)
        name = type(self).__name__
        remedy = "It scores only the observations that it was fitted on: fit it on these first."
        if neurons.values.shape[1] != self.n_features_in_:
            raise ValueError(
                f"X has {neurons.values.shape[1]} features, but {name} is expecting "
                f"{self.n_features_in_} features as input. {remedy}"
            )
        if self._seen.differs_from(Seen.of(X)):
            raise ValueError(f"X has other observations than {name} saw. {remedy}")
        return neurons

    def _gather(
        self,
        function: Callable[[Block], Result],
        take: Callable[[slice], Block],
        shape: tuple[int, ...],
    ) -> list[Result]:
        """Return ``function(take(rows))`` for each block of rows, with one thread to a product.

        ``shape`` is (n_neurons, n_observations), and ``take`` gives the block for a slice of its
        rows. The results are in the order of the blocks.
        """
        with threadpool_limits(1, "blas"):  # the products are small, and n_jobs sets the threads
            return super()._gather(function, take, shape)

    def __sklearn_tags__(self) -> Tags:
        """Return the tags of an estimator that must be fitted, and checks its input's width."""
        tags = super().__sklearn_tags__()
        tags.requires_fit = True
        tags.no_validation = False
        return tags


class MonoScoreScorer(ComparingScorer):
    """One minus the MonoSemanticity score of Pach et al. (2025): higher is more polysemantic.

    That score is the mean cosine between the embeddings of two inputs, weighted by the product of
    the neuron's min-max scaled activations on them. The DPMI paper does not define MonoScore, so
    this is our reading. The result lies in [0, 2]; it is 0 if there is no pair to compare.

    Parameters
    ----------
    n_jobs : int, default=None
        Threads, or workers of the active joblib back end. ``-1`` uses every core.
    verbose : bool, default=False
        Show a progress bar.

    Attributes
    ----------
    embeddings_ : ndarray of shape (n_observations, n_units)
        The columns seen in ``fit``, at unit length.

    Examples
    --------
    >>> from skdpmi import MonoScoreScorer
    >>> embeddings = [[1, 1, 0, 0], [0, 0, 1, 1]]
    >>> MonoScoreScorer().fit(embeddings).score_samples([[1, 1, 0, 0], [1, 0, 1, 0]])
    array([0., 1.])
    """

    _name = "monoscore"

    def _embed(self, units: Array | Sparse) -> np.ndarray:
        """Return the columns of ``units`` as unit vectors: (n_observations, n_units)."""
        return unit_rows(np.ascontiguousarray(dense(units).T, np.float64))

    def _score_block(self, block: Array) -> Columns:
        """Return the column ``score`` for a block of shape (n_neurons, n_observations).

        It is 1 less the mean cosine between two observations' embeddings, weighted by the neuron's
        scaled values on both.
        """
        scaled = dense(block).astype(np.float64)
        scaled -= scaled.min(axis=1, keepdims=True)
        scaled /= scaled.max(axis=1, keepdims=True).clip(min=1e-300)

        # Squaring a weighted sum gives all pairs in linear time, and each input with itself too.
        squares = scaled**2
        has_direction = self.embeddings_.any(axis=1)  # a zero embedding has no cosine
        with_itself = squares.sum(axis=1, where=has_direction)
        weighted_cosines = ((scaled @ self.embeddings_) ** 2).sum(axis=1) - with_itself
        weight_of_pairs = scaled.sum(axis=1) ** 2 - squares.sum(axis=1)

        has_pairs = weight_of_pairs > 1e-9
        mean_cosine = weighted_cosines / weight_of_pairs.clip(min=1e-9)
        return {"score": np.where(has_pairs, 1 - mean_cosine, 0).clip(0, 2)}
