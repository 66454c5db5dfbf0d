"""DPMI, its two factors, and the other scores on the same mixture."""

import numpy as np
from scipy.special import entr

from ..._utils import documented
from ...mixture import Mixtures
from .._base import PARAMETERS
from ._dirichlet_base import DIRICHLET_PARAMETERS, DirichletScorer
from ._mixture_base import count_factor


@documented(mixture=DIRICHLET_PARAMETERS, shared=PARAMETERS)
class DPMIScorer(DirichletScorer):
    """The Dirichlet-process polysemanticity index: many activation levels, far apart.

    ``(K - 1) / K`` for ``K`` active components, times their mean pairwise Jensen-Shannon
    divergence in bits (Eq. 5). It lies in [0, 1), and is 0 for a Gaussian neuron. It sees only
    a neuron's histogram; :class:`ConceptScorer` looks at which inputs fire.

    Parameters
    ----------
    {mixture}
    {shared}

    Examples
    --------
    >>> import numpy as np
    >>> from skdpmi import DPMIScorer
    >>> X = np.random.default_rng(0).normal(size=(2, 1000))
    >>> X[1, :500] += 10
    >>> DPMIScorer().describe(X).round(2)
            dpmi  n_components  separation flags
    neuron
    0        0.0             1         0.0
    1        0.5             2         1.0
    """

    _name = "dpmi"

    def _score_mixtures(self, mixtures: Mixtures, active: np.ndarray) -> np.ndarray:
        """Return the product of the count factor and the separation, as (n_neurons,).

        ``active`` is a mask, (n_neurons, max_components), of the components that count.
        """
        return count_factor(active) * self._separation(mixtures, active)


@documented(mixture=DIRICHLET_PARAMETERS, shared=PARAMETERS)
class ComponentCountScorer(DirichletScorer):
    """DPMI's first factor: ``(K - 1) / K`` for ``K`` active components.

    Parameters
    ----------
    {mixture}
    {shared}

    Examples
    --------
    >>> from skdpmi import ComponentCountScorer
    >>> ComponentCountScorer().score_samples([[0, 1, 2, 3] * 500])
    array([0.75])
    """

    _name = "component_count"

    def _score_mixtures(self, mixtures: Mixtures, active: np.ndarray) -> np.ndarray:
        """Return (K - 1) / K for each neuron's K ``active`` components, as (n_neurons,).

        ``active`` is a mask, (n_neurons, max_components), of the components that count.
        """
        return count_factor(active)


@documented(mixture=DIRICHLET_PARAMETERS, shared=PARAMETERS)
class SeparationScorer(DirichletScorer):
    """DPMI's second factor: the active components' mean pairwise divergence, in [0, 1].

    Parameters
    ----------
    {mixture}
    {shared}

    Examples
    --------
    >>> from skdpmi import SeparationScorer
    >>> SeparationScorer().score_samples([[0, 1] * 500]).round(2)
    array([1.])
    """

    _name = "separation"

    def _score_mixtures(self, mixtures: Mixtures, active: np.ndarray) -> np.ndarray:
        """Return the mean divergence between ``active`` components, as (n_neurons,).

        ``active`` is a mask, (n_neurons, max_components), of the components that count.
        """
        return self._separation(mixtures, active)


@documented(mixture=DIRICHLET_PARAMETERS, shared=PARAMETERS)
class CPEScorer(DirichletScorer):
    """Entropy of the active components' weights, as a share of its maximum (Eq. 66).

    The weights are renormalised first, which keeps the score in [0, 1]. One component scores 0.

    Parameters
    ----------
    {mixture}
    {shared}

    Examples
    --------
    >>> from skdpmi import CPEScorer
    >>> CPEScorer().score_samples([[0, 1, 0, 1] * 500, [0, 0, 0, 1] * 500]).round(2)
    array([1.  , 0.81])
    """

    _name = "cpe"

    def _score_mixtures(self, mixtures: Mixtures, active: np.ndarray) -> np.ndarray:
        """Return the ``active`` weights' entropy over its maximum, as (n_neurons,).

        ``active`` is a mask, (n_neurons, max_components), of the components that count.
        """
        weights = np.where(active, mixtures.weights, 0.0)
        shares = weights / weights.sum(axis=1, keepdims=True)
        entropy = entr(shares).sum(axis=1)
        # One component has entropy 0, and must not be divided by log 1.
        max_entropy = np.log(active.sum(axis=1).clip(min=2))
        return entropy / max_entropy


@documented(mixture=DIRICHLET_PARAMETERS, shared=PARAMETERS)
class VarianceRatioScorer(DirichletScorer):
    """The share of a neuron's variance that lies between its components (Eq. 90), in [0, 1].

    Parameters
    ----------
    {mixture}
    {shared}

    Examples
    --------
    >>> from skdpmi import VarianceRatioScorer
    >>> VarianceRatioScorer().score_samples([[0, 1] * 5000]).round(2)
    array([1.])
    """

    _name = "variance_ratio"

    def _score_mixtures(self, mixtures: Mixtures, active: np.ndarray) -> np.ndarray:
        """Return 1 less the variance within all components, active or not, as (n_neurons,).

        ``mixtures`` are on the standardised scale. The mask ``active`` is not used.
        """
        within = (mixtures.weights * mixtures.deviations**2).sum(axis=1)
        # The total variance is 1. The prior can widen the components beyond it.
        return (1 - within).clip(min=0)
