"""Judgements of many neurons as columns, as the scorer and a profile both give them."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from .._blocks import Columns
from ._directions import RandomDirections
from ._judgement import End, Judgement
from ._partition import Concept

END_NAMES = {1: "positive", -1: "negative"}
_NOT_JUDGED = End(1, np.empty(0, int), np.empty(0), np.empty(0), "", np.nan)


class NumberedConcept(NamedTuple):
    number: int  # within its neuron; those of the other end follow those of the main end
    end: End
    concept: Concept


class Members(NamedTuple):
    """A neuron's strong inputs at every end that was judged."""

    observations: np.ndarray
    values: np.ndarray
    weights: np.ndarray
    signs: np.ndarray
    concepts: np.ndarray  # -1 is none


def numbered_concepts(judgement: Judgement) -> Iterator[NumberedConcept]:
    pairs = [(end, concept) for end in judgement for concept in end.concepts]
    return (NumberedConcept(number, *pair) for number, pair in enumerate(pairs))


def members_of(judgement: Judgement) -> Members:
    numbers = {end.sign: np.full(len(end.values), -1, np.int8) for end in judgement}
    for number, end, concept in numbered_concepts(judgement):
        numbers[end.sign][concept.members] = number
    return Members(
        np.concatenate([end.observations for end in judgement]),
        np.concatenate([end.values for end in judgement]),
        np.concatenate([end.weights for end in judgement]),
        np.concatenate([np.full(len(end.values), end.sign) for end in judgement]),
        np.concatenate(list(numbers.values())),
    )


def neuron_columns(
    judgements: Sequence[Judgement], directions: RandomDirections, *, with_other_end: bool
) -> Columns:
    """The columns that ``ConceptScorer.describe`` documents."""
    ends = [judgement[0] for judgement in judgements]
    scores = np.array([end.polysemanticity for end in ends])
    columns = {
        "polysemanticity": scores,
        "polysemanticity_error": np.array([end.error for end in ends]),
        "verdict": np.array([end.verdict for end in ends], object),
        "n_concepts": np.array([len(end.concepts) for end in ends]),
        "end": np.array([END_NAMES[end.sign] for end in ends], object),
        "clarity": np.array([end.clarity for end in ends], float),
        "coverage": np.array([end.coverage for end in ends], float),
        "random_quantile": directions.share_below(scores),
    }
    if with_other_end:
        others = [(*judgement, _NOT_JUDGED)[1] for judgement in judgements]
        columns["other_polysemanticity"] = np.array([end.polysemanticity for end in others])
        columns["other_verdict"] = np.array([end.verdict for end in others], object)
        columns["other_n_concepts"] = np.array([len(end.concepts) for end in others])
    return columns
