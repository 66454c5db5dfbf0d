"""Baselines that describe a histogram's shape without fitting a mixture."""

import numpy as np
from diptest import dipstat
from scipy import stats

from ..._utils import check_choice, documented
from ...mixture import standardize_values
from .._base import PARAMETERS, HistogramScorer


@documented(shared=PARAMETERS)
class DipScorer(HistogramScorer):
    """Hartigan's dip statistic (Eq. 88): higher is further from every unimodal distribution.

    Tied values count as modes. For a test that allows for ties, see :func:`mixture_test`.

    Parameters
    ----------
    {shared}

    Examples
    --------
    >>> from skdpmi import DipScorer
    >>> DipScorer().score_samples([[0, 1] * 50])
    array([0.25])
    """

    _name = "dip"

    def _score(self, values: np.ndarray) -> np.ndarray:
        """Return the dip of each row of ``values``, as (n_neurons,)."""
        return np.array([dipstat(row, sort_x=False) for row in np.sort(values, axis=1)])


@documented(shared=PARAMETERS)
class KurtosisScorer(HistogramScorer):
    """Excess kurtosis: positive for a heavy tail, negative for two equal modes.

    Parameters
    ----------
    {shared}

    Examples
    --------
    >>> from skdpmi import KurtosisScorer
    >>> KurtosisScorer().score_samples([[0, 1] * 50])
    array([-2.])
    """

    _name = "kurtosis"

    def _score(self, values: np.ndarray) -> np.ndarray:
        """Return the excess kurtosis of each row of ``values``, as (n_neurons,)."""
        # Standardised, the fourth powers cannot overflow.
        return stats.kurtosis(standardize_values(values).points, axis=1)


@documented(shared=PARAMETERS)
class TwoNNScorer(HistogramScorer):
    """The TwoNN intrinsic dimension of a neuron's distinct values: ``1 / mean(log(r2 / r1))``.

    Eq. 69 has a stray minus sign. Any continuous neuron gets about 1, so this is mostly noise.
    With fewer than three distinct values, the score is 0.

    Parameters
    ----------
    {shared}

    Examples
    --------
    >>> import numpy as np
    >>> from skdpmi import TwoNNScorer
    >>> TwoNNScorer().score_samples(np.random.default_rng(0).normal(size=(1, 5000))).round(1)
    array([1.])
    """

    _name = "twonn"

    def _score(self, values: np.ndarray) -> np.ndarray:
        """Return the dimension of each row of ``values``, as (n_neurons,)."""
        return np.array([_twonn_dimension(np.unique(row)) for row in values])


def _twonn_dimension(points: np.ndarray) -> float:
    """Return the TwoNN dimension of sorted, distinct ``points``; 0 for fewer than three."""
    if len(points) < 3:
        return 0.0
    # The points at the ends get neighbours that are infinitely far away.
    padded = np.pad(points, 2, constant_values=(-np.inf, np.inf))
    to_left = points - padded[1:-3]
    to_right = padded[3:-1] - points
    to_next_but_one = np.minimum(points - padded[:-4], padded[4:] - points)
    nearest = np.minimum(to_left, to_right)
    second_nearest = np.minimum(np.maximum(to_left, to_right), to_next_but_one)
    return 1 / np.mean(np.log(second_nearest) - np.log(nearest))


@documented(shared=PARAMETERS)
class W1Scorer(HistogramScorer):
    """Wasserstein-1 distance from the standardised values to N(0, 1): higher is less Gaussian.

    Parameters
    ----------
    method : {"exact", "paper"}, default="exact"
        ``"paper"`` is Eq. 89, ``hypot(mean, deviation - 1)`` of the raw values, which ignores the
        distribution's shape.
    {shared}

    Examples
    --------
    >>> from skdpmi import W1Scorer
    >>> W1Scorer().score_samples([[0, 1] * 50]).round(3)
    array([0.535])
    """

    _name = "w1"

    def __init__(
        self,
        *,
        method: str = "exact",
        observations: str = "all",
        top_k: int | None = None,
        activity_threshold: float = 0.0,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        """Store the parameters. ``method`` is "exact", or "paper" for the paper's Eq. 89.

        ``observations``, ``top_k`` and ``activity_threshold`` choose which of a neuron's values are
        scored. The class describes every parameter.
        """
        super().__init__(
            observations=observations,
            top_k=top_k,
            activity_threshold=activity_threshold,
            n_jobs=n_jobs,
            verbose=verbose,
        )
        self.method = method

    def _check_parameters(self) -> None:
        """Raise a ValueError for the first parameter that is not valid."""
        super()._check_parameters()
        check_choice("method", self.method, ("exact", "paper"))

    def _score(self, values: np.ndarray) -> np.ndarray:
        """Return the distance of each row of ``values`` from N(0, 1), as (n_neurons,)."""
        if self.method == "paper":
            return np.hypot(values.mean(axis=1), values.std(axis=1) - 1)
        ordered = np.sort(standardize_values(values).points, axis=1)
        return _distance_to_gaussian(ordered)


def _distance_to_gaussian(x: np.ndarray) -> np.ndarray:
    """Return the Wasserstein-1 distance of each sorted row of ``x`` to N(0, 1), as (n_rows,).

    The i-th value faces the Gaussian between two quantiles a and b. With c as x clipped to them,
    |x - z| integrates there to x (2 cdf(c) - cdf(a) - cdf(b)) + 2 pdf(c) - pdf(a) - pdf(b).
    """
    levels = np.linspace(0, 1, x.shape[1] + 1)
    quantiles = stats.norm.ppf(levels)
    densities = stats.norm.pdf(quantiles)
    crossing = x.clip(quantiles[:-1], quantiles[1:])
    level_part = x * (2 * stats.norm.cdf(crossing) - levels[:-1] - levels[1:])
    integrals = level_part + 2 * stats.norm.pdf(crossing) - densities[:-1] - densities[1:]
    return integrals.sum(axis=1)
