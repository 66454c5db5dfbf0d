"""Random directions of a layer, judged as if they were neurons: what chance alone gives."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from .._typing import Array, Sparse
from ._judgement import RARE, judge
from ._space import ConceptSpace
from ._strongest import Strongest

N_DIRECTIONS = 200


@dataclass(frozen=True)
class RandomDirections:
    polysemanticity: np.ndarray  # (N_DIRECTIONS,)
    verdicts: np.ndarray
    clarity: np.ndarray

    @classmethod
    def judged(cls, space: ConceptSpace, units: Array | Sparse, seed: int) -> Self:
        """``units`` are those that the space was fitted on."""
        shape = N_DIRECTIONS, len(space.whitener.mean)
        directions = np.random.default_rng(seed).standard_normal(shape, np.float32)
        values = np.ascontiguousarray(space.whitener.project(units, directions.T).T)
        strongest = Strongest.of(values, space.recipe.n_strongest(values.shape[1]))
        # The neurons' threshold is in their units, and these values are centred.
        space = replace(space, recipe=space.recipe._replace(activity_threshold=0.0))
        (end,) = judge(space, strongest).ends
        return cls(end.scores.polysemanticity, end.verdicts(), end.concepts.clarity)

    def columns(self) -> dict[str, np.ndarray]:
        return {
            "polysemanticity": self.polysemanticity,
            "verdict": self.verdicts,
            "clarity": self.clarity,
        }

    def share_below(self, scores: np.ndarray) -> np.ndarray:
        """For each score, the share of the directions that are less mixed."""
        judged = np.sort(self.polysemanticity[self.verdicts != RARE])
        return judged.searchsorted(scores) / max(len(judged), 1)
