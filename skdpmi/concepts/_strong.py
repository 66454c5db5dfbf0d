"""Step 1: each passage gives a neuron one input, and the strongest few per cent are kept."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from .._utils import Array, is_tensor, kernel, namespace, to_numpy
from ._observed import PASSAGE_LENGTH, Passages, among
from ._top import Top

STRONG_SHARE = 0.03  # of the passages, as in a reading
USUAL_INPUTS = 32  # a small corpus gives this many all the same, but no more than half its passages
MIN_INPUTS = 10
# An input is weak under this share of the tenth strongest, which a few outliers cannot set.
WEAK = 0.25
N_BASIS = 16_384  # observations that the embedding is fitted on


class Selection:
    """What each passage counts for. Its content settles that, and never its place in the corpus."""

    def __init__(self, passages: Passages, top_k: int) -> None:
        if passages.starts[-1] >= 2**32:
            raise ValueError(
                "The inputs have over 4 billion positions. Set max_observations lower."
            )
        self.passages, self._order = passages, np.argsort(passages.keys, kind="stable")
        sizes, n_distinct = np.diff(passages.starts), passages.n_distinct()
        # Candidates go by numbers that count through the passages in the order of their keys.
        self._starts = self._before(sizes)
        # Short passages seldom hold a strong input, so they count for less.
        share = STRONG_SHARE * float(n_distinct.sum()) ** 2 / (n_distinct.astype(float) ** 2).sum()
        least = np.clip(np.count_nonzero(n_distinct) // 2, MIN_INPUTS, USUAL_INPUTS)
        self.size = int(min(top_k, max(round(share), least)))
        # In a large corpus, the strongest of a random part stand for that share of the whole.
        self.is_sampled = self._before(n_distinct) < n_distinct.sum() * top_k / share
        in_basis = self._before(np.minimum(n_distinct, PASSAGE_LENGTH)) < N_BASIS
        self.in_basis = in_basis & (n_distinct > 0)

    def _before(self, counts: np.ndarray) -> np.ndarray:
        """For each passage, the sum of ``counts`` over those with a lower key."""
        sums = np.empty(len(counts), np.int64)
        sums[self._order] = np.cumsum(counts[self._order]) - counts[self._order]
        return sums

    def numbers(self, observations: np.ndarray) -> np.ndarray:
        passages = self.passages.of(observations)
        return observations - self.passages.starts[passages] + self._starts[passages]

    def observations(self, numbers: np.ndarray) -> np.ndarray:
        passages = self._order[self._starts[self._order].searchsorted(numbers, "right") - 1]
        found = numbers - self._starts[passages] + self.passages.starts[passages]
        return np.where(numbers < 0, -1, found)

    def is_spaced(self, observations: np.ndarray) -> np.ndarray:
        """Whether each is no repeat, and one of at most 128 that are spread over its passage."""
        starts, passages = self.passages.starts, self.passages.of(observations)
        strides = -((starts[passages] - starts[passages + 1]) // PASSAGE_LENGTH)
        is_repeat = among(observations, self.passages.repeats)
        return ((observations - starts[passages]) % strides == 0) & ~is_repeat

    def is_basis(self, observations: np.ndarray) -> np.ndarray:
        return self.in_basis[self.passages.of(observations)] & self.is_spaced(observations)


@dataclass(frozen=True)
class Candidates:
    """One end of some neurons, after any number of batches."""

    sampled: Top
    others: Top  # of the remaining passages, for neurons that seldom fire
    lowest: np.ndarray  # each neuron's least value

    @classmethod
    def empty(cls, n_neurons: int, selection: Selection) -> Self:
        n_others = 1 if selection.is_sampled.all() else min(USUAL_INPUTS, selection.size)
        tops = Top.empty(n_neurons, selection.size), Top.empty(n_neurons, n_others)
        return cls(*tops, np.full(n_neurons, np.inf, np.float32))

    def offered(
        self, values: Array, observations: np.ndarray, selection: Selection, sign: int
    ) -> Self:
        """``values`` has a row for each observation of some whole passages."""
        passages, owners = np.unique(selection.passages.of(observations), return_inverse=True)
        owners[among(observations, selection.passages.repeats)] = -1
        best, rows, lowest = passage_maxima(values, owners, len(passages), sign)
        numbers, is_sampled = selection.numbers(observations)[rows], selection.is_sampled[passages]
        return type(self)(
            self.sampled.offered(best[is_sampled], numbers[is_sampled]),
            self.others.offered(best[~is_sampled], numbers[~is_sampled]),
            np.minimum(self.lowest, lowest),
        )

    def merge(self, other: Self) -> Self:
        tops = self.sampled.merge(other.sampled), self.others.merge(other.others)
        return type(self)(*tops, np.minimum(self.lowest, other.lowest))

    def held(self) -> np.ndarray:
        return np.concatenate([self.sampled.numbers(), self.others.numbers()])

    def strong(self, selection: Selection, threshold: float) -> "StrongInputs":
        numbers, values = map(np.hstack, zip(self.sampled.ranked(), self.others.ranked()))
        heights = values - np.maximum(threshold, self.lowest)[:, None]
        tenth = np.sort(heights, axis=1)[:, -MIN_INPUTS]
        is_strong = (heights > 0) & (heights >= WEAK * tenth[:, None])
        # The other passages only make up for what the sampled ones lack.
        is_spare = np.cumsum(is_strong, axis=1) > self.others.keys.shape[1]
        is_strong[:, selection.size :] &= ~is_spare[:, selection.size :]
        values = np.where(is_strong, values, -np.inf)
        order = np.argsort(-values, axis=1, kind="stable")[:, : selection.size]
        observations = selection.observations(np.where(is_strong, numbers, -1))
        observations, values = (np.take_along_axis(own, order, 1) for own in (observations, values))
        return StrongInputs(observations, values, tenth, heights.max(axis=1))


class StrongInputs(NamedTuple):
    """A row for each neuron, strongest first. An observation of -1 is none."""

    observations: np.ndarray
    values: np.ndarray
    tenth: np.ndarray  # how far the tenth strongest lies above the neuron's resting value
    peak: np.ndarray  # likewise, the strongest


def passage_maxima(
    values: Array, owners: np.ndarray, n_passages: int, sign: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Of ``sign * values``: each passage's maxima and their first rows, and each column's minimum.

    ``owners`` gives each row's passage, or -1 to leave it out.
    """
    shape = n_passages, values.shape[1]
    best, rows = np.full(shape, -np.inf, np.float32), np.zeros(shape, np.int32)
    lowest = np.full(shape[1], np.inf, np.float32)
    if not is_tensor(values):
        _passage_maxima(values, owners, np.float32(sign), best, rows, lowest)
    elif (owners >= 0).any():  # only these small arrays leave the device
        torch, own = namespace(values), np.flatnonzero(owners >= 0)
        kept, index = (torch.as_tensor(a, device=values.device) for a in (own, owners[own, None]))
        signed, index = sign * values[kept].float(), index.expand(-1, shape[1])
        maxima = signed.new_full(shape, -np.inf).scatter_reduce(0, index, signed, "amax")
        hits = kept[:, None].where(signed == maxima.gather(0, index), len(values))
        firsts = hits.new_zeros(shape).scatter_reduce(0, index, hits, "amin", include_self=False)
        best, rows, lowest = map(to_numpy, (maxima, firsts, signed.amin(0)))
    return best, rows, lowest


@kernel
def _passage_maxima(
    values: np.ndarray,
    owners: np.ndarray,
    sign: np.float32,
    best: np.ndarray,
    rows: np.ndarray,
    lowest: np.ndarray,
) -> None:
    for row in range(len(values)):
        if owners[row] < 0:
            continue
        own_best, own_rows = best[owners[row]], rows[owners[row]]
        for j in range(values.shape[1]):
            value = sign * np.float32(values[row, j])
            own_rows[j] = np.int32(row) if value > own_best[j] else own_rows[j]
            own_best[j] = max(own_best[j], value)
            lowest[j] = min(lowest[j], value)
