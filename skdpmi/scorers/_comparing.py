"""The contract of scorers that compare inputs, and MonoScore."""

from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted
from threadpoolctl import threadpool_limits

from .._utils import OBSERVED, Array, Columns, Matrix, Neurons, check_neurons, dense
from ..concepts import unit_rows
from ._base import BaseScorer, Block, Result


class Seen(NamedTuple):
    """What tells one frame's observations from another's. Each is None if unknown."""

    labels: pd.Index | None
    digest: str | None  # its extractor's


def observed(X: Matrix) -> Seen:
    if not isinstance(X, pd.DataFrame):
        return Seen(None, None)
    digest = str(X.attrs[OBSERVED]) if OBSERVED in X.attrs else None
    return Seen(None if isinstance(X.columns, pd.RangeIndex) else X.columns, digest)


def same_observations(first: Seen, second: Seen) -> bool:
    """As far as can be told."""
    known = [(a, b) for a, b in zip(first, second) if a is not None and b is not None]
    return all(np.array_equal(a, b) for a, b in known)


class ComparingScorer(BaseScorer):
    """Learns an embedding of each observation, and scores neurons on those same observations."""

    def __init__(self, *, n_jobs: int | None = None, verbose: bool = False) -> None:
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _embed(self, units: Array) -> np.ndarray:
        raise NotImplementedError

    def _score_block(self, block: Array) -> Columns:
        raise NotImplementedError

    def fit(self, X: Matrix, y: ArrayLike | None = None) -> Self:
        """Embed the observations.

        Parameters
        ----------
        X : array, DataFrame, tensor or sparse matrix of shape (n_units, n_observations)
            What describes each observation: the layer itself, its input (``site="mlp_in"``), or
            outside embeddings, transposed.
        y : None
            Ignored.
        """
        self._check_parameters()
        units = check_neurons(X)
        self.embeddings_ = self._embed(units.take(slice(None)))
        self._record_shape(X, units)
        self._observations = observed(X)
        return self

    def score_samples(self, X: Matrix) -> np.ndarray:
        return self._map(self._score_block, self._check_observations(X))["score"]

    def _check_observations(self, X: Matrix) -> Neurons:
        check_is_fitted(self)
        neurons = check_neurons(X, min_observations=1)
        remedy = "It scores only the observations that it was fitted on: fit it on these first."
        if neurons.values.shape[1] != self.n_features_in_:
            raise ValueError(
                f"X has {neurons.values.shape[1]} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input. {remedy}"
            )
        if not same_observations(self._observations, observed(X)):
            raise ValueError(f"X has other observations than {type(self).__name__} saw. {remedy}")
        return neurons

    def _gather(
        self,
        function: Callable[[Block], Result],
        take: Callable[[slice], Block],
        shape: tuple[int, ...],
    ) -> list[Result]:
        with threadpool_limits(1, "blas"):  # the products are small, and n_jobs sets the threads
            return super()._gather(function, take, shape)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.requires_fit, tags.no_validation = True, False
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

    def _embed(self, units: Array) -> np.ndarray:
        return unit_rows(np.ascontiguousarray(dense(units).T, np.float64))

    def _score_block(self, block: Array) -> Columns:
        a = dense(block).astype(np.float64)
        a -= a.min(axis=1, keepdims=True)
        a /= a.max(axis=1, keepdims=True).clip(min=1e-300)
        own = (a**2 * self.embeddings_.any(axis=1)).sum(axis=1)  # a zero embedding has no cosine
        similar = ((a @ self.embeddings_) ** 2).sum(axis=1) - own
        pairs = a.sum(axis=1) ** 2 - (a**2).sum(axis=1)
        return {"score": np.where(pairs > 1e-9, 1 - similar / pairs.clip(min=1e-9), 0).clip(0, 2)}
