"""Compression of sorted, weighted points to a fixed number: see ``Sketch`` for the method."""

import math

import numpy as np

from ..._utils import inlined, kernel
from .._model import SCALED_ROUNDING, TAIL_SHARE, TINY


@kernel
def compress_rows(
    points: np.ndarray,
    weights: np.ndarray,
    cumulative: np.ndarray,
    threshold: float,
    new_points: np.ndarray,
    new_weights: np.ndarray,
) -> None:
    """Compress the sorted rows of ``points`` into those of ``new_points`` and ``new_weights``.

    ``weights`` and their ``cumulative`` sums have the shape of ``points``, or one row for all. No
    bin reaches across ``threshold``. The new arrays have the shape (n_rows, size), and their unused
    points get weight 0.
    """
    for row in range(len(points)):
        weight_row = min(row, len(weights) - 1)
        _compress(
            x=points[row],
            w=weights[weight_row],
            cumulative=cumulative[weight_row],
            threshold=threshold,
            points=new_points[row],
            weights=new_weights[row],
        )


@kernel
def interleave_rows(
    left: np.ndarray,
    left_weights: np.ndarray,
    right: np.ndarray,
    right_weights: np.ndarray,
    points: np.ndarray,
    weights: np.ndarray,
) -> None:
    """Merge the sorted rows of ``left`` and ``right`` into ``points``, and carry their weights.

    ``points`` and ``weights`` are filled, and are as wide as both sides together.
    """
    n_left = left.shape[1]
    n_right = right.shape[1]
    for row in range(len(points)):
        at_left = 0
        at_right = 0
        for at in range(n_left + n_right):
            if at_right == n_right or (
                at_left < n_left and left[row, at_left] <= right[row, at_right]
            ):
                points[row, at] = left[row, at_left]
                weights[row, at] = left_weights[row, at_left]
                at_left += 1
            else:
                points[row, at] = right[row, at_right]
                weights[row, at] = right_weights[row, at_right]
                at_right += 1


@kernel
def quantile(x: np.ndarray, cumulative: np.ndarray, share: float) -> float:
    """Return the first of the sorted ``x`` whose ``cumulative`` weight reaches ``share`` of all."""
    target = share * cumulative[-1]
    low = 0
    size = len(x)
    while size > 1:
        half = size // 2
        # Without a branch, which the processor would guess wrong half of the time.
        low += half if cumulative[low + half - 1] < target else 0
        size -= half
    return x[low]


@inlined
def gauss_points(
    mean: float, second: float, third: float, rounding: float
) -> tuple[float, float, float]:
    """Return the lower and upper point that have these raw moments, and the lower one's share.

    ``mean``, ``second`` and ``third`` are the means of x, x**2 and x**3. The share is of the total
    weight. The points coincide if the variance is at most ``rounding``.
    """
    variance = second - mean**2
    is_spread = variance > rounding
    # Skew moves the points' midpoint by ``lean`` from the mean. Each lies ``reach`` from there.
    lean = (third - 3 * mean * variance - mean**3) / (2 * variance)
    reach = math.sqrt(lean**2 + variance)
    # Choosing among finished values lets a loop over bins vectorise.
    lower = mean + lean - reach
    upper = mean + lean + reach
    lower_share = (reach + lean) / (2 * reach)
    return (lower, upper, lower_share) if is_spread else (mean, mean, 1.0)


@kernel
def _compress(
    x: np.ndarray,
    w: np.ndarray,
    cumulative: np.ndarray,
    threshold: float,
    points: np.ndarray,
    weights: np.ndarray,
) -> None:
    """Compress one neuron's sorted ``x``, with the weights ``w``, into ``points`` and ``weights``.

    ``cumulative`` is the running sum of ``w``. The two outputs are filled in place, and their
    unused points get weight 0. It walks up ``x``, and ends each bin at the nearest of three edges:
    the next quantile, the next even step in asinh((x - median) / unit), and ``threshold``.
    """
    n_steps = len(points) // 4  # two kinds of edge, and two points to a bin
    centre = np.float64(quantile(x, cumulative, 0.5))
    unit = _asinh_unit(x, cumulative)
    start = math.asinh((x[0] - centre) / unit)
    stride = (math.asinh((x[-1] - centre) / unit) - start) / n_steps

    # sinh(t) is (exp(t) - 1 / exp(t)) / 2, so a step in t costs only a product.
    growth = math.exp(start)
    ratio = math.exp(stride)
    mass_edge = -math.inf
    position_edge = -math.inf
    mass_step = 0
    position_step = 0
    begin = 0
    n_used = 0
    while begin < len(x):
        while mass_edge < x[begin]:
            mass_step += 1
            mass_edge = math.inf
            if mass_step < n_steps:
                mass_edge = quantile(x, cumulative, mass_step / n_steps)
        while position_edge < x[begin]:
            position_step += 1
            growth *= ratio
            offset = unit * (growth - 1 / growth) / 2
            position_edge = centre + offset if position_step < n_steps else math.inf
        edge = min(mass_edge, position_edge)
        if threshold >= x[begin]:
            edge = min(edge, threshold)

        end = begin + 1
        while end < len(x) and x[end] <= edge:
            end += 1
        n_used = _append_bin(x[begin:end], w[begin:end], points, weights, n_used)
        begin = end

    last = points[n_used - 1] if n_used > 0 else x[-1]
    pad(points, weights, n_used, last)


@kernel
def pad(points: np.ndarray, weights: np.ndarray, n_used: int, last: float) -> None:
    """Put the points after the first ``n_used`` at ``last``, with weight 0, so that all ascend."""
    for i in range(n_used, len(points)):
        points[i] = last
        weights[i] = 0.0


@kernel
def _asinh_unit(x: np.ndarray, cumulative: np.ndarray) -> float:
    """Return the distance from the median of the sorted ``x`` at which bins begin to widen.

    That is a quarter of the span between the tails, or of the whole range if the tails meet.
    ``cumulative`` is the running sum of the weights of ``x``.
    """
    span: float = np.float64(quantile(x, cumulative, 1 - TAIL_SHARE))
    span -= quantile(x, cumulative, TAIL_SHARE)
    if span <= 0:
        span = np.float64(x[-1]) - x[0]
    return max(span / 4, TINY)


@kernel
def _append_bin(
    x: np.ndarray, w: np.ndarray, points: np.ndarray, weights: np.ndarray, n_used: int
) -> int:
    """Append the one or two points that have the moments 0 to 3 of the sorted bin ``x``, ``w``.

    They go after the first ``n_used`` of ``points`` and ``weights``. Returns the new ``n_used``.
    """
    first = np.float64(x[0])
    width = np.float64(x[-1]) - first
    # The moments are of the values scaled to lie from 0 to 1, where little cancels.
    scale = 1 / width if width > TINY else 0.0
    m0, m1, m2, m3 = 0.0, 0.0, 0.0, 0.0
    for i in range(len(x)):
        u = (x[i] - first) * scale
        m0 += w[i]
        m1 += w[i] * u
        m2 += w[i] * u * u
        m3 += w[i] * u * u * u
    if m0 == 0:
        return n_used

    lower, upper, lower_share = gauss_points(m1 / m0, m2 / m0, m3 / m0, SCALED_ROUNDING)
    # Rounding may not move a point out of its bin.
    points[n_used] = min(first + max(lower, 0.0) * width, x[-1])
    weights[n_used] = m0 * lower_share
    if lower == upper:
        return n_used + 1
    points[n_used + 1] = min(first + upper * width, x[-1])
    weights[n_used + 1] = m0 - weights[n_used]
    return n_used + 2
