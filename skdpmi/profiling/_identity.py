"""What makes a run this run, so that no checkpoint or worker of another is mixed into it."""

from dataclasses import dataclass
from typing import Self

from .._utils import Json
from ..results import Signature, same_encoder

# The name of the fact that holds the model's digest.
MODEL_FACT = "model or its weights"


@dataclass(frozen=True)
class Identity:
    """Holds all that the parts of a pass depend on. JSON can hold it."""

    observed: str  # a digest of the observations
    facts: dict[str, Json]  # under the names that a message gives them
    encoders: dict[str, Signature]  # by the site's label

    def differences(self, other: Self) -> list[str]:
        """Return the names, for a message, of all that differs in ``other``, if anything does."""
        differences = []
        for name in self.facts | other.facts:
            if self.facts.get(name) != other.facts.get(name):
                differences.append(name)
        if self.observed != other.observed:
            differences.append("corpus or its sample")
        if not self._encodes_like(other):
            differences.append("encode")
        return differences

    def _encodes_like(self, other: Self) -> bool:
        """Return whether neither run has encoders, or both have the same at shared sites."""
        if bool(self.encoders) != bool(other.encoders):
            return False
        shared_sites = self.encoders.keys() & other.encoders.keys()
        return all(same_encoder(self.encoders[site], other.encoders[site]) for site in shared_sites)
