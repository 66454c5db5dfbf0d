"""A histogram of each neuron that is small, mergeable and exact in its low moments."""

from dataclasses import dataclass, replace

import numpy as np

from .._utils import Array, is_tensor, like, namespace, to_numpy
from ._kernels import compress as kernels
from ._kernels import update
from ._model import TAIL_SHARE

SIZE = 256
STRIP = 64  # neurons that an update works on at once
# A value is a far outlier beyond a gap this many times the span of the values on its inner side.
OUTLIER_GAP = 5.0


@dataclass(frozen=True)
class Sketch:
    """Weighted points that stand for each neuron's values.

    The values are cut into bins: half of the edges at even quantiles, half evenly spaced in
    asinh of the distance from the median, and one at ``threshold``. So a sharp peak and a long
    tail are both resolved, and a massive value takes few bins. Each bin is kept as the two points
    of its Gauss quadrature rule, which have its exact count, mean, variance and skew. Merging
    bins the points again, so the edges follow the data as it changes.

    The arrays are numpy's or torch's, and stay where they are. Each row of ``points`` ascends;
    unused points have weight 0.
    """

    points: Array  # (n_neurons, size)
    weights: Array  # (n_neurons, size)
    threshold: float = 0.0

    @classmethod
    def of(cls, values: Array, *, threshold: float = 0.0) -> "Sketch":
        """Sketch finite ``values`` of shape (n_neurons, n_observations)."""
        if is_tensor(values):
            return cls.of_ordered(values.sort(dim=1).values, threshold)
        ordered = np.array(values, np.result_type(values.dtype, np.float32), order="C")
        ordered.sort(axis=1)
        return cls.of_ordered(ordered, threshold)

    @classmethod
    def of_ordered(cls, ordered: Array, threshold: float) -> "Sketch":
        """Sketch rows that already ascend."""
        ones = like(np.ones((1, ordered.shape[1])), ordered)
        points = ordered.double() if is_tensor(ordered) else ordered
        return cls(points, ones, float(threshold)).compress(SIZE)

    def compress(self, size: int) -> "Sketch":
        """The same values in ``size`` points, a multiple of 4."""
        if is_tensor(self.points):
            from ._torch.compress import compress_rows

            return Sketch(
                *compress_rows(self.points, self.weights, self.threshold, size), self.threshold
            )
        points, weights = np.empty((2, len(self.points), size))
        cumulative = self.weights.cumsum(axis=1)
        kernels.compress_rows(
            self.points, self.weights, cumulative, self.threshold, points, weights
        )
        return Sketch(points, weights, self.threshold)

    def merge(self, other: "Sketch") -> "Sketch":
        """The sketch of both sketches' observations."""
        if is_tensor(self.points):
            torch = namespace(self.points)
            points, order = torch.cat([self.points, other.points], 1).sort(dim=1, stable=True)
            weights = torch.cat([self.weights, other.weights], 1).gather(1, order)
        else:
            size = self.points.shape[1] + other.points.shape[1]
            points, weights = np.empty((2, len(self.points), size))
            kernels.interleave_rows(
                self.points, self.weights, other.points, other.weights, points, weights
            )
        return Sketch(points, weights, self.threshold).compress(SIZE)

    def update(self, batch: Array, first_column: int = 0) -> "Sketch":
        """The sketch with further finite observations, in the rows of ``batch``.

        Its columns from ``first_column`` on are this sketch's neurons. Sorting a batch would cost
        more than all else in a profile. So the bins are spaced evenly in about the asinh of the
        distance from the median so far, and the old points and the new values are added up in them.
        """
        if is_tensor(batch):
            from ._torch.compress import update_rows

            values = batch[:, first_column : first_column + len(self.points)].T
            found = update_rows(self.points, self.weights, values, self.threshold, SIZE)
            return Sketch(*found, self.threshold)
        points, weights = np.empty((2, len(self.points), SIZE))
        scratch = (
            np.empty((update.N_SETTINGS, len(self.points))),
            np.empty((STRIP, SIZE // 2 + update.SPARE_BINS, 4)),
            np.empty(STRIP),
            np.empty(STRIP, np.int32),
        )
        old = self.threshold, self.points, self.weights
        update.update_rows(batch, first_column, *old, *scratch, points, weights)
        return Sketch(points, weights, self.threshold)

    def __getitem__(self, rows: slice | np.ndarray) -> "Sketch":
        return Sketch(self.points[rows], self.weights[rows], self.threshold)

    def in_float64(self) -> "Sketch":
        """As the solvers need it, on the host. A stored sketch is in float32."""
        points, weights = (np.asarray(to_numpy(a), np.float64) for a in (self.points, self.weights))
        return Sketch(points, weights, self.threshold)

    def counts(self) -> np.ndarray:
        """Each neuron's number of observations."""
        return np.rint(to_numpy(self.weights.sum(1))).astype(np.int64)

    def active(self) -> "Sketch":
        """The observations above ``threshold``."""
        return self._restrict(self.points > self.threshold)

    def without_outliers(self) -> "Sketch":
        """Set aside far outliers, whose variance would flatten everything else.

        They lie among the outer 0.5% (or are the one outermost value), beyond a gap of over five
        times the span from the gap to the opposite 0.5% quantile. A sparse neuron's firings are
        too many, or too continuous, to qualify. All is kept if both quantiles are equal, or
        of ten values or fewer.
        """
        xp, x = namespace(self.points), self.points
        up_to = self.weights.cumsum(1)
        total = up_to[:, -1:]
        # The half keeps rounding in the weights from deciding whether a whole value counts.
        allowance = xp.floor(total * TAIL_SHARE + 1e-6).clip(min=1) + 0.5
        lower_tail, upper_tail = up_to < allowance, total - up_to + self.weights < allowance
        low = xp.amin(xp.where(lower_tail, x[:, -1:], x), 1)[:, None]
        high = xp.amax(xp.where(upper_tail, x[:, :1], x), 1)[:, None]
        inner, outer = x[:, :-1], x[:, 1:]
        gap = (outer - inner) / OUTLIER_GAP
        ceiling = xp.where(upper_tail[:, 1:] & (gap > inner - low), inner, x[:, -1:])
        floor = xp.where(lower_tail[:, :-1] & (gap > high - outer), outer, x[:, :1])
        spread = (high > low) & (total > 10)
        ceiling = xp.where(spread, xp.amin(ceiling, 1)[:, None], x[:, -1:])
        floor = xp.where(spread, xp.amax(floor, 1)[:, None], x[:, :1])
        return self._restrict((x >= floor) & (x <= ceiling))

    def histograms(self, n_bins: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Counts in even bins, with each row's lowest and highest edge; without far outliers."""
        kept = self.in_float64().without_outliers()
        low, high = kept.points[:, 0], kept.points[:, -1]
        margin = np.where(high > low, (high - low) / n_bins / 2, np.maximum(abs(low), 1) / 2)
        low, high = low - margin, high + margin
        x = (kept.points - low[:, None]) / (high - low)[:, None] * n_bins
        # A point spreads towards its neighbours, or the sketch's own bins would show as ripples.
        reach = np.pad(np.diff(x) / 2, [(0, 0), (1, 1)]).clip(max=0.5)
        knots = np.stack([x - reach[:, :-1], x + reach[:, 1:]], -1).reshape(len(x), -1)
        up_to = kept.weights.cumsum(1)
        levels = np.stack([up_to - kept.weights, up_to], -1).reshape(len(x), -1)
        edges = np.arange(n_bins + 1)
        counts = np.diff([np.interp(edges, *row) for row in zip(knots, levels)])
        return counts.clip(min=0), low, high

    def _restrict(self, keep: Array) -> "Sketch":
        xp, x = namespace(self.points), self.points
        low = xp.amin(xp.where(keep, x, x[:, -1:]), 1)[:, None]
        high = xp.amax(xp.where(keep, x, low), 1)[:, None]
        return replace(self, points=x.clip(low, high), weights=self.weights * keep)


def standardize(points: Array, weights: Array) -> tuple[Array, Array, Array]:
    """Return weighted points at mean 0 and variance 1, with each row's mean and deviation.

    A constant row becomes zeros and has deviation 0.
    """
    xp = namespace(points)
    lowest = xp.amin(points, 1)[:, None]
    span = xp.amax(points, 1)[:, None] - lowest
    unit = (points - lowest) / xp.where(span > 0, span, 1.0)  # squares can no longer overflow
    shares = weights / weights.sum(1)[:, None].clip(min=1e-300)
    mean = (shares * unit).sum(1)[:, None]
    deviation = xp.sqrt((shares * (unit - mean) ** 2).sum(1))[:, None]
    standard = (unit - mean) / xp.where(deviation > 0, deviation, 1.0)
    return standard, (lowest + mean * span)[:, 0], (deviation * span)[:, 0]
