from functools import partial

import numpy as np
import pandas as pd
import pytest
import torch

from skdpmi import datasets
from skdpmi.datasets._superposition import _features, _gradient, _train

LAYER = np.random.default_rng(0).exponential(size=(40, 2000))
CONCEPTS = np.array([None, *"abcdef"] * 150)
BALANCED = [
    datasets.make_planted_neurons,
    partial(datasets.make_planted_neurons, form="background"),
    partial(datasets.make_merged_neurons, LAYER),
    partial(datasets.make_concept_neurons, CONCEPTS),
]


@pytest.mark.parametrize("make", BALANCED)
def test_neurons_are_seeded_shuffled_and_balanced_in_every_group(make):
    X, k_true, groups = make(50, random_state=0, return_groups=True)
    assert np.array_equal(make(50, random_state=0)[0], X)
    assert not np.array_equal(make(50, random_state=1)[0], X)
    assert pd.crosstab(k_true, groups).to_numpy().tolist() == [[2] * 5] * 5
    assert min(len(set(fold)) for fold in np.split(k_true, 5)) > 1


def test_planted_levels():
    X, k_true = datasets.make_planted_neurons(20, noise=0, random_state=0)
    assert [len(set(row)) for row in X] == k_true.tolist()
    X, k_true = datasets.make_planted_neurons(20, 5000, form="background", noise=0, random_state=0)
    assert (X == 0).mean(axis=1) == pytest.approx(0.9**k_true, abs=0.03)


def test_merged_neurons_are_maxima_of_k_sources():
    X, k_true = datasets.make_merged_neurons(LAYER, 20, random_state=0)
    scaled = LAYER / np.quantile(LAYER, 0.999, axis=1, keepdims=True)
    assert [(scaled <= row + 1e-9).all(axis=1).sum() for row in X] == k_true.tolist()
    matched, _ = datasets.make_merged_neurons(LAYER, 20, match_histograms=True, random_state=0)
    assert np.ptp(np.sort(matched), axis=0).max() == 0
    assert np.array_equal(matched.argsort(), X.argsort())


def test_concept_neurons_fire_equally_often_on_k_concepts():
    X, k_true = datasets.make_concept_neurons(CONCEPTS, 20, random_state=0)
    assert [len(set(CONCEPTS[row > 0]) - {None}) for row in X] == k_true.tolist()
    assert set((X > 0).sum(axis=1)) == {100}


def test_superposition_counts_the_weights_above_the_threshold():
    # A neuron's variance is proportional to the sum of its squared weights.
    X, k_true, groups, layers = datasets.make_superposition(
        random_state=0, n_observations=5000, return_groups=True, return_layers=True
    )
    assert X.shape == (275, 5000)
    assert (k_true <= layers[:, 0]).all()
    assert np.array_equal(groups, layers[:, 2])
    feature_variance = 0.1 * 13 / 12 - 0.1**2
    assert (X.var(axis=1) > k_true * 0.2**2 * feature_variance).all()
    assert X.var(axis=1).sum() == pytest.approx(5 * 200 * feature_variance, rel=0.03)
    relative = datasets.make_superposition(
        random_state=0, n_observations=5000, threshold="relative"
    )[1]
    assert (relative >= k_true).all()
    assert relative.sum() > k_true.sum()


def loss(W, features):
    importance = 0.7 ** (torch.arange(len(features))[:, None] / len(features))
    return (importance * ((W.T @ (W @ features).relu()).relu() - features) ** 2).sum(0).mean()


def test_the_toy_models_gradient_matches_autograd_and_training_lowers_the_loss():
    rng = np.random.RandomState(0)
    W = rng.normal(size=(1, 4, 9)) / 2
    features = _features((9, 500), 0.8, rng)
    tensor = torch.tensor(W[0], requires_grad=True)
    before = loss(tensor, torch.tensor(features))
    before.backward()
    assert _gradient(W, features)[0] == pytest.approx(tensor.grad.numpy(), abs=1e-6)
    assert loss(torch.tensor(_train(W, 0.8, 500, rng)[0]), torch.tensor(features)) < 0.7 * before
    assert datasets.make_superposition(9, 4, weights="trained", n_steps=5)[1].min() >= 1


def test_dominant_frequencies():
    a, b = np.indices((13, 13)) * 2 * np.pi / 13
    neurons = [
        5 + np.cos(a),
        np.cos(a) + 0.3 * np.sin(2 * b),
        np.cos(a) + 0.1 * np.sin(b),
        np.cos(a) * np.cos(b),
        0 * a + 0.1,
    ]
    assert datasets.count_dominant_frequencies(neurons).tolist() == [2, 4, 2, 4, 0]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: datasets.count_dominant_frequencies(np.ones((2, 10))), r"p \* p"),
        (lambda: datasets.make_superposition(5, 5), "fewer neurons than features"),
        (lambda: datasets.make_merged_neurons(LAYER[:8]), "in the pool"),
        (lambda: datasets.make_concept_neurons(CONCEPTS, n_firing=200), "200 observations each"),
        (lambda: datasets.make_planted_neurons(n_features=3), "sequence of counts"),
    ],
)
def test_impossible_requests(call, message):
    with pytest.raises(ValueError, match=message):
        call()
