"""What a pass keeps of the activations. Parts merge, so steps may come in any order."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from ..._utils import Array
from ...concepts import Top


@dataclass(frozen=True)
class Part:
    """What one measurement keeps of some steps. It never changes: ``merge`` makes a new one.

    A part whose fields are all numpy arrays needs only ``merge``.
    """

    def merge(self, other: Self) -> Self:
        """The part for the steps of both."""
        raise NotImplementedError

    def to_arrays(self) -> dict[str, np.ndarray]:
        """As a checkpoint holds it."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        return cls(**arrays)

    def moved(self, move: Callable[[Array], Array]) -> Self:
        """With ``move`` applied to the arrays that follow the model to its device."""
        return self


@dataclass(frozen=True)
class Strongest(Top, Part):
    """Each neuron's strongest observations."""
