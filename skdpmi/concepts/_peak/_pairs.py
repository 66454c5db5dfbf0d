"""The chance that a reader puts two peak inputs in one concept.

Every matrix of pairs has the shape (n_neurons, n_inputs, n_inputs). ``documents`` has the shape
(n_neurons, n_inputs), and is -1 where a neuron has no input.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from .._embedding._embed import stretched
from .._fitted import Fitted

# Beyond this many spreads of a random pair's likeness, being more alike adds less.
BEND = 2.0


class PairChances(NamedTuple):
    """Two matrices of pairs."""

    alike: np.ndarray  # from the two inputs alone; it forms the groups
    together: np.ndarray  # also from their partners; it gives the score and the verdict


def pair_chances(
    vectors: np.ndarray, documents: np.ndarray, scales: np.ndarray, fitted: Fitted
) -> PairChances:
    """Return the chances of all pairs of each neuron's inputs.

    ``vectors``, (n_neurons, n_inputs, n_views, n_dimensions), are the inputs' embeddings at unit
    length. ``scales``, (n_views,), is the spread of a random pair's likeness in each view.
    ``documents``, (n_neurons, n_inputs), has the number of each input's document, or -1 where there
    is no input. ``fitted`` has the regressions' weights.

    The result has two chances that a pair is of one concept, each (n_neurons, n_inputs, n_inputs).
    ``alike`` is from the two inputs alone. ``together`` is also from their partners, and is 0 on
    the diagonal and where an input is missing.
    """
    alike_odds = regression(likeness_features(vectors, scales), fitted.alike)
    is_pair = pairs_among(documents)
    together_odds = regression(partner_features(alike_odds, is_pair), fitted.together)
    return PairChances(
        alike=special.expit(alike_odds),
        together=np.where(is_pair, special.expit(together_odds), 0),
    )


def pairs_among(labels: np.ndarray) -> np.ndarray:
    """Return a mask of the pairs of two different inputs, of which neither has the label -1.

    ``labels`` has the shape (n_neurons, n_inputs), and the mask (n_neurons, n_inputs, n_inputs).
    """
    is_input = labels >= 0
    are_different = ~np.eye(labels.shape[1], dtype=bool)
    return is_input[:, :, None] & is_input[:, None] & are_different


def regression(features: Sequence[np.ndarray], weights: Sequence[float]) -> np.ndarray:
    """Return the weighted sum of ``features``, in their shape. The last weight is the intercept."""
    total = np.full_like(features[0], weights[-1])
    for weight, feature in zip(weights[:-1], features, strict=True):
        total += weight * feature
    return total


def likeness_features(vectors: np.ndarray, scales: np.ndarray) -> list[np.ndarray]:
    """Return two matrices of pairs for each view: the likeness, and its part beyond the bend.

    ``vectors`` have unit length, and the shape (n_neurons, n_inputs, n_views, n_dimensions).
    ``scales`` gives the spread of a random pair's likeness in each view. A likeness is Fisher's
    transformation of a cosine, over that spread. The list is flat, and each matrix has the shape
    (n_neurons, n_inputs, n_inputs).
    """
    features = []
    for view, scale in enumerate(scales.tolist()):
        in_view = vectors[:, :, view]
        likeness = stretched(in_view @ in_view.mT) / scale
        features += [likeness, np.maximum(likeness - BEND, 0)]
    return features


def partner_features(log_odds: np.ndarray, is_pair: np.ndarray) -> list[np.ndarray]:
    """Return four matrices of pairs, from the ``log_odds`` that two inputs are alike.

    Two inputs are likelier to be together if both have many partners, and the same ones. So the
    features are those log-odds, the lesser share of partners, the share of partners in common, and
    the cosine between the two inputs' rows of chances. All have the shape
    (n_neurons, n_inputs, n_inputs), as has ``is_pair``, a mask of the pairs of two different inputs
    that exist.
    """
    chances = np.where(is_pair, special.expit(log_odds), 0)
    n_others = is_pair.sum(axis=2, keepdims=True, dtype=np.float32).clip(min=1)
    partners = chances.sum(axis=2, keepdims=True) / n_others
    in_common = chances @ chances
    lengths = np.sqrt(in_common.diagonal(axis1=1, axis2=2))[..., None].clip(min=1e-6)
    return [
        log_odds,
        np.minimum(partners, partners.mT),
        in_common / n_others,
        in_common / lengths / lengths.mT,
    ]


class Score(NamedTuple):
    """Arrays of shape (n_neurons,)."""

    polysemanticity: np.ndarray
    error: np.ndarray


def score_with_error(together: np.ndarray, documents: np.ndarray) -> Score:
    """Return the chance that inputs of two documents are apart, with its standard error.

    ``together``, (n_neurons, n_inputs, n_inputs), has the chances that two inputs are of one
    concept. ``documents``, (n_neurons, n_inputs), has the number of each input's document, or -1
    where there is no input. The results are ``polysemanticity`` and ``error``, each (n_neurons,).
    The error is a jackknife that leaves out one document at a time.
    """
    is_alongside = documents[:, :, None] == documents[:, None]
    is_counted = pairs_among(documents) & ~is_alongside
    sums = np.where(is_counted, together, 0).sum(axis=2).astype(float)
    counts = is_counted.sum(axis=2).astype(float)
    mean = sums.sum(axis=1) / counts.sum(axis=1).clip(min=1)

    # For each input, the mean without its document.
    sums_without = _without_document(sums, is_alongside)
    counts_without = _without_document(counts, is_alongside)
    means_without = sums_without / counts_without.clip(min=1)

    # The inputs of one document share a single vote.
    votes = np.where(documents >= 0, 1 / is_alongside.sum(axis=2), 0)
    n_documents = votes.sum(axis=1, keepdims=True).clip(min=1)
    centre = (votes * means_without).sum(axis=1, keepdims=True) / n_documents
    variance = (votes * (means_without - centre) ** 2 * (1 - 1 / n_documents)).sum(axis=1)
    return Score(polysemanticity=1 - mean, error=np.sqrt(variance).clip(max=0.5))


def _without_document(by_input: np.ndarray, is_alongside: np.ndarray) -> np.ndarray:
    """Return, for each input, the sum over the pairs that its document has no part in.

    ``by_input`` is the sum over each input's pairs, and like the result has the shape
    (n_neurons, n_inputs). ``is_alongside`` is a mask, (n_neurons, n_inputs, n_inputs), of the pairs
    within one document. A document takes its pairs away twice: once as the first of each, and once
    as the second.
    """
    by_document = (is_alongside.astype(float) @ by_input[..., None])[..., 0]
    return by_input.sum(axis=1, keepdims=True) - 2 * by_document
