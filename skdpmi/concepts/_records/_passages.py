"""Which passage and document each observation lies in, and what stands around it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

# As in a reading. A longer stretch of text counts as several passages.
PASSAGE_LENGTH = 128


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
        """Return passages that follow one another, with ``sizes`` observations each.

        ``documents`` has the number of each passage's document, and ``keys`` a digest of its
        content. ``repeats`` are the ascending indices of the observations that show again what
        another shows.
        """
        starts = np.concatenate([[0], np.cumsum(sizes)])
        return cls(starts, documents, keys, repeats)

    def of(self, observations: np.ndarray) -> np.ndarray:
        """Return the index of the passage that each of the indices ``observations`` lies in."""
        return self.starts.searchsorted(observations, "right") - 1

    def sizes(self) -> np.ndarray:
        """Return each passage's number of observations, of shape (n_passages,)."""
        return np.diff(self.starts)

    def n_distinct(self) -> np.ndarray:
        """Return each passage's number of observations that are no repeats."""
        n_repeats = np.diff(self.repeats.searchsorted(self.starts))
        return self.sizes() - n_repeats

    def n_documents(self) -> int:
        """Return the number of documents that hold more than repeats."""
        return len(np.unique(self.documents[self.n_distinct() > 0]))

    def among(self, observations: np.ndarray) -> Self:
        """Return the passages of some ascending ``observations``, which are numbered anew.

        ``observations`` are indices, and the result counts them from 0. A passage that has none of
        them is dropped.
        """
        kept, sizes = np.unique(self.of(observations), return_counts=True)
        repeats = np.flatnonzero(np.isin(observations, self.repeats))
        passages = self.of_sizes(sizes, self.documents[kept], self.keys[kept], repeats)
        are_whole = np.array_equal(sizes, self.sizes()[kept])
        return replace(passages, are_images=self.are_images, grid=self.grid if are_whole else None)


class Surroundings(NamedTuple):
    """Where some observations lie, as far as that can be put into words."""

    texts: list[str]  # passages; empty if the inputs are no texts
    owners: np.ndarray  # (n_observations,): each one's text, or a number for its image
    spans: np.ndarray  # (n_observations, 2): its token's characters; empty for a pooled text
    positions: np.ndarray  # (n_observations,): how many tokens of its passage come before it
    labels: Mapping[str, np.ndarray]  # by the column that was kept, each observation's value

    def take(self, rows: np.ndarray) -> "Surroundings":
        """Return the surroundings of the observations at the indices ``rows``, in that order."""
        labels = {name: values[rows] for name, values in self.labels.items()}
        return Surroundings(
            texts=self.texts,
            owners=self.owners[rows],
            spans=self.spans[rows],
            positions=self.positions[rows],
            labels=labels,
        )

    def are_tokens(self) -> bool:
        """Return whether the observations are tokens, and not images or pooled texts."""
        return bool(self.spans.any())


def among(values: np.ndarray, ascending: np.ndarray) -> np.ndarray:
    """Return a mask of the ``values`` that are in ``ascending``, without sorting it again."""
    return ascending.searchsorted(values, "right") > ascending.searchsorted(values)
