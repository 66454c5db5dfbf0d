"""How well a single feature finds each label: parts, beside neurons and the alternatives."""

import time
from dataclasses import replace

import numpy as np
import pandas as pd
from sklearn.cluster import MiniBatchKMeans

from skdpmi.sae import TopKSAE
from skdpmi.scorers import splitter_from, splitting_of

N_CLUSTERS = 256
MAX_RETRIEVED = 2000  # no label that is tested has more tokens


def randomised(splitter):
    """As many parts for each neuron, around random centres, and none left for the rest."""
    splitting = splitting_of(splitter)
    (split,) = splitting.splits
    n_concepts = len(split.concepts.neuron)
    shape = n_concepts, split.concepts.centres.shape[1]
    concepts = replace(
        split.concepts,
        peak=np.ones(n_concepts, bool),
        centres=np.random.default_rng(0).integers(-127, 128, shape, np.int8),
        floor=np.full(n_concepts, -1.0),
        n_cells=np.zeros(n_concepts, int),
        cells=split.concepts.cells[:0],
    )
    splits = [replace(split, concepts=concepts)]
    return splitter_from(replace(splitting, splits=splits), splitter.scorer)


def timed_sae(inputs, n_latents, seconds):
    """A TopKSAE with as many steps as fit into ``seconds`` of processor time."""
    sae, costs = TopKSAE(n_latents, k=16, select="value"), []
    for n_steps in (2, 22):
        start = time.process_time()
        sae.set_params(n_steps=n_steps).fit(inputs)
        costs.append(time.process_time() - start)
    per_step = max(costs[1] - costs[0], 1e-3) / 20
    return sae.set_params(n_steps=max(1, int((seconds - costs[0]) / per_step))).fit(inputs)


def feature_sets(splitter, X, seconds):
    """Return, by name, functions from a frame to its features, (n_inputs, n_features).

    ``splitter`` took ``seconds`` to be fitted on ``X``, and the autoencoder gets as long.
    """
    (split,) = splitting_of(splitter).splits

    def inputs(frame):
        return frame.to_numpy()[:, split.context]

    def embedded(frame):
        return split.whitener.embed(inputs(frame).T)

    kmeans = MiniBatchKMeans(min(N_CLUSTERS, len(X) // 10), random_state=0).fit(embedded(X))
    one_hot = np.eye(kmeans.n_clusters)
    sae = timed_sae(inputs(X), len(splitter.parents_), seconds)
    return {
        "neurons": lambda frame: frame.to_numpy()[:, split.neurons],
        "parts": splitter.transform,
        "random_split": randomised(splitter).transform,
        "kmeans": lambda frame: one_hot[kmeans.predict(embedded(frame))],
        "centres_alone": lambda frame: embedded(frame) @ split.concepts.directions.T,
        "sae": lambda frame: sae.transform(inputs(frame)),
    }


def best_f1(seen, seen_labels, other, other_labels, labels):
    """Return a Series of each label's F1 on one side, by the other's best feature and threshold.

    Those are chosen on ``seen`` and tested on ``other``, both of shape (n_inputs, n_features).
    """
    seen = np.ascontiguousarray(seen.T)
    order = np.argsort(-seen, axis=1)[:, :MAX_RETRIEVED]
    values = np.take_along_axis(seen, order, 1)
    # A threshold can only lie between two different values.
    can_cut = np.pad(values[:, :-1] > values[:, 1:], [(0, 0), (0, 1)])
    n_retrieved, scores = np.arange(1, order.shape[1] + 1), {}
    for label in labels:
        has_label = seen_labels == label
        n_right = np.where(can_cut, has_label[order].cumsum(axis=1), 0)
        half_f1 = n_right / (n_retrieved + has_label.sum())
        feature, cut = np.unravel_index(half_f1.argmax(), half_f1.shape)
        retrieved, relevant = other[:, feature] >= values[feature, cut], other_labels == label
        scores[label] = 2 * (retrieved & relevant).sum() / (retrieved.sum() + relevant.sum())
    return pd.Series(scores)
