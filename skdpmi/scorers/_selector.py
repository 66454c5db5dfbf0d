"""Feature selection by any neuron score."""

from numbers import Integral
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from .._utils import (
    Matrix,
    Scorer,
    check_choice,
    check_input_rows,
    dense,
    is_tensor,
    neuron_rows,
    to_numpy,
)
from ._base import are_rare, fitted_clone
from ._frames import as_pandas
from ._histogram._dirichlet import DPMIScorer


class ScoredColumns(NamedTuple):
    """What ``score_columns`` gives."""

    scorer: Scorer  # the fitted clone
    scores: np.ndarray  # (n_neurons,); NaN where a neuron fires too seldom for a score


def score_columns(scorer: Scorer | None, A: Matrix, **fit_parameters: object) -> ScoredColumns:
    """Fit a clone of ``scorer``, DPMI by default, on the columns of ``A``, and score them.

    ``A`` has the shape (n_inputs, n_neurons). ``fit_parameters`` go to the scorer's ``fit``, as far
    as it takes them. The result has the fitted ``scorer``, and the ``scores``, (n_neurons,), which
    are NaN where a neuron fires too seldom.
    """
    neurons = neuron_rows(A)
    fitted = fitted_clone(DPMIScorer() if scorer is None else scorer, neurons, **fit_parameters)
    scores = np.where(are_rare(fitted, neurons), np.nan, fitted.score_samples(neurons))
    return ScoredColumns(fitted, scores)


class NeuronSelector(SelectorMixin, BaseEstimator):
    """Keep the neurons with the lowest or the highest scores. Its rows are inputs.

    Parameters
    ----------
    scorer : scorer, default=None
        Any neuron scorer; by default :class:`DPMIScorer`.
    k : int or "all", default=10
        How many neurons to keep. Among equal scores, earlier neurons are kept. Neurons without a
        score are kept last, and constant ones last of all.
    keep : {"lowest", "highest"}, default="lowest"
        Which end to keep.

    Attributes
    ----------
    scorer_ : scorer
        The fitted clone.
    scores_ : ndarray of shape (n_neurons,)
        Each neuron's score. It is NaN for one with too little evidence: a neuron that a
        :class:`ConceptScorer` calls rare or, for another scorer, one that fires fewer than ten
        times.
    support_ : ndarray of shape (n_neurons,)
        Which neurons are kept.

    Examples
    --------
    >>> import numpy as np
    >>> from skdpmi import DPMIScorer, NeuronSelector
    >>> A = np.random.default_rng(0).normal(size=(400, 3))
    >>> A[:200, 1] += 10
    >>> NeuronSelector(DPMIScorer(), k=1, keep="highest").fit(A).get_support()
    array([False,  True, False])
    """

    def __init__(
        self, scorer: Scorer | None = None, *, k: int | str = 10, keep: str = "lowest"
    ) -> None:
        """Store the parameters: keep ``k`` neurons with the "lowest" or "highest" scores.

        ``scorer`` gives the scores, and None is DPMI. The class documents the rest.
        """
        self.scorer = scorer
        self.k = k
        self.keep = keep

    def fit(
        self,
        X: Matrix,
        y: ArrayLike | None = None,
        *,
        documents: ArrayLike | None = None,
        context: Matrix | None = None,
    ) -> Self:
        """Score the columns of ``X``, and choose those to keep.

        Parameters
        ----------
        X : array, DataFrame, tensor or sparse matrix of shape (n_inputs, n_neurons)
            One row per input.
        y : None
            Ignored.
        documents : array of shape (n_inputs,), default=None
            Each row's document, for a scorer that takes them. An extractor's frame brings its own.
        context : matrix of shape (n_inputs, n_units), default=None
            What describes each row, for a scorer that compares inputs.
        """
        check_choice("keep", self.keep, ("lowest", "highest"))
        if self.k != "all" and not (isinstance(self.k, Integral) and int(self.k) >= 1):
            raise ValueError(f"k must be a positive integer or 'all'; got {self.k!r}.")
        check_input_rows(X)
        X = to_numpy(X) if is_tensor(X) else as_pandas(X)
        values = validate_data(
            self, X, accept_sparse="csc", ensure_min_samples=2, ensure_all_finite=False
        )
        self.scorer_, self.scores_ = score_columns(
            self.scorer,
            X if isinstance(X, pd.DataFrame) else values,
            documents=documents,
            context=None if context is None else neuron_rows(context),
        )

        is_constant = dense(values.max(axis=0)).ravel() == dense(values.min(axis=0)).ravel()
        badness = self.scores_ if self.keep == "lowest" else -self.scores_
        best_first = np.lexsort((badness, is_constant))  # NaN sorts last
        n_kept = len(best_first) if self.k == "all" else int(self.k)
        self.support_ = np.isin(np.arange(len(best_first)), best_first[:n_kept])
        return self

    def transform(self, X: Matrix) -> Matrix:
        """Return the kept columns of ``X``, which has the shape (n_inputs, n_neurons)."""
        check_input_rows(X)
        return super().transform(to_numpy(X) if is_tensor(X) else X)

    def _get_support_mask(self) -> np.ndarray:
        """Return a mask of the neurons that are kept."""
        check_is_fitted(self)
        return self.support_

    def __sklearn_tags__(self) -> Tags:
        """Return the tags of a transformer that takes sparse input and keeps its type."""
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
