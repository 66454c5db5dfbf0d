"""A score and a verdict for one neuron."""

from typing import NamedTuple

import numpy as np

from .._typing import Array, Sparse
from .._validation import dense
from ._partition import Concept, find_concepts
from ._space import ConceptSpace
from ._strong_inputs import MIN_INPUTS, REFERENCE_RANK, StrongInputs, strength_weights
from ._strongest import Strongest

VERDICTS = ONE, SEVERAL, DIFFUSE, RARE = "one", "several", "diffuse", "rare"
# Together, a neuron's concepts must hold this share of its strong inputs.
MIN_COVERAGE = 0.5
# From this clarity on, a reader sees the concepts in the examples.
CLEAR = 0.1


class End(NamedTuple):
    """What a neuron responds to with its highest values or, if ``sign`` is -1, its lowest."""

    sign: int
    # Its strong inputs, strongest first.
    observations: np.ndarray
    values: np.ndarray  # with their own sign
    weights: np.ndarray  # they sum to 1
    verdict: str = RARE
    polysemanticity: float = 0.0
    error: float = 0.0
    coverage: float = 0.0
    clarity: float = 0.0
    concepts: tuple[Concept, ...] = ()  # largest first

    def height(self) -> float:
        """How far this end reaches, leaving a few outliers aside. A rare end reaches nowhere."""
        if self.verdict == RARE:
            return -np.inf
        return self.sign * float(self.values[:REFERENCE_RANK][-1])


Judgement = tuple[End, ...]
"""The end that a neuron's default columns describe, then its other end if that was judged."""


def judge(
    space: ConceptSpace,
    positive: Strongest,
    negative: Strongest | None = None,
    *,
    with_concepts: bool = True,
) -> list[Judgement]:
    """``negative`` holds the strongest of the negated values, where both ends count.

    Without concepts, only the scores and their errors are right.
    """
    sides = {1: positive} if negative is None else {1: positive, -1: negative}
    judgements = []
    for row in range(len(positive.values)):
        ends = [_judge_end(space, own, row, sign, with_concepts) for sign, own in sides.items()]
        judgements.append(tuple(sorted(ends, key=lambda end: -end.height())))
    return judgements


def judge_values(
    space: ConceptSpace, block: tuple[Array | Sparse, np.ndarray], *, with_concepts: bool = True
) -> list[Judgement]:
    """``block`` is some neurons' values on every observation, and which of them have two ends."""
    values, has_two_ends = np.ascontiguousarray(dense(block[0])), block[1]
    size = space.recipe.n_strongest(values.shape[1])
    judgements = []
    for row, both in zip(values[:, None], has_two_ends):
        negative = Strongest.of(-row, size) if both else None
        judgements += judge(space, Strongest.of(row, size), negative, with_concepts=with_concepts)
    return judgements


def _judge_end(
    space: ConceptSpace, strongest: Strongest, row: int, sign: int, with_concepts: bool
) -> End:
    weights = strength_weights(strongest, row, space.recipe.activity_threshold)
    is_strong = (weights > 0) & ~space.is_repeat[strongest.observations[row]]
    observations, weights = strongest.observations[row, is_strong], weights[is_strong]
    weights = weights / weights.sum()
    end = End(sign, observations, sign * strongest.values[row, is_strong], weights)
    n_documents = len(np.unique(space.documents[observations]))
    if len(observations) < MIN_INPUTS or n_documents < space.recipe.min_documents:
        return end

    inputs = StrongInputs.of(space, observations, weights)
    score, error = inputs.polysemanticity(space)
    concepts = find_concepts(inputs, space) if with_concepts else []
    coverage = sum(concept.share for concept in concepts)
    end = end._replace(verdict=DIFFUSE, polysemanticity=score, error=error, coverage=coverage)
    if coverage < MIN_COVERAGE:
        return end
    return end._replace(
        verdict=ONE if len(concepts) == 1 else SEVERAL,
        clarity=_clarity(inputs, concepts),
        concepts=tuple(concepts),
    )


def _clarity(inputs: StrongInputs, concepts: list[Concept]) -> float:
    """How plainly the verdict shows: tight concepts that cover much and have little in common."""
    coverage = sum(concept.share for concept in concepts)
    if len(concepts) == 1:
        return coverage * concepts[0].cohesion
    first, second = (inputs.weights * concept.members for concept in concepts[:2])
    between = first @ inputs.cosines @ second / (first @ inputs.apart @ second)
    balance = min(1.0, 4 * concepts[1].share / coverage)
    gap = min(concepts[0].cohesion, concepts[1].cohesion) - max(float(between), 0)
    return max(coverage * balance * gap, 0)
