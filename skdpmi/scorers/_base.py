"""The estimator contract that every scorer shares."""

from collections.abc import Callable
from typing import Self, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.utils import Tags, get_tags
from sklearn.utils.validation import validate_data

from .._utils import (
    Array,
    Columns,
    Matrix,
    Neurons,
    check_choice,
    check_integer,
    check_neurons,
    check_real,
    check_truth,
    concatenate,
    dense,
    is_sparse,
    map_blocks,
    neuron_rows,
    row_blocks,
    spearman,
)

Block = TypeVar("Block")
Result = TypeVar("Result")

PARAMETERS = """\
observations : {"all", "active"}, default="all"
    With ``"active"``, a neuron is scored on its values above ``activity_threshold`` alone.
top_k : int, default=None
    Score each neuron on its ``top_k`` largest values alone.
activity_threshold : float, default=0.0
    An observation at or below this is inactive.
n_jobs : int, default=None
    Threads, or workers of the active joblib back end. ``-1`` uses every core.
verbose : bool, default=False
    Show a progress bar."""


class BaseScorer(TransformerMixin, BaseEstimator):
    """One score for each row of a matrix whose rows are neurons."""

    _name: str  # of the output column

    def score_samples(self, X: Matrix) -> np.ndarray:
        """Score each neuron.

        Parameters
        ----------
        X : array, DataFrame, tensor or sparse matrix of shape (n_neurons, n_observations)
            One row per neuron.

        Returns
        -------
        ndarray of shape (n_neurons,)
        """
        raise NotImplementedError

    def fit(self, X: Matrix, y: ArrayLike | None = None) -> Self:
        """Check the parameters and ``X``, of shape (n_neurons, n_observations)."""
        self._check_parameters()
        neurons = check_neurons(X)
        for rows in self._blocks(neurons.values.shape):
            neurons.take(rows)
        self._record_shape(X, neurons)
        return self

    def transform(self, X: Matrix) -> np.ndarray:
        """Return the scores as one column, of shape (n_neurons, 1)."""
        return self.score_samples(X)[:, None]

    def score_features(self, A: Matrix, y: ArrayLike | None = None) -> np.ndarray:
        """Score the columns of ``A``, of shape (n_inputs, n_neurons). Fits ``SelectKBest``.

        A scorer that compares inputs, and has not been fitted, describes them by ``A`` itself.
        """
        neurons = neuron_rows(A)
        if get_tags(self).requires_fit and not hasattr(self, "n_features_in_"):
            return clone(self).fit(neurons).score_samples(neurons)
        return self.score_samples(neurons)

    def score(self, X: Matrix, y: ArrayLike) -> float:
        """Return Spearman's rho of the scores with ``y``, which has a true value for each neuron.

        ``GridSearchCV`` and ``cross_val_score`` use this unless they are given ``scoring=``.
        """
        scores = self.score_samples(X)
        return float(spearman(scores, check_truth(y, len(scores))))

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> np.ndarray:
        """Return the name of the one output column."""
        return np.array([self._name], dtype=object)

    def _check_parameters(self) -> None:
        pass

    def _is_rare(self, X: Matrix) -> np.ndarray:
        """For each neuron, whether it fires too seldom for its score to mean anything."""
        return np.zeros(check_neurons(X).values.shape[0], bool)

    def _record_shape(self, X: Matrix, neurons: Neurons) -> None:
        described = neurons.values
        if (
            isinstance(X, pd.DataFrame)
            and X.columns.inferred_type == "string"
            and X.columns.is_unique
        ):
            described = X  # scikit-learn then records the observations' names
        validate_data(self, described, skip_check_array=True)

    def _blocks(self, shape: tuple[int, ...]) -> list[slice]:
        return row_blocks(shape, getattr(self, "n_jobs", None))

    def _map(self, function: Callable[[Array], Columns], neurons: Neurons) -> Columns:
        """Apply ``function`` to every block of neurons, in parallel."""
        return concatenate(self._gather(function, neurons.take, neurons.values.shape))

    def _gather(
        self,
        function: Callable[[Block], Result],
        take: Callable[[slice], Block],
        shape: tuple[int, ...],
    ) -> list[Result]:
        progress = self._name if self.verbose else None
        return map_blocks(function, take, self._blocks(shape), self._n_workers(), progress)

    def _n_workers(self) -> int | None:
        return self.n_jobs

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.requires_fit = False
        tags.no_validation = True  # the number of observations may differ between calls
        return tags


class HistogramScorer(BaseScorer):
    """A stateless scorer that sees one neuron's values at a time, in no order."""

    def __init__(
        self,
        *,
        observations: str = "all",
        top_k: int | None = None,
        activity_threshold: float = 0.0,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.observations = observations
        self.top_k = top_k
        self.activity_threshold = activity_threshold
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _score(self, values: np.ndarray) -> np.ndarray:
        """Score finite float64 rows of two or more values, none of them constant."""
        raise NotImplementedError

    def score_samples(self, X: Matrix) -> np.ndarray:
        self._check_parameters()
        return self._map(self._evaluate_block, check_neurons(X))["score"]

    def _check_parameters(self) -> None:
        check_choice("observations", self.observations, ("all", "active"))
        check_integer("top_k", self.top_k, 2, optional=True)
        check_real("activity_threshold", self.activity_threshold)

    def _evaluate(self, values: Array) -> Columns:
        values = dense(values).astype(np.float64, order="C")
        varies = values.max(axis=1) > values.min(axis=1)
        scores = np.zeros(len(values))
        if varies.any():
            scores[varies] = self._score(values[varies])
        return {"score": scores}

    def _evaluate_block(self, block: Array) -> Columns:
        """Evaluate each row on the observations that the parameters select."""
        if self.observations == "all":
            return self._evaluate(self._strongest(block))
        if is_sparse(block) and self.activity_threshold >= 0:
            block.sum_duplicates()
            rows = np.split(block.data, block.indptr[1:-1])
        else:
            rows = list(dense(block))
        rows = [self._active(row) for row in rows]
        # Rows of one length are evaluated together.
        lengths = np.array([len(row) for row in rows])
        groups = [np.flatnonzero(lengths == length) for length in np.unique(lengths)]
        columns = concatenate(
            self._evaluate(np.stack([rows[i] for i in group])) for group in groups
        )
        order = np.concatenate(groups).argsort()
        return {name: column[order] for name, column in columns.items()}

    def _active(self, row: np.ndarray) -> np.ndarray:
        active = row[row > self.activity_threshold]
        if len(active) < 2:  # scored as a constant neuron
            return np.full(2, active.sum())
        return self._strongest(active[None])[0]

    def _strongest(self, values: Array) -> Array:
        if self.top_k is None or self.top_k >= values.shape[1]:
            return values
        return np.sort(dense(values), axis=1)[:, -self.top_k :]
