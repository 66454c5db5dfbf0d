"""The examples that a neuron's page shows."""

from collections import Counter
from typing import NotRequired, TypedDict

import numpy as np

from ..profiling import Evidence

N_STRONGEST, PER_SECTION, N_TOKENS = 8, 4, 6


class Example(TypedDict):
    value: float
    place: str
    text: NotRequired[list[str]]  # before the token, the token, and after it
    image: NotRequired[int]  # an index into the page's images
    box: NotRequired[list[float]]  # left, top, width and height


class Group(TypedDict):
    size: int
    tokens: list[str]
    examples: list[Example]


class Sections(TypedDict):
    strongest: list[Example]
    groups: list[Group]
    ungrouped: int
    components: list[list[Example]]


class NeuronExamples:
    """One neuron's kept inputs, strongest first. ``images`` numbers a page's thumbnails."""

    def __init__(self, evidence: Evidence, row: int, images: dict[bytes, int]) -> None:
        self.evidence, self.row, self.images = evidence, row, images
        self.columns = evidence.examples_of(row)

    def sections(self) -> Sections:
        # Inputs on which a rarely firing neuron rests are not among its strongest.
        minimum = self.evidence.mixtures.sketch.points[self.row, 0]
        n_above_minimum = int(np.sum(self.columns["activation"] > minimum))
        numbers = self.columns["group"]
        groups = [self._group(numbers == number) for number in range(numbers.max() + 1)]
        ungrouped = 0
        if groups and self.evidence.contexts is not None:
            n_compared = np.count_nonzero(self.evidence.contexts.observations[self.row] >= 0)
            ungrouped = int(n_compared) - sum(group["size"] for group in groups)
        n_components = len(self.evidence.mixtures.components_of(self.row))
        return Sections(
            strongest=[self._example(at) for at in range(min(N_STRONGEST, n_above_minimum))],
            groups=groups,
            ungrouped=ungrouped,
            components=[self._component(number) for number in range(n_components)],
        )

    def _group(self, is_member: np.ndarray) -> Group:
        tokens: Counter[str] = Counter()
        if any(self.columns.get("token", ())):
            tokens.update(token.strip(" ") or "␣" for token in self.columns["token"][is_member])
        common = [token for token, _ in tokens.most_common(N_TOKENS)]
        return Group(size=int(is_member.sum()), tokens=common, examples=self._spread(is_member))

    def _component(self, number: int) -> list[Example]:
        # Random inputs are typical of a component; the strongest serve only where none fell.
        is_member = self.columns["component"] == number
        is_typical = is_member & self.columns["sampled"]
        return self._spread(is_typical if is_typical.any() else is_member)

    def _spread(self, is_member: np.ndarray) -> list[Example]:
        """A few, from the strongest member to the weakest."""
        members = np.flatnonzero(is_member)
        picks = np.linspace(0, len(members) - 1, min(PER_SECTION, len(members))).astype(int)
        return [self._example(at) for at in members[picks]]

    def _example(self, at: int) -> Example:
        record = {name: column[at] for name, column in self.columns.items()}
        place = record.get("file") or f"input {record['source']}"
        if "position" in record:
            place += f", position {record['position']}"
        example = Example(value=float(f"{record['activation']:.3g}"), place=place)
        if "token" in record:
            example["text"] = [record[name] for name in ("before", "token", "after")]
        if "thumbnail" in record:
            example["image"] = self.images.setdefault(record["thumbnail"], len(self.images))
            sides = ("left", "top", "width", "height")
            example["box"] = [round(float(record[name]), 3) for name in sides]
        return example
