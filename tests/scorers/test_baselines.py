"""Each baseline against an independent oracle."""

from itertools import combinations

import diptest
import numpy as np
import pytest
from scipy import stats
from sklearn.cluster import KMeans
from sklearn.metrics.pairwise import cosine_similarity
from sklearn.mixture import GaussianMixture
from sklearn.neighbors import NearestNeighbors

import skdpmi
from skdpmi.datasets import make_planted_neurons

X = make_planted_neurons(15, 300, random_state=3)[0]
STANDARD = stats.zscore(X, axis=1)


def test_dip_and_kurtosis():
    assert skdpmi.DipScorer().score_samples(X) == pytest.approx([diptest.dipstat(row) for row in X])
    assert skdpmi.KurtosisScorer().score_samples(X) == pytest.approx(stats.kurtosis(X, axis=1))


def test_w1():
    gaussian = stats.norm.ppf((np.arange(100_000) + 0.5) / 100_000)
    expected = [stats.wasserstein_distance(row, gaussian) for row in STANDARD]
    assert skdpmi.W1Scorer().score_samples(X) == pytest.approx(expected, abs=1e-4)
    assert skdpmi.W1Scorer(method="paper").score_samples([[-2, 8]]) == pytest.approx(5)


def test_twonn():
    distances = [NearestNeighbors(n_neighbors=2).fit(row[:, None]).kneighbors()[0] for row in X]
    expected = [1 / np.log(pairs[:, 1] / pairs[:, 0]).mean() for pairs in distances]
    assert skdpmi.TwoNNScorer().score_samples(X) == pytest.approx(expected)


def test_kmeans_is_at_least_as_good_as_scikit_learn():
    same = []
    for row, parts in skdpmi.KMeansScorer().mixtures(STANDARD).groupby("neuron"):
        oracle = KMeans(3, n_init=20, tol=0, random_state=0).fit(STANDARD[row, :, None])
        inertia = ((STANDARD[row, :, None] - parts["mean"].to_numpy()) ** 2).min(axis=1).sum()
        assert inertia <= oracle.inertia_ + 1e-9
        same.append(np.allclose(parts["mean"], np.sort(oracle.cluster_centers_[:, 0])))
    assert np.mean(same) > 0.8


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_bic_matches_gaussian_mixture():
    scorer = skdpmi.BICGMMScorer(max_components=6, statistic="count", tol=1e-6, max_iterations=500)
    same = []
    for row, parts in scorer.mixtures(STANDARD).groupby("neuron"):
        x = STANDARD[row, :, None]
        fits = [
            GaussianMixture(k, n_init=2, tol=1e-6, max_iter=500, random_state=0).fit(x)
            for k in range(1, 7)
        ]
        oracle = min(fits, key=lambda fit: fit.bic(x))
        same.append(
            len(parts) == oracle.n_components
            and np.allclose(parts["mean"], np.sort(oracle.means_[:, 0]), atol=0.01)
        )
    assert np.mean(same) > 0.9


def test_monoscore_matches_its_pairwise_definition():
    embeddings = np.random.default_rng(0).normal(0.5, 1, size=(40, 6))
    i, j = np.array(list(combinations(range(40), 2))).T
    scaled = (X[:, :40].T - X[:, :40].min(axis=1)) / np.ptp(X[:, :40], axis=1)
    expected = [
        1 - np.average(cosine_similarity(embeddings)[i, j], weights=a[i] * a[j]) for a in scaled.T
    ]
    assert skdpmi.MonoScoreScorer().fit(embeddings.T).score_samples(X[:, :40]) == pytest.approx(
        expected
    )
