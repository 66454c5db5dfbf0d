"""Keep each neuron's largest values, and where they lie. Batches may come in any order.

A value and the number of its observation are packed into one integer *key*: the value's bits above,
and the scrambled number below. Keys sort as their values do, and no two are equal.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np

from ..._utils import Array, inlined, is_tensor, kernel, like, namespace, prefetch, to_numpy

if TYPE_CHECKING:
    from torch import Tensor

# The key of a place that holds nothing. It sorts below every other.
_EMPTY = np.iinfo(np.int64).min
# Odd, so that multiplying by it permutes 32-bit numbers: ties then fall across the whole corpus.
_SCRAMBLE = 2654435761
_UNSCRAMBLE = pow(_SCRAMBLE, -1, 2**32)
# The bits of a key that hold the scrambled number.
_NUMBER_BITS = 2**32 - 1
# The new keys of this many neurons stay in the processor's cache.
_STRIP = 64
# A strip of the values is fetched this many rows before it is needed.
_ROWS_AHEAD = 12


class Ranked(NamedTuple):
    """Arrays of shape (n_neurons, size), strongest first. An observation of -1 is none."""

    observations: np.ndarray
    values: np.ndarray


@dataclass(frozen=True)
class Top:
    """The largest values that some neurons have been offered."""

    keys: Array  # (n_neurons, size): each row ascends; they lie where the last values came from

    @classmethod
    def empty(cls, n_neurons: int, size: int) -> Self:
        """Return a top with room for ``size`` values of each neuron."""
        return cls(np.full((n_neurons, size), _EMPTY))

    @classmethod
    def join(cls, blocks: Iterable[Top]) -> Self:
        """Return one top for the neurons of all ``blocks``, in their order."""
        return cls(np.concatenate([to_numpy(top.keys) for top in blocks]))

    @property
    def size(self) -> int:
        """The number of values that there is room for, for each neuron."""
        return self.keys.shape[1]

    def offered(self, values: Array, numbers: Array, first_column: int = 0) -> Self:
        """Return a new top that has also seen ``values``, of which minus infinity is none.

        ``values`` has a row for each observation, and a column for each neuron from
        ``first_column`` on. ``numbers`` are the integers by which the values are remembered: one
        for each row, or one for each value. A row whose number is negative is passed over.
        """
        if not len(values):
            return self
        numbers = like(numbers, values).reshape(len(values), -1)
        if is_tensor(values):
            columns = slice(first_column, first_column + len(self.keys))
            return self._offered_on_device(values[:, columns], numbers)

        numbers = numbers.astype(np.int64, copy=False)
        earlier_keys = to_numpy(self.keys)
        keys = np.empty_like(earlier_keys)
        pooled = np.empty((_STRIP, self.size + len(values)), np.int64)
        scratch = np.empty(_STRIP, np.float32), np.empty(_STRIP, np.int64)
        for start in range(0, len(keys), _STRIP):
            earlier = earlier_keys[start : start + _STRIP]
            n_pooled = _pool(values, numbers, first_column + start, earlier, *scratch, pooled)
            in_use = pooled[: len(earlier), :n_pooled]
            in_use.sort(axis=1)
            keys[start : start + _STRIP] = in_use[:, -self.size :]
        return type(self)(keys)

    def _offered_on_device(self, values: Tensor, numbers: Tensor) -> Self:
        """Return what ``offered`` gives for these neurons' columns. Nothing leaves the device."""
        torch = namespace(values)
        values = values.float()
        bits = _in_order.py_func(values.view(torch.int32))  # type: ignore[attr-defined]
        keys = (bits.long() << 32) | (numbers.long() * _SCRAMBLE & _NUMBER_BITS)
        keys = keys.where((numbers[:, :1] >= 0) & (values > -np.inf), _EMPTY)
        pooled = torch.cat([like(self.keys, keys), keys.T], dim=1)
        return type(self)(pooled.topk(self.size, dim=1).values.flip(1))

    def on_host(self) -> Self:
        """Return the same top, with its keys in a numpy array."""
        return type(self)(to_numpy(self.keys))

    def merge(self, other: Top) -> Self:
        """Return the top of all that this one and ``other`` have seen of the same neurons."""
        both = np.sort(np.hstack([to_numpy(self.keys), to_numpy(other.keys)]), axis=1)
        return type(self)(both[:, -self.size :].copy())

    def holds(self, numbers: np.ndarray) -> np.ndarray:
        """Return a mask of the ``numbers`` with which some neuron's value is held.

        A number is the integer with which a value was offered, and names its observation.
        """
        held = _numbers(self.keys[self.keys != _EMPTY])
        return to_numpy(namespace(held).isin(like(numbers, held), held))

    def ranked(self) -> Ranked:
        """Return each neuron's numbers and values, strongest first.

        They are ``observations`` and ``values``, each (n_neurons, size). An empty place has the
        number -1, and minus infinity.
        """
        keys = to_numpy(self.keys)[:, ::-1]
        bits = (keys >> 32).astype(np.int32)
        values = _in_order.py_func(bits).view(np.float32)  # type: ignore[attr-defined]
        is_held = keys != _EMPTY
        return Ranked(
            observations=np.where(is_held, _numbers(keys), -1),
            values=np.where(is_held, values, -np.inf),
        )


def _numbers(keys: Array) -> Array:
    """Return the observation's number that each key holds, in the shape of ``keys``."""
    return keys * _UNSCRAMBLE & _NUMBER_BITS  # a product that overflows keeps its low bits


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
    return upper | (number * _SCRAMBLE & _NUMBER_BITS)


@inlined
def _floor(weakest: np.int64) -> np.float32:
    """Return the least value that can enter a row whose weakest key is this one."""
    if weakest == _EMPTY:
        return np.finfo(np.float32).min
    return np.int32(_in_order(weakest >> 32)).view(np.float32)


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
def _pool(
    values: np.ndarray,
    numbers: np.ndarray,
    first_column: int,
    keys: np.ndarray,
    floors: np.ndarray,
    counts: np.ndarray,
    pooled: np.ndarray,
) -> int:
    """Write each neuron's ``keys`` to its row of ``pooled``, and then those that may enter.

    Return the length to which all rows are then padded with empty keys. ``values`` has a row for
    each observation, and a column for each neuron from ``first_column`` on. ``numbers`` name the
    observations as in ``Top.offered``, and their columns are those of ``values`` unless there is
    only one. ``floors`` and ``counts`` are room for a float and an integer for each neuron.
    """
    n_neurons, size = keys.shape
    floors = floors[:n_neurons]
    for neuron in range(n_neurons):
        floors[neuron] = _floor(keys[neuron, 0])
        counts[neuron] = size
        for slot in range(size):
            pooled[neuron, slot] = keys[neuron, slot]

    columns = slice(first_column, first_column + n_neurons)
    for row in range(len(values)):
        prefetch(values[min(row + _ROWS_AHEAD, len(values) - 1), columns])
        strip = values[row, first_column:]
        if numbers[row, 0] < 0 or not _any_reaches(strip, floors):
            continue
        for neuron in range(n_neurons):
            value = np.float32(strip[neuron])
            if value >= floors[neuron]:
                number = numbers[row, min(first_column + neuron, numbers.shape[1] - 1)]
                pooled[neuron, counts[neuron]] = _key(value, number)
                counts[neuron] += 1

    n_pooled = size
    for neuron in range(n_neurons):
        n_pooled = max(n_pooled, counts[neuron])
    for neuron in range(n_neurons):
        for slot in range(counts[neuron], n_pooled):
            pooled[neuron, slot] = _EMPTY
    return n_pooled
