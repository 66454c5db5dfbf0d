"""All that a pass has kept of its finished steps."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self

from joblib import delayed

from ..._utils import threads
from .._measurements._base import PartKey
from .._measurements._parts import Part


@dataclass(frozen=True)
class Tally:
    """Holds the numbers of the finished steps, and the parts that the measurements kept of them."""

    steps: frozenset[int] = frozenset()
    parts: Mapping[PartKey, Part] = field(default_factory=dict)

    def merge(self, other: Self, n_jobs: int | None) -> Self:
        """Return the tally of the steps of both, which must have none in common."""
        shared_keys = [key for key in other.parts if key in self.parts]
        tasks = [delayed(self.parts[key].merge)(other.parts[key]) for key in shared_keys]
        merged = threads(n_jobs)(tasks)
        parts = {**self.parts, **other.parts}
        parts.update(zip(shared_keys, merged))
        return type(self)(self.steps | other.steps, parts)

    def on_host(self) -> Self:
        """Return the same tally, with none of its arrays on a device."""
        return type(self)(self.steps, {key: part.on_host() for key, part in self.parts.items()})

    def parts_of(self, measurement: str) -> dict[int, Part]:
        """Return the parts of the measurement with this name, by their block's or tap's index."""
        return {
            key.number: part for key, part in self.parts.items() if key.measurement == measurement
        }
