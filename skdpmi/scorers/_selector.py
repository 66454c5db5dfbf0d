"""Feature selection by any neuron score."""

from numbers import Integral
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, clone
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
from ._base import BaseScorer
from ._dirichlet import DPMIScorer


def score_columns(scorer: Scorer | None, A: Matrix) -> tuple[Scorer, np.ndarray]:
    """Fit a clone of ``scorer``, DPMI by default, on the columns of ``A``; also score them."""
    neurons = neuron_rows(A)
    fitted = (DPMIScorer() if scorer is None else clone(scorer)).fit(neurons)
    return fitted, fitted.score_samples(neurons)


class NeuronSelector(SelectorMixin, BaseEstimator):
    """Keep the neurons with the lowest or the highest scores. Its rows are inputs.

    Parameters
    ----------
    scorer : scorer, default=None
        Any neuron scorer; by default :class:`DPMIScorer`.
    k : int or "all", default=10
        How many neurons to keep. Among equal scores, earlier neurons are kept. Constant neurons
        score 0 but carry nothing, so they are kept last, as are those that a
        :class:`ConceptScorer` calls rare, also within a :class:`FusedScorer`.
    keep : {"lowest", "highest"}, default="lowest"
        Which end to keep.

    Attributes
    ----------
    scorer_ : scorer
        The fitted clone.
    scores_ : ndarray of shape (n_neurons,)
        Each neuron's score.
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
        self.scorer = scorer
        self.k = k
        self.keep = keep

    def fit(self, X: Matrix, y: ArrayLike | None = None) -> Self:
        """Score the columns of ``X``, of shape (n_inputs, n_neurons)."""
        check_choice("keep", self.keep, ("lowest", "highest"))
        if self.k != "all" and not (isinstance(self.k, Integral) and int(self.k) >= 1):
            raise ValueError(f"k must be a positive integer or 'all'; got {self.k!r}.")
        check_input_rows(X)
        X = to_numpy(X) if is_tensor(X) else X
        A = validate_data(
            self, X, accept_sparse="csc", ensure_min_samples=2, ensure_all_finite=False
        )
        labelled = X if hasattr(X, "iloc") else A
        self.scorer_, self.scores_ = score_columns(self.scorer, labelled)
        varies = A.max(axis=0) != A.min(axis=0)
        constant = ~dense(varies).ravel().astype(bool)
        is_rare = np.zeros(len(constant), bool)
        if isinstance(self.scorer_, BaseScorer):
            is_rare = self.scorer_._is_rare(neuron_rows(labelled))
        badness = self.scores_ if self.keep == "lowest" else -self.scores_
        kept = np.lexsort((badness, is_rare, constant))
        if self.k != "all":
            kept = kept[: int(self.k)]
        self.support_ = np.isin(np.arange(len(constant)), kept)
        return self

    def transform(self, X: Matrix) -> Matrix:
        """Return the kept columns of ``X``."""
        check_input_rows(X)
        return super().transform(to_numpy(X) if is_tensor(X) else X)

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self)
        return self.support_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
