"""Scorers that fit a mixture to each neuron and score the fit."""

import numpy as np
import pandas as pd

from ..._utils import Array, Columns, Matrix, check_neurons, check_real, dense, is_sparse, to_numpy
from ...mixture import Mixtures
from .._base import HistogramScorer

# The largest mixture that may be asked for. The work grows faster than the square of this.
MAX_COMPONENTS = 100
# A neuron is flagged as sparse if more than this share of its observations are inactive (I.2).
SPARSE_SHARE = 0.9
# A score that rests on fewer observations than this is flagged (H.1).
FEW_OBSERVATIONS = 150


def count_factor(active: np.ndarray) -> np.ndarray:
    """Return (K - 1) / K for the K true entries in each row of ``active``, as (n_neurons,)."""
    return 1 - 1 / active.sum(axis=1)


class MixtureScorer(HistogramScorer):
    """Score a mixture of each neuron. Subclasses give ``_fit_mixtures`` and ``_score_mixtures``."""

    weight_threshold: float
    max_components: int

    def _fit_mixtures(self, values: Array) -> Mixtures:
        """Return a mixture for each row of ``values``, of shape (n_neurons, n_observations)."""
        raise NotImplementedError

    def _score_mixtures(self, mixtures: Mixtures, active: np.ndarray) -> np.ndarray:
        """Return the score of each neuron's mixture, as (n_neurons,).

        ``active`` is a mask, (n_neurons, max_components), of the components that count.
        """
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
        columns = self._map(self._describe_block, neurons)
        return self._description(columns, neurons.labels)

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
        columns = self._map(self._evaluate_block, neurons)
        return self._components(columns, neurons.labels)

    def _check_parameters(self) -> None:
        """Raise a ValueError for the first parameter that is not valid."""
        super()._check_parameters()
        check_real("weight_threshold", self.weight_threshold, 0, 1, closed=True)

    def _separation(self, mixtures: Mixtures, active: np.ndarray) -> np.ndarray:
        """Return the mean divergence between ``active`` components, as (n_neurons,).

        ``active`` is a mask, (n_neurons, max_components), of the components that count.
        """
        return mixtures.separation(active)

    def _evaluate(self, values: Array) -> Columns:
        """Fit a mixture to each row of ``values``, and return the columns of ``_summarize``.

        ``values`` has the shape (n_neurons, n_observations). Each neuron has a ``score``, a
        ``separation`` and ``converged``, and a row of its components' ``weight``, ``mean``,
        ``deviation`` and ``active``.
        """
        return self._summarize(self._fit_mixtures(values))

    def _summarize(self, mixtures: Mixtures) -> Columns:
        """Return the scores of ``mixtures``, and their components in the activations' units.

        ``score``, ``separation`` and ``converged`` have the shape (n_neurons,). ``weight``,
        ``mean``, ``deviation`` and ``active`` have the shape (n_neurons, max_components). A
        constant neuron scores 0.
        """
        active = mixtures.active(self.weight_threshold)
        scores = self._score_mixtures(mixtures, active)
        location = mixtures.location[:, None]
        scale = mixtures.scale[:, None]
        return {
            "score": np.where(mixtures.scale > 0, scores, 0.0),
            "separation": self._separation(mixtures, active),
            "converged": mixtures.converged,
            "weight": mixtures.weights,
            "mean": location + scale * mixtures.means,
            "deviation": scale * mixtures.deviations,
            "active": active,
        }

    def _describe_block(self, block: Array) -> Columns:
        """Return the columns of ``_summarize`` for the rows of ``block``, and what flags need.

        ``block`` has the shape (n_neurons, n_observations). The former are the scores and the
        components. The latter are ``n_observations``, ``n_active`` and the mask ``constant``, each
        of shape (n_neurons,).
        """
        values = dense(block) if is_sparse(block) else block  # a tensor stays on its device
        columns = self._evaluate_block(block)
        columns["n_observations"] = np.full(len(values), values.shape[1])
        columns["n_active"] = to_numpy((values > self.activity_threshold).sum(1))
        columns["constant"] = to_numpy((values == values[:, :1]).all(1))
        return columns

    def _description(self, columns: Columns, labels: pd.Index) -> pd.DataFrame:
        """Return the table of ``describe``, from the ``columns`` of ``_describe_block``.

        It has a row for each of the neurons' ``labels``, with the score under the scorer's name,
        ``n_components``, ``separation`` and ``flags``.
        """
        described = {
            self._name: columns["score"],
            "n_components": columns["active"].sum(axis=1),
            "separation": columns["separation"],
            "flags": self._flags(columns),
        }
        return pd.DataFrame(described, index=labels)

    def _flags(self, columns: Columns) -> list[str]:
        """Return each neuron's comma-separated flags, from the columns of ``_describe_block``."""
        n_observations = columns["n_observations"]
        n_inactive = n_observations - columns["n_active"]
        n_scored = n_observations if self.observations == "all" else columns["n_active"]
        if self.top_k is not None:
            n_scored = np.minimum(n_scored, self.top_k)
        masks = {
            "dead": columns["constant"],
            "sparse": ~columns["constant"] & (n_inactive > SPARSE_SHARE * n_observations),
            "few_observations": n_scored < FEW_OBSERVATIONS,
            "not_converged": ~columns["converged"],
        }
        names = np.array(list(masks))
        raised_by_neuron = np.column_stack(list(masks.values()))
        return [",".join(names[is_raised]) for is_raised in raised_by_neuron]

    @staticmethod
    def _components(columns: Columns, labels: pd.Index) -> pd.DataFrame:
        """Return the table of ``mixtures``, from the ``columns`` of ``_summarize``.

        It has a row for each component of some weight, under its neuron's entry in ``labels`` and
        in order of ``mean``, with ``weight``, ``mean``, ``deviation`` and ``active``.
        """
        neurons, components = np.nonzero(columns["weight"])
        by_neuron_and_mean = np.lexsort((columns["mean"][neurons, components], neurons))
        neurons = neurons[by_neuron_and_mean]
        components = components[by_neuron_and_mean]
        names = ("weight", "mean", "deviation", "active")
        table = {name: columns[name][neurons, components] for name in names}
        return pd.DataFrame(table, index=labels[neurons])
