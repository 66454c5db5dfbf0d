"""The concepts and verdicts of a profile, set against the scorer and against planted topics."""

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image
from sklearn.pipeline import make_pipeline
from topics import Topics

from skdpmi import (
    ConceptScorer,
    DPMIScorer,
    ImageActivationExtractor,
    TextActivationExtractor,
    load_profile,
    profile,
)
from skdpmi.concepts import fitted_for
from skdpmi.concepts._peak import _judge, _selection
from skdpmi.concepts._range import _ranges
from skdpmi.concepts._words import _describe
from skdpmi.profiling._measurements.concepts import ConceptMeasurement
from skdpmi.results._profile import evidence_of

IDENTITY = torch.nn.Sequential(torch.nn.Identity())


def layer(*topics):
    """Return a row for each input: the units that describe it, then neurons that fire on topics."""
    world = Topics(0)
    return np.vstack([world.units, world.neurons(*topics)]).T.astype(np.float32)


@pytest.mark.parametrize("site", ["mlp_pre", "residual"])
def test_a_pipeline_gives_the_profiles_verdicts(wordy_gpt2, tokenizer, texts, site, monkeypatch):
    monkeypatch.setattr(_selection, "N_BASIS", 3000)  # so that most steps come after the fit
    options = {"tokenizer": tokenizer, "site": site, "max_observations": 9000}
    options |= {"neurons_per_layer": 40, "sampling": "diverse"}
    scorer = ConceptScorer(top_k=25, min_documents=4)
    result = profile(wordy_gpt2, texts, scorer=scorer, **options)
    pipeline = make_pipeline(TextActivationExtractor(wordy_gpt2, **options), scorer).fit(texts)
    X = pipeline[0].transform(texts)
    expected = scorer.describe(X)
    assert ("other_verdict" in expected) == (site == "residual")
    assert expected["verdict"].nunique() > 1
    # Other batches round otherwise, which moves a few inputs across the edge of a cell.
    rough = expected.filter(like="explained").columns
    exact = expected.columns.drop(rough)
    pd.testing.assert_frame_equal(result.scores[exact], expected[exact], atol=0.011)
    assert (result.scores[rough] - expected[rough]).abs().mean().max() < 0.002
    assert result.manifest["concepts"]["n_documents"] == scorer.n_documents_
    neuron = expected["n_concepts"].idxmax()
    named = scorer.concepts(X.loc[[neuron]]).query("concept == 0")["description"]
    assert set(named) == {result.concepts(neuron)["description"][0]}


def test_threads_within_one_layer_change_no_concept(wordy_gpt2, tokenizer, texts, monkeypatch):
    monkeypatch.setattr(_judge, "INPUTS_AT_ONCE", 256)
    monkeypatch.setattr(_ranges, "ENDS_AT_ONCE", 8)
    monkeypatch.setattr(_describe, "CONCEPTS_AT_ONCE", 32)
    options = {"tokenizer": tokenizer, "measurements": "concepts", "layers": [1]}
    alone, shared = (profile(wordy_gpt2, texts, n_jobs=n_jobs, **options) for n_jobs in (1, 3))
    pd.testing.assert_frame_equal(shared.scores, alone.scores, check_exact=True)
    pd.testing.assert_frame_equal(shared.concepts(), alone.concepts(), check_exact=True)


def test_other_layers_and_the_order_of_documents_change_no_verdict_and_no_concept(
    wordy_gpt2, tokenizer, texts, monkeypatch
):
    monkeypatch.setattr(_selection, "N_BASIS", 3000)
    options = {"tokenizer": tokenizer, "measurements": "concepts"}
    both = profile(wordy_gpt2, texts, **options)
    alone = profile(wordy_gpt2, texts[::-1], layers=[1], **options)
    found, expected = alone.scores, both.scores.query("layer == 1")
    exact = found.columns.drop("explained")
    pd.testing.assert_frame_equal(found[exact], expected[exact], atol=0.011)
    # Other batches round otherwise, which moves a few inputs across the edge of a cell.
    assert (found["explained"] - expected["explained"]).abs().mean() < 0.002
    found, expected = (result.concepts().set_index("part") for result in (alone, both))
    expected = expected.loc[found.index]
    assert not found["peak"].all()
    assert (found["description"] == expected["description"]).mean() > 0.9
    assert (found["precision"] - expected["precision"]).abs().mean() < 0.01


