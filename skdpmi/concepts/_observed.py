"""What is known of some observations besides their activations."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

PASSAGE_LENGTH = 128  # a longer stretch of text counts as several passages


@dataclass(frozen=True)
class Passages:
    """Runs of observations, as in a stretch of text or an image. Each gives a neuron one input."""

    starts: np.ndarray  # (n_passages + 1,): each one's first observation, and the number of all
    documents: np.ndarray  # (n_passages,): copies of a document share a number
    keys: np.ndarray  # (n_passages,): digests of their content, which put them in a random order
    repeats: np.ndarray  # the observations that show again what another shows, ascending
    are_images: bool = False
    grid: tuple[int, ...] | None = None  # of an image, if all of its positions are there

    @classmethod
    def of_sizes(
        cls, sizes: np.ndarray, documents: np.ndarray, keys: np.ndarray, repeats: np.ndarray
    ) -> Self:
        return cls(np.concatenate([[0], np.cumsum(sizes)]), documents, keys, repeats)

    def of(self, observations: np.ndarray) -> np.ndarray:
        """The passage that each observation lies in."""
        return self.starts.searchsorted(observations, "right") - 1

    def n_distinct(self) -> np.ndarray:
        """The observations of each passage that are no repeats."""
        return np.diff(self.starts) - np.diff(self.repeats.searchsorted(self.starts))

    def n_documents(self) -> int:
        return len(np.unique(self.documents[self.n_distinct() > 0]))

    def among(self, observations: np.ndarray) -> Self:
        """For some of the observations, which ascend."""
        kept, sizes = np.unique(self.of(observations), return_counts=True)
        repeats = np.flatnonzero(np.isin(observations, self.repeats))
        some = self.of_sizes(sizes, self.documents[kept], self.keys[kept], repeats)
        are_whole = np.array_equal(sizes, np.diff(self.starts)[kept])
        return replace(some, are_images=self.are_images, grid=self.grid if are_whole else None)


class Surroundings(NamedTuple):
    """Where some observations lie, as far as that can be put into words."""

    texts: list[str]  # passages; empty if the inputs are no texts
    owners: np.ndarray  # (n_observations,): each one's text
    spans: np.ndarray  # (n_observations, 2): its token's characters; empty for a pooled text
    labels: Mapping[str, np.ndarray]  # by the column that was kept, each observation's value

    def take(self, rows: np.ndarray) -> "Surroundings":
        labels = {name: values[rows] for name, values in self.labels.items()}
        return Surroundings(self.texts, self.owners[rows], self.spans[rows], labels)


class Observed(str):
    """The digest of an extractor's observations, carrying what a profile would know of them.

    It lives in a frame's ``attrs``. pandas copies those in every operation, and writes them to
    files as JSON. So this is a string that is never copied, and a file keeps only the digest.
    """

    labels: pd.Index
    passages: Passages
    surroundings: Surroundings
    # By a site's label, the units that describe its observations, with a column for each. They
    # are None if they would take too much room, or if a cache of an earlier release gave the frame.
    units: dict[str, np.ndarray | None]

    def __deepcopy__(self, memo: object) -> Self:
        return self


def among(values: np.ndarray, ascending: np.ndarray) -> np.ndarray:
    return ascending.searchsorted(values, "right") > ascending.searchsorted(values)
