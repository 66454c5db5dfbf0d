"""The concept engine on a layer's cached activations, ready to be judged with any fit."""

import math
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd

from benchmarks.validity.units import site_of
from skdpmi import ConceptScorer
from skdpmi.concepts import (
    Candidates,
    Embedding,
    Judge,
    Passages,
    Selection,
    StrongInputs,
    views_of,
)
from skdpmi.corpus import read_texts
from skdpmi.extraction import open_source, places_of
from skdpmi.scorers import recipe_of

RECIPE = recipe_of(ConceptScorer())


class Sample(NamedTuple):
    selection: Selection
    rows: np.ndarray  # of the cached layer, for each of its observations


class Trial(NamedTuple):
    """Observations are rows of the cached layer."""

    judge: Judge
    strong: StrongInputs  # of the columns that were given
    directions: StrongInputs | None

    def with_fit(self, fitted):
        return replace(self.judge, fitted=fitted)


@cache
def _planned(model, corpus, seed, limit, half):
    sources = np.arange(10**7)
    if half is not None:
        texts = list(read_texts(corpus))
        sources = np.random.default_rng(seed).permutation(len(texts))[half::2]
        corpus = [texts[source] for source in sources]
    options = {
        "site": site_of(model),
        "layers": [0],
        "random_state": seed,
        "max_observations": limit,
    }
    source = open_source(model, corpus, "text", options)
    reader, plan = source.plan(source.parameters["max_observations"])
    positions = np.concatenate([own.data.offset + own.positions for own in plan.pieces])
    return places_of(reader, plan).passages(reader.taps[0]), sources[plan.inputs], positions


def text_sample(model, layer, corpus, seed, limit="auto", half=None):
    """What a profile would observe of the corpus, or of a random half of its documents."""
    passages, sources, positions = _planned(model, corpus, seed, limit, half)
    known = pd.Index(layer.origins["source"] * 10**6 + layer.origins["position"])
    return Sample(Selection(passages, RECIPE.top_k), known.get_indexer(sources * 10**6 + positions))


def image_sample(layer, seed, half=None):
    """The seed stands for the images' digests, which choose those that fit the embedding."""
    n_images = layer.origins["source"].iloc[-1] + 1
    rng, size = np.random.default_rng(seed), len(layer.origins) // n_images
    images = np.arange(n_images) if half is None else rng.permutation(n_images)[half::2]
    passages = Passages.of_sizes(
        np.full(len(images), size), images, rng.permutation(len(images)), images[:0]
    )
    passages = replace(passages, are_images=True, grid=(math.isqrt(size),) * 2)
    return Sample(
        Selection(passages, RECIPE.top_k), (images[:, None] * size + np.arange(size)).ravel()
    )


def trial(layer, inputs, sample, values, whitening, *, also=(), with_directions=False):
    """``inputs`` are the layer's in float32, and ``values`` have a column for each unit."""
    selection, rows = sample
    each = np.arange(len(rows))

    def views(chosen):
        return views_of(inputs, chosen, selection.passages)

    def strong(values, observations, threshold):
        candidates = Candidates.empty(values.shape[1], selection)
        found = candidates.offered(values, observations, selection, 1).strong(selection, threshold)
        return found._replace(
            observations=np.where(found.observations < 0, -1, rows[found.observations])
        )

    basis = each[selection.is_basis(each)]
    basis = rows[basis[np.argsort(selection.numbers(basis))]]
    embedding = Embedding.fit(views(basis), RECIPE.n_components, whitening, RECIPE.seed)
    units, directions = strong(values[rows], each, RECIPE.activity_threshold), None
    needed = [units.observations, *also]
    if with_directions:
        spaced = each[selection.is_spaced(each)]
        directions = strong(inputs[rows[spaced]] @ embedding.directions, spaced, -np.inf)
        needed.append(directions.observations)
    needed = np.unique(np.concatenate(needed, axis=None).clip(min=0))
    documents = layer.origins["source"].to_numpy()[needed]
    judge = Judge(
        embedding, None, needed, embedding.codes(views(needed)), documents, RECIPE.min_documents
    )
    return Trial(judge, units, directions)
