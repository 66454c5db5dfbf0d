"""Record the inputs on which each neuron is strong, which are its top 3%.

Where that share begins is known only at the end. So the passages that come first set a threshold
that lets somewhat more through, and the record is cut down once all have been seen.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from sklearn.utils import gen_batches

from ..._utils import Array, like
from .._peak._selection import Selection
from .._peak._top import Top
from ._entries import Limits
from ._log import Log, StrongInputs

# A neuron is strong on this share of the inputs, or on fewer if it fires on fewer.
RANGE_SHARE = 0.03
# This share of the leading inputs is recorded. For nearly all neurons, that lets enough of the
# others through.
RECORDED_SHARE = 0.045
# Examples need their activations, which are kept for about this many inputs.
N_WITH_VALUES = 16_384
# The leading inputs are spread out again this many at a time.
ROWS_AT_ONCE = 1024


@dataclass(frozen=True)
class EarlyFirings:
    """One end of some neurons, while the leading passages go by."""

    top: Top  # it has one value more than will be recorded, which is the threshold

    @classmethod
    def empty(cls, n_neurons: int, selection: Selection) -> Self:
        """Return the state of neurons that have seen nothing.

        ``selection`` says how many inputs come before the thresholds are set, and so how many
        values must be kept.
        """
        n_recorded = round(RECORDED_SHARE * len(selection.leading_numbers))
        return cls(Top.empty(n_neurons, n_recorded + 1))

    def offered(
        self, values: Array, observations: np.ndarray, selection: Selection, sign: int
    ) -> Self:
        """Return the state after ``values``, of shape (len(observations), n_neurons).

        ``observations`` are the rows' indices in the corpus. Only those on which ``selection``
        reads the range count. ``sign`` is 1 to keep the highest values, and -1 for the lowest.
        """
        numbers = np.where(selection.in_range(observations), selection.numbers(observations), -1)
        top = self.top.offered(values if sign > 0 else -values, numbers)
        return type(self)(top.on_host())  # a large model's tops would crowd a device

    def merge(self, other: Self) -> Self:
        """Return the state after the batches of both."""
        return type(self)(self.top.merge(other.top))

    def settled(self, selection: Selection, activity_threshold: float) -> "Firings":
        """Return the firings on the leading inputs of ``selection``, which have all been seen.

        A neuron's threshold is the value that ``RECORDED_SHARE`` of those inputs exceed, and at
        least ``activity_threshold``.
        """
        numbers, values = self.top.ranked()
        thresholds = np.maximum(values[:, -1], activity_threshold).astype(np.float32)
        scales = np.maximum(values[:, self.top.size // 4] - thresholds, 0)
        firings = Firings(Limits(thresholds, scales))

        leading = selection.leading_numbers
        row_of_number = np.empty(leading[-1] + 1, np.int32)
        row_of_number[leading] = np.arange(len(leading))
        neurons, ranks = np.nonzero(values > thresholds[:, None])
        rows, held = row_of_number[numbers[neurons, ranks]], values[neurons, ranks]
        for batch in gen_batches(len(leading), ROWS_AT_ONCE):
            inside = np.flatnonzero((rows >= batch.start) & (rows < batch.stop))
            matrix = np.tile(thresholds, (batch.stop - batch.start, 1))
            matrix[rows[inside] - batch.start, neurons[inside]] = held[inside]
            firings = firings.recorded(matrix, leading[batch], selection, sign=1)
        return firings

    def to_arrays(self) -> dict[str, np.ndarray]:
        """Return the state as named arrays, which ``firings_from_arrays`` takes."""
        return {"keys": self.top.keys}


@dataclass(frozen=True)
class Firings:
    """One end of some neurons, once their thresholds are known."""

    limits: Limits
    log: Log | None = None

    def offered(
        self, values: Array, observations: np.ndarray, selection: Selection, sign: int
    ) -> Self:
        """Return the state after ``values``, of shape (len(observations), n_neurons).

        ``observations`` are the rows' indices in the corpus. Only those on which ``selection``
        reads the range count. ``sign`` is 1 at the positive end and -1 at the negative.
        """
        rows = np.flatnonzero(selection.in_range(observations))
        if not len(rows):
            return self
        if len(rows) < len(observations):
            values = values[like(rows, values)]
        return self.recorded(values, selection.numbers(observations[rows]), selection, sign)

    def recorded(self, values: Array, numbers: np.ndarray, selection: Selection, sign: int) -> Self:
        """Return the state with all rows of ``sign * values``, which are inputs of the range.

        ``numbers`` are those inputs as ``selection`` counts them.
        """
        # A hash, since every eighth position would be the same few in each passage.
        hashed = numbers.astype(np.uint32) * np.uint32(2654435761)
        has_values = hashed < 2**32 * min(1.0, N_WITH_VALUES / len(selection.range_observations))
        log = Log.of(values, numbers, has_values, self.limits, sign)
        return self.merge(replace(self, log=log))

    def merge(self, other: Self) -> Self:
        """Return the state after the batches of both."""
        if self.log is None or other.log is None:
            return replace(self, log=self.log or other.log)
        return replace(self, log=self.log.merge(other.log))

    def strong_inputs(self) -> StrongInputs:
        """Return where each neuron is strong, once all inputs have been seen.

        A place is an index among the inputs of the range, in the order of their numbers.
        """
        if self.log is None:
            raise RuntimeError("These neurons have seen no input.")
        return self.log.strongest(len(self.limits.thresholds), RANGE_SHARE)

    def to_arrays(self) -> dict[str, np.ndarray]:
        """Return the state as named arrays, which ``firings_from_arrays`` takes."""
        arrays = self.limits._asdict()
        if self.log is not None:
            arrays |= self.log.to_arrays()
        return arrays


def firings_from_arrays(arrays: Mapping[str, np.ndarray]) -> EarlyFirings | Firings:
    """Return the state that either class's ``to_arrays`` gave.

    That is an ``EarlyFirings`` if the neurons' thresholds were not yet known, and else a
    ``Firings``.
    """
    if "keys" in arrays:
        return EarlyFirings(Top(arrays["keys"]))
    limits = Limits(arrays["thresholds"], arrays["scales"])
    if "entries" not in arrays:
        return Firings(limits)
    return Firings(limits, Log.from_arrays(arrays))
