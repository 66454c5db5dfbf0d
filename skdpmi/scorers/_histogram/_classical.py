"""The paper's ablations: DPMI's formula on mixtures fitted without a Dirichlet process."""

import numpy as np

from ..._utils import Array, check_choice, check_integer, check_real, dense, documented
from ...mixture import Mixtures, fit_bic, fit_kmeans
from .._base import PARAMETERS
from ._mixture_base import MAX_COMPONENTS, MixtureScorer, count_factor


@documented(shared=PARAMETERS)
class BICGMMScorer(MixtureScorer):
    """DPMI's formula on the Gaussian mixture of the lowest BIC (Eq. 71).

    Each size is fitted by EM from the optimal k-means clusters of the standardised values, with
    ``GaussianMixture``'s stopping rule and regularisation.

    Parameters
    ----------
    max_components : int, default=10
        The largest mixture tried, at most 100.
    statistic : {"dpmi", "count"}, default="dpmi"
        ``"count"`` is the number of components alone (K.6).
    weight_threshold : float, default=0.0
        A component counts above this weight.
    max_iterations : int, default=100
        EM iterations for each size.
    tol : float, default=1e-3
        EM stops when the mean log likelihood gains less.
    {shared}

    Examples
    --------
    >>> from skdpmi import BICGMMScorer
    >>> BICGMMScorer(statistic="count").score_samples([[0, 1, 2] * 50])
    array([3.])
    """

    _name = "bic_gmm"

    def __init__(
        self,
        *,
        max_components: int = 10,
        statistic: str = "dpmi",
        weight_threshold: float = 0.0,
        max_iterations: int = 100,
        tol: float = 1e-3,
        observations: str = "all",
        top_k: int | None = None,
        activity_threshold: float = 0.0,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        """Store the parameters of a score on the best mixture of up to ``max_components``.

        ``statistic`` is "dpmi", or "count" for the number of components that weigh more than
        ``weight_threshold``. ``max_iterations`` and ``tol`` stop EM. ``observations``, ``top_k``
        and ``activity_threshold`` choose which of a neuron's values are scored. The class describes
        every parameter.
        """
        super().__init__(
            observations=observations,
            top_k=top_k,
            activity_threshold=activity_threshold,
            n_jobs=n_jobs,
            verbose=verbose,
        )
        self.max_components = max_components
        self.statistic = statistic
        self.weight_threshold = weight_threshold
        self.max_iterations = max_iterations
        self.tol = tol

    def _check_parameters(self) -> None:
        """Raise a ValueError for the first parameter that is not valid."""
        super()._check_parameters()
        check_integer("max_components", self.max_components, 1, MAX_COMPONENTS)
        check_choice("statistic", self.statistic, ("dpmi", "count"))
        check_integer("max_iterations", self.max_iterations)
        check_real("tol", self.tol, 0, closed=True)

    def _fit_mixtures(self, values: Array) -> Mixtures:
        """Return the mixture of the lowest BIC for each row of ``values``."""
        return fit_bic(
            dense(values),
            max_components=int(self.max_components),
            max_iter=int(self.max_iterations),
            tol=float(self.tol),
        )

    def _score_mixtures(self, mixtures: Mixtures, active: np.ndarray) -> np.ndarray:
        """Return the number of ``active`` components, or DPMI's formula, as (n_neurons,).

        ``active`` is a mask, (n_neurons, max_components), of the components that count.
        """
        if self.statistic == "count":
            return active.sum(axis=1)
        return count_factor(active) * mixtures.separation(active)


@documented(shared=PARAMETERS)
class KMeansScorer(MixtureScorer):
    """DPMI's formula on a fixed number of k-means clusters, each taken as a Gaussian (F.1).

    In one dimension the optimal clusters can be found exactly, so there is no random start.

    Parameters
    ----------
    n_clusters : int, default=3
        At most 100. A neuron with fewer distinct values gets fewer.
    weight_threshold : float, default=0.0
        A cluster counts above this share of the observations.
    {shared}

    Examples
    --------
    >>> from skdpmi import KMeansScorer
    >>> KMeansScorer().score_samples([[0, 0.1, 5, 5.1, 9, 9.1]]).round(2)
    array([0.67])
    """

    _name = "kmeans"

    def __init__(
        self,
        *,
        n_clusters: int = 3,
        weight_threshold: float = 0.0,
        observations: str = "all",
        top_k: int | None = None,
        activity_threshold: float = 0.0,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        """Store the parameters of a score on ``n_clusters`` k-means clusters of each neuron.

        A cluster counts above the share ``weight_threshold`` of the observations. ``observations``,
        ``top_k`` and ``activity_threshold`` choose which of a neuron's values are scored. The class
        describes every parameter.
        """
        super().__init__(
            observations=observations,
            top_k=top_k,
            activity_threshold=activity_threshold,
            n_jobs=n_jobs,
            verbose=verbose,
        )
        self.n_clusters = n_clusters
        self.weight_threshold = weight_threshold

    def _check_parameters(self) -> None:
        """Raise a ValueError for the first parameter that is not valid."""
        super()._check_parameters()
        check_integer("n_clusters", self.n_clusters, 1, MAX_COMPONENTS)

    def _fit_mixtures(self, values: Array) -> Mixtures:
        """Return the optimal clusters of each row of ``values``, as Gaussians."""
        return fit_kmeans(dense(values), int(self.n_clusters))

    def _score_mixtures(self, mixtures: Mixtures, active: np.ndarray) -> np.ndarray:
        """Return DPMI's formula on the ``active`` components, as (n_neurons,).

        ``active`` is a mask, (n_neurons, max_components), of the components that count.
        """
        return count_factor(active) * mixtures.separation(active)
