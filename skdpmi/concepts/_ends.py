"""Both ends of some neurons, as the columns that the scorer and a profile give."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from .._utils import Columns
from ._judge import RARE, Judge, Judged
from ._strong import MIN_INPUTS, Candidates, Selection

END_NAMES = {1: "positive", -1: "negative"}


class Ends(NamedTuple):
    """Every array has a row for each neuron, and then one for each end: the main one first."""

    signs: np.ndarray  # 1 for the highest values, and -1 for the lowest
    observations: np.ndarray  # the strong inputs, strongest first; -1 is none
    values: np.ndarray  # with their own sign
    judged: Judged

    @classmethod
    def of(
        cls, by_sign: dict[int, Candidates], selection: Selection, judge: Judge, threshold: float
    ) -> Self:
        """The main end is the one that reaches further."""
        strong = [candidates.strong(selection, threshold) for candidates in by_sign.values()]
        judged = [judge(own) for own in strong]
        reach = [
            np.where(j.verdict == RARE, -np.inf, s.values[:, MIN_INPUTS - 1])
            for s, j in zip(strong, judged)
        ]
        order = np.argsort(-np.column_stack(reach), axis=1, kind="stable")

        def ordered(arrays: Sequence[np.ndarray]) -> np.ndarray:
            return np.stack(arrays, axis=1)[np.arange(len(order))[:, None], order]

        return cls(
            np.array(list(by_sign))[order],
            ordered([own.observations for own in strong]),
            ordered([sign * own.values for sign, own in zip(by_sign, strong)]),
            Judged(*map(ordered, zip(*judged))),
        )

    def n_concepts(self) -> np.ndarray:
        return np.count_nonzero(self.judged.share, axis=2)

    def concepts(self) -> np.ndarray:
        """Each strong input's concept, or -1. The other end's follow those of the main one."""
        n_earlier = np.cumsum(self.n_concepts(), axis=1) - self.n_concepts()
        return np.where(self.judged.members < 0, -1, self.judged.members + n_earlier[..., None])

    def members(self) -> np.ndarray:
        """A row for each concept, in order, with its strong inputs and -1 for the others."""
        neurons, ends, numbers = np.nonzero(self.judged.share)
        is_member = self.judged.members[neurons, ends] == numbers[:, None]
        return np.where(is_member, self.observations[neurons, ends], -1)

    def columns(self, by_chance: Judged, *, with_other_end: bool) -> Columns:
        """Those that ``ConceptScorer.describe`` documents. ``by_chance`` is of directions."""
        judged, has_other = self.judged, self.signs.shape[1] > 1
        scores = np.sort(by_chance.polysemanticity[by_chance.verdict != RARE])
        columns = {
            "polysemanticity": judged.polysemanticity[:, 0],
            "polysemanticity_error": judged.error[:, 0],
            "verdict": judged.verdict[:, 0],
            "confidence": judged.confidence[:, 0],
            "n_concepts": self.n_concepts()[:, 0],
            "end": np.where(self.signs[:, 0] < 0, END_NAMES[-1], END_NAMES[1]).astype(object),
            "clarity": judged.clarity[:, 0],
            "coverage": judged.coverage[:, 0],
            "random_quantile": scores.searchsorted(judged.polysemanticity[:, 0])
            / max(len(scores), 1),
        }
        if with_other_end:
            for name in ("polysemanticity", "confidence"):
                columns[f"other_{name}"] = np.where(has_other, getattr(judged, name)[:, -1], np.nan)
            columns["other_verdict"] = np.where(has_other, judged.verdict[:, -1], "")
            columns["other_n_concepts"] = has_other * self.n_concepts()[:, -1]
        return columns


def direction_columns(judged: Judged) -> Columns:
    names = ("polysemanticity", "verdict", "clarity", "confidence")
    return {name: getattr(judged, name) for name in names}
