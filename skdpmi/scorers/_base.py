"""The estimator contract that every scorer shares."""

import math
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Self

import numpy as np
import pandas as pd
from joblib import Parallel, delayed, effective_n_jobs
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import validate_data
from tqdm.auto import tqdm

from .._optional import Array
from .._validation import (
    Neurons,
    check_choice,
    check_integer,
    check_neurons,
    check_real,
    dense,
    neuron_rows,
)

Columns = dict[str, np.ndarray]
"""Results by name, each with one entry for each neuron."""

# A block's size: small enough for the cache and to balance threads, large enough to hide Python.
BLOCK_VALUES, BLOCK_NEURONS = 2**21, 256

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


def concatenate(parts: Iterable[Columns]) -> Columns:
    parts = list(parts)
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


class BaseScorer(TransformerMixin, BaseEstimator):
    """One score for each row of a matrix whose rows are neurons."""

    _name: str  # of the output column

    def score_samples(self, X: Any) -> np.ndarray:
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

    def fit(self, X: Any, y: Any = None) -> Self:
        """Check the parameters and ``X``, of shape (n_neurons, n_observations)."""
        self._check_parameters()
        neurons = check_neurons(X)
        for rows in self._blocks(neurons.values.shape):
            neurons.take(rows)
        self._record_shape(X, neurons)
        return self

    def transform(self, X: Any) -> np.ndarray:
        """Return the scores as one column, of shape (n_neurons, 1)."""
        return self.score_samples(X)[:, None]

    def score_features(self, A: Any, y: Any = None) -> np.ndarray:
        """Score the columns of ``A``, of shape (n_inputs, n_neurons). Fits ``SelectKBest``."""
        return self.score_samples(neuron_rows(A))

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Return the name of the one output column."""
        return np.array([self._name], dtype=object)

    def _check_parameters(self) -> None:
        pass

    def _record_shape(self, X: Any, neurons: Neurons) -> None:
        named = isinstance(X, pd.DataFrame) and X.columns.inferred_type == "string"
        validate_data(
            self, X if named and X.columns.is_unique else neurons.values, skip_check_array=True
        )

    def _block_shape(self) -> tuple[int, int]:
        return BLOCK_VALUES, BLOCK_NEURONS

    def _blocks(self, shape: tuple[int, ...]) -> list[slice]:
        n_neurons, n_observations = shape
        max_values, max_neurons = self._block_shape()
        share = math.ceil(n_neurons / effective_n_jobs(getattr(self, "n_jobs", None)))
        size = max(1, min(max_values // n_observations, max_neurons, share))
        return [slice(start, min(start + size, n_neurons)) for start in range(0, n_neurons, size)]

    def _map(self, function: Callable[[Array], Columns], neurons: Neurons) -> Columns:
        """Apply ``function`` to every block of neurons, in parallel."""
        return self._gather(function, neurons.take, self._blocks(neurons.values.shape))

    def _gather(
        self, function: Callable[[Any], Columns], take: Callable[[slice], Any], blocks: list[slice]
    ) -> Columns:
        def tasks(progress: tqdm) -> Iterator[Any]:
            # Counting blocks as they are handed out works with every joblib back end.
            for rows in blocks:
                yield delayed(function)(take(rows))
                progress.update(rows.stop - rows.start)

        quiet = not self.verbose
        with tqdm(
            total=blocks[-1].stop, desc=self._name, unit=" neurons", disable=quiet
        ) as progress:
            return concatenate(Parallel(self.n_jobs, prefer="threads")(tasks(progress)))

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

    def score_samples(self, X: Any) -> np.ndarray:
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
        if sparse.issparse(block) and self.activity_threshold >= 0:
            block.sum_duplicates()
            rows = np.split(block.data, block.indptr[1:-1])
        else:
            rows = list(dense(block))
        rows = [row[row > self.activity_threshold] for row in rows]
        # Too few values are a constant neuron. Rows of one length are evaluated together.
        rows = [
            self._strongest(row[None])[0] if len(row) > 1 else np.full(2, row.sum()) for row in rows
        ]
        lengths = np.array([len(row) for row in rows])
        groups = [np.flatnonzero(lengths == length) for length in np.unique(lengths)]
        columns = concatenate(
            self._evaluate(np.stack([rows[i] for i in group])) for group in groups
        )
        order = np.concatenate(groups).argsort()
        return {name: column[order] for name, column in columns.items()}

    def _strongest(self, values: Array) -> Array:
        if self.top_k is None or self.top_k >= values.shape[1]:
            return values
        return np.sort(dense(values), axis=1)[:, -self.top_k :]
