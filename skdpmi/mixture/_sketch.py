"""A histogram of each neuron that is small, mergeable and exact in its low moments."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from .._utils import Array, is_tensor, like, namespace, to_numpy
from ._kernels import compress, update
from ._model import TAIL_SHARE

# Points in a sketch. The search takes at most one block of the E-step, which is as many.
SIZE = 256
# A value is a far outlier beyond a gap this many times the span of the values on its inner side.
OUTLIER_GAP = 5.0
# Among this many values or fewer, none is called an outlier.
FEW_VALUES = 10


class Histograms(NamedTuple):
    """Each neuron has even bins from its ``low`` to its ``high``."""

    counts: np.ndarray  # (n_neurons, n_bins)
    low: np.ndarray  # (n_neurons,)
    high: np.ndarray  # (n_neurons,)


@dataclass(frozen=True)
class Sketch:
    """Weighted points stand for each neuron's values.

    The values are cut into bins: half of the edges at even quantiles, half evenly spaced in
    asinh of the distance from the median, and one at ``threshold``. So a sharp peak and a long
    tail are both resolved, and a massive value takes few bins. Each bin is kept as the two points
    of its Gauss quadrature rule, which have its exact count, mean, variance and skew. Merging
    bins the points again, so the edges follow the data as it changes.

    The arrays are numpy's or torch's, and stay where they are. Each row of ``points`` ascends;
    unused points have weight 0.
    """

    points: Array  # (n_neurons, size)
    weights: Array  # (n_neurons, size): the number of observations that each point stands for
    threshold: float = 0.0  # an observation above this is active

    @classmethod
    def of(cls, values: Array, *, threshold: float = 0.0) -> "Sketch":
        """Return the sketch of finite ``values`` of shape (n_neurons, n_observations).

        It has ``SIZE`` weighted points for each neuron. An observation above ``threshold`` is
        active, and no point stands for both active and inactive ones.
        """
        if is_tensor(values):
            ordered = values.sort(dim=1).values.double()
        else:
            ordered = np.array(values, np.result_type(values.dtype, np.float32), order="C")
            ordered.sort(axis=1)
        # One row of weights serves all neurons, which only ``compress`` allows.
        ones = like(np.ones((1, ordered.shape[1])), ordered)
        return cls(ordered, ones, float(threshold)).compress(SIZE)

    def compress(self, size: int) -> "Sketch":
        """Return a sketch of the same values in ``size`` points, a multiple of 4."""
        if is_tensor(self.points):
            from ._torch.compress import compress_rows

            points, weights = compress_rows(self.points, self.weights, self.threshold, size)
        else:
            points, weights = np.empty((2, len(self.points), size))
            compress.compress_rows(
                points=self.points,
                weights=self.weights,
                cumulative=self.weights.cumsum(axis=1),
                threshold=self.threshold,
                new_points=points,
                new_weights=weights,
            )
        return Sketch(points, weights, self.threshold)

    def merge(self, other: "Sketch") -> "Sketch":
        """Return the sketch of both sketches' observations, which are of the same neurons."""
        if is_tensor(self.points):
            torch = namespace(self.points)
            points, order = torch.cat([self.points, other.points], 1).sort(dim=1, stable=True)
            weights = torch.cat([self.weights, other.weights], 1).gather(1, order)
        else:
            size = self.points.shape[1] + other.points.shape[1]
            points, weights = np.empty((2, len(self.points), size))
            compress.interleave_rows(
                left=self.points,
                left_weights=self.weights,
                right=other.points,
                right_weights=other.weights,
                points=points,
                weights=weights,
            )
        return Sketch(points, weights, self.threshold).compress(SIZE)

    def update(self, batch: Array, first_column: int = 0) -> "Sketch":
        """Return the sketch with further finite observations, one in each row of ``batch``.

        Its columns from ``first_column`` on are this sketch's neurons, and the result lies on its
        device. Sorting a batch would cost more than all else in a profile. So the bins are spaced
        evenly in about the asinh of the distance from the median so far, and the old points and the
        new values are added up in them.
        """
        n_neurons = len(self.points)
        if is_tensor(batch):
            from ._torch.compress import update_rows

            values = batch[:, first_column : first_column + n_neurons].T
            points, weights = like(self.points, batch), like(self.weights, batch)
            points, weights = update_rows(points, weights, values, self.threshold, SIZE)
        else:
            points, weights = np.empty((2, n_neurons, SIZE))
            update.update_rows(
                batch=batch,
                first_column=first_column,
                threshold=self.threshold,
                points=self.points,
                weights=self.weights,
                scratch=update.UpdateScratch.allocate(n_neurons, n_bins=SIZE // 2),
                new_points=points,
                new_weights=weights,
            )
        return Sketch(points, weights, self.threshold)

    def __getitem__(self, rows: slice | Array) -> "Sketch":
        """Return the sketch of the neurons in ``rows``: a slice, indices or a mask."""
        return Sketch(self.points[rows], self.weights[rows], self.threshold)

    def in_float64(self) -> "Sketch":
        """Return the sketch as the solvers need it, on the host. A stored one is in float32."""
        points = np.asarray(to_numpy(self.points), np.float64)
        weights = np.asarray(to_numpy(self.weights), np.float64)
        return Sketch(points, weights, self.threshold)

    def counts(self) -> np.ndarray:
        """Return each neuron's number of observations, as integers of shape (n_neurons,)."""
        return np.rint(to_numpy(self.weights.sum(1))).astype(np.int64)

    def active(self) -> "Sketch":
        """Return the sketch of the observations above ``threshold``."""
        return self._restrict(self.points > self.threshold)

    def without_outliers(self) -> "Sketch":
        """Return the sketch without far outliers, whose variance would flatten everything else.

        They lie among the outer 0.5% (or are the one outermost value), beyond a gap of over five
        times the span from the gap to the opposite 0.5% quantile. A sparse neuron's firings are
        too many, or too continuous, to qualify. All is kept if both quantiles are equal, or
        of ten values or fewer.
        """
        xp = namespace(self.points)
        points = self.points
        lowest = points[:, :1]
        highest = points[:, -1:]

        cumulative = self.weights.cumsum(1)
        total = cumulative[:, -1:]
        # The half keeps rounding in the weights from deciding whether a whole value counts.
        tail_weight = xp.floor(total * TAIL_SHARE + 1e-6).clip(min=1) + 0.5
        in_lower_tail = cumulative < tail_weight
        in_upper_tail = total - cumulative + self.weights < tail_weight
        low_quantile = xp.amin(xp.where(in_lower_tail, highest, points), 1)[:, None]
        high_quantile = xp.amax(xp.where(in_upper_tail, lowest, points), 1)[:, None]

        # A gap lies between each pair of neighbours. The innermost wide gap of a tail cuts it.
        below = points[:, :-1]
        above = points[:, 1:]
        max_span = (above - below) / OUTLIER_GAP
        cuts_top = in_upper_tail[:, 1:] & (max_span > below - low_quantile)
        cuts_bottom = in_lower_tail[:, :-1] & (max_span > high_quantile - above)
        may_cut = (high_quantile > low_quantile) & (total > FEW_VALUES)
        ceiling = xp.amin(xp.where(may_cut & cuts_top, below, highest), 1)[:, None]
        floor = xp.amax(xp.where(may_cut & cuts_bottom, above, lowest), 1)[:, None]
        return self._restrict((points >= floor) & (points <= ceiling))

    def histograms(self, n_bins: int) -> Histograms:
        """Return each neuron's counts in ``n_bins`` even bins, without far outliers.

        ``counts`` has the shape (n_neurons, n_bins), and may be fractional. ``low`` and ``high``,
        each (n_neurons,), are the outer edges of the bins.
        """
        kept = self.in_float64().without_outliers()
        lowest = kept.points[:, 0]
        highest = kept.points[:, -1]
        half_bin = (highest - lowest) / n_bins / 2
        margin_of_constant = np.maximum(abs(lowest), 1) / 2
        margin = np.where(highest > lowest, half_bin, margin_of_constant)
        low = lowest - margin
        high = highest + margin

        positions = (kept.points - low[:, None]) / (high - low)[:, None] * n_bins
        return Histograms(_spread_over_bins(positions, kept.weights, n_bins), low, high)

    def _restrict(self, keep: Array) -> "Sketch":
        """Return the sketch of the points where ``keep``, of shape (n_neurons, size), is true."""
        xp = namespace(self.points)
        # The other points move in to the kept ones, so that each row's ends are still its range.
        low = xp.amin(xp.where(keep, self.points, self.points[:, -1:]), 1)[:, None]
        high = xp.amax(xp.where(keep, self.points, low), 1)[:, None]
        weights = xp.where(keep, self.weights, 0.0)
        return replace(self, points=self.points.clip(low, high), weights=weights)


def _spread_over_bins(positions: np.ndarray, weights: np.ndarray, n_bins: int) -> np.ndarray:
    """Return the weight in each bin, as (n_neurons, n_bins).

    ``positions`` ascend, and are in bins from 0 to ``n_bins``. Like ``weights``, they have the
    shape (n_neurons, n_points).
    """
    # A point spreads towards its neighbours, or the sketch's bins would show as ripples.
    reach = np.pad(np.diff(positions) / 2, [(0, 0), (1, 1)]).clip(max=0.5)
    starts = positions - reach[:, :-1]
    stops = positions + reach[:, 1:]
    cumulative = weights.cumsum(axis=1)

    edges = np.arange(n_bins + 1)
    up_to_edges = np.empty((len(positions), n_bins + 1))
    # The cumulative weight rises in a straight line from each point's start to its stop.
    knots = np.stack([starts, stops], -1)
    levels = np.stack([cumulative - weights, cumulative], -1)
    for row in range(len(positions)):
        up_to_edges[row] = np.interp(edges, knots[row].ravel(), levels[row].ravel())
    return np.diff(up_to_edges).clip(min=0)
