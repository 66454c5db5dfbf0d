"""Cut a layer's embedded inputs into cells, by spherical k-means."""

import numpy as np
from scipy import sparse
from sklearn.utils import gen_batches

from .._embedding._whitener import in_bytes, unit_rows

# A cell has about this many inputs, which is enough to tell how often a neuron is strong there.
INPUTS_PER_CELL = 30
# A cell's number is stored in 16 bits, and placing an input costs a product with every cell.
MAX_CELLS = 4096
# The centres are fitted on this many inputs for each cell, in this many rounds.
FITTED_PER_CELL = 8
N_ROUNDS = 2
# The cosines of this many inputs with every centre are held at once.
ROWS_AT_ONCE = 1024


def fit_cells(codes: np.ndarray) -> np.ndarray:
    """Return the centres of cells for ``codes``, in bytes and of shape (n_cells, n_dimensions).

    ``codes``, (n_inputs, n_dimensions), are the inputs' whitened embeddings. The centres are int8
    vectors in that space, of which only the direction counts. Equal inputs always share a cell.
    """
    n_cells = int(np.clip(len(codes) // INPUTS_PER_CELL, 1, MAX_CELLS))
    # The draw is fixed, so the cells depend on nothing but the inputs.
    drawn = np.random.default_rng(0).permutation(len(codes))[: FITTED_PER_CELL * n_cells]
    vectors = unit_rows(codes[drawn].astype(np.float32))
    centres = codes[drawn[:n_cells]]
    for _ in range(N_ROUNDS):
        cells = nearest_cells(vectors, centres)
        inputs = np.arange(len(vectors))
        is_member = sparse.csr_array((np.ones(len(vectors), np.float32), (cells, inputs)))
        # A centre that is nobody's nearest, such as a second copy of another, is dropped.
        centres = in_bytes((is_member @ vectors)[np.unique(cells)])
    return centres


def nearest_cells(vectors: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """Return, for each row of ``vectors``, the index of the centre with the highest cosine.

    ``vectors``, (n_inputs, n_dimensions), and ``centres``, (n_cells, n_dimensions), may have any
    length. The result has the shape (n_inputs,).
    """
    directions = unit_rows(centres.astype(np.float32)).T.copy()
    cells = np.empty(len(vectors), np.int32)
    for rows in gen_batches(len(vectors), ROWS_AT_ONCE):
        cells[rows] = (vectors[rows].astype(np.float32) @ directions).argmax(axis=1)
    return cells
