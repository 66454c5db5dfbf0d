"""The estimator contract that every scorer shares."""

from collections.abc import Callable
from typing import Self, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.utils import Tags, get_tags
from sklearn.utils.validation import has_fit_parameter, validate_data

from .._utils import (
    Array,
    Columns,
    Matrix,
    Neurons,
    Scorer,
    Sparse,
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
from ._frames import as_pandas, ends_of_sites, site_of_label

Block = TypeVar("Block")
Result = TypeVar("Result")

# A neuron needs this many firings for a score, or one in this many of very few observations.
MIN_FIRINGS = 10
# No common nonlinearity goes below this; SiLU comes closest.
RECTIFIED = -0.28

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
        """Check the parameters and ``X``, of shape (n_neurons, n_observations).

        ``y`` is ignored. Returns the scorer itself.
        """
        self._check_parameters()
        neurons = check_neurons(X)
        for rows in self._blocks(neurons.values.shape):
            neurons.take(rows)  # refuses values that are not finite
        self._record_shape(X, neurons)
        return self

    def transform(self, X: Matrix) -> np.ndarray:
        """Return the scores as one column, of shape (n_neurons, 1).

        ``X`` has the shape (n_neurons, n_observations).
        """
        return self.score_samples(X)[:, None]

    def score_features(self, A: Matrix, y: ArrayLike | None = None) -> np.ndarray:
        """Score the columns of ``A``, of shape (n_inputs, n_neurons), as ``SelectKBest`` needs.

        A scorer that compares inputs, and has not been fitted, describes them by ``A`` itself. The
        scores have the shape (n_neurons,), and ``y`` is ignored.
        """
        neurons = neuron_rows(as_pandas(A))
        if get_tags(self).requires_fit and not hasattr(self, "n_features_in_"):
            return clone(self).fit(neurons).score_samples(neurons)
        return self.score_samples(neurons)

    def score(self, X: Matrix, y: ArrayLike) -> float:
        """Return Spearman's rho of the scores with ``y``, which has a true value for each neuron.

        ``X`` has the shape (n_neurons, n_observations). ``GridSearchCV`` and ``cross_val_score``
        use this unless they are given ``scoring=``.
        """
        scores = self.score_samples(X)
        return float(spearman(scores, check_truth(y, len(scores))))

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> np.ndarray:
        """Return the name of the one output column, in an array. ``input_features`` is ignored."""
        return np.array([self._name], dtype=object)

    def _check_parameters(self) -> None:
        """Raise a ValueError for the first parameter that is not valid."""

    def _is_rare(self, X: Matrix) -> np.ndarray:
        """Return a mask of the neurons of ``X`` that fire too seldom for a score to mean anything.

        Those leave their usual value only a few times, or are hardly ever active where only their
        active values count. ``X`` has a row for each neuron, and the mask an entry.
        """
        neurons = check_neurons(X)
        n_needed = np.clip(neurons.values.shape[1] // MIN_FIRINGS, 1, MIN_FIRINGS)
        threshold = getattr(self, "activity_threshold", 0.0)
        is_scored_on_active = getattr(self, "observations", "all") == "active"
        two_ends = ends_of_sites(X)
        is_rare = []
        for rows in self._blocks(neurons.values.shape):
            values = dense(neurons.take(rows))
            # Where no frame names the site, a floor near 0 shows a neuron after a nonlinearity.
            sites = [site_of_label(label) for label in neurons.labels[rows]]
            reaches_below = values.min(axis=1) < RECTIFIED
            guesses = zip(sites, reaches_below)
            has_two_ends = np.array([two_ends.get(site, guess) for site, guess in guesses])
            is_seldom_active = np.count_nonzero(values > threshold, axis=1) < n_needed
            is_silent = is_seldom_active & (is_scored_on_active | ~has_two_ends)
            is_rare.append(is_silent | (count_unusual(values) < n_needed))
        return np.concatenate(is_rare)

    def _record_shape(self, X: Matrix, neurons: Neurons) -> None:
        """Set ``n_features_in_`` and, where the observations have names, ``feature_names_in_``.

        ``X`` is the matrix as it was given, and ``neurons`` its checked form. Its features are its
        columns, the observations.
        """
        has_names = (
            isinstance(X, pd.DataFrame)
            and X.columns.inferred_type == "string"
            and X.columns.is_unique
        )
        validate_data(self, X if has_names else neurons.values, skip_check_array=True)

    def _blocks(self, shape: tuple[int, ...]) -> list[slice]:
        """Return slices that cover the rows of a matrix of this ``shape``."""
        return row_blocks(shape, getattr(self, "n_jobs", None))

    def _map(self, function: Callable[[Array], Columns], neurons: Neurons) -> Columns:
        """Return the columns that ``function`` gives for every block of ``neurons``, joined.

        ``function`` takes some rows, (n_rows, n_observations), and returns arrays by name, each
        with an entry for every row.
        """
        return concatenate(self._gather(function, neurons.take, neurons.values.shape))

    def _gather(
        self,
        function: Callable[[Block], Result],
        take: Callable[[slice], Block],
        shape: tuple[int, ...],
    ) -> list[Result]:
        """Return ``function(take(rows))`` for each block of the rows of ``shape``, in parallel.

        ``shape`` is (n_neurons, n_observations), and ``take`` gives the block for a slice of its
        rows. The results are in the order of the blocks.
        """
        progress = self._name if self.verbose else None
        return map_blocks(function, take, self._blocks(shape), self._n_workers(), progress)

    def _n_workers(self) -> int | None:
        """Return the number of blocks to work on at once, as joblib counts it."""
        return self.n_jobs

    def __sklearn_tags__(self) -> Tags:
        """Return the tags of a stateless estimator that takes sparse input."""
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.requires_fit = False
        tags.no_validation = True  # the number of observations may differ between calls
        return tags


def fitted_clone(scorer: Scorer, X: Matrix, **given: object) -> Scorer:
    """Return a clone of any scorer, fitted on ``X`` with those of ``given`` that its fit takes.

    ``X`` has a row for each neuron. ``given`` are keywords for ``fit``; one that is None is left
    out.
    """
    taken = {}
    for name, value in given.items():
        if value is not None and has_fit_parameter(scorer, name):
            taken[name] = value
    return clone(scorer).fit(X, **taken)


def are_rare(scorer: Scorer, X: Matrix) -> np.ndarray:
    """Return a mask, (n_neurons,), of the rows of ``X`` that fire too seldom for a score.

    ``scorer`` is fitted. One from another package is judged by the rule of ``BaseScorer``.
    """
    ours = scorer if isinstance(scorer, BaseScorer) else BaseScorer()
    return ours._is_rare(X)


def count_unusual(block: Array | Sparse) -> np.ndarray:
    """Return, for each row of ``block``, how many of its values differ from its median."""
    values = dense(block)
    medians = np.quantile(values, 0.5, axis=1, keepdims=True, method="lower")
    return np.count_nonzero(values != medians, axis=1)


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
        """Store the parameters, which choose the values of a neuron that are scored.

        ``observations`` is "all", or "active" for those above ``activity_threshold``. ``top_k``
        keeps only so many of the largest. ``n_jobs`` counts threads, and ``verbose`` shows a
        progress bar.
        """
        self.observations = observations
        self.top_k = top_k
        self.activity_threshold = activity_threshold
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _score(self, values: np.ndarray) -> np.ndarray:
        """Return a score for each row of finite float64 ``values``, of which none is constant."""
        raise NotImplementedError

    def score_samples(self, X: Matrix) -> np.ndarray:
        """Score each neuron on its own values, whatever their order.

        Parameters
        ----------
        X : array, DataFrame, tensor or sparse matrix of shape (n_neurons, n_observations)
            One row per neuron.

        Returns
        -------
        ndarray of shape (n_neurons,)
        """
        self._check_parameters()
        return self._map(self._evaluate_block, check_neurons(X))["score"]

    def _check_parameters(self) -> None:
        """Raise a ValueError for the first parameter that is not valid."""
        check_choice("observations", self.observations, ("all", "active"))
        check_integer("top_k", self.top_k, 2, optional=True)
        check_real("activity_threshold", self.activity_threshold)

    def _evaluate(self, values: Array) -> Columns:
        """Return the column ``score`` for the rows of ``values``. A constant row scores 0."""
        values = dense(values).astype(np.float64, order="C")
        varies = values.max(axis=1) > values.min(axis=1)
        scores = np.zeros(len(values))
        if varies.any():
            scores[varies] = self._score(values[varies])
        return {"score": scores}

    def _evaluate_block(self, block: Array) -> Columns:
        """Return ``_evaluate`` of each row, on the observations that the parameters select.

        ``block`` has the shape (n_neurons, n_observations). The result has arrays by name, such as
        ``score``, each with an entry for every row, in order.
        """
        if self.observations == "all":
            return self._evaluate(self._strongest(block))
        if is_sparse(block) and self.activity_threshold >= 0:  # no zero can be active
            block.sum_duplicates()
            rows = np.split(block.data, block.indptr[1:-1])
        else:
            rows = list(dense(block))
        rows = [self._active(row) for row in rows]

        # Rows of one length are evaluated together.
        lengths = np.array([len(row) for row in rows])
        groups = [np.flatnonzero(lengths == length) for length in np.unique(lengths)]
        by_group = []
        for group in groups:
            by_group.append(self._evaluate(np.stack([rows[number] for number in group])))
        order = np.concatenate(groups).argsort()
        return {name: column[order] for name, column in concatenate(by_group).items()}

    def _active(self, row: np.ndarray) -> np.ndarray:
        """Return one neuron's active values, or two equal ones if it has too few to score.

        ``row`` has all its values. With ``top_k``, only so many of the largest are returned.
        """
        active = row[row > self.activity_threshold]
        if len(active) < 2:
            return np.full(2, active.sum())
        return self._strongest(active[None])[0]

    def _strongest(self, values: Array) -> Array:
        """Return the ``top_k`` largest of each row of ``values``, or all if that is not set."""
        if self.top_k is None or self.top_k >= values.shape[1]:
            return values
        return np.sort(dense(values), axis=1)[:, -self.top_k :]
