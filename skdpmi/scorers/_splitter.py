"""Take neurons apart, into a feature for each of their concepts."""

import os
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags, check_array, gen_batches
from sklearn.utils.validation import check_is_fitted, validate_data

from .._utils import (
    NEURON,
    SITES,
    Json,
    Matrix,
    Sparse,
    check_input_rows,
    check_neurons,
    dense,
    is_tensor,
    recorded_parameters,
    to_numpy,
)
from ..concepts import ConceptTable, Split
from . import _splitter_file
from ._columns import ColumnChoice, choose_columns
from ._concept import ConceptScorer, recipe_of
from ._layer import EmbeddedLayer, judge_rows
from ._observations import arranged, has_two_ends
from ._splitter_file import Splitting

REST = "rest"
ROWS_AT_ONCE = 512


class NeuronSplitter(TransformerMixin, BaseEstimator):
    """Split each neuron into parts that add up to it: one for each concept, and one for the rest.

    On each input, a neuron's whole activation goes to the concept that the input is nearest to.
    If the input fits none, or does not fire the neuron, it goes to the rest. Parts are named
    ``<neuron>/0``, ``<neuron>/1`` and so on, and ``<neuron>/rest``. Rows are inputs.

    Parameters
    ----------
    context : position, label, glob, slice, mask or list, default=None
        The columns that describe an input, which are best the MLP's input. By default all.
    neurons : position, label, glob, slice, mask or list, default=None
        The columns to split. By default all.
    scorer : ConceptScorer, default=None
        How concepts are found. By default ``ConceptScorer()``.
    sparse_output : bool, default=False
        Return the parts as a sparse array, which suits whole layers.
    n_jobs : int, default=None
        Threads for ``fit``. ``-1`` uses every core.

    Attributes
    ----------
    parents_ : ndarray of shape (n_parts,)
        For each part, its neuron's column position in ``X``.
    parts_ : DataFrame
        One row per part: its ``neuron``, and its ``concept``, which is -1 for the rest. A concept
        also has its ``end``, its ``share`` of that end's strong inputs, and ``n_documents``.

    Examples
    --------
    >>> import numpy as np
    >>> from skdpmi import NeuronSplitter
    >>> rng = np.random.default_rng(0)
    >>> topics = np.arange(4000) % 40
    >>> context = rng.normal(size=(40, 200))[topics] + rng.normal(size=(4000, 200))
    >>> X = np.column_stack([context, (topics < 2) * rng.uniform(1, 2, 4000)])
    >>> splitter = NeuronSplitter(context=slice(200), neurons=[200]).fit(X)
    >>> splitter.get_feature_names_out().tolist()
    ['x200/0', 'x200/1', 'x200/rest']
    >>> np.array_equal(splitter.transform(X).sum(axis=1), X[:, 200])
    True
    """

    def __init__(
        self,
        *,
        context: ColumnChoice = None,
        neurons: ColumnChoice = None,
        scorer: ConceptScorer | None = None,
        sparse_output: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self.context = context
        self.neurons = neurons
        self.scorer = scorer
        self.sparse_output = sparse_output
        self.n_jobs = n_jobs

    def fit(
        self, X: Matrix, y: ArrayLike | None = None, *, documents: ArrayLike | None = None
    ) -> Self:
        """Find each neuron's concepts.

        Parameters
        ----------
        X : array, DataFrame, tensor or sparse matrix of shape (n_inputs, n_units)
            Activations, as from an extractor with ``site=["mlp_in", "mlp_post"]`` and
            ``rows="inputs"``.
        y : None
            Ignored.
        documents : array of shape (n_inputs,), default=None
            The document or image of each row. An extractor's frame brings its own.
        """
        scorer = ConceptScorer() if self.scorer is None else self.scorer
        if not isinstance(scorer, ConceptScorer):
            raise ValueError(f"scorer must be a ConceptScorer; got {scorer!r}.")
        values = self._checked(X, reset=True)
        names = getattr(self, "feature_names_in_", None)
        columns = None if names is None else names.tolist()
        labels = _labels(columns, values.shape[1])
        context = choose_columns("context", self.context, labels)
        neurons = choose_columns("neurons", self.neurons, labels)
        units = values[:, context].T
        layer = EmbeddedLayer.fit(units, arranged(documents, X, units), recipe_of(scorer))
        two_ends = has_two_ends(scorer.ends, X, labels[neurons])
        chosen = check_neurons(values[:, neurons].T)
        blocks = [
            ends
            for _, ends in judge_rows([layer] * len(neurons), two_ends, chosen, self.n_jobs, None)
        ]
        concepts = ConceptTable.join(
            list(map(ConceptTable.of, blocks)), [len(own.signs) for own in blocks]
        )
        split = Split(context, neurons, layer.judge.embedding.whitener, concepts, layer.threshold)
        sites = X.attrs.get(SITES, []) if isinstance(X, pd.DataFrame) else []
        return self._adopt(Splitting([split], columns, len(labels), sites))

    def transform(self, X: Matrix) -> np.ndarray | Sparse:
        """Return the parts of ``X``, of shape (n_inputs, n_parts)."""
        check_is_fitted(self)
        values = self._checked(X, reset=False)
        if self.sparse_output:
            return parts_of(self._splitting, values)
        parts = np.zeros((values.shape[0], len(self.parents_)), values.dtype)
        for rows in gen_batches(values.shape[0], ROWS_AT_ONCE):
            parts_of(self._splitting, values[rows]).toarray(out=parts[rows])
        return parts

    def inverse_transform(self, X: Matrix) -> np.ndarray | Sparse:
        """Add the parts up. The result has a column for each neuron that was split."""
        check_is_fitted(self)
        parts = check_array(to_numpy(X) if is_tensor(X) else X, accept_sparse="csr")
        n_parts = len(self.parents_)
        if parts.shape[1] != n_parts:
            raise ValueError(
                f"Expected a column for each of {n_parts} parts; got {parts.shape[1]}."
            )
        owners = pd.factorize(self.parents_)[0]
        sums = sparse.csr_array((np.ones(n_parts, parts.dtype), (np.arange(n_parts), owners)))
        return parts @ sums

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> np.ndarray:
        """Return the parts' names."""
        check_is_fitted(self)
        if input_features is None:
            return self.parts_.index.to_numpy(object)
        given, known = np.asarray(input_features, object), self._splitting.columns
        if known is not None and given.tolist() != known:
            raise ValueError("input_features is not equal to feature_names_in_.")
        if len(given) != self.n_features_in_:
            raise ValueError(
                f"input_features should have length equal to number of features "
                f"({self.n_features_in_}), got {len(given)}."
            )
        return _part_names(given[self.parents_], self.parts_["concept"])

    def save(self, path: str | os.PathLike, *, overwrite: bool = False) -> None:
        """Write this fitted splitter to one file, without pickle. :meth:`load` reads it."""
        check_is_fitted(self)
        if Path(path).exists() and not overwrite:
            raise FileExistsError(f"{path} already exists. Choose another file, or pass overwrite.")
        splits = self._splitting.splits
        parameters: dict[str, Json] = {"sparse_output": bool(self.sparse_output)}
        parameters["context"] = np.concatenate([split.context for split in splits]).tolist()
        parameters["neurons"] = np.concatenate([split.neurons for split in splits]).tolist()
        if self.scorer is not None:
            parameters["scorer"] = recorded_parameters(self.scorer)
        _splitter_file.write(self._splitting, parameters, Path(path))

    @classmethod
    def load(cls, path: str | os.PathLike) -> Self:
        """Read a splitter that :meth:`save` wrote. Nothing in the file is run."""
        splitting, parameters = _splitter_file.read(Path(path))
        scorer = parameters.pop("scorer", None)
        splitter = cls().set_params(**parameters)
        if isinstance(scorer, dict):
            splitter.set_params(scorer=ConceptScorer(**scorer))
        return splitter._adopt(splitting)

    def _adopt(self, splitting: Splitting) -> Self:
        self._splitting = splitting
        self.n_features_in_ = splitting.n_columns
        if splitting.columns is not None:
            self.feature_names_in_ = np.array(splitting.columns, object)
        labels = _labels(splitting.columns, splitting.n_columns)
        parts = pd.concat(map(_described, splitting.splits))
        self.parents_ = parts.index.to_numpy()
        parts.insert(0, NEURON, labels[self.parents_])
        names = pd.Index(_part_names(parts[NEURON], parts["concept"]), name="part")
        self.parts_ = parts.set_axis(names)
        return self

    def _checked(self, X: Matrix, *, reset: bool) -> np.ndarray | Sparse:
        check_input_rows(X)
        return validate_data(
            self,
            to_numpy(X) if is_tensor(X) else X,
            reset=reset,
            accept_sparse="csr",
            dtype=[np.float64, np.float32],
            ensure_min_samples=2 if reset else 1,
        )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def splitter_from(splitting: Splitting, scorer: ConceptScorer) -> NeuronSplitter:
    """A fitted splitter, from concepts that were found elsewhere."""
    context = np.concatenate([split.context for split in splitting.splits]).tolist()
    neurons = np.concatenate([split.neurons for split in splitting.splits]).tolist()
    return NeuronSplitter(context=context, neurons=neurons, scorer=scorer)._adopt(splitting)


def splitting_of(splitter: NeuronSplitter) -> Splitting:
    check_is_fitted(splitter)
    return splitter._splitting


def parts_of(splitting: Splitting, values: np.ndarray | Sparse) -> Sparse:
    blocks = []
    for rows in gen_batches(values.shape[0], ROWS_AT_ONCE):
        block = dense(values[rows])
        blocks.append(sparse.hstack([_split_block(split, block) for split in splitting.splits]))
    return sparse.vstack(blocks, format="csr")


def _labels(columns: list[str] | None, n_columns: int) -> pd.Index:
    return pd.Index(columns or [f"x{position}" for position in range(n_columns)])


def _part_names(neurons: np.ndarray | pd.Series, concepts: pd.Series) -> np.ndarray:
    names = [f"{neuron}/{k if k >= 0 else REST}" for neuron, k in zip(neurons, concepts)]
    return np.array(names, object)


def _described(split: Split) -> pd.DataFrame:
    """Each neuron's concepts and then its rest, indexed by the neuron's column."""
    order = pd.RangeIndex(len(split.neurons))
    concepts = split.concepts.to_frame(order)[["concept", "end", "share", "n_documents"]]
    parts = pd.concat([concepts, pd.DataFrame({"concept": -1}, order)]).sort_index(kind="stable")
    return parts.set_axis(split.neurons[parts.index]).astype({"n_documents": "Int64"})


def _split_block(split: Split, block: np.ndarray) -> Sparse:
    values = np.ascontiguousarray(block[:, split.neurons])
    assigned = split.assign(block[:, split.context], values)
    n_concepts = split.n_concepts().astype(np.int32)
    rests = np.cumsum(n_concepts + 1, dtype=np.int32) - 1
    columns = np.where(assigned < 0, rests, rests - n_concepts + assigned)
    starts = np.arange(0, values.size + 1, values.shape[1], dtype=np.int32)
    parts = sparse.csr_array(
        (values.ravel(), columns.ravel(), starts), (len(values), rests[-1] + 1)
    )
    parts.eliminate_zeros()
    return parts
