"""Sums and products of scores."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import Tags, get_tags
from sklearn.utils.validation import check_is_fitted

from .._utils import Matrix, Scorer, check_choice, check_neurons
from ._base import BaseScorer, are_rare, fitted_clone
from ._histogram._dirichlet import ComponentCountScorer, SeparationScorer


class FusedScorer(BaseScorer):
    """The sum or the product of other scores, as in the paper's Table 3 and Eq. 72.

    Eq. 72 also divides by a layer's mean. That changes no ranking, and would make a neuron's
    score depend on the others, so it is left out.

    Parameters
    ----------
    scorers : sequence of scorers, default=None
        By default, :class:`ComponentCountScorer` and :class:`SeparationScorer`. A search reaches
        their parameters by position, as in ``scorers__0__alpha``.
    operation : {"sum", "product"}, default="sum"
        How to combine them.

    Attributes
    ----------
    scorers_ : list of scorers
        The fitted clones.

    Examples
    --------
    >>> from skdpmi import DipScorer, FusedScorer, KurtosisScorer
    >>> fused = FusedScorer([DipScorer(), KurtosisScorer()], operation="product")
    >>> fused.score_samples([[0, 1] * 50])
    array([-0.5])
    """

    _name = "fused"

    def __init__(self, scorers: Sequence[Scorer] | None = None, *, operation: str = "sum") -> None:
        """Store the ``scorers`` to combine, and the ``operation``, which is "sum" or "product".

        By default the scorers are DPMI's two factors: the count of components, and their
        separation.
        """
        self.scorers = scorers
        self.operation = operation

    def fit(
        self,
        X: Matrix,
        y: ArrayLike | None = None,
        *,
        documents: ArrayLike | None = None,
        context: Matrix | None = None,
    ) -> Self:
        """Fit a clone of each scorer on ``X``, of shape (n_neurons, n_observations).

        ``documents`` and ``context`` go to those that take them, such as :class:`ConceptScorer`.
        The first names each observation's document, and the second describes the observations, with
        a column for each. ``y`` is ignored. Returns the scorer itself.
        """
        self._check_parameters()
        self.scorers_ = [
            fitted_clone(scorer, X, documents=documents, context=context)
            for scorer in self._parts()
        ]
        self._record_shape(X, check_neurons(X))
        return self

    def score_samples(self, X: Matrix) -> np.ndarray:
        """Score each neuron by the sum or the product of the parts' scores.

        Parameters
        ----------
        X : array, DataFrame, tensor or sparse matrix of shape (n_neurons, n_observations)
            One row per neuron.

        Returns
        -------
        ndarray of shape (n_neurons,)
        """
        self._check_parameters()
        check_is_fitted(self)
        # Stateless parts follow set_params at once, like any stateless scorer.
        parts = self.scorers_ if get_tags(self).requires_fit else self._parts()
        scores = [scorer.score_samples(X) for scorer in parts]
        return np.sum(scores, axis=0) if self.operation == "sum" else np.prod(scores, axis=0)

    def get_params(self, deep: bool = True) -> dict[str, object]:
        """Return the parameters; with ``deep``, also each part's."""
        params = super().get_params(deep=False)
        if deep and isinstance(self.scorers, list | tuple):
            for position, scorer in enumerate(self.scorers):
                of_part = scorer.get_params() if hasattr(scorer, "get_params") else {}
                for name, value in of_part.items():
                    params[f"scorers__{position}__{name}"] = value
        return params

    def set_params(self, **params: object) -> Self:
        """Set parameters, including those of a part, as in ``scorers__0__alpha``."""
        nested = {key: params.pop(key) for key in list(params) if key.startswith("scorers__")}
        super().set_params(**params)
        if nested:
            self.scorers = self._parts()
        for key, value in nested.items():
            _, position, name = key.split("__", 2)
            self._parts()[int(position)].set_params(**{name: value})
        return self

    def _is_rare(self, X: Matrix) -> np.ndarray:
        """Return a mask of the rows of ``X`` that fire too seldom for one or more of the parts."""
        return np.any([are_rare(scorer, X) for scorer in self.scorers_], axis=0)

    def _parts(self) -> Sequence[Scorer]:
        """Return the scorers that were given, or else the two factors of DPMI."""
        if self.scorers is None:
            return [ComponentCountScorer(), SeparationScorer()]
        return self.scorers

    def _check_parameters(self) -> None:
        """Raise a ValueError for the first parameter that is not valid."""
        check_choice("operation", self.operation, ("sum", "product"))
        parts = self._parts()
        is_list = isinstance(parts, list | tuple) and len(parts) > 0
        if not (is_list and all(hasattr(part, "score_samples") for part in parts)):
            raise ValueError(f"scorers must be a non-empty list of scorers; got {self.scorers!r}.")

    def __sklearn_tags__(self) -> Tags:
        """Return a scorer's tags. It must be fitted if any of its parts must."""
        tags = super().__sklearn_tags__()
        tags.requires_fit = any(get_tags(scorer).requires_fit for scorer in self._parts())
        return tags