def test_a_shared_opening_is_no_concept(wordy_gpt2, tokenizer, texts):
    opening = "QJZ XQK ZZJ KQX JJQ XZK QQZ: "
    corpus = [opening + text[:60] for text in texts]
    result = profile(wordy_gpt2, corpus, tokenizer=tokenizer, layers=[0], measurements="concepts")
    assert result.scores["n_concepts"].sum() > 20
    for neuron in result.scores.index:
        members = result.examples(neuron).query("concept >= 0")
        in_opening = members[members["position"] < len(opening) - 2]
        assert in_opening["position"].is_unique


def test_what_is_kept_stops_growing_with_the_corpus(monkeypatch):
    sizes, finish = [], ConceptMeasurement.finish

    def measured(self, run):
        arrays = run._parts["concepts", 0].to_arrays()
        sizes.append(sum(array.nbytes for array in arrays.values()))
        return finish(self, run)

    monkeypatch.setattr(ConceptMeasurement, "finish", measured)
    monkeypatch.setattr(_selection, "N_BASIS", 1000)
    monkeypatch.setattr(_selection, "N_RANGE", 5000)
    rows = np.random.default_rng(0).normal(size=(40_000, 4)).astype(np.float32)
    for n in (10_000, 40_000):
        profile(
            IDENTITY, rows[:n], site="0", measurements="concepts", scorer=ConceptScorer(top_k=20)
        )
    assert sizes[1] < 1.2 * sizes[0]


def test_an_image_gives_its_strongest_position_among_all(resnet_folder):
    noise = np.random.default_rng(0).integers(256, size=(30, 6, 6, 3), dtype=np.uint8)
    images = [Image.fromarray(pixels).resize((32, 32)) for pixels in noise]
    result = profile(resnet_folder, images, max_observations=150)
    extractor = ImageActivationExtractor(resnet_folder, layers=[0], max_observations=None)
    X = extractor.transform(images)
    expected = ConceptScorer().fit(X).describe(X)
    pd.testing.assert_frame_equal(
        result.scores.loc[X.index, expected.columns], expected, atol=0.011
    )
    row = int(np.argmax((expected["verdict"] != "rare") & (expected["end"] == "positive")))
    strong, examples = evidence_of(result).concepts.examples, result.examples(X.index[row])
    members = examples[examples.index.isin(strong.observations[row, strong.signs[row] > 0])]
    maps = X.iloc[row].to_numpy().reshape(30, 8, 8)
    for member in members.itertuples():
        assert member.activation == pytest.approx(maps[member.source].max(), abs=1e-5)
        assert maps[member.source].argmax() == 8 * (8 * member.top) + 8 * member.left
    assert len(members) >= 3
    assert result.manifest["concepts"]["n_documents"] == 30


def test_concepts_and_their_examples_are_stored(tmp_path):
    profile(IDENTITY, layer([1], [2, 3]), site="0", out=tmp_path)
    loaded = load_profile(tmp_path)
    assert loaded.scores["verdict"].tolist()[-2:] == ["one", "several"]
    assert loaded.concepts("0:201")["share"].to_numpy() == pytest.approx(0.5, abs=0.1)
    examples = loaded.examples("0:201").query("concept >= 0")
    topics = pd.Series(Topics(0).topics[examples["source"]], examples.index)
    assert sorted(map(tuple, topics.groupby(examples["concept"]).unique())) == [(2,), (3,)]


