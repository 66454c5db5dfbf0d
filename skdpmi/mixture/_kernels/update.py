"""Add a batch to sketches as it lies, without sorting it: see ``Sketch.update`` for the method.

A value x of a neuron lies ``units = (x - centre) * per_unit`` from its median, and falls in the bin
``(stretched(units) - first) * per_bin``, or in the one after that if it is active. Each bin sums
the powers 0 to 3 of its values' units, and becomes two points at the end.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from ..._utils import inlined, kernel, prefetch
from .._model import BITS_OF_ONE, LEAST_UNIT, ROUNDING, TAIL_SHARE, TINY
from .compress import gauss_points, pad, quantile

if TYPE_CHECKING:
    from numba.core.base import BaseContext
    from numba.core.typing import Signature

# The entries of a neuron's ``binning``, which says how its values are binned.
LOW = 0  # the lowest value, old or new
HIGH = 1  # the highest
CENTRE = 2  # the median so far
PER_UNIT = 3  # 1 / the distance from the median at which bins begin to widen
FIRST = 4  # the lowest value, stretched
PER_BIN = 5  # 1 / the width of a bin, stretched
N_ENTRIES = 6

# Neurons that an update works on at once: few enough for their sums to stay in the cache.
STRIP = 64
# These stay empty. Without them, like bins of all neurons would share one set of the cache.
SPARE_BINS = 2
# A strip of the batch is fetched this many rows before it is needed.
ROWS_AHEAD = 6


class UpdateScratch(NamedTuple):
    """One update works here."""

    binnings: np.ndarray  # (N_ENTRIES, n_neurons): a loop over neurons reads along the rows
    sums: np.ndarray  # (STRIP, n_bins + SPARE_BINS, 4): of the powers 0 to 3 of the units
    # These are of one observation in a strip of neurons, or of all points of one neuron.
    units: np.ndarray
    bins: np.ndarray
    weights: np.ndarray

    @classmethod
    def allocate(cls, n_neurons: int, n_bins: int) -> Self:
        """Return uninitialised arrays for ``n_neurons`` sketches of ``n_bins`` each."""
        length = max(STRIP, 2 * (n_bins + SPARE_BINS))
        return cls(
            binnings=np.empty((N_ENTRIES, n_neurons)),
            sums=np.empty((STRIP, n_bins + SPARE_BINS, 4)),
            units=np.empty(length),
            bins=np.empty(length, np.int32),
            weights=np.empty(length),
        )


@kernel
def update_rows(
    batch: np.ndarray,
    first_column: int,
    threshold: float,
    points: np.ndarray,
    weights: np.ndarray,
    scratch: UpdateScratch,
    new_points: np.ndarray,
    new_weights: np.ndarray,
) -> None:
    """Write the old sketches with ``batch`` added to ``new_points`` and ``new_weights``.

    The old ``points`` and ``weights``, like the new, have the shape (n_neurons, size). ``batch``
    has a row for each observation, and from ``first_column`` on a column for each neuron. No bin
    reaches across the activity ``threshold``. ``scratch`` is room to work in.
    """
    binnings, sums, units, bins, _ = scratch
    _fill_ranges(batch, first_column, points, binnings[LOW], binnings[HIGH])
    for start in range(0, len(points), STRIP):
        width = min(STRIP, len(points) - start)
        for slot in range(width):
            neuron = start + slot
            binning = binnings[:, neuron]
            cumulative = new_weights[neuron]  # free until the new points are written
            _choose_bins(points[neuron], weights[neuron], sums.shape[1], cumulative, binning)
            _start_sums(points[neuron], weights[neuron], threshold, binning, scratch, slot)

        centres = binnings[CENTRE, start:]
        per_unit = binnings[PER_UNIT, start:]
        firsts = binnings[FIRST, start:]
        per_bin = binnings[PER_BIN, start:]
        for row in range(len(batch)):
            column = first_column + start
            prefetch(batch[min(row + ROWS_AHEAD, len(batch) - 1), column : column + width])
            values = batch[row, column:]
            for slot in range(width):  # kept apart from the additions, this vectorises
                units[slot] = (values[slot] - centres[slot]) * per_unit[slot]
                is_active = values[slot] > threshold
                bins[slot] = _bin(units[slot], is_active, firsts[slot], per_bin[slot])
            for slot in range(width):
                _add(sums, slot, bins[slot], units[slot], 1.0)

        for slot in range(width):
            neuron = start + slot
            binning = binnings[:, neuron]
            _split_bins(sums[slot], units, scratch.weights)
            _to_activations(units, binning, threshold)
            _write_points(scratch, binning[LOW], new_points[neuron], new_weights[neuron])


@kernel
def _fill_ranges(
    batch: np.ndarray, first_column: int, points: np.ndarray, lows: np.ndarray, highs: np.ndarray
) -> None:
    """Write to ``lows`` and ``highs`` each neuron's range, over its ``points`` and ``batch``.

    ``points`` has a sorted row for each neuron, and ``batch`` a column from ``first_column`` on.
    """
    for neuron in range(len(points)):
        lows[neuron] = points[neuron, 0]
        highs[neuron] = points[neuron, -1]
    for row in range(len(batch)):
        values = batch[row, first_column:]
        for neuron in range(len(points)):
            value = values[neuron]
            lows[neuron] = min(lows[neuron], value)
            highs[neuron] = max(highs[neuron], value)


@kernel
def _choose_bins(
    x: np.ndarray, w: np.ndarray, n_slots: int, cumulative: np.ndarray, binning: np.ndarray
) -> None:
    """Complete one neuron's ``binning``, which has its range, from its old points ``x``, ``w``.

    ``x`` ascends, and ``w`` is its weights. ``binning`` gets the entries ``CENTRE``, ``PER_UNIT``,
    ``FIRST`` and ``PER_BIN``. ``n_slots`` counts the bins with the spare ones. ``cumulative`` is
    room, as long as ``w``.
    """
    total = 0.0
    for i in range(len(x)):
        total += w[i]
        cumulative[i] = total

    span = quantile(x, cumulative, 1 - TAIL_SHARE) - quantile(x, cumulative, TAIL_SHARE)
    if span <= 0:
        span = binning[HIGH] - binning[LOW]
    interquartile = quantile(x, cumulative, 0.75) - quantile(x, cumulative, 0.25)
    unit = max(interquartile / 2, LEAST_UNIT * span, TINY)
    binning[CENTRE] = quantile(x, cumulative, 0.5)
    binning[PER_UNIT] = 1 / unit
    binning[FIRST] = _stretched((binning[LOW] - binning[CENTRE]) * binning[PER_UNIT])
    last = _stretched((binning[HIGH] - binning[CENTRE]) * binning[PER_UNIT])
    n_even_bins = n_slots - SPARE_BINS - 1  # the threshold makes one more
    binning[PER_BIN] = n_even_bins / (last - binning[FIRST] + 1)


@kernel
def _start_sums(
    x: np.ndarray,
    w: np.ndarray,
    threshold: float,
    binning: np.ndarray,
    scratch: UpdateScratch,
    slot: int,
) -> None:
    """Set the bins ``scratch.sums[slot]`` to the sums of one neuron's old points ``x``, ``w``.

    They get the sums, with the weights ``w``, of the powers 0 to 3 of each point's scaled distance
    from the median. ``binning`` holds that median, that scale and the bins' layout. Points above
    ``threshold`` move up by one bin.
    """
    centre = binning[CENTRE]
    per_unit = binning[PER_UNIT]
    first = binning[FIRST]
    per_bin = binning[PER_BIN]
    _, sums, units, bins, _ = scratch
    for bin_index in range(sums.shape[1]):
        for power in range(4):
            sums[slot, bin_index, power] = 0.0
    for i in range(len(x)):  # kept apart from the additions, this vectorises
        units[i] = (x[i] - centre) * per_unit
        bins[i] = _bin(units[i], x[i] > threshold, first, per_bin)
    for i in range(len(x)):
        _add(sums, slot, bins[i], units[i], w[i])


@kernel
def _split_bins(sums: np.ndarray, units: np.ndarray, weights: np.ndarray) -> None:
    """Write two points for each bin of ``sums``, (n_bins, 4), to ``units`` and ``weights``.

    They have the bin's sums of the powers 0 to 3. A point that is not needed has the weight 0.
    """
    flat = sums.flat  # the loop vectorises only if its strides are constants
    for bin_index in range(len(sums)):
        count = flat[4 * bin_index]
        per_count = 1 / (count + TINY)
        mean = flat[4 * bin_index + 1] * per_count
        second = flat[4 * bin_index + 2] * per_count
        third = flat[4 * bin_index + 3] * per_count
        lower, upper, lower_share = gauss_points(mean, second, third, ROUNDING * second)
        units[2 * bin_index] = lower
        units[2 * bin_index + 1] = upper
        weights[2 * bin_index] = count * lower_share
        weights[2 * bin_index + 1] = count * (1 - lower_share)


@kernel
def _to_activations(units: np.ndarray, binning: np.ndarray, threshold: float) -> None:
    """Turn the ``units`` of one neuron's points, two for each bin, into activations, in place.

    Rounding cannot move a point out of the range that ``binning`` has, or across the threshold.
    """
    lowest, highest = binning[LOW], binning[HIGH]
    centre, unit = binning[CENTRE], 1 / binning[PER_UNIT]
    threshold_in_range = min(max(threshold, lowest), highest)
    threshold_units = (threshold_in_range - centre) * binning[PER_UNIT]
    last_inactive_bin = _bin(threshold_units, False, binning[FIRST], binning[PER_BIN])
    n_inactive = 2 * (last_inactive_bin + 1)
    highest_inactive = min(highest, threshold)
    lowest_active = max(lowest, np.nextafter(threshold, np.inf))
    for i in range(len(units)):
        low = lowest if i < n_inactive else lowest_active
        high = highest_inactive if i < n_inactive else highest
        units[i] = min(max(centre + units[i] * unit, low), high)


@kernel
def _write_points(
    split: UpdateScratch, lowest: float, points: np.ndarray, weights: np.ndarray
) -> None:
    """Copy those points of ``split`` that have any weight to ``points`` and ``weights``, and pad.

    They ascend from ``lowest``: one that rounding has put out of order is raised to the last.
    """
    n_used = np.uint64(0)  # without a sign, numba does not check for a negative index
    last = lowest
    for i in range(len(split.units)):
        if split.weights[i] > 0:
            if split.units[i] > last:
                last = split.units[i]
            points[n_used] = last
            weights[n_used] = split.weights[i]
            n_used += np.uint64(1)
    pad(points, weights, np.int64(n_used), last)  # type: ignore[arg-type]


@inlined
def _stretched(units: float) -> np.float32:
    """Return about a multiple of asinh(units), at the cost of an addition.

    A float's bits are a piecewise linear logarithm of it.
    """
    bits = np.float32(1 + abs(units)).view(np.int32)
    logarithm = np.float32(np.int32(bits - BITS_OF_ONE))
    return logarithm if units > 0 else -logarithm


@inlined
def _bin(units: float, is_active: bool, first: float, per_bin: float) -> np.int32:
    """Return the bin of a value that lies ``units`` from the median.

    ``first`` is the stretched distance of the lowest value, and ``per_bin`` is 1 over a bin's
    stretched width. Active values move up by one, which cuts the threshold's bin in two.
    """
    even_bin = np.int32((_stretched(units) - first) * per_bin)
    shift = np.int32(1) if is_active else np.int32(0)
    return even_bin + shift


@inlined
def _add(sums: np.ndarray, slot: int, bin_index: np.int32, units: float, weight: float) -> None:
    """Add ``weight`` times the powers 0 to 3 of ``units`` to ``sums[slot, bin_index]``."""
    square = weight * units * units
    at = 4 * (slot * sums.shape[1] + bin_index)
    _add_four(sums, at, (weight, weight * units, square, square * units))


@intrinsic
def _add_four(
    _: object, array: types.Type, index: types.Type, numbers: types.Type
) -> tuple[Signature, Callable[..., None]]:
    """Define ``_add_four(sums, at, four)``, which does ``sums.flat[at : at + 4] += four``.

    That is one instruction, where numba would make four. numba calls this with the arguments'
    types, and gets the signature and the code's generator.
    """

    def generate(
        context: BaseContext, builder: ir.IRBuilder, _: Signature, arguments: Sequence[ir.Value]
    ) -> None:
        """Emit a load, an addition and a store of a vector of four doubles.

        ``arguments`` are the array, the flat index and the four numbers to add there.
        """
        sums, at, four = arguments
        vector_type = ir.VectorType(ir.DoubleType(), 4)
        data = context.make_array(array)(context, builder, sums).data
        address = builder.bitcast(builder.gep(data, [at]), vector_type.as_pointer())
        addend = ir.Constant(vector_type, ir.Undefined)
        for lane in range(4):
            number = builder.extract_value(four, lane)
            addend = builder.insert_element(addend, number, ir.IntType(32)(lane))
        total = builder.fadd(builder.load(address, align=8), addend)
        builder.store(total, address, align=8)

    return types.void(array, index, numbers), generate
