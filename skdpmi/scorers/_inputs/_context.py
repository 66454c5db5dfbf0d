"""A score on which inputs fire a neuron, rather than on how strongly."""

import numpy as np
import pandas as pd

from ..._utils import INPUT, Array, Columns, Matrix, Neurons, Sparse, check_integer, dense
from ...concepts import MAX_UNITS, Contexts, ContextSpace, Ranked, Top
from ._comparing import ComparingScorer

# The matrices of a neuron's pairs grow with the square of this.
MAX_TOP_K = 2000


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
        """Store the parameters of a score that compares each neuron's ``top_k`` strongest inputs.

        Their embedding has at most ``n_components`` dimensions. The class describes every
        parameter.
        """
        super().__init__(n_jobs=n_jobs, verbose=verbose)
        self.top_k = top_k
        self.n_components = n_components

    def describe(self, X: Matrix) -> pd.DataFrame:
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
        return pd.DataFrame(self._contexts(neurons).columns(), neurons.labels)

    def groups(self, X: Matrix) -> pd.DataFrame:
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
        contexts = self._contexts(neurons)
        is_listed = contexts.observations >= 0
        inputs = contexts.observations[is_listed]
        if isinstance(X, pd.DataFrame):
            inputs = X.columns[inputs]
        table = {
            INPUT: inputs,
            "activation": contexts.values[is_listed],
            "group": contexts.groups[is_listed],
        }
        return pd.DataFrame(table, index=neurons.labels.repeat(is_listed.sum(axis=1)))

    def _check_parameters(self) -> None:
        """Raise a ValueError for the first parameter that is not valid."""
        check_integer("top_k", self.top_k, 2, MAX_TOP_K)
        check_integer("n_components", self.n_components, 1, MAX_UNITS)

    def _embed(self, units: Array | Sparse) -> np.ndarray:
        """Return the whitened columns of ``units`` as rows, and note their effective dimensions.

        ``units`` has the shape (n_units, n_observations), and the result
        (n_observations, n_dimensions), at unit length.
        """
        space = ContextSpace.fit(units, self.n_components)
        self.effective_dimensions_ = space.dimensions
        return space.embeddings

    def _score_block(self, block: Array) -> Columns:
        """Return the column ``score`` for a block of shape (n_neurons, n_observations)."""
        return {"score": self._compare(block, with_groups=False).scores}

    def _contexts(self, neurons: Neurons) -> Contexts:
        """Return the scores and the groups of all ``neurons``.

        The result has the ``scores``, (n_neurons,), and a row for each neuron of its strongest
        ``observations`` (indices of columns), their ``values`` and their ``groups``. An observation
        or a group of -1 is none.
        """
        return Contexts.join(self._gather(self._compare, neurons.take, neurons.values.shape))

    def _compare(self, block: Array, *, with_groups: bool = True) -> Contexts:
        """Return the contexts of a block of shape (n_neurons, n_observations).

        They are the ``scores``, (n_neurons,), and a row for each neuron of its strongest
        ``observations`` (indices of columns), their ``values`` and their ``groups``. An observation
        or a group of -1 is none. Unless ``with_groups`` is set, all inputs that fire are in group
        0.
        """
        space = ContextSpace(self.embeddings_, self.effective_dimensions_)
        values = dense(block)
        n_neurons, n_observations = values.shape
        top = Top.empty(n_neurons, space.n_strongest(self.top_k))
        top = top.offered(np.ascontiguousarray(values.T, np.float32), np.arange(n_observations))
        observations = top.ranked().observations
        # A top rounds to float32, so the values are taken again as they were given.
        descending = -np.sort(-np.take_along_axis(values, observations, 1))
        strongest = Ranked(observations, descending)
        return space.compare(strongest, values.min(axis=1), with_groups=with_groups)
