"""Record the inputs on which each neuron is strong, in one bit for each input and neuron.

The threshold of a neuron's top 3% is taken from the passages that come first. Until then, its
strongest values on those are kept.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from ..._utils import Array, NumberedRows, like, to_numpy
from .._peak._selection import Selection
from .._peak._top import Top

# A neuron is strong on this share of the inputs, or on fewer if it fires on fewer.
RANGE_SHARE = 0.03
# Examples need their activations, which are kept for about this many inputs.
N_WITH_VALUES = 16_384
# One strong activation that may become an example.
VALUE = np.dtype([("number", np.uint32), ("neuron", np.uint32), ("value", np.float32)])


class NeuronFirings(NamedTuple):
    """Where one neuron is strong, as ascending places among the inputs of the range."""

    places: np.ndarray
    valued_places: np.ndarray  # those of them whose activations were kept
    values: np.ndarray  # those activations; at a negative end they are negated


@dataclass(frozen=True)
class EarlyFirings:
    """One end of some neurons, while the leading passages go by."""

    top: Top  # it has one more than a neuron's strong inputs, which is the threshold

    @classmethod
    def empty(cls, n_neurons: int, selection: Selection) -> Self:
        """Return the state of neurons that have seen nothing.

        ``selection`` says how many inputs come before the thresholds are set, and so how many
        values must be kept.
        """
        return cls(Top.empty(n_neurons, round(RANGE_SHARE * len(selection.leading_numbers)) + 1))

    def offered(
        self, values: Array, observations: np.ndarray, selection: Selection, sign: int
    ) -> Self:
        """Return the state after ``values``, of shape (len(observations), n_neurons).

        ``observations`` are the rows' indices in the corpus. Only those on which ``selection``
        reads the range count. ``sign`` is 1 to keep the highest values, and -1 for the lowest.
        """
        numbers = np.where(selection.in_range(observations), selection.numbers(observations), -1)
        return type(self)(self.top.offered(values if sign > 0 else -values, numbers))

    def merge(self, other: Self) -> Self:
        """Return the state after the batches of both."""
        return type(self)(self.top.merge(other.top))

    def settled(self, selection: Selection, activity_threshold: float) -> "Firings":
        """Return the firings so far, now that the neurons' thresholds are known.

        A neuron's threshold is the value that its top 3% of the leading inputs exceed, and at least
        ``activity_threshold``. ``selection`` says which inputs those are. The result has the
        ``thresholds``, (n_neurons,), a packed bit for each of those inputs and each neuron as
        ``bits``, and a sample of the strong activations as ``values``.
        """
        numbers, values = self.top.ranked()
        thresholds = np.maximum(values[:, -1], activity_threshold).astype(np.float32)
        neurons, ranks = np.nonzero(values > thresholds[:, None])
        leading = selection.leading_numbers
        rows = leading.searchsorted(numbers[neurons, ranks])
        is_strong = np.zeros((len(leading), len(thresholds)), bool)
        is_strong[rows, neurons] = True
        has_value = _has_value(leading[rows], selection)
        kept = _records(leading[rows], neurons, values[neurons, ranks])[has_value]
        return Firings(
            thresholds, NumberedRows.holding(leading, np.packbits(is_strong, 1)), (kept,)
        )

    def to_arrays(self) -> dict[str, np.ndarray]:
        """Return the state as named arrays, which ``firings_from_arrays`` takes."""
        return {"keys": self.top.keys}


@dataclass(frozen=True)
class Firings:
    """One end of some neurons, once their thresholds are known."""

    thresholds: np.ndarray  # (n_neurons,): a neuron is strong above its own
    bits: NumberedRows | None = None  # for each input, a packed bit for each neuron
    values: tuple[np.ndarray, ...] = ()  # records of the type VALUE, batch by batch

    def offered(
        self, values: Array, observations: np.ndarray, selection: Selection, sign: int
    ) -> Self:
        """Return the state after ``values``, of shape (len(observations), n_neurons).

        ``observations`` are the rows' indices in the corpus. Only those on which ``selection``
        reads the range count. ``sign`` is 1 at the positive end and -1 at the negative, and a
        neuron is strong where ``sign * values`` exceeds its threshold.
        """
        rows = np.flatnonzero(selection.in_range(observations))
        if not len(rows):
            return self
        if len(rows) < len(observations):
            values = values[like(rows, values)]
        numbers = selection.numbers(observations[rows])
        limits = like(sign * self.thresholds, values)
        is_strong = to_numpy(values > limits if sign > 0 else values < limits)

        valued_rows = np.flatnonzero(_has_value(numbers, selection))
        among_valued, neurons = np.nonzero(is_strong[valued_rows])
        strong_rows = valued_rows[among_valued]
        strong_values = to_numpy(values[like(strong_rows, values), like(neurons, values)])
        kept = _records(numbers[strong_rows], neurons, sign * strong_values)
        bits = NumberedRows.holding(numbers, np.packbits(is_strong, axis=1))
        return self.merge(replace(self, bits=bits, values=(kept,)))

    def merge(self, other: Self) -> Self:
        """Return the state after the batches of both."""
        bits = self.bits or other.bits
        if self.bits is not None and other.bits is not None:
            bits = self.bits.merge(other.bits)
        return replace(self, bits=bits, values=self.values + other.values)

    def by_neuron(self) -> Iterator[NeuronFirings]:
        """Yield where each neuron is strong, in the order of the neurons.

        ``places`` are ascending indices among all recorded inputs, in the order of their numbers.
        ``valued_places`` are those of them whose activations were kept, and ``values`` are those
        activations, negated at a negative end.
        """
        if self.bits is None:
            raise RuntimeError("These neurons have seen no input.")
        numbers = np.sort(self.bits.numbers)
        packed = np.ascontiguousarray(self.bits.rows().T)
        records = np.concatenate(self.values)
        records = records[np.lexsort((records["number"], records["neuron"]))]
        starts = records["neuron"].searchsorted(np.arange(len(self.thresholds) + 1))
        for neuron in range(len(self.thresholds)):
            byte, bit = divmod(neuron, 8)
            places = np.flatnonzero((packed[byte] & (0x80 >> bit)) > 0)
            kept = records[starts[neuron] : starts[neuron + 1]]
            yield NeuronFirings(places, numbers.searchsorted(kept["number"]), kept["value"])

    def to_arrays(self) -> dict[str, np.ndarray]:
        """Return the state as named arrays, which ``firings_from_arrays`` takes."""
        arrays = {"thresholds": self.thresholds}
        if self.bits is not None:
            arrays |= self.bits.to_arrays() | {"values": np.concatenate(self.values)}
        return arrays


def firings_from_arrays(arrays: Mapping[str, np.ndarray]) -> EarlyFirings | Firings:
    """Return the state that either class's ``to_arrays`` gave.

    That is an ``EarlyFirings`` if the neurons' thresholds were not yet known, and else a
    ``Firings``.
    """
    if "keys" in arrays:
        return EarlyFirings(Top(arrays["keys"]))
    if "rows" not in arrays:
        return Firings(arrays["thresholds"])
    return Firings(arrays["thresholds"], NumberedRows.from_arrays(arrays), (arrays["values"],))


def _has_value(numbers: np.ndarray, selection: Selection) -> np.ndarray:
    """Return a mask of the inputs with these ``numbers`` whose strong activations are kept.

    ``numbers`` are observations as ``Selection.numbers`` counts them. Of all on which ``selection``
    reads the range, a fixed sample of about ``N_WITH_VALUES`` is marked.
    """
    # A hash, since every eighth position would be the same few in each passage.
    hashed = numbers.astype(np.uint32) * np.uint32(2654435761)
    return hashed < 2**32 * min(1.0, N_WITH_VALUES / selection.n_range)


def _records(numbers: np.ndarray, neurons: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Return three arrays of one length as one, of the type ``VALUE``.

    A record is one activation: the number of its observation, the index of its neuron, and its
    value.
    """
    records = np.empty(len(numbers), VALUE)
    records["number"] = numbers
    records["neuron"] = neurons
    records["value"] = values
    return records
