"""What makes a run this run, so that no checkpoint or worker of another is mixed into it."""

from dataclasses import dataclass

from .._utils import Json
from ..results import Signature, same_encoder

MODEL_FACT = "model or its weights"


@dataclass(frozen=True)
class Identity:
    observed: str  # a digest of the observations
    facts: dict[str, Json]  # under the names that a message gives them
    encoders: dict[str, Signature]  # by site

    def differences(self, other: "Identity") -> list[str]:
        """The names of what differs."""
        names = dict.fromkeys([*self.facts, *other.facts])
        found = [name for name in names if self.facts.get(name) != other.facts.get(name)]
        if self.observed != other.observed:
            found.append("corpus or its sample")
        shared = self.encoders.keys() & other.encoders.keys()
        alike = all(same_encoder(self.encoders[site], other.encoders[site]) for site in shared)
        if not alike or bool(self.encoders) != bool(other.encoders):
            found.append("encode")
        return found
