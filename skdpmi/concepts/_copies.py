"""Find the documents that are copies of each other, from their observations' embeddings."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

# Embeddings this close along each of a few directions are one input, rounded differently.
TOLERANCE, N_DIRECTIONS = 1e-5, 6
# Unrelated texts share words, so documents are matched on runs of this many observations.
RUN = 3


class Documents(NamedTuple):
    """Observations' documents, with each set of copies as one."""

    codes: np.ndarray  # (n_observations,)
    is_repeat: np.ndarray  # (n_observations,): an earlier copy has the same observation


def merge_copies(embeddings: np.ndarray, documents: np.ndarray) -> Documents:
    """A document is a copy if over half of its runs are in one earlier document.

    ``documents`` are codes that count from 0 in order of appearance.
    """
    order = np.argsort(documents, kind="stable")
    runs = pd.DataFrame({"document": documents[order], 0: _identities(embeddings)[order]})
    for back in range(1, RUN):
        runs[back] = runs.groupby("document")[0].shift(back, fill_value=-1)
    first_seen_in = runs.groupby(list(range(RUN)))["document"].transform("min").to_numpy()

    n, own = documents.max() + 1, documents[order]
    shared = sparse.csr_array((np.ones(len(own)), (own, first_seen_in)), (n, n)).tocoo()
    is_copy = shared.data > np.bincount(own)[shared.row] / 2
    links = sparse.coo_array((is_copy[is_copy], (shared.row[is_copy], shared.col[is_copy])), (n, n))
    _, merged = connected_components(links, directed=False)

    is_repeat = np.empty(len(documents), bool)
    is_repeat[order] = (first_seen_in < own) & (merged[first_seen_in] == merged[own])
    return Documents(merged[documents], is_repeat)


def _identities(embeddings: np.ndarray) -> np.ndarray:
    """Equal numbers for equal embeddings. Rounding would part two that lie astride a boundary."""
    directions = np.random.default_rng(0).standard_normal((embeddings.shape[1], N_DIRECTIONS))
    identities = np.zeros(len(embeddings), np.int64)
    for along in (embeddings @ directions / np.sqrt(len(directions))).T:
        order = np.lexsort((along, identities))
        is_new = (np.diff(along[order]) > TOLERANCE) | (np.diff(identities[order]) > 0)
        identities[order] = np.concatenate([[0], is_new.cumsum()])
    return identities
