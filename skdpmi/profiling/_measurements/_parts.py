"""What a pass keeps of the activations. Parts merge, so steps may come in any order."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Self

import numpy as np


@dataclass(frozen=True)
class Part:
    """Holds what one measurement keeps of some steps. It never changes: ``merge`` makes a new one.

    A part whose fields are all numpy arrays needs only ``merge``.
    """

    def merge(self, other: Self) -> Self:
        """Return the part for the steps of both."""
        raise NotImplementedError

    def to_arrays(self) -> dict[str, np.ndarray]:
        """Return the part as named numpy arrays, which is how a checkpoint holds it."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        """Return the part for which ``to_arrays`` gave these arrays."""
        return cls(**arrays)

    def on_host(self) -> Self:
        """Return the same part in numpy arrays. Only one that keeps tensors need override this."""
        return self
