import numpy as np
import pandas as pd
import pytest
import torch
import transformers
from scipy import sparse, stats
from sklearn.base import clone
from sklearn.feature_selection import SelectKBest
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from topics import N, Topics

from skdpmi import (
    ConceptScorer,
    ContextScorer,
    DPMIScorer,
    FusedScorer,
    MonoScoreScorer,
    NeuronSelector,
    TextActivationExtractor,
)
from skdpmi.datasets import make_planted_neurons


@pytest.fixture(scope="module")
def world():
    return Topics(0)


@pytest.fixture(scope="module")
def scorer(world):
    return ConceptScorer().fit(world.units, documents=world.documents)


def test_concepts_are_the_topics_that_fire_a_neuron(world, scorer):
    X = world.neurons([1], [2, 3], [4, 5, 6], [7, 8, 9, 10])
    described = scorer.describe(X)
    assert described["verdict"].tolist() == ["one", "several", "several", "several"]
    assert described["n_concepts"].tolist() == [1, 2, 3, 4]
    assert described["polysemanticity"].is_monotonic_increasing
    assert np.array_equal(described["polysemanticity"], scorer.score_samples(X))
    assert described["polysemanticity"].to_numpy() == pytest.approx(
        [0, 1 / 2, 2 / 3, 3 / 4], abs=0.2
    )
    members = scorer.concepts(X).query("concept >= 0").reset_index()
    topics = pd.Series(world.topics[members["input"]])
    assert (topics.groupby([members["neuron"], members["concept"]]).nunique() == 1).all()
    assert np.array_equal(members["activation"], X[members["neuron"], members["input"]])


def test_many_unrelated_topics_are_not_joined(world, scorer):
    rng = np.random.default_rng(0)
    X = world.neurons(*(rng.choice(40, 4, replace=False) for _ in range(60)))
    assert (scorer.describe(X)["n_concepts"] == 4).mean() > 0.72


def test_noise_is_diffuse_and_silence_is_rare(world, scorer):
    rng = np.random.default_rng(1)
    assert (scorer.describe(rng.normal(size=(400, N)))["verdict"] == "diffuse").all()
    four = np.where(np.isin(np.arange(N), [5, 900, 1800, 2700]), 9, rng.random(N) / 100)
    one_document = world.documents == 3
    silent = scorer.describe([four, one_document, np.zeros(N), np.ones(N), -1 - rng.random(N)])
    assert (silent["verdict"] == "rare").all()
    assert (silent["n_concepts"] == 0).all()
    scores = ["polysemanticity", "polysemanticity_error", "confidence", "random_quantile"]
    assert silent[scores].isna().all(axis=None)


def test_a_rare_neurons_finite_stand_in_leads_no_ranking(world, scorer):
    noise = np.random.default_rng(0).normal(size=(1, N))
    X = np.vstack([world.neurons([1]), np.arange(N) == 7, noise, np.zeros(N)])
    clean, rare, diffuse, constant = scorer.score_samples(X)
    assert clean < rare < diffuse
    assert constant == 0


def test_a_layer_without_structure_has_no_concepts():
    units = np.random.default_rng(0).normal(size=(200, 8000))
    assert (ConceptScorer().fit(units).random_directions_["verdict"] == "diffuse").mean() > 0.9


def test_copies_of_a_document_are_not_a_concept(world):
    first = world.documents == 0
    units = np.hstack([world.units, np.tile(world.units[:, first], 30)])
    documents = np.append(world.documents, 1000 + np.arange(30).repeat(first.sum()))
    copied = np.append(first, np.ones(30 * first.sum()))
    scorer = ConceptScorer().fit(units, documents=documents)
    assert scorer.n_documents_ == len(set(world.documents))
    assert scorer.describe([copied])["verdict"].item() == "rare"


def test_both_ends_are_judged_and_the_further_one_leads(world):
    scorer = ConceptScorer(ends="both").fit(world.units, documents=world.documents)
    X = world.neurons([1]) - 3 * world.neurons([2, 3])
    described = scorer.describe(np.vstack([X, -X]))
    assert described["end"].tolist() == ["negative", "positive"]
    assert described[["n_concepts", "other_n_concepts"]].to_numpy().tolist() == [[2, 1]] * 2
    assert described["polysemanticity"].nunique() == 1
    members = scorer.concepts(X).query("concept >= 0")
    assert members.groupby("concept")["end"].first().tolist() == ["negative"] * 2 + ["positive"]
    assert ((members["activation"] < 0) == (members["end"] == "negative")).all()


