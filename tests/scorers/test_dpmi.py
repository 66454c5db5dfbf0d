import numpy as np
import pytest
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.pipeline import make_pipeline

import skdpmi
from skdpmi import DPMIScorer, spearman_scorer
from skdpmi.datasets import make_planted_neurons


@pytest.mark.parametrize(("n", "n_neurons"), [(200, 2000), (5000, 300), (200_000, 60)])
def test_gaussian_neurons_have_one_component(n, n_neurons):
    described = DPMIScorer().describe(np.random.default_rng(n).standard_normal((n_neurons, n)))
    assert ((described["n_components"] == 1) & (described["dpmi"] == 0)).mean() >= 0.98


@pytest.mark.parametrize("k", [2, 3, 4, 5])
def test_equal_modes_are_counted(k):
    rng = np.random.default_rng(k)
    described = DPMIScorer().describe(
        rng.normal(size=(200, 5000)) + 6 * rng.integers(k, size=(200, 5000))
    )
    assert (
        (described["n_components"] == k) & (abs(described["dpmi"] - (k - 1) / k) < 0.02)
    ).mean() >= 0.98


@pytest.mark.parametrize("site", ["before", "after"])
def test_invariances_on_real_neurons(real_neurons, site):
    X, score = real_neurons[site], DPMIScorer().score_samples
    scores = score(X)
    for changed in (X + 3.7, X * 250, -X, np.random.default_rng(0).permuted(X, axis=1)):
        assert (abs(score(changed) - scores) < 0.01).mean() >= 0.98
    spiked = np.column_stack([X, 10_000 * abs(X).max(axis=1)])
    assert (abs(score(spiked) - scores) < 0.02).mean() >= 0.95


def test_a_massive_value_does_not_hide_two_modes():
    x = np.random.default_rng(0).normal(size=2000) + 8 * (np.arange(2000) % 2)
    x[0] = 1e5
    assert DPMIScorer().describe([x])["n_components"].item() == 2


def test_the_paper_solver_splits_a_gaussian_and_says_it_did_not_converge():
    described = DPMIScorer(solver="paper").describe(np.random.default_rng(0).normal(size=(4, 5000)))
    assert (described["n_components"] > 2).all()
    assert described["flags"].str.contains("not_converged").any()


@pytest.mark.filterwarnings("error")
def test_flags():
    rare = np.where(np.arange(1000) < 40, np.repeat([1.0, 5.0], 20).tolist() * 25, 0)
    X = [np.zeros(1000), np.arange(1000) % 2, rare]
    described = DPMIScorer().describe(X)
    assert described["flags"].tolist() == ["dead", "", "sparse"]
    assert described["dpmi"].to_numpy() == pytest.approx([0, 0.5, 0], abs=0.01)
    active = DPMIScorer(observations="active").describe(X).iloc[2]
    assert (active["n_components"], active["flags"]) == (2, "sparse,few_observations")
    assert DPMIScorer().describe([[0, 1] * 74])["flags"].item() == "few_observations"
    assert DPMIScorer().describe([[0, 1] * 75])["flags"].item() == ""


def test_mixtures_are_in_the_activations_units():
    rng = np.random.default_rng(0)
    x = np.concatenate([rng.normal(100, 3, 15_000), rng.normal(140, 5, 5000)])
    found = DPMIScorer().mixtures([x])[["weight", "mean", "deviation"]].to_numpy()
    assert found == pytest.approx(np.array([[0.75, 100, 3], [0.25, 140, 5]]), rel=0.03)


def test_scores_on_the_mixture_follow_their_formulas():
    X, _ = make_planted_neurons(30, random_state=0)
    dpmi, count, separation, cpe, ratio = (
        getattr(skdpmi, f"{name}Scorer")().score_samples(X)
        for name in ("DPMI", "ComponentCount", "Separation", "CPE", "VarianceRatio")
    )
    assert dpmi == pytest.approx(count * separation)
    for row, parts in DPMIScorer().mixtures(X).groupby("neuron"):
        weights = parts["weight"][parts["active"]] / parts["weight"][parts["active"]].sum()
        assert cpe[row] == pytest.approx(
            -(weights * np.log(weights)).sum() / np.log(max(len(weights), 2))
        )
        within = (parts["weight"] * parts["deviation"] ** 2).sum()
        assert ratio[row] == pytest.approx(max(1 - within / X[row].var(), 0), abs=1e-6)
    assert DPMIScorer(jsd="monte_carlo").score_samples(X) == pytest.approx(dpmi, abs=0.02)


def test_a_calibrated_scorer_takes_real_neurons_of_another_length(real_neurons):
    X, k_true, groups = make_planted_neurons(random_state=0, return_groups=True)
    grid = {"alpha": [0.01, 0.05, 0.1, 0.5, 1, 5, 10]}
    search = GridSearchCV(DPMIScorer(), grid, scoring=spearman_scorer, cv=GroupKFold(5))
    assert search.fit(X, k_true, groups=groups).best_score_ > 0.6
    assert search.best_estimator_.score_samples(real_neurons["after"]).mean() > 0.3


def test_the_pipeline_on_a_real_model(texts):
    extractor = skdpmi.TextActivationExtractor("openai-community/gpt2", site="mlp_pre", layers=[6])
    scores = make_pipeline(extractor, DPMIScorer()).fit(texts[:10]).score_samples(texts[:10])
    assert scores.shape == (3072,)
    assert 0 == scores.min() < scores.mean() < scores.max() < 1


@pytest.mark.parametrize(
    "options",
    [
        {"alpha": 0},
        {"max_components": 101},
        {"solver": "fast"},
        {"tol": -1},
        {"weight_threshold": 1},
        {"top_k": 1},
    ],
    ids=str,
)
def test_a_bad_parameter_is_named(options):
    with pytest.raises(ValueError, match=f"{next(iter(options))} must be"):
        DPMIScorer(**options).score_samples([[0, 1]])
