"""Scorers that fit a mixture to each neuron and score the fit."""

import numpy as np
import pandas as pd
from scipy import sparse

from .._utils import Array, Columns, Matrix, check_neurons, check_real, dense, to_numpy
from ..mixture import Mixtures
from ._base import HistogramScorer

MAX_COMPONENTS = 100
SPARSE_SHARE = 0.9  # of inactive observations (I.2)
FEW_OBSERVATIONS = 150  # H.1


def count_factor(active: np.ndarray) -> np.ndarray:
    """(K - 1) / K for K active components."""
    return 1 - 1 / active.sum(axis=1)


class MixtureScorer(HistogramScorer):
    """A score on a fitted mixture. Subclasses give ``_fit_mixtures`` and ``_score_mixtures``."""

    weight_threshold: float
    max_components: int

    def _fit_mixtures(self, values: Array) -> Mixtures:
        raise NotImplementedError

    def _score_mixtures(self, mixtures: Mixtures, active: np.ndarray) -> np.ndarray:
        """One score for each mixture; ``active`` marks the components that count."""
        raise NotImplementedError

    def describe(self, X: Matrix) -> pd.DataFrame:
        """Score each neuron, with what the score is made of and what qualifies it.

        Parameters
        ----------
        X : array, DataFrame, tensor or sparse matrix of shape (n_neurons, n_observations)
            One row per neuron.

        Returns
        -------
        DataFrame
            One row per neuron, with the score, ``n_components``, ``separation`` and ``flags``.
            The flags are a comma-separated choice of ``dead`` (constant), ``sparse`` (over 90%
            inactive), ``few_observations`` (under 150 scored) and ``not_converged``.
        """
        self._check_parameters()
        neurons = check_neurons(X)
        return self._description(self._map(self._describe_block, neurons), neurons.labels)

    def mixtures(self, X: Matrix) -> pd.DataFrame:
        """Return the fitted components, in the activations' own units.

        Parameters
        ----------
        X : array, DataFrame, tensor or sparse matrix of shape (n_neurons, n_observations)
            One row per neuron.

        Returns
        -------
        DataFrame
            One row per component, indexed by neuron and in order of ``mean``, with ``weight``,
            ``mean``, ``deviation`` and ``active`` (whether it counts towards the score).
        """
        self._check_parameters()
        neurons = check_neurons(X)
        return self._components(self._map(self._evaluate_block, neurons), neurons.labels)

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_real("weight_threshold", self.weight_threshold, 0, 1, closed=True)

    def _separation(self, mixtures: Mixtures, active: np.ndarray) -> np.ndarray:
        return mixtures.separation(active)

    def _evaluate(self, values: Array) -> Columns:
        return self._summarize(self._fit_mixtures(values))

    def _summarize(self, mixtures: Mixtures) -> Columns:
        active = mixtures.active(self.weight_threshold)
        location, scale = mixtures.location[:, None], mixtures.scale[:, None]
        return {
            "score": np.where(mixtures.scale > 0, self._score_mixtures(mixtures, active), 0.0),
            "separation": self._separation(mixtures, active),
            "converged": mixtures.converged,
            "weight": mixtures.weights,
            "mean": location + scale * mixtures.means,
            "deviation": scale * mixtures.deviations,
            "active": active,
        }

    def _describe_block(self, block: Array) -> Columns:
        values = dense(block) if sparse.issparse(block) else block
        return self._evaluate_block(block) | {
            "n_observations": np.full(len(values), values.shape[1]),
            "n_active": to_numpy((values > self.activity_threshold).sum(1)),
            "constant": to_numpy((values == values[:, :1]).all(1)),
        }

    def _description(self, columns: Columns, labels: pd.Index) -> pd.DataFrame:
        n_all, n_active = columns["n_observations"], columns["n_active"]
        n_scored = n_all if self.observations == "all" else n_active
        if self.top_k is not None:
            n_scored = np.minimum(n_scored, self.top_k)
        raised = {
            "dead": columns["constant"],
            "sparse": ~columns["constant"] & (n_all - n_active > SPARSE_SHARE * n_all),
            "few_observations": n_scored < FEW_OBSERVATIONS,
            "not_converged": ~columns["converged"],
        }
        names = np.array(list(raised))
        described = {
            self._name: columns["score"],
            "n_components": columns["active"].sum(axis=1),
            "separation": columns["separation"],
            "flags": [",".join(names[row]) for row in np.column_stack(list(raised.values()))],
        }
        return pd.DataFrame(described, index=labels)

    @staticmethod
    def _components(columns: Columns, labels: pd.Index) -> pd.DataFrame:
        neuron, component = np.nonzero(columns["weight"])
        order = np.lexsort((columns["mean"][neuron, component], neuron))
        at = neuron[order], component[order]
        names = ("weight", "mean", "deviation", "active")
        return pd.DataFrame({name: columns[name][at] for name in names}, index=labels[at[0]])
