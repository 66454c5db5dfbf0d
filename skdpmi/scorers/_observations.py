"""What is known about a matrix's observations: from the user, or from an extractor's frame."""

import warnings

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from .._optional import is_tensor, to_numpy
from .._typing import Matrix
from .._validation import BOTH_SIGNS, COPIES, INPUT

# With fewer documents, most concepts cannot recur.
FEW_DOCUMENTS = 20


def document_codes(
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
    """An extractor labels its observations ``<input>:<position>``, or ``<input>`` with pooling."""
    if not isinstance(X, pd.DataFrame):
        return None
    labels = X.index if X.index.name == INPUT else X.columns
    if labels.name != INPUT:
        return None
    originals = dict(X.attrs.get(COPIES, []))
    if labels.inferred_type == "string" and labels.str.fullmatch(r"\d+:\d+").all():
        inputs = [int(label.partition(":")[0]) for label in labels]
    elif originals:
        inputs = labels.tolist()
    else:
        return None
    return np.array([originals.get(index, index) for index in inputs])


def warn_if_few_documents(codes: np.ndarray) -> None:
    """``codes`` are those that remain once copies are merged."""
    n_documents = len(np.unique(codes))
    if n_documents < FEW_DOCUMENTS < len(codes) / 10:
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
    return np.array([str(label).rpartition(":")[0] in sites for label in labels])
