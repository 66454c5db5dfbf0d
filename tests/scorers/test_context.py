import numpy as np
import pytest
from scipy import sparse
from sklearn.metrics import adjusted_rand_score

from benchmarks.stand_in_texts import python_reference
from skdpmi import ContextScorer, DPMIScorer, TextActivationExtractor, spearman_scorer
from skdpmi.datasets import make_concept_neurons, make_merged_neurons

TOPICS = np.arange(6000) % 50


def contexts(n_units):
    rng = np.random.default_rng(0)
    return 1.5 * rng.normal(size=(n_units, 50))[:, TOPICS] + rng.normal(size=(n_units, 6000))


@pytest.fixture(scope="module")
def scorer():
    return ContextScorer(n_components=50).fit(contexts(200))


def test_groups_are_the_concepts(scorer):
    X, k_true = make_concept_neurons(TOPICS, 25, random_state=0)
    described = scorer.describe(X)
    assert (described["n_contexts"] == k_true).mean() > 0.7
    assert (
        described["context"][k_true == 1].max() < 0.05 < described["context"][k_true > 1].median()
    )
    agreement = [
        adjusted_rand_score(TOPICS[of_neuron["input"]], of_neuron["group"])
        for _, of_neuron in scorer.groups(X).groupby("neuron")
    ]
    assert np.median(agreement) == 1


def test_random_inputs_score_high_but_form_no_groups(scorer):
    described = scorer.describe(np.random.default_rng(1).normal(size=(50, 6000)))
    assert described["context"].between(0.8, 1).all()
    assert (described["n_contexts"] == 1).mean() >= 0.95


@pytest.mark.filterwarnings("error")
def test_degenerate_neurons(scorer):
    X = np.array([0 * TOPICS, np.arange(6000) == 5, TOPICS < 1, TOPICS < 4], float)
    described = scorer.describe(X)
    assert described["context"].to_numpy()[:3] == pytest.approx(0, abs=0.01)
    assert described["n_contexts"].tolist()[:3] == [1, 1, 1]
    assert described["context"][3] > 0.5  # saturated on more inputs than it compares


def test_a_score_depends_on_its_own_row_alone(scorer):
    X, _ = make_concept_neurons(TOPICS, 10, random_state=0)
    scores = scorer.score_samples(X)
    assert [scorer.score_samples(row[None])[0] for row in X] == pytest.approx(scores)
    assert scorer.score_samples(sparse.csr_array(3 * X**5)) == pytest.approx(scores, abs=1e-5)


def test_wide_contexts_are_folded_without_losing_the_concepts():
    X, k_true = make_concept_neurons(TOPICS, 50, random_state=0)
    assert spearman_scorer(ContextScorer().fit(contexts(1500)), X, k_true) > 0.7


def test_other_observations_are_refused(gpt2_folder, texts):
    extractor = TextActivationExtractor(gpt2_folder, layers=[0], pooling="mean")
    scorer = ContextScorer().fit(extractor.transform(texts[:30]))
    for others in (texts[:29], texts[30:60]):
        with pytest.raises(ValueError, match="fit it on these first"):
            scorer.score_samples(extractor.transform(others))


@pytest.mark.parametrize("massive", [np.s_[0], np.s_[0, 0], np.s_[:, 0], np.s_[:3]], ids=str)
def test_a_massive_unit_value_or_observation_leaves_the_scores(scorer, massive):
    X, _ = make_concept_neurons(TOPICS, 10, random_state=0)
    units = contexts(200).astype(np.float32)
    units[massive] *= 1e6
    found = ContextScorer(n_components=50).fit(units).score_samples(X)
    assert found == pytest.approx(scorer.score_samples(X), abs=0.12)


def test_merged_real_neurons_are_ranked_whatever_their_histograms():
    extractor = TextActivationExtractor(
        "openai-community/gpt2", site=["mlp_in", "mlp_post"], layers=[1], max_observations=12_000
    )
    inputs, layer = np.split(extractor.transform(python_reference()).to_numpy(), [768])
    scorer = ContextScorer().fit(inputs)
    merged, matched = (
        make_merged_neurons(layer, 200, match_histograms=flag, random_state=0)
        for flag in (False, True)
    )
    assert spearman_scorer(scorer, *merged) > 0.6
    assert spearman_scorer(scorer, *matched) > spearman_scorer(scorer, *merged) - 0.03
    assert spearman_scorer(DPMIScorer(), *matched) == 0