def test_rows_threads_scale_and_kinds_of_input_change_nothing(world, scorer):
    X = world.neurons([1], [2, 3], [4, 5, 6]).astype(np.float32)
    expected = scorer.describe(X)
    threaded = ConceptScorer(n_jobs=2).fit(world.units, documents=world.documents.astype(str))
    for other in (sparse.csr_array(X), torch.tensor(X).requires_grad_(), X * 2.0**-40):
        pd.testing.assert_frame_equal(threaded.describe(other), expected)
    assert scorer.score_samples(X[[2]]).item() == expected["polysemanticity"][2]


def test_a_neuron_is_placed_among_random_directions(world, scorer):
    described = scorer.describe(world.neurons([1], [2, 3, 4, 5, 6]))
    chance = scorer.random_directions_["polysemanticity"]
    expected = stats.percentileofscore(chance, described["polysemanticity"], "strict") / 100
    assert described["random_quantile"].to_numpy() == pytest.approx(expected)
    assert described["random_quantile"][0] == 0


def test_a_frame_brings_its_documents_and_says_which_sites_have_two_ends(tokenizer, texts):
    config = transformers.LlamaConfig(
        vocab_size=400,
        hidden_size=16,
        intermediate_size=24,
        num_hidden_layers=1,
        num_attention_heads=2,
    )
    model, corpus = transformers.LlamaModel(config), texts[:40] + texts[:5]
    for site, has_two_ends in {"mlp_pre": False, "mlp_post": True, "residual": True}.items():
        extractor = TextActivationExtractor(model, tokenizer=tokenizer, site=site)
        pipeline = make_pipeline(extractor, ConceptScorer()).fit(corpus)
        assert pipeline[-1].n_documents_ == 40
        assert (
            "other_verdict" in pipeline[-1].describe(extractor.transform(corpus))
        ) == has_two_ends


