"""All that a splitter learns, as plain data, and the parts that follow from it."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils import gen_batches

from ..._utils import NEURON, Json, SiteRecord, Sparse, dense
from ...concepts import Split

REST = "rest"  # the name of the part that takes what fits no concept
# The cosines of this many inputs with every concept are held at once.
ROWS_AT_ONCE = 512


@dataclass(frozen=True)
class Splitting:
    """How some columns of a matrix are split."""

    splits: list[Split]
    columns: list[str] | None  # the labels of the matrix that it was fitted on, if it had any
    n_columns: int
    sites: list[SiteRecord]  # where in a model those columns were read, if that is known
    weights: Json = None  # the signature of that model's weights, if that is known

    def context_columns(self) -> list[int]:
        """Return the positions of the columns that describe inputs, split by split."""
        return np.concatenate([split.context for split in self.splits]).tolist()

    def neuron_columns(self) -> list[int]:
        """Return the positions of the columns that are split, in the order of the parts."""
        return np.concatenate([split.neurons for split in self.splits]).tolist()

    def parts_table(self) -> pd.DataFrame:
        """Return ``NeuronSplitter.parts_``, with each neuron's position in a column ``parent``.

        It has a row for each concept of each neuron and then one for its rest, under the part's
        name. The columns are the ``neuron``'s label, the ``concept``, which is -1 for the rest, and
        a concept's ``end``, ``peak``, ``share``, ``range_share``, ``precision`` and
        ``n_documents``. ``parent`` is the index of the neuron's column in the matrix.
        """
        parts = pd.concat([_parts_table(split) for split in self.splits], ignore_index=True)
        labels = column_labels(self.columns, self.n_columns)
        parts.insert(0, NEURON, labels[parts["parent"]])
        return parts.set_axis(pd.Index(part_names(parts[NEURON], parts["concept"]), name="part"))


def column_labels(columns: list[str] | None, n_columns: int) -> pd.Index:
    """Return the ``columns``' own labels, or else scikit-learn's ``x0``, ``x1`` and so on."""
    return pd.Index(columns or [f"x{position}" for position in range(n_columns)])


def part_names(neurons: np.ndarray | pd.Series, concepts: pd.Series) -> np.ndarray:
    """Return the name of each pair of a neuron's label and a concept, of which -1 is the rest."""
    names = []
    for neuron, concept in zip(neurons, concepts):
        names.append(f"{neuron}/{REST if concept < 0 else concept}")
    return np.array(names, object)


def parts_of(splitting: Splitting, values: np.ndarray | Sparse) -> Sparse:
    """Return the parts of ``values`` (n_inputs, n_columns), as a sparse (n_inputs, n_parts).

    ``splitting`` says which columns are neurons to split, and has their concepts. Each gives a part
    for each concept and then one for the rest, of which one has its whole activation on an input.
    """
    blocks = []
    for rows in gen_batches(values.shape[0], ROWS_AT_ONCE):
        block = dense(values[rows])
        blocks.append(sparse.hstack([_split_block(split, block) for split in splitting.splits]))
    return sparse.vstack(blocks, format="csr")


def _parts_table(split: Split) -> pd.DataFrame:
    """Return a row for each concept of each neuron and then its rest, with its ``parent``.

    The index is the neuron's position within ``split``, and ``parent`` its column in the matrix.
    ``concept`` is -1 for the rest, which has no ``end``, ``peak``, ``share``, ``range_share``,
    ``precision`` or ``n_documents``.
    """
    neurons = pd.RangeIndex(len(split.neurons))
    concepts = split.concepts.to_frame(neurons).drop(columns=["cohesion", "floor", "n_cells"])
    rests = pd.DataFrame({"concept": -1}, neurons)
    parts = pd.concat([concepts, rests]).sort_index(kind="stable")
    return parts.assign(parent=split.neurons[parts.index]).astype(
        {"peak": "boolean", "n_documents": "Int64"}
    )


def _split_block(split: Split, block: np.ndarray) -> Sparse:
    """Return one split's parts of a dense ``block`` of inputs, as a sparse (n_inputs, n_parts).

    ``block``, (n_inputs, n_columns), has all columns of the matrix, of which ``split`` names its
    neurons and those that describe an input. A neuron's activation goes to the part of the input's
    concept, or else to its last part, the rest.
    """
    values = np.ascontiguousarray(block[:, split.neurons])
    assigned = split.assign(block[:, split.context], values)

    # Each neuron has a column for each concept, and then one for its rest.
    n_concepts = split.n_concepts().astype(np.int32)
    rest_columns = np.cumsum(n_concepts + 1, dtype=np.int32) - 1
    first_columns = rest_columns - n_concepts
    columns = np.where(assigned < 0, rest_columns, first_columns + assigned)

    n_inputs, n_neurons = values.shape
    row_starts = np.arange(0, values.size + 1, n_neurons, dtype=np.int32)
    shape = n_inputs, rest_columns[-1] + 1
    parts = sparse.csr_array((values.ravel(), columns.ravel(), row_starts), shape)
    parts.eliminate_zeros()
    return parts
