"""Baselines that describe a histogram's shape without fitting a mixture."""

import numpy as np
from diptest import dipstat
from scipy import stats

from .._utils import check_choice, documented
from ..mixture import standardize_values
from ._base import PARAMETERS, HistogramScorer


def _standard(values: np.ndarray) -> np.ndarray:
    return standardize_values(values).points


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
        return stats.kurtosis(_standard(values), axis=1)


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
        return np.array([self._dimension(np.unique(row)) for row in values])

    @staticmethod
    def _dimension(points: np.ndarray) -> float:
        if len(points) < 3:
            return 0.0
        padded = np.pad(points, 2, constant_values=(-np.inf, np.inf))
        left, right = points - padded[1:-3], padded[3:-1] - points
        beyond = np.minimum(points - padded[:-4], padded[4:] - points)
        second = np.minimum(np.maximum(left, right), beyond)
        return 1 / np.mean(np.log(second) - np.log(np.minimum(left, right)))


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
        super().__init__(
            observations=observations,
            top_k=top_k,
            activity_threshold=activity_threshold,
            n_jobs=n_jobs,
            verbose=verbose,
        )
        self.method = method

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_choice("method", self.method, ("exact", "paper"))

    def _score(self, values: np.ndarray) -> np.ndarray:
        if self.method == "paper":
            return np.hypot(values.mean(axis=1), values.std(axis=1) - 1)
        # The i-th value faces the Gaussian between two quantiles: integrate |x - z| there.
        x = np.sort(_standard(values), axis=1)
        levels = np.linspace(0, 1, x.shape[1] + 1)
        edges = stats.norm.ppf(levels)
        density = stats.norm.pdf(edges)
        crossing = x.clip(edges[:-1], edges[1:])
        level_part = x * (2 * stats.norm.cdf(crossing) - levels[:-1] - levels[1:])
        return (level_part + 2 * stats.norm.pdf(crossing) - density[:-1] - density[1:]).sum(axis=1)
