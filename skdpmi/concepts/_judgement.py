"""A score and a verdict for each neuron."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self, TypeVar

import numpy as np

from .._typing import Array, Sparse
from .._validation import dense
from ._batches import batches
from ._concepts import Concepts, find_concepts
from ._partition import divide
from ._space import ConceptSpace
from ._strong_inputs import (
    MIN_INPUTS,
    REFERENCE_RANK,
    StrongInputs,
    by_document,
    local_codes,
    strength_weights,
)
from ._strongest import Strongest

VERDICTS = ONE, SEVERAL, DIFFUSE, RARE = "one", "several", "diffuse", "rare"
# From this clarity on, a reader sees the concepts in the examples.
CLEAR = 0.1


class Scores(NamedTuple):
    """Of one end of each neuron."""

    sign: np.ndarray  # 1 for its highest values, -1 for its lowest, and 0 if it was not judged
    is_rare: np.ndarray
    polysemanticity: np.ndarray
    error: np.ndarray
    # (n_neurons, n_inputs), strongest first.
    observations: np.ndarray
    values: np.ndarray  # with their own sign
    weights: np.ndarray  # they sum to 1, and are 0 where an input is not strong


Rows = TypeVar("Rows", Scores, Concepts)


class End(NamedTuple):
    """What each of some neurons responds to at one of its ends."""

    scores: Scores
    concepts: Concepts

    def n_concepts(self) -> np.ndarray:
        return np.count_nonzero(self.concepts.share, axis=1)

    def verdicts(self) -> np.ndarray:
        verdicts = np.array([DIFFUSE, ONE, SEVERAL], object)[self.n_concepts().clip(max=2)]
        verdicts[self.scores.is_rare] = RARE
        verdicts[self.scores.sign == 0] = ""
        return verdicts

    def heights(self) -> np.ndarray:
        """How far the ends reach, leaving a few outliers aside. A rare one reaches nowhere."""
        scores = self.scores
        ranks = np.count_nonzero(scores.weights, axis=1).clip(1, REFERENCE_RANK) - 1
        values = scores.values[np.arange(len(ranks)), ranks]
        return np.where(scores.is_rare, -np.inf, scores.sign * values)


@dataclass(frozen=True)
class Judgements:
    """The end that each neuron's default columns describe, and its other if any has two."""

    ends: tuple[End, ...]

    @classmethod
    def join(cls, blocks: Sequence[Self]) -> Self:
        ends = []
        for same_end in zip(*(block.ends for block in blocks)):
            scores, concepts = zip(*same_end)
            ends.append(End(_joined(scores), _joined(concepts)))
        return cls(tuple(ends))


def _joined(blocks: Sequence[Rows]) -> Rows:
    return type(blocks[0])(*map(np.concatenate, zip(*blocks)))


def _chosen(rows: np.ndarray, these: Rows, others: Rows) -> Rows:
    return type(these)(*(np.where(rows, a.T, b.T).T for a, b in zip(these, others)))


def judge(
    space: ConceptSpace,
    positive: Strongest,
    negative: Strongest | None = None,
    *,
    has_two_ends: np.ndarray | bool = True,
    with_concepts: bool = True,
) -> Judgements:
    """``negative`` holds the strongest of the negated values, for the rows with two ends.

    Without concepts, only the scores and their errors are right.
    """
    signs = np.ones(len(positive.values), np.int8)
    first = _judge_end(space, positive, signs, with_concepts)
    if negative is None:
        return Judgements((first,))
    second = _judge_end(space, negative, -signs * has_two_ends, with_concepts)
    leads = first.heights() >= second.heights()
    ends = [
        End(_chosen(leads, a.scores, b.scores), _chosen(leads, a.concepts, b.concepts))
        for a, b in [(first, second), (second, first)]
    ]
    return Judgements(tuple(ends))


def judge_values(
    space: ConceptSpace,
    block: tuple[Array | Sparse, np.ndarray | None],
    *,
    with_concepts: bool = True,
) -> Judgements:
    """``block`` is some neurons' values on every observation, and any mask of two-ended ones."""
    values, has_two_ends = np.ascontiguousarray(dense(block[0])), block[1]
    size = space.recipe.n_strongest(values.shape[1])
    positive = Strongest.of(values, size)
    if has_two_ends is None:
        return judge(space, positive, with_concepts=with_concepts)
    negative = Strongest.of(-values, size)
    return judge(space, positive, negative, has_two_ends=has_two_ends, with_concepts=with_concepts)


def _judge_end(
    space: ConceptSpace, strongest: Strongest, signs: np.ndarray, with_concepts: bool
) -> End:
    observations = np.ascontiguousarray(strongest.observations, np.int32)
    weights = strength_weights(strongest, space.recipe.activity_threshold)
    weights *= ~space.is_repeat[observations] & (signs[:, None] != 0)
    weights = (weights / weights.sum(axis=1, keepdims=True).clip(min=1e-30)).astype(np.float32)
    codes = local_codes(space.documents[observations])
    n_documents = np.count_nonzero(by_document(codes, weights[..., None]), axis=(1, 2))
    is_rare = np.count_nonzero(weights, axis=1) < MIN_INPUTS
    is_rare |= n_documents < space.recipe.min_documents

    polysemanticity, error = np.zeros((2, len(weights)))
    concepts = Concepts.none(len(weights), weights.shape[1], space.embeddings.shape[1])
    judged = np.flatnonzero(~is_rare)
    for batch in batches(len(judged), weights.shape[1], space.embeddings):
        rows = judged[batch]
        inputs = StrongInputs.of(space, observations[rows], weights[rows], codes[rows])
        with_others = inputs.with_others()
        polysemanticity[rows], error[rows] = inputs.polysemanticity(space, with_others)
        if with_concepts:
            found = find_concepts(inputs, space, divide(inputs, with_others))
            for whole, own in zip(concepts, found):
                whole[rows] = own
    values = signs[:, None] * strongest.values
    scores = Scores(signs, is_rare, polysemanticity, error, observations, values, weights)
    return End(scores, concepts)
