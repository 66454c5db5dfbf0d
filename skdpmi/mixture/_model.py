"""What the numba and torch engines share: the prior, the M-step, and the constants.

Both engines describe a mixture by ``stats``, of shape (n_components, 3). A row holds one
component's sufficient statistics: its responsibilities summed against 1, x and x**2.
"""

import math
from typing import Generic, NamedTuple, Self, TypeVar

import numpy as np

from .._utils import Array

# One component's number in a kernel, or all of them in an array or a tensor.
Values = TypeVar("Values", float, np.ndarray)

# The columns of ``stats``.
COUNT = 0
SUM = 1
SQUARES = 2

LOG_2PI = math.log(2 * math.pi)
# The floor of a divisor that may be 0. Its reciprocal is still finite.
TINY = 1e-300

# The search by splits.

# Ways to split a component, as the (share, shift in deviations, variance ratio) of one child.
# The other child takes what is left of the statistics.
SPLITS = (
    (0.5, 0.8, 0.36),  # side by side: about the two halves of a Gaussian
    (0.5, 0.0, 0.3),  # a narrow child within a wide one
)
# Updates that each candidate split gets before the candidates are compared.
TRIAL_UPDATES = 6
# Rounds without a better bound after which the search stops.
PATIENCE = 2
# Nats by which a larger mixture must win, so that rounding never decides.
MIN_GAIN = 0.01
# A component that holds less than this many observations has died.
MIN_COUNT = 0.05

# Newton's steps. At no damping a step is Newton's, and at infinite damping it is a plain update.

# The damping of the first step.
FIRST_DAMPING = 0.1
# The damping stays between these, so that a few steps can bring it back from either end.
MIN_DAMPING = 1e-5
MAX_DAMPING = 1e3
# The damping's factor after a step that was accepted.
RELAX = 0.25
# The damping's factor after a step that failed.
TIGHTEN = 6.0
# Convergence is judged only on steps damped less than this; a damped step gains little anyway.
TRUSTED_DAMPING = 1e-3
# A step may lose this share of the tolerance, so that rounding does not hide an optimum.
ALLOWED_LOSS = 1e-3

# The sketch.

# The sketch's even bins span the values between these tails; they widen geometrically beyond.
TAIL_SHARE = 0.005
# When a batch is added to a sketch, its bins' unit is at least this share of the values' span.
LEAST_UNIT = 1 / 256
# A variance under this share of a bin's second moment is the rounding of its sums.
ROUNDING = 1e-10
# Likewise a variance under this, in a bin whose values were scaled to lie from 0 to 1.
SCALED_ROUNDING = 1e-14
# The bits of the float32 1.0. Less these, a float's bits are a piecewise linear logarithm of it.
BITS_OF_ONE = 0x3F800000


class Prior(NamedTuple):
    """The prior is on standardised values, in the terms of ``BayesianGaussianMixture``."""

    alpha: float = 5.0
    mean: float = 0.0
    mean_precision: float = 0.01
    degrees_of_freedom: float = 2.0
    variance: float = 2.0


class Posterior(NamedTuple, Generic[Values]):
    """A Normal-Gamma posterior describes a component, whose variance is ``scatter / nu``."""

    mean: Values
    beta: Values  # the weight of the mean, in observations
    nu: Values  # degrees of freedom: the weight of the variance, in observations
    scatter: Values  # the sum of squared deviations, with the prior's


def posterior(count: Values, total: Values, squares: Values, prior: Prior) -> Posterior[Values]:
    """Return the posterior of components with these sums of 1, x and x**2. This is the M-step.

    The sums are numbers, or arrays or tensors of one shape, which the result's fields have too.
    Those are the ``mean``, its weight ``beta``, the degrees of freedom ``nu``, and the ``scatter``,
    which over ``nu`` is the variance.
    """
    beta = prior.mean_precision + count
    mean = (prior.mean_precision * prior.mean + total) / beta
    scatter = prior.variance + squares + prior.mean_precision * prior.mean**2 - beta * mean**2
    nu = prior.degrees_of_freedom + count
    return Posterior(mean, beta, nu, scatter)


class Fits(NamedTuple):
    """A solver leaves here the best mixture that it found for each row."""

    stats: Array  # (n_rows, max_components, 3); an absent component is all 0
    objectives: Array  # (n_rows,): what the solver maximised, such as the evidence bound
    converged: Array  # (n_rows,)

    @classmethod
    def allocate(cls, n_rows: int, max_components: int) -> Self:
        """Return numpy arrays for a solver to fill. A row that it skips has no component."""
        return cls(
            stats=np.zeros((n_rows, max_components, 3)),
            objectives=np.zeros(n_rows),
            converged=np.ones(n_rows, bool),
        )

    def put(self, rows: Array, fits: "Fits") -> None:
        """Overwrite ``rows``, indices or a mask, with ``fits``, which has one entry for each."""
        self.stats[rows] = fits.stats
        self.objectives[rows] = fits.objectives
        self.converged[rows] = fits.converged
