"""What a pass keeps of the activations. Every part merges, so steps may come in any order."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from joblib import Parallel, delayed

from .._optional import Array, is_tensor, like, namespace, to_numpy
from ..mixture import Sketch

# Odd, so that multiplying by it permutes 32-bit indices: ties then fall across the whole corpus.
_SCRAMBLE = 2654435761
_LOW_BITS = 2**32 - 1


def _flip_negatives(bits: Array) -> Array:
    """Makes float32 bits order as integers. It is its own inverse."""
    return bits ^ ((bits >> 31) & 0x7FFFFFFF)


def pack(values: Array, observations: np.ndarray) -> Array:
    """One int64 for each value and its observation, which sorts as the value does."""
    xp = namespace(values)
    bits = xp.asarray(values, dtype=xp.float32).view(xp.int32)
    keys = xp.asarray(_flip_negatives(bits), dtype=xp.int64)
    keys <<= 32
    keys |= like(observations.astype(np.int64) * _SCRAMBLE & _LOW_BITS, keys)
    return keys


@dataclass(frozen=True)
class Top:
    """Each neuron's ``size`` largest keys from ``pack``, in no order."""

    keys: Array  # (n_neurons, at most size)
    size: int

    @classmethod
    def of(cls, keys: Array, size: int) -> "Top":
        if keys.shape[1] <= size:
            return cls(keys, size)
        if is_tensor(keys):
            return cls(keys.topk(size, sorted=False).values, size)
        return cls(np.partition(keys, -size, axis=1)[:, -size:].copy(), size)

    def merge(self, other: "Top") -> "Top":
        return Top.of(namespace(self.keys).hstack([self.keys, other.keys]), self.size)

    def unpack(self) -> tuple[np.ndarray, np.ndarray]:
        """The observations and their values, strongest first."""
        keys = np.sort(to_numpy(self.keys), axis=1)[:, ::-1]
        observations = keys.astype(np.uint32) * np.uint32(pow(_SCRAMBLE, -1, 2**32))
        values = _flip_negatives((keys >> 32).astype(np.int32)).view(np.float32)
        return observations.astype(np.int32), values


@dataclass(frozen=True)
class Sample:
    """All units' values on up to ``size`` observations, on the host.

    Merging appends to one buffer. Lasting chunks among the model's temporaries would fragment the
    heap, by a gigabyte for GPT-2.
    """

    observations: np.ndarray
    values: np.ndarray  # (n_observations, n_units)
    size: int
    buffer: np.ndarray | None = None  # begins with ``values``

    def merge(self, other: "Sample") -> "Sample":
        buffer, start = self.buffer, len(self.values)
        if buffer is None:
            buffer = np.empty((self.size, self.values.shape[1]), self.values.dtype)
            buffer[:start] = self.values
        observations = np.concatenate([self.observations, other.observations])
        buffer[start : len(observations)] = other.values
        return Sample(observations, buffer[: len(observations)], self.size, buffer)

    def ordered(self) -> np.ndarray:
        """Shape (n_units, n_observations), in the order of the observations."""
        return self.values[self.observations.argsort()].T


Part = Sketch | Top | Sample


@dataclass(frozen=True)
class Summary:
    """The parts, by name, that the finished ``steps`` have left."""

    steps: frozenset[int] = frozenset()
    parts: Mapping[str, Any] = field(default_factory=dict)

    def merge(self, other: "Summary", n_jobs: int | None) -> "Summary":
        shared = [name for name in other.parts if name in self.parts]
        merged = Parallel(n_jobs, require="sharedmem")(
            delayed(self.parts[name].merge)(other.parts[name]) for name in shared
        )
        return Summary(
            self.steps | other.steps, {**self.parts, **other.parts, **dict(zip(shared, merged))}
        )

    def moved(self, move: Callable[[Array], Array]) -> "Summary":
        """With ``move`` applied to every array that may live on a device."""

        def convert(part: Part) -> Part:
            if isinstance(part, Sketch):
                return Sketch(move(part.points), move(part.weights), part.threshold)
            if isinstance(part, Top):
                return Top(move(part.keys), part.size)
            return replace(part, buffer=None)  # its unused end need not be sent

        return Summary(self.steps, {name: convert(part) for name, part in self.parts.items()})
