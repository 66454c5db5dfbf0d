"""Each passage gives a neuron one input, and the strongest few per cent of those are kept."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np

from ..._utils import Array, is_tensor, kernel, like, namespace, to_numpy
from .._records._passages import among
from ._selection import MIN_INPUTS, USUAL_INPUTS, Selection
from ._top import Top

if TYPE_CHECKING:
    from torch import Tensor

# An input is weak under this share of the tenth strongest, which a few outliers cannot set.
WEAK = 0.25


class PeakInputs(NamedTuple):
    """The peak inputs of one end of some neurons."""

    observations: np.ndarray  # (n_neurons, peak_size), strongest first; -1 is none
    values: np.ndarray  # likewise; at a negative end they are negated
    tenth: np.ndarray  # (n_neurons,): how far the tenth strongest lies above the resting value
    peak: np.ndarray  # (n_neurons,): likewise, the strongest
    # (n_neurons, n_sampled): observations from all over the range, if that is read; -1 is none.
    strong: np.ndarray
    density: np.ndarray  # (n_neurons,): its strong inputs, as a share of a full range

    @classmethod
    def at(cls, observations: np.ndarray) -> PeakInputs:
        """Return peaks that are equally strong on all of these ``observations``."""
        n_neurons = len(observations)
        return cls(
            observations=observations,
            values=np.where(observations < 0, -np.inf, 1),
            tenth=np.ones(n_neurons),
            peak=np.ones(n_neurons),
            strong=np.empty((n_neurons, 0), np.int32),
            density=np.zeros(n_neurons),
        )

    def take(self, rows: slice | np.ndarray) -> PeakInputs:
        """Return the peak inputs of the neurons at ``rows``: a slice, indices or a mask."""
        return PeakInputs._make(array[rows] for array in self)


class PassageMaxima(NamedTuple):
    """What some passages hold for some neurons."""

    values: Array  # (n_passages, n_neurons): the highest, on the device that they came from
    rows: Array  # likewise: the first row of the batch that has it
    lowest: np.ndarray  # (n_neurons,): the least value in any of the passages


@dataclass(frozen=True)
class Candidates:
    """The inputs that may turn out peaks, for one end of some neurons, after some batches."""

    sampled: Top  # among the passages that ``Selection.is_sampled`` marks
    others: Top  # among the remaining passages, for neurons that seldom fire
    lowest: np.ndarray  # (n_neurons,): each neuron's least value

    @classmethod
    def empty(cls, n_neurons: int, selection: Selection) -> Self:
        """Return the candidates of neurons that have seen nothing.

        ``selection`` says how many peak inputs a neuron gets, and so how much room is needed.
        """
        n_others = 1 if selection.is_sampled.all() else min(USUAL_INPUTS, selection.peak_size)
        return cls(
            sampled=Top.empty(n_neurons, selection.peak_size),
            others=Top.empty(n_neurons, n_others),
            lowest=np.full(n_neurons, np.inf, np.float32),
        )

    def offered(
        self, values: Array, observations: np.ndarray, selection: Selection, sign: int
    ) -> Self:
        """Return the candidates after some more whole passages.

        ``values`` has the shape (len(observations), n_neurons), and ``observations`` are its rows'
        indices in the corpus. ``selection`` says which passage each lies in, and which passages are
        sampled. ``sign`` is 1 to seek the highest values, and -1 for the lowest.
        """
        passages, owners = np.unique(selection.passages.of(observations), return_inverse=True)
        owners[among(observations, selection.passages.repeats)] = -1
        maxima = passage_maxima(values, owners, len(passages), sign)
        numbers = like(selection.numbers(observations), maxima.rows)[maxima.rows]
        sampled = like(np.flatnonzero(selection.is_sampled[passages]), numbers)
        others = like(np.flatnonzero(~selection.is_sampled[passages]), numbers)
        return type(self)(
            sampled=self.sampled.offered(maxima.values[sampled], numbers[sampled]),
            others=self.others.offered(maxima.values[others], numbers[others]),
            lowest=np.minimum(self.lowest, maxima.lowest),
        )

    def merge(self, other: Self) -> Self:
        """Return the candidates after the batches of both."""
        return type(self)(
            sampled=self.sampled.merge(other.sampled),
            others=self.others.merge(other.others),
            lowest=np.minimum(self.lowest, other.lowest),
        )

    def on_host(self) -> Self:
        """Return the same candidates, in numpy arrays."""
        return type(self)(self.sampled.on_host(), self.others.on_host(), self.lowest)

    def holds(self, numbers: np.ndarray) -> np.ndarray:
        """Return a mask of the ``numbers`` that are some neuron's candidates.

        They are observations as ``Selection.numbers`` counts them.
        """
        return self.sampled.holds(numbers) | self.others.holds(numbers)

    def peaks(self, selection: Selection, threshold: float) -> PeakInputs:
        """Return the candidates that stand out, and lie above the activity ``threshold``.

        ``selection`` says how many a neuron gets, and turns their numbers into indices in the
        corpus. Those are the result's ``observations``, (n_neurons, peak_size), strongest first,
        with their ``values``; none is -1 and minus infinity. ``peak`` and ``tenth``, each
        (n_neurons,), say how far the strongest and the tenth lie above the threshold, or above the
        neuron's least value if that is higher.
        """
        sampled, others = self.sampled.ranked(), self.others.ranked()
        numbers = np.hstack([sampled.observations, others.observations])
        values = np.hstack([sampled.values, others.values])

        resting = np.maximum(threshold, self.lowest)
        heights = values - resting[:, None]
        tenth = np.sort(heights, axis=1)[:, -MIN_INPUTS]
        is_in_peak = (heights > 0) & (heights >= WEAK * tenth[:, None])

        # The other passages only make up for what the sampled ones lack.
        of_others = slice(selection.peak_size, None)
        is_needed = np.cumsum(is_in_peak, axis=1) <= self.others.size
        is_in_peak[:, of_others] &= is_needed[:, of_others]

        values = np.where(is_in_peak, values, -np.inf)
        observations = selection.observations(np.where(is_in_peak, numbers, -1))
        order = np.argsort(-values, axis=1, kind="stable")[:, : selection.peak_size]
        return PeakInputs(
            observations=np.take_along_axis(observations, order, 1),
            values=np.take_along_axis(values, order, 1),
            tenth=tenth,
            peak=heights.max(axis=1),
            strong=np.empty((len(values), 0), np.int32),
            density=np.zeros(len(values)),
        )


def passage_maxima(values: Array, owners: np.ndarray, n_passages: int, sign: int) -> PassageMaxima:
    """Return each passage's maxima of ``sign * values``, which has a column for each neuron.

    ``owners`` gives each row's passage, as an index below ``n_passages``, or -1 to leave the row
    out. ``sign`` is 1 or -1. The result's ``values`` and ``rows``, each (n_passages, n_neurons),
    are the maxima and the first row that has each; a passage without rows has minus infinity.
    ``lowest``, (n_neurons,), is the least signed value in any passage.
    """
    if is_tensor(values) and (owners >= 0).any():
        return _maxima_on_device(values, owners, n_passages, sign)
    n_neurons = values.shape[1]
    maxima = PassageMaxima(
        values=np.full((n_passages, n_neurons), -np.inf, np.float32),
        rows=np.zeros((n_passages, n_neurons), np.int32),
        lowest=np.full(n_neurons, np.inf, np.float32),
    )
    if not is_tensor(values):
        _find_maxima(values, owners, np.float32(sign), *maxima)
    return maxima


def _maxima_on_device(
    values: Tensor, owners: np.ndarray, n_passages: int, sign: int
) -> PassageMaxima:
    """Return each passage's maxima of the tensor ``sign * values``, (n_rows, n_neurons).

    ``owners`` gives each row's passage, as an index below ``n_passages``, or -1 to leave the row
    out. The result's ``values`` and ``rows``, each (n_passages, n_neurons), are the maxima and the
    first row that has each; a passage without rows has minus infinity. ``lowest``, (n_neurons,), is
    the least signed value in any passage. Only that leaves the device.
    """
    shape = n_passages, values.shape[1]
    kept = np.flatnonzero(owners >= 0)
    rows = namespace(values).as_tensor(kept, device=values.device)
    passages = rows.new_tensor(owners[kept, None]).expand(-1, shape[1])
    signed = sign * values[rows].float()
    maxima = signed.new_full(shape, -np.inf).scatter_reduce(0, passages, signed, "amax")
    # Rows without the maximum get a number beyond the last, so the least is its first row.
    hits = rows[:, None].where(signed == maxima.gather(0, passages), len(values))
    firsts = hits.new_zeros(shape).scatter_reduce(0, passages, hits, "amin", include_self=False)
    return PassageMaxima(maxima, firsts, to_numpy(signed.amin(0)))


@kernel
def _find_maxima(
    values: np.ndarray,
    owners: np.ndarray,
    sign: np.float32,
    highest: np.ndarray,
    rows: np.ndarray,
    lowest: np.ndarray,
) -> None:
    """Fill ``highest``, ``rows`` and ``lowest``, which are the fields of ``PassageMaxima``.

    ``values`` has the shape (n_rows, n_neurons), and ``owners`` gives the index of each row's
    passage, or -1 to leave the row out. ``highest`` and ``rows``, each (n_passages, n_neurons), get
    the maxima of ``sign * values`` and the first row that has each. ``lowest``, (n_neurons,), gets
    the minima. The extremes must arrive as infinities.
    """
    for row in range(len(values)):
        if owners[row] < 0:
            continue
        passage_highest = highest[owners[row]]
        passage_rows = rows[owners[row]]
        for neuron in range(values.shape[1]):
            value = sign * np.float32(values[row, neuron])
            # A choice between two values vectorises, where a branch would not.
            is_higher = value > passage_highest[neuron]
            passage_rows[neuron] = np.int32(row) if is_higher else passage_rows[neuron]
            passage_highest[neuron] = max(passage_highest[neuron], value)
            lowest[neuron] = min(lowest[neuron], value)