def test_a_concepts_examples_come_from_different_documents(tiny_profile):
    neuron = tiny_profile.scores.query("verdict == 'one'")["coverage"].idxmax()
    examples = tiny_profile.examples(neuron).query("concept == 0")
    n_documents = tiny_profile.concepts(neuron)["n_documents"][0]
    assert examples["source"].nunique() >= min(n_documents, len(examples) / 2)


def test_the_summary_gives_each_verdicts_share(tiny_profile):
    summary, scores = tiny_profile.summary(), tiny_profile.scores
    n_documents = tiny_profile.manifest["concepts"]["n_documents"]
    by_documents = n_documents * fitted_for(False).neurons_per_document
    for verdict in ("one", "several", "diffuse", "rare"):
        share = (scores["verdict"] == verdict).groupby(scores["layer"]).mean().to_numpy()
        assert summary[verdict].to_numpy() == pytest.approx(share)
        for bound in (summary[f"{verdict}_low"], summary[f"{verdict}_high"]):
            # Wilson's bounds are the shares from which the one seen is 1.96 deviations away.
            expected = 1.96 * np.sqrt(bound * (1 - bound) * (1 / 64 + 1 / by_documents))
            assert abs(bound - share).to_numpy() == pytest.approx(expected, abs=1e-4)
    by_chance = summary[["one_random", "several_random", "diffuse_random", "rare_random"]]
    assert by_chance.sum(axis=1).to_numpy() == pytest.approx(1)


def test_compare_tells_a_change_from_noise():
    X = layer([1], [2], [3], [4, 5])

    def model(weights):
        linear = torch.nn.Linear(204, 204, bias=False)
        linear.weight.data = torch.tensor(weights, dtype=torch.float32)
        return torch.nn.Sequential(linear)

    merged = np.eye(204)
    merged[200, 201] = 1  # the first neuron now fires on a second topic too
    before, after = (profile(model(weights), X, site="0") for weights in (np.eye(204), merged))
    changes = before.compare(after)
    assert changes.index[changes["beyond_noise"]].tolist() == ["0:200"]
    assert changes.loc["0:200", ["verdict", "verdict_other"]].tolist() == ["one", "several"]
    with pytest.raises(ValueError, match="top_k is 100 in one and 50"):
        before.compare(profile(model(merged), X, site="0", scorer=ConceptScorer(top_k=50)))


def test_copies_of_an_image_count_once(resnet_folder, images):
    corpus = [*images, *(Image.fromarray(np.array(images[0])) for _ in range(8))]
    result = profile(resnet_folder, corpus, layers=[0], max_observations=160)
    assert result.manifest["concepts"]["n_documents"] == len(images)


def test_concepts_leave_the_observed_positions_alone(resnet_folder, images):
    with_concepts = profile(resnet_folder, images, layers=[0])
    without = profile(resnet_folder, images, layers=[0], measurements="mixtures")
    assert with_concepts.manifest["observed"] == without.manifest["observed"]
    with pytest.raises(ValueError, match="holds no concepts"):
        without.concepts("0:0")


def test_the_default_sample_is_diverse(gpt2_folder, texts):
    corpus = [" ".join(texts) * 5, *texts[:30]]
    options = {"layers": [0], "max_observations": 31 * 15, "max_length": 16}
    assert profile(gpt2_folder, corpus, **options).manifest["n_inputs"] == 31
    assert profile(gpt2_folder, corpus, sampling="uniform", **options).manifest["n_inputs"] < 10


def test_one_scorer_of_each_kind_is_taken():
    both = [DPMIScorer(alpha=1), ConceptScorer(ends="both")]
    result = profile(IDENTITY, layer([1])[:300, :5], site="0", scorer=both)
    assert result.manifest["scorer"]["alpha"] == 1
    assert "other_verdict" in result.scores
    with pytest.raises(ValueError, match="at most one ConceptScorer"):
        profile(IDENTITY, np.eye(3), site="0", scorer=[ConceptScorer(), ConceptScorer()])
