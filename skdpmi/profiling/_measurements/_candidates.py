"""What a pass keeps for the concepts of one layer, in room that does not grow with the corpus."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np

from ...concepts import Candidates, Embedding, Top, Whitener
from ._parts import Part
from ._sample import Sample

DIRECTIONS = -1  # stands for a site, in the keys of the candidates
# Inputs that are no longer among any neuron's strongest are dropped once they make up this much.
SLACK = 1.25


@dataclass(frozen=True)
class LayerCandidates(Part):
    candidates: Mapping[tuple[int, int], Candidates]  # by the site, and the sign of the end
    # The views of the inputs that they hold: as they are until the embedding is fitted, then codes.
    inputs: Sample
    n_needed: int = 0  # of those inputs, when they were last counted
    embedding: Embedding | None = None

    def merge(self, other: Self) -> Self:
        merged = {key: own.merge(other.candidates[key]) for key, own in self.candidates.items()}
        return replace(self, candidates=merged, inputs=self.inputs.merge(other.inputs)).tidied()

    def held(self) -> np.ndarray:
        return np.concatenate([own.held() for own in self.candidates.values()])

    def tidied(self) -> Self:
        if self.embedding is None or len(self.inputs.observations) <= SLACK * self.n_needed:
            return self
        inputs = self.inputs.only(self.held())
        return replace(self, inputs=inputs, n_needed=len(inputs.observations))

    def to_arrays(self) -> dict[str, np.ndarray]:
        arrays = {f"inputs/{name}": own for name, own in self.inputs.to_arrays().items()}
        arrays["keys"] = np.array(list(self.candidates))
        for number, own in enumerate(self.candidates.values()):
            parts = {"sampled": own.sampled.keys, "others": own.others.keys, "lowest": own.lowest}
            arrays |= {f"{number}/{name}": array for name, array in parts.items()}
        if self.embedding is not None:
            arrays |= vars(self.embedding.whitener)
            arrays |= {"scales": self.embedding.scales, "directions": self.embedding.directions}
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        candidates = {}
        for number, (site, sign) in enumerate(arrays["keys"].tolist()):
            tops = Top(arrays[f"{number}/sampled"]), Top(arrays[f"{number}/others"])
            candidates[site, sign] = Candidates(*tops, arrays[f"{number}/lowest"])
        inputs = {
            name.removeprefix("inputs/"): own
            for name, own in arrays.items()
            if name.startswith("inputs/")
        }
        embedding = None
        if "scales" in arrays:
            whitener = Whitener(*(arrays[own.name] for own in fields(Whitener)))
            embedding = Embedding(whitener, arrays["scales"], arrays["directions"])
        return cls(candidates, Sample.from_arrays(inputs), embedding=embedding)
