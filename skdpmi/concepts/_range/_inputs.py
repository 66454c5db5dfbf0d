"""The inputs of one layer's range, with all that its neurons share."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from .._embedding._whitener import unit_rows
from .._peak._selection import Selection
from .._records._passages import Passages
from ._cells import fit_cells, nearest_cells

# Documents are dealt into this many folds. Each tests the cells that all the others choose. With
# only two, a test would be of a concept that knew half as much as the real one.
N_FOLDS = 8
# The cosines of two cells are held in bytes, in which 1 is this.
BYTE_ONE = 127


@dataclass(frozen=True)
class RangeInputs:
    """Arrays over *places*, which count through the inputs in the order of their numbers."""

    passages: Passages
    document_of_passage: np.ndarray  # (n_passages,)
    observations: np.ndarray  # (n_places,)
    codes: np.ndarray  # (n_places, n_dimensions), in bytes
    documents: np.ndarray  # (n_places,)
    folds: np.ndarray  # (n_places,)
    cells: np.ndarray  # (n_places,)
    centres: np.ndarray  # (n_cells, n_dimensions), in bytes
    directions: np.ndarray  # the centres at unit length
    cosines: np.ndarray  # (n_cells, n_cells), in bytes
    sizes: np.ndarray  # (n_cells, N_FOLDS): the inputs of each cell in each fold

    @classmethod
    def of(cls, observations: np.ndarray, codes: np.ndarray, selection: Selection) -> Self:
        """Return these ``observations`` with their ``codes``, cut into cells.

        ``observations`` are indices in the corpus, in the order of their numbers, and ``codes``,
        (n_observations, n_dimensions), their embeddings in bytes. ``selection`` has the passages.
        The result gives each input its ``documents``, ``folds`` and ``cells``, and each cell its
        ``centres``, its ``cosines`` with the others, and its ``sizes`` by fold.
        """
        centres = fit_cells(codes)
        directions = unit_rows(centres.astype(np.float32))
        cells = nearest_cells(codes, centres)
        passages = selection.passages
        # Documents are numbered in the random order of the passages, and so by their content.
        document_of_passage = np.empty(len(passages.documents), int)
        document_of_passage[selection.order] = pd.factorize(passages.documents[selection.order])[0]
        documents = document_of_passage[passages.of(observations)]
        folds = documents % N_FOLDS
        sizes = np.bincount(cells * N_FOLDS + folds, minlength=len(centres) * N_FOLDS)
        return cls(
            passages=passages,
            document_of_passage=document_of_passage,
            observations=observations,
            codes=np.ascontiguousarray(codes),
            documents=documents,
            folds=folds,
            cells=cells,
            centres=centres,
            directions=directions,
            cosines=np.rint(BYTE_ONE * (directions @ directions.T)).astype(np.int8),
            sizes=sizes.reshape(-1, N_FOLDS),
        )

    def places_of(self, observations: np.ndarray) -> np.ndarray:
        """Return the place of each of ``observations``, or -1 if the range is not read on it.

        ``observations`` are indices in the corpus, and a place is an index into this object's
        arrays.
        """
        return self._by_observation.get_indexer(observations)

    def halves_of(self, observations: np.ndarray) -> np.ndarray:
        """Return the half of the documents, 0 or 1, that each of any ``observations`` lies in.

        They are indices in the corpus, and need not be among the inputs of the range.
        """
        return self.document_of_passage[self.passages.of(observations)] % 2

    @cached_property
    def _by_observation(self) -> pd.Index:
        """The observations, as an index that finds their places."""
        return pd.Index(self.observations)

    def counts(self, places: np.ndarray) -> np.ndarray:
        """Return how many of ``places`` lie in each cell and fold: (n_cells, N_FOLDS).

        ``places`` are indices into this object's inputs, and a fold is a part of the documents.
        """
        keys = self.cells[places] * N_FOLDS + self.folds[places]
        return np.bincount(keys, minlength=self.sizes.size).reshape(self.sizes.shape)
