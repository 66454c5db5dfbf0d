"""Feed matrices in memory to the concept fitter, which a profile feeds with a stream."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple, Self

import numpy as np
from threadpoolctl import threadpool_limits

from ..._utils import Array, Neurons, Sparse, dense, map_blocks, row_blocks
from ...concepts import ConceptBatch, ConceptFitter, Gathered, LayerConcepts, SiteValues, fold

# A batch's views are copied once or twice, so it has about this many observations.
BATCH_OBSERVATIONS = 8192


class Block(NamedTuple):
    """Neighbouring neurons that have the same number of ends."""

    first_row: int
    values: Array | Sparse  # (n_neurons, n_observations)
    has_two_ends: bool


@dataclass(frozen=True)
class EmbeddedLayer:
    """A fitter that has seen all inputs of a layer, and is ready for any of its neurons."""

    fitter: ConceptFitter
    gathered: Gathered

    @classmethod
    def fit(cls, fitter: ConceptFitter, units: Array | Sparse, order: np.ndarray) -> Self:
        """Return the layer whose inputs are ``units``, of shape (n_units, n_columns).

        ``order`` has the index of the column for each of the fitter's observations. The result
        holds the ``fitter``, and its state as ``gathered``, with the fitted embedding and every
        input's code.
        """
        rows = dense(fold(units)).T
        in_basis = fitter.selection.in_basis
        gathered = Gathered(keeps_all_inputs=True)
        for observations in _batches(fitter, in_basis):
            batch = ConceptBatch(observations, units=rows[order[observations]], sites={})
            gathered = fitter.update(gathered, batch)
        gathered = fitter.settle(gathered)
        for observations in _batches(fitter, ~in_basis):
            batch = ConceptBatch(observations, units=rows[order[observations]], sites={})
            gathered = fitter.update(gathered, batch)
        return cls(fitter, gathered)

    @cached_property
    def with_cells(self) -> Gathered:
        """The state with its inputs cut into cells, which a score alone does not need."""
        range_inputs = self.fitter.range_inputs(self.fitter.judge(self.gathered))
        return replace(self.gathered, range_inputs=range_inputs)

    def judge(
        self,
        neurons: Neurons,
        two_ends: np.ndarray,
        *,
        rows: slice,
        order: np.ndarray,
        n_jobs: int | None,
        has_range: bool,
        title: str | None = None,
    ) -> LayerConcepts:
        """Return the concepts of the ``neurons`` at ``rows``, in blocks that go by their first row.

        ``two_ends`` is a mask, over all of ``neurons``, of those whose lowest values count too.
        ``order`` has the index of their column for each of the fitter's observations. ``title`` is
        that of a progress bar, or None for no bar.

        The result has each block's judged peaks in ``sites``, and all its concepts in ``listed``.
        Without ``has_range``, only the peaks are judged, and ``listed`` is empty.
        """

        def take(block: slice) -> Block:
            """Return the neurons at ``block``, which counts from the first of ``rows``.

            The result has their ``first_row`` among all neurons, their ``values``,
            (n_neurons, n_observations), and whether they have two ends.
            """
            first = rows.start + block.start
            values = neurons.take(slice(first, rows.start + block.stop))
            return Block(first, values, bool(two_ends[first]))

        blocks = _blocks(two_ends[rows], len(order), n_jobs)
        gather = partial(_gathered, self.fitter, order, has_range)
        gathered = self.with_cells if has_range else self.gathered
        with threadpool_limits(1, "blas"):  # the products are small, and n_jobs sets the threads
            for of_block in map_blocks(gather, take, blocks, n_jobs, title):
                gathered = self.fitter.merge(gathered, of_block)
            return self.fitter.finish(gathered, n_jobs)


def runs_of(values: np.ndarray) -> list[slice]:
    """Return the slices of ``values`` within which they stay the same."""
    changes = (np.flatnonzero(values[1:] != values[:-1]) + 1).tolist()
    return [slice(start, stop) for start, stop in zip([0, *changes], [*changes, len(values)])]


def _batches(fitter: ConceptFitter, is_chosen: np.ndarray) -> list[np.ndarray]:
    """Return the observations of the passages that a mask has chosen, in batches of whole ones.

    ``is_chosen`` has an entry for each of the ``fitter``'s passages. A batch is an array of about
    ``BATCH_OBSERVATIONS`` ascending indices of observations.
    """
    sizes = fitter.selection.passages.sizes()
    observations = np.flatnonzero(is_chosen.repeat(sizes))
    starts = sizes[is_chosen].cumsum() - sizes[is_chosen]
    # A batch begins with the first passage that starts in each stretch of observations.
    firsts = np.unique(starts // BATCH_OBSERVATIONS, return_index=True)[1]
    return np.split(observations, starts[firsts])[1:]


def _blocks(two_ends: np.ndarray, n_observations: int, n_jobs: int | None) -> list[slice]:
    """Return slices that cover some neurons, and never mix those with one end and with two.

    ``two_ends`` is a mask, (n_neurons,), of those with two. A slice is small enough to hold with
    ``n_observations`` values for each neuron, and to give each of ``n_jobs`` workers a share.
    """
    blocks = []
    for run in runs_of(two_ends):
        for rows in row_blocks((run.stop - run.start, n_observations), n_jobs):
            blocks.append(slice(run.start + rows.start, run.start + rows.stop))
    return blocks


def _gathered(fitter: ConceptFitter, order: np.ndarray, has_range: bool, block: Block) -> Gathered:
    """Return the fitter's state for one block of neurons alone, on all observations.

    ``block.values`` has a row for each neuron, and ``order`` has the index of its column for each
    of the fitter's observations. The state has the candidates for the peaks, under the block's
    first row as its site. With ``has_range``, it also records where each neuron is strong.
    """
    by_column = dense(block.values).T
    selection, gathered = fitter.selection, Gathered()
    for in_stage in (selection.is_leading, ~selection.is_leading):
        observations = np.flatnonzero(in_stage.repeat(selection.passages.sizes()))
        if len(observations):
            values = np.ascontiguousarray(by_column[order[observations]], np.float32)
            sites = {block.first_row: SiteValues(values, block.has_two_ends, has_range)}
            gathered = fitter.update(gathered, ConceptBatch(observations, units=None, sites=sites))
        gathered = fitter.settle(gathered)
    return gathered
