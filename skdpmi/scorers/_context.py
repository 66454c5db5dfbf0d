"""A score on which inputs fire a neuron, rather than on how strongly."""

from typing import Any

import numpy as np
import pandas as pd

from .._optional import Array
from .._validation import INPUT, check_integer, dense
from ._base import Columns
from ._comparing import ComparingScorer
from ._embedding import MAX_UNITS, whitened_embeddings
from ._grouping import find_groups

MAX_TOP_K = 2000
# Groups are sought among this many of the strongest inputs.
N_GROUPED = 100


class ContextScorer(ComparingScorer):
    """How far a neuron's strongest inputs fall into unrelated groups, in [0, 1].

    After whitening, two unrelated inputs have a negative cosine half of the time, and two related
    inputs hardly ever. So twice the share of negative pairs estimates the chance that two of the
    neuron's strongest inputs are unrelated: 0 for one concept, ``1 - 1 / K`` for ``K`` equal ones,
    and about 1 for inputs with nothing in common. A neuron with no pair to compare scores 0.
    Only the order of a neuron's inputs matters, never its histogram.

    Parameters
    ----------
    top_k : int, default=200
        The strongest inputs to compare, at most 2,000, and a tenth of the observations.
    n_components : int, default=640
        Dimensions of the embedding, at most 1,024, and a tenth of the observations.
    n_jobs : int, default=None
        Threads, or workers of the active joblib back end. ``-1`` uses every core.
    verbose : bool, default=False
        Show a progress bar.

    Attributes
    ----------
    embeddings_ : ndarray of shape (n_observations, n_dimensions)
        The columns seen in ``fit``, whitened and at unit length.
    effective_dimensions_ : float
        One over the mean squared cosine of two random observations.

    Examples
    --------
    >>> import numpy as np
    >>> from skdpmi import ContextScorer
    >>> rng = np.random.default_rng(0)
    >>> topics = np.arange(4000) % 40
    >>> C = rng.normal(size=(200, 40))[:, topics] + rng.normal(size=(200, 4000))
    >>> X = np.array([topics < 1, topics < 3]) * rng.uniform(1, 2, 4000)
    >>> ContextScorer().fit(C).describe(X)["n_contexts"].tolist()
    [1, 3]
    """

    _name = "context"

    def __init__(
        self,
        *,
        top_k: int = 200,
        n_components: int = 640,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        super().__init__(n_jobs=n_jobs, verbose=verbose)
        self.top_k = top_k
        self.n_components = n_components

    def describe(self, X: Any) -> pd.DataFrame:
        """Score each neuron, and count the groups among its strongest inputs.

        Parameters
        ----------
        X : array, DataFrame, tensor or sparse matrix of shape (n_neurons, n_observations)
            One row per neuron, on the observations seen in ``fit``.

        Returns
        -------
        DataFrame
            One row per neuron: ``context``, and ``n_contexts``, which is 1 unless there is
            evidence for more.
        """
        neurons = self._check_observations(X)
        return self._description(self._map(self._describe_block, neurons), neurons.labels)

    def groups(self, X: Any) -> pd.DataFrame:
        """List each neuron's strongest inputs, up to 100, by group.

        Parameters
        ----------
        X : array, DataFrame, tensor or sparse matrix of shape (n_neurons, n_observations)
            One row per neuron, on the observations seen in ``fit``.

        Returns
        -------
        DataFrame
            One row per neuron and input, strongest first: ``input`` (the column of ``X``),
            ``activation`` and ``group``. Groups count from 0, largest first; -1 is none.
        """
        neurons = self._check_observations(X)
        columns = self._map(self._describe_block, neurons)
        at = np.nonzero(columns["member"] >= 0)
        members = columns["member"][at]
        table = {
            INPUT: X.columns[members] if isinstance(X, pd.DataFrame) else members,
            "activation": columns["activation"][at],
            "group": columns["group"][at],
        }
        return pd.DataFrame(table, index=neurons.labels[at[0]])

    def _check_parameters(self) -> None:
        check_integer("top_k", self.top_k, 2, MAX_TOP_K)
        check_integer("n_components", self.n_components, 1, MAX_UNITS)

    def _embed(self, units: Array) -> np.ndarray:
        embeddings = whitened_embeddings(units, self.n_components)
        second_moments = embeddings.T @ embeddings / len(embeddings)
        self.effective_dimensions_ = 1 / float((second_moments**2).sum() or 1)
        return embeddings

    def _n_strongest(self, n_observations: int) -> int:
        """The inputs to compare, and one more, whose activation is the floor."""
        return min(min(self.top_k, max(n_observations // 10, 10)) + 1, n_observations)

    def _strongest(self, block: Array) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        values = dense(block)
        k = self._n_strongest(values.shape[1])
        members = np.empty((len(values), k), np.int64)
        for own, row in zip(members, values):
            floor = np.partition(row, -k)[-k]
            above, tied = np.flatnonzero(row > floor), np.flatnonzero(row == floor)
            # Ties are taken from across the corpus, not from its head.
            spread = np.linspace(0, len(tied) - 1, k - len(above)).astype(int)
            own[:] = np.concatenate([above[np.argsort(-row[above], kind="stable")], tied[spread]])
        return members, np.take_along_axis(values, members, 1), values.min(axis=1)

    def _score_block(self, block: Array) -> Columns:
        return self._evaluate(self._strongest(block), with_groups=False)

    def _describe_block(self, block: Array) -> Columns:
        return self._evaluate(self._strongest(block))

    def _describe_strongest(self, *strongest: np.ndarray) -> Columns:
        """For a stream, which keeps only what ``_strongest`` would return."""
        blocks = self._blocks(strongest[0].shape)
        return self._gather(self._evaluate, lambda rows: [a[rows] for a in strongest], blocks)

    def _evaluate(self, strongest: tuple[np.ndarray, ...], with_groups: bool = True) -> Columns:
        """From each neuron's strongest observations, their values, descending, and its minimum."""
        members, activations, minima = strongest
        scores = np.zeros(len(members))
        shown = members[:, :N_GROUPED].copy()
        groups = np.full(shown.shape, -1, np.int8)
        for row, (own, values, minimum) in enumerate(zip(members, activations, minima)):
            # Inputs above the floor count; if it is saturated, all do; a constant neuron has none.
            n = np.count_nonzero(values > values[-1]) or len(values) * bool(values[0] > minimum)
            shown[row, n:] = -1
            groups[row, :n] = 0
            if n > 1:
                vectors = self.embeddings_[own[:n]]
                cosines = vectors @ vectors.T
                np.fill_diagonal(cosines, 0)
                # Weighting by rank, not by height, keeps the neuron's histogram out of the score.
                ranks = values[:n][::-1].searchsorted(values[:n], "right")
                scores[row] = _unrelated_share(cosines, ranks)
                if with_groups:
                    strongest_cosines = cosines[:N_GROUPED, :N_GROUPED]
                    groups[row, :n] = find_groups(strongest_cosines, self.effective_dimensions_)
        return {
            "score": scores,
            "member": shown,
            "activation": activations[:, :N_GROUPED],
            "group": groups,
        }

    @staticmethod
    def _description(columns: Columns, labels: pd.Index) -> pd.DataFrame:
        counts = columns["group"].max(axis=1).clip(min=0).astype(np.int64) + 1
        return pd.DataFrame({"context": columns["score"], "n_contexts": counts}, index=labels)


def _unrelated_share(cosines: np.ndarray, weights: np.ndarray) -> float:
    """Twice the weighted share of negative pairs, averaged over two measures of similarity.

    The second passes through a third input, so it joins inputs that share neighbours.
    """
    weights = weights / weights.sum()
    single = weights.astype(np.float32)
    rooted = cosines * np.sqrt(single)
    negative = (cosines < 0).astype(np.float32) + (rooted @ rooted.T < 0)
    return min(float(single @ negative @ single) / max(1 - weights @ weights, 1e-12), 1.0)
