"""Keep each neuron's largest values, and where they lie. Batches may come in any order."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from .._utils import Array, inlined, is_tensor, kernel, like, to_numpy

_EMPTY = np.iinfo(np.int64).min
# Odd, so that multiplying by it permutes 32-bit numbers: ties then fall across the whole corpus.
_SCRAMBLE = 2654435761


class Ranked(NamedTuple):
    """A row for each neuron, strongest first. An observation of -1 is none."""

    observations: np.ndarray
    values: np.ndarray


@dataclass(frozen=True)
class Top:
    """A key holds a value as float32 and a number in one integer, which sorts as the value does."""

    keys: np.ndarray  # (n_neurons, size): each row is a heap with its weakest key first

    @classmethod
    def empty(cls, n_neurons: int, size: int) -> Self:
        return cls(np.full((n_neurons, size), _EMPTY))

    @classmethod
    def join(cls, blocks: Iterable["Top"]) -> Self:
        return cls(np.concatenate([top.keys for top in blocks]))

    def offered(self, values: Array, numbers: np.ndarray, first_column: int = 0) -> Self:
        """With some more values, of which minus infinity is none.

        ``values`` has a column for each neuron, from ``first_column`` on. ``numbers`` tell its rows
        apart, or its single entries; a row whose number is negative is passed over.
        """
        if not len(values):
            return self
        numbers = numbers.reshape(len(values), -1).astype(np.int64, copy=False)
        if is_tensor(values):  # only the best leave the device
            rows = np.flatnonzero(numbers[:, 0] >= 0)
            own = values[like(rows, values), first_column : first_column + len(self.keys)]
            best, at = map(to_numpy, own.topk(min(self.keys.shape[1], len(rows)), dim=0))
            values, numbers, first_column = best, np.take_along_axis(numbers[rows], at, 0), 0
        keys, floors = self.keys.copy(), np.empty(len(self.keys), np.float32)
        _offer(values, numbers, first_column, keys, floors)
        return type(self)(keys)

    def merge(self, other: "Top") -> Self:
        both = np.sort(np.hstack([self.keys, other.keys]), axis=1)  # ascending, so a heap
        return type(self)(both[:, -self.keys.shape[1] :].copy())

    def numbers(self) -> np.ndarray:
        """All that are held, in no order."""
        return _numbers(self.keys[self.keys != _EMPTY])

    def ranked(self) -> Ranked:
        keys = np.sort(self.keys, axis=1)[:, ::-1]
        bits = (keys >> 32).astype(np.int32)
        values = (bits ^ ((bits >> 31) & 0x7FFFFFFF)).view(np.float32)
        is_held = keys != _EMPTY
        return Ranked(np.where(is_held, _numbers(keys), -1), np.where(is_held, values, -np.inf))


def _numbers(keys: np.ndarray) -> np.ndarray:
    return (keys.astype(np.uint32) * np.uint32(pow(_SCRAMBLE, -1, 2**32))).astype(np.int64)


@inlined
def _in_order(bits: np.integer) -> np.integer:
    """Makes the bits of a float32 sort as the float does. It is its own inverse."""
    return bits ^ ((bits >> 31) & 0x7FFFFFFF)


@inlined
def _floor(weakest: np.int64) -> np.float32:
    """The least value that can enter a heap."""
    if weakest == _EMPTY:
        return np.finfo(np.float32).min
    return np.int32(_in_order(weakest >> 32)).view(np.float32)


@kernel
def _replace_weakest(heap: np.ndarray, key: np.int64) -> None:
    at = 0
    while 2 * at + 1 < len(heap):
        child = 2 * at + 1
        child += child + 1 < len(heap) and heap[child + 1] < heap[child]
        if heap[child] >= key:
            break
        heap[at], at = heap[child], child
    heap[at] = key


@kernel
def _offer(
    values: np.ndarray, numbers: np.ndarray, first_column: int, keys: np.ndarray, floors: np.ndarray
) -> None:
    for neuron in range(len(keys)):
        floors[neuron] = _floor(keys[neuron, 0])
    # A strip's heaps stay in the cache, and one quick look passes most of its rows.
    for start in range(0, len(keys), 64):
        own_floors = floors[start : start + 64]
        for row in range(len(values)):
            if numbers[row, 0] < 0:
                continue
            own, n_high = values[row, first_column + start :], 0
            for j in range(len(own_floors)):
                n_high += np.float32(own[j]) >= own_floors[j]
            for j in range(len(own_floors) if n_high else 0):
                value, neuron = np.float32(own[j]), start + j
                if value < own_floors[j]:
                    continue
                number = numbers[row, min(neuron, numbers.shape[1] - 1)]
                key = np.int64(_in_order(value.view(np.int32))) << 32
                key |= number * _SCRAMBLE & 0xFFFFFFFF
                if key > keys[neuron, 0]:
                    _replace_weakest(keys[neuron], key)
                    own_floors[j] = _floor(keys[neuron, 0])
