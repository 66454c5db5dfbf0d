"""Which document and passage each observation of a matrix lies in."""

import warnings
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ..._utils import Array, Matrix, Sparse, dense, is_tensor, to_numpy
from ...concepts import PASSAGE_LENGTH, FrameInputs, Passages, fold, repeats
from .._frames import documents_in_labels, inputs_of

# With fewer documents, most concepts cannot recur.
FEW_DOCUMENTS = 20
# Observations are one input, rounded differently, if they are this close
TOLERANCE = 1e-4
# along each of this many random directions.
N_DIRECTIONS = 6


class Arranged(NamedTuple):
    """A matrix's observations, put in the order of their passages."""

    order: np.ndarray  # (n_observations,): the matrix's columns, in that order
    passages: Passages
    inputs: FrameInputs | None  # what an extractor's frame brought
    known_as: np.ndarray  # (n_observations,): in that order, each one's place among those inputs


def arranged(documents: ArrayLike | None, X: Matrix, units: Array | Sparse) -> Arranged:
    """Return the passages of the observations of ``X``, by ``documents`` or by what ``X`` brings.

    ``documents`` names each observation's document, or is None. ``units`` has a column for each
    observation, and tells copies apart if nothing else does.

    The result's ``order`` has the indices of the observations, passage by passage, and ``passages``
    counts in that order. ``inputs`` is what an extractor's frame brought, or None. ``known_as``
    has, in that order, each observation's index among those inputs; without them it equals
    ``order``.
    """
    brought = inputs_of(X)
    inputs, places = brought or (None, np.arange(units.shape[1]))
    if inputs is not None and documents is None:
        order = np.argsort(places)
        passages = inputs.passages.among(places[order])
    else:
        if documents is None:
            documents = documents_in_labels(X)
        order, passages = _by_documents(documents, units)
        if inputs is not None:
            passages = replace(passages, are_images=inputs.passages.are_images)
    _warn_of_thin_samples(passages)
    return Arranged(order, passages, inputs, places[order])


def _by_documents(
    documents: ArrayLike | None, units: Array | Sparse
) -> tuple[np.ndarray, Passages]:
    """Return the columns of ``units`` in the order of their ``documents``, and their passages.

    The columns are returned as indices, and the passages count observations in that new order.
    ``units`` has the shape (n_units, n_observations), and ``documents`` names each column's
    document. Without ``documents``, each observation is a document of its own.
    """
    identities = _identities(units)
    n_observations = len(identities)
    if documents is None:
        each = np.arange(n_observations)
        keys = pd.util.hash_array(identities)
        return each, Passages.of_sizes(np.ones_like(each), each, keys, repeats=each[:0])

    codes = _document_codes(documents, n_observations)
    order = np.argsort(codes, kind="stable")
    lengths = np.bincount(codes)
    firsts = lengths.cumsum() - lengths
    by_document = np.split(identities[order], firsts[1:])
    is_repeat = np.concatenate(repeats(by_document, anywhere=True))
    positions = np.arange(n_observations) - firsts.repeat(lengths)
    starts = np.flatnonzero(positions % PASSAGE_LENGTH == 0)
    passages = Passages(
        starts=np.append(starts, n_observations),
        documents=codes[order][starts],
        keys=np.add.reduceat(pd.util.hash_array(identities[order]), starts),
        repeats=np.flatnonzero(is_repeat),
    )
    return order, passages


def _identities(units: Array | Sparse) -> np.ndarray:
    """Return a number for each column of ``units``, equal where they differ only by rounding."""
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


def _document_codes(documents: ArrayLike, n_observations: int) -> np.ndarray:
    """Return each observation's document as a number, counted in order of appearance."""
    names = to_numpy(documents) if is_tensor(documents) else np.asarray(documents, object)
    if names.shape != (n_observations,):
        raise ValueError(
            f"documents must name the document of each of {n_observations:,} observations; "
            f"got the shape {names.shape}."
        )
    codes = pd.factorize(names)[0]
    if (codes < 0).any():
        raise ValueError(f"documents has no value for observation {codes.argmin()}.")
    return codes


def _warn_of_thin_samples(passages: Passages) -> None:
    """Warn if many observations come from few documents, or if images lack positions."""
    n_documents = passages.n_documents()
    n_observations = passages.starts[-1]
    if n_documents < FEW_DOCUMENTS and n_observations > 10 * FEW_DOCUMENTS:
        warnings.warn(
            f"The observations come from only {n_documents} distinct documents. A concept must "
            "recur across documents, so many neurons will be called rare.",
            stacklevel=4,
        )
    if passages.are_images and passages.grid is None and passages.sizes().max() > 1:
        warnings.warn(
            "These observations are not whole images, so a neuron's strongest place in an image "
            "may be missing. The verdicts were fitted on whole images.",
            stacklevel=4,
        )
