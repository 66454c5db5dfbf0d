"""Judgements of many neurons as columns, as the scorer and a profile both give them."""

from typing import NamedTuple

import numpy as np

from .._blocks import Columns
from ._directions import RandomDirections
from ._judgement import Judgements

END_NAMES = {1: "positive", -1: "negative"}


class Members(NamedTuple):
    """A row for each neuron, with its kept inputs at one end and then at the other."""

    observations: np.ndarray
    values: np.ndarray
    weights: np.ndarray  # 0 where an input is not strong
    signs: np.ndarray
    concepts: np.ndarray  # those of the other end follow those of the main one; -1 is none


def members_of(judgements: Judgements) -> Members:
    by_end, n_earlier = [], np.zeros((1, 1), np.int8)
    for end in judgements.ends:
        scores, own = end.scores, end.concepts.members
        signs = np.broadcast_to(scores.sign[:, None], own.shape)
        numbers = np.where(own < 0, own, own + n_earlier)
        by_end.append((scores.observations, scores.values, scores.weights, signs, numbers))
        n_earlier = end.n_concepts()[:, None].astype(np.int8)
    return Members(*map(np.hstack, zip(*by_end)))


def neuron_columns(
    judgements: Judgements, directions: RandomDirections, *, with_other_end: bool = False
) -> Columns:
    """The columns that ``ConceptScorer.describe`` documents."""
    main = judgements.ends[0]
    columns = {
        "polysemanticity": main.scores.polysemanticity,
        "polysemanticity_error": main.scores.error,
        "verdict": main.verdicts(),
        "n_concepts": main.n_concepts(),
        "end": np.where(main.scores.sign < 0, END_NAMES[-1], END_NAMES[1]).astype(object),
        "clarity": main.concepts.clarity,
        "coverage": main.concepts.coverage,
        "random_quantile": directions.share_below(main.scores.polysemanticity),
    }
    if with_other_end or len(judgements.ends) > 1:
        other = judgements.ends[-1]
        is_judged = (other.scores.sign != 0) & (len(judgements.ends) > 1)
        columns["other_polysemanticity"] = np.where(is_judged, other.scores.polysemanticity, np.nan)
        columns["other_verdict"] = np.where(is_judged, other.verdicts(), "")
        columns["other_n_concepts"] = is_judged * other.n_concepts()
    return columns
