"""The concept engine on matrices in memory. A profile runs the same steps on a stream."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from threadpoolctl import threadpool_limits

from .._utils import Array, Neurons, Sparse, dense, map_blocks, row_blocks
from ..concepts import (
    Candidates,
    Embedding,
    Ends,
    Fitted,
    Judge,
    Judged,
    Selection,
    fitted_for,
    fold,
    views_of,
)
from ._observations import Arranged


class Recipe(NamedTuple):
    """``ConceptScorer`` documents these."""

    top_k: int
    n_components: int
    min_documents: int
    activity_threshold: float
    seed: int


@dataclass(frozen=True)
class EmbeddedLayer:
    order: np.ndarray  # the column of each of the engine's observations
    selection: Selection
    judge: Judge
    by_chance: Judged  # random directions
    threshold: float

    @classmethod
    def fit(
        cls, units: Array | Sparse, arranged: Arranged, recipe: Recipe, fitted: Fitted | None = None
    ) -> Self:
        """``units`` has a column for each observation."""
        order, passages = arranged.order, arranged.passages
        fitted = fitted or fitted_for(passages.are_images)
        rows, each = dense(fold(units)).T[order], np.arange(len(order))
        selection = Selection(passages, recipe.top_k)
        basis = each[selection.is_basis(each)]
        views = views_of(rows, basis[np.argsort(selection.numbers(basis))], passages)
        embedding = Embedding.fit(views, recipe.n_components, fitted.whitening, recipe.seed)
        blocks = np.array_split(each, 1 + len(each) // 8192)
        codes = np.concatenate([embedding.codes(views_of(rows, own, passages)) for own in blocks])
        documents = passages.documents[passages.of(each)]
        judge = Judge(embedding, fitted, each, codes, documents, recipe.min_documents)
        spaced = each[selection.is_spaced(each)]
        directions = Candidates.empty(embedding.directions.shape[1], selection)
        directions = directions.offered(rows[spaced] @ embedding.directions, spaced, selection, 1)
        by_chance = judge(directions.strong(selection, -np.inf))
        return cls(order, selection, judge, by_chance, recipe.activity_threshold)

    def ends(self, values: Array | Sparse, *, has_two_ends: bool) -> Ends:
        """``values`` has a row for each neuron."""
        rows = np.ascontiguousarray(dense(values).T[self.order], np.float32)
        empty, each = Candidates.empty(rows.shape[1], self.selection), np.arange(len(rows))
        signs = (1, -1) if has_two_ends else (1,)
        by_sign = {sign: empty.offered(rows, each, self.selection, sign) for sign in signs}
        return Ends.of(by_sign, self.selection, self.judge, self.threshold)


def judge_rows(
    layers: list[EmbeddedLayer],
    two_ends: np.ndarray,
    neurons: Neurons,
    n_jobs: int | None,
    title: str | None,
) -> list[tuple[EmbeddedLayer, Ends]]:
    """In blocks of neighbours that share their layer and their number of ends."""
    changes = [
        row
        for row in range(1, len(layers))
        if layers[row] is not layers[row - 1] or two_ends[row] != two_ends[row - 1]
    ]
    starts = sorted({*changes, *(rows.start for rows in row_blocks(neurons.values.shape, n_jobs))})
    blocks = list(map(slice, starts, [*starts[1:], len(layers)]))

    def take(rows: slice) -> tuple[EmbeddedLayer, Array | Sparse, bool]:
        return layers[rows.start], neurons.take(rows), two_ends[rows.start]

    with threadpool_limits(1, "blas"):  # the products are small, and n_jobs sets the threads
        found = map_blocks(_ends_of, take, blocks, n_jobs, title)
    return [(layers[rows.start], ends) for rows, ends in zip(blocks, found)]


def _ends_of(block: tuple[EmbeddedLayer, Array | Sparse, bool]) -> Ends:
    layer, values, has_two_ends = block
    return layer.ends(values, has_two_ends=has_two_ends)
