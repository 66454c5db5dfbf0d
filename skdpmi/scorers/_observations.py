"""What is known about a matrix's observations: from the user, or from an extractor's frame."""

import warnings
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from .._utils import (
    BOTH_SIGNS,
    INPUT,
    NEURON,
    OBSERVED,
    Array,
    Matrix,
    Sparse,
    dense,
    is_tensor,
    to_numpy,
)
from ..concepts import PASSAGE_LENGTH, Observed, Passages, fold, repeats

# With fewer documents, most concepts cannot recur.
FEW_DOCUMENTS = 20
# Observations this close along each of a few directions are one input, rounded differently.
TOLERANCE, N_DIRECTIONS = 1e-4, 6


class Arranged(NamedTuple):
    """A matrix's observations, put in the order of their passages."""

    order: np.ndarray  # the matrix's columns
    passages: Passages
    carried: Observed | None  # what an extractor's frame brought
    known_as: np.ndarray  # there, the number of each observation


def arranged(documents: ArrayLike | None, X: Matrix, units: Array | Sparse) -> Arranged:
    """``units`` has a column for each observation, and tells copies apart if nothing else does."""
    carried = X.attrs.get(OBSERVED) if isinstance(X, pd.DataFrame) else None
    numbers = _numbers_in(carried, X) if isinstance(carried, Observed) else None
    if numbers is None:
        carried, numbers = None, np.arange(units.shape[1])
    if carried is not None and documents is None:
        order = np.argsort(numbers)
        passages = carried.passages.among(numbers[order])
    else:
        order, passages = _by_documents(_document_codes(documents, X, len(numbers)), units)
        passages = replace(passages, are_images=bool(carried and carried.passages.are_images))
    _warn_if_few_documents(passages)
    return Arranged(order, passages, carried, numbers[order])


def _numbers_in(carried: Observed, X: pd.DataFrame) -> np.ndarray | None:
    """Of a frame's observations, of which a user may have dropped some. None if unknown."""
    labels = X.index if X.columns.name == NEURON else X.columns
    if labels.equals(carried.labels):
        return np.arange(len(labels))
    if not (labels.is_unique and carried.labels.is_unique):
        return None
    numbers = carried.labels.get_indexer(labels)
    return numbers if (numbers >= 0).all() else None


def _by_documents(codes: np.ndarray | None, units: Array | Sparse) -> tuple[np.ndarray, Passages]:
    identities = _identities(units)
    if codes is None:
        each = np.arange(len(identities))
        return each, Passages.of_sizes(
            np.ones_like(each), each, pd.util.hash_array(identities), each[:0]
        )
    order, lengths = np.argsort(codes, kind="stable"), np.bincount(codes)
    firsts = lengths.cumsum() - lengths
    is_repeat = np.concatenate(repeats(np.split(identities[order], firsts[1:]), anywhere=True))
    starts = np.flatnonzero((np.arange(len(codes)) - firsts.repeat(lengths)) % PASSAGE_LENGTH == 0)
    keys = np.add.reduceat(pd.util.hash_array(identities[order]), starts)
    return order, Passages(
        np.append(starts, len(codes)), codes[order][starts], keys, np.flatnonzero(is_repeat)
    )


def _identities(units: Array | Sparse) -> np.ndarray:
    """Equal numbers for observations that differ only by rounding."""
    values = dense(fold(units))
    deviations = values.std(axis=1)
    weights = np.random.default_rng(0).standard_normal((N_DIRECTIONS, len(values)))
    weights /= np.where(deviations > 0, deviations, np.inf) * np.sqrt(len(values))
    identities = np.zeros(values.shape[1], np.int64)
    for along in weights.astype(values.dtype) @ values:
        # Neighbours are compared, since rounding would part two that lie astride a boundary.
        order = np.lexsort((along, identities))
        is_new = (np.diff(along[order]) > TOLERANCE) | (np.diff(identities[order]) > 0)
        identities[order] = np.concatenate([[0], is_new.cumsum()])
    return identities


def _document_codes(
    documents: ArrayLike | None, X: Matrix, n_observations: int
) -> np.ndarray | None:
    """Each observation's document, numbered in order of appearance; None if each is its own."""
    if documents is None:
        documents = _documents_in_labels(X)
    if documents is None:
        return None
    ids = to_numpy(documents) if is_tensor(documents) else np.asarray(documents, object)
    if ids.shape != (n_observations,):
        raise ValueError(
            f"documents must name the document of each of {n_observations:,} observations; "
            f"got the shape {ids.shape}."
        )
    codes = pd.factorize(ids)[0]
    if (codes < 0).any():
        raise ValueError(f"documents has no value for observation {codes.argmin()}.")
    return codes


def _documents_in_labels(X: Matrix) -> np.ndarray | None:
    """An extractor labels its observations ``<input>:<position>``, which a file keeps."""
    if not isinstance(X, pd.DataFrame):
        return None
    labels = X.index if X.index.name == INPUT else X.columns
    is_ours = labels.name == INPUT and labels.inferred_type == "string"
    if not (is_ours and labels.str.fullmatch(r"\d+:\d+").all()):
        return None
    return np.array([label.partition(":")[0] for label in labels])


def _warn_if_few_documents(passages: Passages) -> None:
    n_documents = passages.n_documents()
    if n_documents < FEW_DOCUMENTS < passages.starts[-1] / 10:
        warnings.warn(
            f"The observations come from only {n_documents} distinct documents, and a concept must "
            "recur across documents. Use more, or give the extractor sampling='diverse'.",
            stacklevel=4,
        )


def has_two_ends(ends: str, X: Matrix, labels: pd.Index) -> np.ndarray:
    """For each of the neurons that ``labels`` name, whether its lowest values count too."""
    if ends != "auto":
        return np.full(len(labels), ends == "both")
    sites = X.attrs.get(BOTH_SIGNS, []) if isinstance(X, pd.DataFrame) else []
    return np.array([site_of_label(label) in sites for label in labels])


def site_of_label(neuron: object) -> str:
    return str(neuron).rpartition(":")[0]