def test_bad_input_names_its_cause(world):
    with pytest.raises(ValueError, match="each of 4,000 observations"):
        ConceptScorer().fit(world.units, documents=[1, 2])
    with pytest.raises(ValueError, match="no value for observation 0"):
        ConceptScorer().fit(world.units, documents=[None] * N)
    with pytest.raises(ValueError, match="context must have a column"):
        ConceptScorer().fit(world.units, context=world.units[:, :9])
    with pytest.warns(UserWarning, match="only 2 distinct documents"):
        ConceptScorer().fit(world.units, documents=np.arange(N) // 2000)


@pytest.mark.parametrize(
    "scorer", [ConceptScorer(), FusedScorer([ConceptScorer(), DPMIScorer()], operation="product")]
)
def test_a_selector_keeps_rare_neurons_last(world, scorer):
    A = np.vstack([np.arange(N) == 7, world.neurons(*([topic] for topic in range(40)))]).T
    selector = NeuronSelector(scorer, k=40).fit(A)
    assert np.isnan(selector.scores_[0])
    assert not selector.support_[0]


def test_a_selector_keeps_nearly_dead_neurons_last_whatever_its_scorer():
    rng = np.random.default_rng(0)
    living = np.maximum(rng.normal(size=(N, 5)), 0)
    fires_once = np.arange(N) == 10
    never_active = rng.uniform(-0.17, 0, N)  # as after a GELU
    rests_above_zero = 1 + fires_once
    A = np.column_stack([fires_once, never_active, rests_above_zero, living])
    for keep in ("lowest", "highest"):
        selector = NeuronSelector(k=5, keep=keep).fit(A)
        assert selector.get_support(indices=True).tolist() == [3, 4, 5, 6, 7]
        assert np.isnan(selector.scores_[:3]).all()


@pytest.mark.parametrize("wrap", [lambda scorer: scorer, lambda scorer: FusedScorer([scorer])])
def test_documents_reach_the_scorer_through_a_selector_in_a_pipeline(world, wrap):
    in_one_document = (world.documents == 3) * world.rng.uniform(1, 2, N)
    X = np.vstack([in_one_document, world.neurons([1], [2, 3]), world.units])
    expected = ConceptScorer().fit(X, documents=world.documents).describe(X)["polysemanticity"]
    pipeline = make_pipeline(NeuronSelector(wrap(ConceptScorer()), k=1))
    pipeline.fit(X.T, neuronselector__documents=world.documents)
    assert np.isnan(pipeline[0].scores_[0])
    assert pipeline[0].scores_ == pytest.approx(expected.to_numpy(), nan_ok=True)


@pytest.mark.parametrize("comparing", [ConceptScorer(), ContextScorer(), MonoScoreScorer()])
def test_a_search_can_keep_the_whole_layer_as_the_context(world, comparing):
    k_true = np.arange(12) % 3 + 1
    X = world.neurons(*(world.rng.choice(40, k, replace=False) for k in k_true))
    whole = clone(comparing).fit(world.units)
    search = GridSearchCV(comparing, {"n_jobs": [1]}, cv=2).fit(X, k_true, context=world.units)
    expected = [whole.score(X[:6], k_true[:6]), whole.score(X[6:], k_true[6:])]
    assert search.best_score_ == pytest.approx(np.mean(expected))
    assert search.score_samples(X) == pytest.approx(whole.score_samples(X))


def test_a_smaller_sample_gives_less_confidence(world):
    X = np.vstack([world.neurons([1], [2, 3]), np.random.default_rng(0).normal(size=N)])
    small = ConceptScorer().fit(world.units[:, :2000]).describe(X[:, :2000])
    large = ConceptScorer().fit(world.units).describe(X)
    assert small["verdict"].tolist() == large["verdict"].tolist() == ["one", "several", "diffuse"]
    assert small["confidence"].mean() < large["confidence"].mean()


def test_a_smaller_concept_counts(world):
    scorer, rng = ConceptScorer().fit(world.units), np.random.default_rng(0)
    X = np.zeros((3, N))
    for row, sizes in zip(X, [(70, 30), (60, 20), (80, 0)]):
        for topic, size in enumerate(sizes):
            row[np.flatnonzero(world.topics == topic)[:size]] = rng.uniform(1, 2, size)
    assert scorer.describe(X)["verdict"].tolist() == ["several", "several", "one"]


def test_outliers_copies_and_the_order_of_documents_change_no_verdict(world, scorer):
    rng = np.random.default_rng(0)
    X = np.vstack([world.neurons([1], [2, 3]), rng.normal(size=(3, N)), world.units[:40]])
    expected = scorer.describe(X)
    spiked = X[:5].copy()
    spiked[:, [70, 1500, 3100]] = 100
    assert scorer.describe(spiked)["verdict"].equals(expected["verdict"][:5])
    documents = np.append(rng.permutation(80), [X[0].argmax() // 50] * 250)
    columns = (50 * documents[:, None] + np.arange(50)).ravel()
    other = ConceptScorer().fit(world.units[:, columns], documents=np.arange(len(columns)) // 50)
    found = other.describe(X[:, columns])
    assert found["verdict"].equals(expected["verdict"])
    assert found["polysemanticity"].to_numpy() == pytest.approx(
        expected["polysemanticity"], abs=0.01
    )


@pytest.mark.parametrize(
    "comparing",
    [ConceptScorer(), ContextScorer(), MonoScoreScorer(), FusedScorer([ContextScorer()])],
    ids=repr,
)
def test_select_k_best_takes_an_unfitted_scorer(world, comparing):
    X = world.neurons(*([topic] for topic in range(12)), [0, 1, 2, 3, 4, 5])
    selector = SelectKBest(comparing.score_features, k=1).fit(X.T, world.topics)
    assert not hasattr(comparing, "n_features_in_")
    assert selector.scores_ == pytest.approx(comparing.fit(X).score_samples(X))


def test_searches_need_no_scoring_argument():
    X, k_true = make_planted_neurons(40, 200, random_state=0)
    expected = stats.spearmanr(DPMIScorer().score_samples(X[20:]), k_true[20:]).statistic
    assert cross_val_score(DPMIScorer(), X, k_true, cv=2)[1] == pytest.approx(expected)
    search = GridSearchCV(DPMIScorer(), {"max_components": [1, 15]}, cv=2).fit(X, k_true)
    assert search.best_params_ == {"max_components": 15}
