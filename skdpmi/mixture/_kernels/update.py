"""Add a batch to sketches as it lies, without sorting it: see ``Sketch.update`` for the method."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from ..._utils import inlined, kernel
from .._model import LEAST_UNIT, ROUNDING, TAIL_SHARE
from .compress import gauss_points, quantile

if TYPE_CHECKING:
    from numba.core.base import BaseContext
    from numba.core.typing import Signature

# The rows of the scratch array that says how each neuron is binned.
LOW, HIGH, CENTRE, PER_UNIT, FIRST, PER_BIN = range(6)
N_SETTINGS = 6
# These stay empty. Without them, like bins of all neurons would share one set of the cache.
SPARE_BINS = 2
_BITS_OF_ONE = 0x3F800000


@inlined
def _stretched(units: float) -> np.float32:
    """Like asinh, at the cost of an addition: a float's bits are a piecewise linear logarithm."""
    size = np.float32(1 + abs(units)).view(np.int32)
    logarithm = np.float32(np.int32(size - _BITS_OF_ONE))
    return logarithm if units > 0 else -logarithm


@kernel
def _choose_bins(points: np.ndarray, cumulative: np.ndarray, n_bins: int, own: np.ndarray) -> None:
    span = quantile(points, cumulative, 1 - TAIL_SHARE) - quantile(points, cumulative, TAIL_SHARE)
    middle = quantile(points, cumulative, 0.75) - quantile(points, cumulative, 0.25)
    unit = max(middle / 2, LEAST_UNIT * (span if span > 0 else own[HIGH] - own[LOW]), 1e-300)
    own[CENTRE] = quantile(points, cumulative, 0.5)
    own[PER_UNIT] = 1 / unit
    own[FIRST] = _stretched((own[LOW] - own[CENTRE]) * own[PER_UNIT])
    last = _stretched((own[HIGH] - own[CENTRE]) * own[PER_UNIT])
    own[PER_BIN] = (n_bins - 1) / (last - own[FIRST] + 1)  # the threshold makes one more bin


@inlined
def _bin(units: float, is_active: bool, first: float, per_bin: float) -> np.int32:
    return np.int32((_stretched(units) - first) * per_bin) + np.int32(is_active)


@intrinsic
def _add_four(
    _: object, array: types.Type, index: types.Type, numbers: types.Type
) -> tuple[Signature, Callable[..., None]]:
    """``sums.flat[at : at + 4] += four``, as one instruction. numba would make four of it."""

    def generate(
        context: BaseContext, builder: ir.IRBuilder, _: Signature, values: Sequence
    ) -> None:
        sums, at, four = values
        vector = ir.VectorType(ir.DoubleType(), 4)
        data = context.make_array(array)(context, builder, sums).data
        address = builder.bitcast(builder.gep(data, [at]), vector.as_pointer())
        added = ir.Constant(vector, ir.Undefined)
        for lane in range(4):
            added = builder.insert_element(
                added, builder.extract_value(four, lane), ir.IntType(32)(lane)
            )
        builder.store(builder.fadd(builder.load(address, align=8), added), address, align=8)

    return types.void(array, index, numbers), generate


@inlined
def _add(sums: np.ndarray, neuron: int, number: np.int32, units: float, weight: float) -> None:
    square = weight * units * units
    _add_four(
        sums,
        4 * (neuron * sums.shape[1] + number),
        (weight, weight * units, square, square * units),
    )


@kernel
def _add_points(
    points: np.ndarray,
    weights: np.ndarray,
    threshold: float,
    own: np.ndarray,
    sums: np.ndarray,
    neuron: int,
    cumulative: np.ndarray,
) -> None:
    """Choose one neuron's bins, and fill them with its old points."""
    total = 0.0
    for i in range(len(points)):
        total += weights[i]
        cumulative[i] = total
    _choose_bins(points, cumulative, sums.shape[1] - SPARE_BINS, own)
    centre, per_unit, first, per_bin = own[CENTRE], own[PER_UNIT], own[FIRST], own[PER_BIN]
    for number in range(sums.shape[1]):
        for power in range(4):
            sums[neuron, number, power] = 0.0
    for i in range(len(points)):
        units = (points[i] - centre) * per_unit
        _add(sums, neuron, _bin(units, points[i] > threshold, first, per_bin), units, weights[i])


@kernel
def _write_points(
    sums: np.ndarray, own: np.ndarray, threshold: float, points: np.ndarray, weights: np.ndarray
) -> None:
    """Rounding may not move a point out of order, or across the threshold."""
    at_threshold = (min(max(threshold, own[LOW]), own[HIGH]) - own[CENTRE]) * own[PER_UNIT]
    last_inactive = _bin(at_threshold, False, own[FIRST], own[PER_BIN])
    used, low, unit = 0, own[LOW], 1 / own[PER_UNIT]
    least_active = np.nextafter(threshold, np.inf)
    for number in range(len(sums)):
        count, high = sums[number, 0], own[HIGH]
        if count == 0:
            continue
        if number <= last_inactive:
            high = min(high, threshold)
        else:
            low = max(low, least_active)
        each = 1 / count
        mean, second, third = sums[number, 1] * each, sums[number, 2] * each, sums[number, 3] * each
        lower, upper, share = gauss_points(mean, second, third, ROUNDING * second)
        for units, weight in ((lower, count * share), (upper, count * (1 - share))):
            if weight > 0:
                low = min(max(own[CENTRE] + units * unit, low), high)
                points[used], weights[used] = low, weight
                used += 1
    for i in range(used, len(points)):
        points[i], weights[i] = low, 0.0


@kernel
def update_rows(
    batch: np.ndarray,
    first_column: int,
    threshold: float,
    points: np.ndarray,
    weights: np.ndarray,
    settings: np.ndarray,
    sums: np.ndarray,
    units: np.ndarray,
    bins: np.ndarray,
    new_points: np.ndarray,
    new_weights: np.ndarray,
) -> None:
    """``batch`` has a column for each sketch, from ``first_column`` on.

    ``settings`` is scratch for all neurons. ``sums`` (strip, bins, 4), ``units`` and ``bins`` are
    for a strip of them, which is narrow enough for its sums to stay in the processor's cache.
    """
    lows, highs = settings[LOW], settings[HIGH]
    for j in range(len(points)):
        lows[j], highs[j] = points[j, 0], points[j, -1]
    for row in range(len(batch)):
        values = batch[row, first_column:]
        for j in range(len(points)):
            lows[j], highs[j] = min(lows[j], values[j]), max(highs[j], values[j])

    for start in range(0, len(points), len(sums)):
        width = min(len(sums), len(points) - start)
        for j in range(width):
            at = start + j
            _add_points(
                points[at], weights[at], threshold, settings[:, at], sums, j, new_weights[at]
            )
        centres, per_unit = settings[CENTRE, start:], settings[PER_UNIT, start:]
        firsts, per_bin = settings[FIRST, start:], settings[PER_BIN, start:]
        for row in range(len(batch)):
            values = batch[row, first_column + start :]
            for j in range(width):  # apart from the additions, this vectorises
                units[j] = (values[j] - centres[j]) * per_unit[j]
                bins[j] = _bin(units[j], values[j] > threshold, firsts[j], per_bin[j])
            for j in range(width):
                _add(sums, j, bins[j], units[j], 1.0)
        for j in range(width):
            at = start + j
            _write_points(sums[j], settings[:, at], threshold, new_points[at], new_weights[at])
