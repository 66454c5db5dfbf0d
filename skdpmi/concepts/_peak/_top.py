"""Keep each neuron's largest values, and where they lie. Batches may come in any order.

A value and the number of its observation are packed into one integer *key*: the value's bits above,
and the scrambled number below. Keys sort as their values do, and no two are equal.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from ..._utils import Array, inlined, is_tensor, kernel, like, to_numpy

# The key of a place that holds nothing. It sorts below every other.
_EMPTY = np.iinfo(np.int64).min
# Odd, so that multiplying by it permutes 32-bit numbers: ties then fall across the whole corpus.
_SCRAMBLE = 2654435761
_UNSCRAMBLE = pow(_SCRAMBLE, -1, 2**32)
# The heaps of this many neurons stay in the processor's cache.
_STRIP = 64


class Ranked(NamedTuple):
    """Arrays of shape (n_neurons, size), strongest first. An observation of -1 is none."""

    observations: np.ndarray
    values: np.ndarray


@dataclass(frozen=True)
class Top:
    """The largest values that some neurons have been offered."""

    keys: np.ndarray  # (n_neurons, size): each row is a heap with its weakest key first

    @classmethod
    def empty(cls, n_neurons: int, size: int) -> Self:
        """Return a top with room for ``size`` values of each neuron."""
        return cls(np.full((n_neurons, size), _EMPTY))

    @classmethod
    def join(cls, blocks: Iterable["Top"]) -> Self:
        """Return one top for the neurons of all ``blocks``, in their order."""
        return cls(np.concatenate([top.keys for top in blocks]))

    @property
    def size(self) -> int:
        """The number of values that there is room for, for each neuron."""
        return self.keys.shape[1]

    def offered(self, values: Array, numbers: np.ndarray, first_column: int = 0) -> Self:
        """Return a new top that has also seen ``values``, of which minus infinity is none.

        ``values`` has a row for each observation, and a column for each neuron from
        ``first_column`` on. ``numbers`` are the integers by which the values are remembered: one
        for each row, or one for each row and neuron. A row whose number is negative is passed over.
        """
        if not len(values):
            return self
        numbers = numbers.reshape(len(values), -1).astype(np.int64, copy=False)
        if is_tensor(values):  # only the best leave the device
            rows = np.flatnonzero(numbers[:, 0] >= 0)
            columns = slice(first_column, first_column + len(self.keys))
            best = values[like(rows, values), columns].topk(min(self.size, len(rows)), dim=0)
            values = to_numpy(best.values)
            numbers = np.take_along_axis(numbers[rows], to_numpy(best.indices), 0)
            first_column = 0
        keys = self.keys.copy()
        floors = np.empty(len(keys), np.float32)
        _offer(values, numbers, first_column, keys, floors)
        return type(self)(keys)

    def merge(self, other: "Top") -> Self:
        """Return the top of all that this one and ``other`` have seen of the same neurons."""
        both = np.sort(np.hstack([self.keys, other.keys]), axis=1)  # ascending, so a heap
        return type(self)(both[:, -self.size :].copy())

    def numbers(self) -> np.ndarray:
        """Return the numbers of all values that are held, as a flat array in no order.

        A number is the integer with which a value was offered, and names its observation.
        """
        return _numbers(self.keys[self.keys != _EMPTY])

    def ranked(self) -> Ranked:
        """Return each neuron's numbers and values, strongest first.

        They are ``observations`` and ``values``, each (n_neurons, size). An empty place has the
        number -1, and minus infinity.
        """
        keys = np.sort(self.keys, axis=1)[:, ::-1]
        bits = (keys >> 32).astype(np.int32)
        values = _in_order.py_func(bits).view(np.float32)  # type: ignore[attr-defined]
        is_held = keys != _EMPTY
        return Ranked(
            observations=np.where(is_held, _numbers(keys), -1),
            values=np.where(is_held, values, -np.inf),
        )


def _numbers(keys: np.ndarray) -> np.ndarray:
    """Return the observation's number that each key holds, in the shape of ``keys``."""
    return (keys.astype(np.uint32) * np.uint32(_UNSCRAMBLE)).astype(np.int64)


@inlined
def _in_order(bits: np.integer) -> np.integer:
    """Return the bits of a float32 so that they sort as the float does. It is its own inverse."""
    return bits ^ ((bits >> 31) & 0x7FFFFFFF)


@inlined
def _key(value: np.float32, number: np.int64) -> np.int64:
    """Return the key of a value at the observation with this number.

    It is an int64 that sorts as the values do: their bits above, and the scrambled number below.
    """
    upper = np.int64(_in_order(np.float32(value).view(np.int32))) << 32
    return upper | (number * _SCRAMBLE & 0xFFFFFFFF)


@inlined
def _floor(weakest: np.int64) -> np.float32:
    """Return the least value that can enter a heap whose weakest key is this one."""
    if weakest == _EMPTY:
        return np.finfo(np.float32).min
    return np.int32(_in_order(weakest >> 32)).view(np.float32)


@kernel
def _replace_weakest(heap: np.ndarray, key: np.int64) -> None:
    """Put ``key`` into one neuron's ``heap``, in place of its weakest key.

    ``heap`` is a binary heap of integers with the least first, and stays one.
    """
    parent = 0
    while 2 * parent + 1 < len(heap):
        child = 2 * parent + 1
        if child + 1 < len(heap) and heap[child + 1] < heap[child]:
            child += 1
        if heap[child] >= key:
            break
        heap[parent] = heap[child]
        parent = child
    heap[parent] = key


@inlined
def _any_reaches(values: np.ndarray, floors: np.ndarray) -> bool:
    """Return whether any value reaches its floor. It never stops early, and so vectorises.

    ``floors`` has an entry for each neuron. ``values`` begins with theirs, and may be longer.
    """
    reaches = False
    for neuron in range(len(floors)):
        reaches |= np.float32(values[neuron]) >= floors[neuron]
    return reaches


@kernel
def _offer(
    values: np.ndarray, numbers: np.ndarray, first_column: int, keys: np.ndarray, floors: np.ndarray
) -> None:
    """Put into the heaps ``keys`` those of the ``values`` that beat their weakest keys.

    ``keys``, (n_neurons, size), changes in place. ``values`` has a row for each observation, and a
    column for each neuron from ``first_column`` on. ``numbers``, (n_rows, 1) or
    (n_rows, n_neurons), name the observations; a row whose first is negative is passed over.
    ``floors`` is room for a float for each neuron.
    """
    for neuron in range(len(keys)):
        floors[neuron] = _floor(keys[neuron, 0])
    for start in range(0, len(keys), _STRIP):
        strip_floors = floors[start : start + _STRIP]
        for row in range(len(values)):
            strip_values = values[row, first_column + start :]
            if numbers[row, 0] < 0 or not _any_reaches(strip_values, strip_floors):
                continue
            for place in range(len(strip_floors)):
                value = np.float32(strip_values[place])
                if value < strip_floors[place]:
                    continue
                neuron = start + place
                key = _key(value, numbers[row, min(neuron, numbers.shape[1] - 1)])
                if key > keys[neuron, 0]:
                    _replace_weakest(keys[neuron], key)
                    strip_floors[place] = _floor(keys[neuron, 0])
