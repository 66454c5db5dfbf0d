from functools import reduce

import numpy as np
import pytest
import torch

from skdpmi import DPMIScorer
from skdpmi.mixture import Prior, Sketch, _dirichlet


def awkward(seed, n):
    """Return neurons with tails, ties, an offset or no spread, as (7, n)."""
    rng = np.random.default_rng(seed)
    z = rng.normal(size=n)
    return np.array([z, np.exp(2 * z), z.clip(min=0), z.round(), 1e6 + z, np.zeros(n), z > 2])


def merge(sketch, batch):
    return sketch.merge(Sketch.of(batch))


def update(sketch, batch):
    return sketch.update(batch.T)


@pytest.mark.parametrize("convert", [np.asarray, torch.tensor])
@pytest.mark.parametrize("n", [3, 100, 5000])
@pytest.mark.parametrize("add", [merge, update])
def test_merging_and_updating_keep_moments_and_the_active_count(n, convert, add):
    X = awkward(n, n)
    batches = np.array_split(np.sort(X), min(n, 7), axis=1)  # each unlike all before it
    first, *others = map(convert, batches)
    sketch = reduce(add, others, Sketch.of(first)).in_float64()
    centre = X.mean(axis=1, keepdims=True)
    for power in range(4):
        moments = (sketch.weights * (sketch.points - centre) ** power).sum(axis=1)
        assert moments == pytest.approx(((X - centre) ** power).sum(axis=1), rel=1e-6, abs=1e-5)
    assert np.array_equal(sketch.active().counts(), (X > 0).sum(axis=1))
    assert (np.diff(sketch.points) >= 0).all()


def test_outliers_are_set_aside_but_not_sparse_firings():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(4, 2000)) * [[1], [1], [0.01], [0]]
    X[0, 0], X[1, :2] = 1e4, [-1e4, 1e5]
    X[2, :40], X[3, :3] = rng.uniform(5, 6, 40), 7
    assert Sketch.of(X).without_outliers().counts().tolist() == [1999, 1998, 2000, 2000]


def test_histograms_match_numpy():
    X = awkward(0, 20_000)[[0, 2, 3, 5, 6]]
    for row, counts, low, high in zip(X, *Sketch.of(X).histograms(48)):
        assert counts.sum() == pytest.approx(20_000)
        # An atom may be shared between neighbouring bins, so compare running totals at a remove.
        exact = np.histogram(row, 48, (low, high))[0].cumsum()
        assert (counts.cumsum()[1:] >= exact[:-1] - 1).all()
        assert (counts.cumsum()[:-1] <= exact[1:] + 1).all()
    counts, low, high = Sketch.of(X[:1]).histograms(48)
    assert counts[0] == pytest.approx(np.histogram(X[0], 48, (low[0], high[0]))[0], abs=40)


@pytest.mark.parametrize("site", ["before", "after"])
def test_the_sketch_costs_little_against_unbinned_values(real_neurons, site):
    X = real_neurons[site][::10]
    values = torch.tensor(X, dtype=torch.float64).sort().values
    unbinned = Sketch(values, torch.ones_like(values))
    points, weights, location, scale = _dirichlet._solver_points(unbinned)
    stats, bounds, converged = _dirichlet.search_points(points, weights, Prior(), 15, 200, 0.01)
    mixtures = _dirichlet._mixtures(
        stats, stats[..., 0] > 0, Prior(), location, scale, converged, bounds
    )
    exact = DPMIScorer()._summarize(mixtures)["score"]
    assert abs(exact - DPMIScorer().score_samples(X)).mean() < 0.005
