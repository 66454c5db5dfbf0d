"""Compression of sorted, weighted points to a fixed number: see ``Sketch`` for the method."""

import math

import numpy as np

from ..._utils import kernel
from .._model import TAIL_SHARE


@kernel
def quantile(x: np.ndarray, cumulative: np.ndarray, share: float) -> float:
    """The first point at which the cumulative weight reaches ``share`` of the whole."""
    target, low, size = share * cumulative[-1], 0, len(x)
    while size > 1:
        half = size // 2
        low += half if cumulative[low + half - 1] < target else 0
        size -= half
    return x[low]


@kernel
def gauss_points(
    mean: float, second: float, third: float, rounding: float
) -> tuple[float, float, float]:
    """Two points with these raw moments, and the lower one's share of the weight.

    They coincide if the variance is within ``rounding``.
    """
    variance = second - mean**2
    if variance <= rounding:
        return mean, mean, 1.0
    lean = (third - 3 * mean * variance - mean**3) / (2 * variance)
    reach = math.sqrt(lean**2 + variance)
    return mean + lean - reach, mean + lean + reach, (reach + lean) / (2 * reach)


@kernel
def _two_point_rule(
    x: np.ndarray, w: np.ndarray, points: np.ndarray, weights: np.ndarray, used: int
) -> int:
    """Append the one or two points that have the moments 0 to 3 of the bin ``x``."""
    first, width = np.float64(x[0]), np.float64(x[-1]) - np.float64(x[0])
    scale = 1 / width if width > 1e-300 else 0.0
    m0, m1, m2, m3 = 0.0, 0.0, 0.0, 0.0
    for i in range(len(x)):
        u = (x[i] - first) * scale
        m0 += w[i]
        m1 += w[i] * u
        m2 += w[i] * u * u
        m3 += w[i] * u * u * u
    if m0 == 0:
        return used
    lower, upper, lower_share = gauss_points(m1 / m0, m2 / m0, m3 / m0, 1e-14)
    points[used] = min(first + max(lower, 0.0) * width, x[-1])
    weights[used] = m0 * lower_share
    if lower == upper:
        return used + 1
    points[used + 1] = min(first + upper * width, x[-1])
    weights[used + 1] = m0 - weights[used]
    return used + 2


@kernel
def _compress(
    x: np.ndarray,
    w: np.ndarray,
    cumulative: np.ndarray,
    threshold: float,
    points: np.ndarray,
    weights: np.ndarray,
) -> None:
    steps = len(points) // 4  # two kinds of edge, and two points to a bin
    centre, lowest, highest = np.float64(quantile(x, cumulative, 0.5)), x[0], x[-1]
    unit: float = np.float64(quantile(x, cumulative, 1 - TAIL_SHARE))
    unit -= quantile(x, cumulative, TAIL_SHARE)
    unit = max((unit if unit > 0 else np.float64(highest) - lowest) / 4, 1e-300)
    start = math.asinh((lowest - centre) / unit)
    stride = (math.asinh((highest - centre) / unit) - start) / steps

    growth, ratio = math.exp(start), math.exp(stride)
    by_mass, by_position = -math.inf, -math.inf
    mass_step, position_step, begin, used = 0, 0, 0, 0
    while begin < len(x):
        while by_mass < x[begin]:
            mass_step += 1
            by_mass = quantile(x, cumulative, mass_step / steps) if mass_step < steps else math.inf
        while by_position < x[begin]:
            position_step += 1
            growth *= ratio
            offset = unit * (growth - 1 / growth) / 2
            by_position = centre + offset if position_step < steps else math.inf
        edge = min(by_mass, by_position, threshold if threshold >= x[begin] else math.inf)
        end = begin + 1
        while end < len(x) and x[end] <= edge:
            end += 1
        used = _two_point_rule(x[begin:end], w[begin:end], points, weights, used)
        begin = end
    for i in range(used, len(points)):
        points[i], weights[i] = points[used - 1] if used else highest, 0.0


@kernel
def compress_rows(
    values: np.ndarray,
    value_weights: np.ndarray,
    cumulative: np.ndarray,
    threshold: float,
    points: np.ndarray,
    weights: np.ndarray,
) -> None:
    """Compress sorted rows. The weights, and their cumulative sums, may be one row for all."""
    for row in range(len(values)):
        own = min(row, len(value_weights) - 1)
        _compress(
            values[row], value_weights[own], cumulative[own], threshold, points[row], weights[row]
        )


@kernel
def interleave_rows(
    left: np.ndarray,
    left_weights: np.ndarray,
    right: np.ndarray,
    right_weights: np.ndarray,
    values: np.ndarray,
    weights: np.ndarray,
) -> None:
    """Merge two sets of sorted rows, with their weights."""
    for row in range(len(values)):
        i, j = 0, 0
        for out in range(values.shape[1]):
            if j == right.shape[1] or (i < left.shape[1] and left[row, i] <= right[row, j]):
                values[row, out], weights[row, out] = left[row, i], left_weights[row, i]
                i += 1
            else:
                values[row, out], weights[row, out] = right[row, j], right_weights[row, j]
                j += 1
