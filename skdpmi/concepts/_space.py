"""The observations among which concepts are sought, and how related any two of them are."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from .._typing import Array, Sparse
from ._copies import merge_copies
from ._whitener import Spectrum, Whitener, effective_dimensions

# Mild whitening keeps the broad kinds that people also see, such as nouns or punctuation.
WHITENING = 0.3
ANCHOR_COMPONENTS, ANCHOR_WHITENING = 256, 0.25
# Observations that stand for the whole corpus when a concept is compared with chance.
N_BACKGROUND = 2000
# If copies make up more than this share, the whitening is fitted again without them.
MAX_REPEATED = 0.01


class Recipe(NamedTuple):
    """``ConceptScorer`` documents each field."""

    top_k: int = 200
    n_components: int = 256
    min_documents: int = 3
    activity_threshold: float = 0.0

    def n_strongest(self, n_observations: int) -> int:
        return min(self.top_k, max(n_observations // 10, 20), n_observations)


@dataclass(frozen=True)
class ConceptSpace:
    recipe: Recipe
    whitener: Whitener
    embeddings: Array  # (n_observations, n_dimensions): each input as this layer sees it
    anchors: np.ndarray  # likewise, from the layer that best says what the input is
    documents: np.ndarray  # (n_observations,): copies share a code
    is_repeat: np.ndarray  # (n_observations,): these are left out
    background: Array  # some of the embeddings
    dimensions: float  # the embeddings' effective number

    @classmethod
    def fit(
        cls,
        units: Array | Sparse,
        recipe: Recipe,
        documents: np.ndarray | None = None,
        anchors: np.ndarray | None = None,
        spectrum: Spectrum | None = None,
    ) -> Self:
        """``documents`` are codes in order of appearance; ``anchors`` are ``embed_anchors``'s."""
        whitener = (spectrum or Spectrum.fit(units)).whitener(recipe.n_components, WHITENING)
        embeddings = whitener.embed(units)
        n = len(embeddings)
        if documents is None:
            documents, is_repeat = np.arange(n), np.zeros(n, bool)
        else:
            documents, is_repeat = merge_copies(embeddings, documents)
        distinct = np.flatnonzero(~is_repeat)
        if is_repeat.mean() > MAX_REPEATED:
            whitener = Whitener.fit(units[:, distinct], recipe.n_components, WHITENING)
            embeddings = whitener.embed(units)
        background = np.random.default_rng(0).permutation(distinct)[:N_BACKGROUND]
        return cls(
            recipe,
            whitener,
            embeddings,
            embeddings if anchors is None else anchors,
            documents,
            is_repeat,
            embeddings[background],
            effective_dimensions(embeddings[distinct]),
        )

    def moved(self, move: Callable[[Array], Array]) -> Self:
        """With ``move`` applied to the arrays whose products a device can compute."""
        return replace(self, embeddings=move(self.embeddings), background=move(self.background))


def embed_anchors(units: Array | Sparse) -> np.ndarray:
    return Whitener.fit(units, ANCHOR_COMPONENTS, ANCHOR_WHITENING).embed(units)
