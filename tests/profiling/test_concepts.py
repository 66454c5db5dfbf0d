import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image
from topics import Topics

from skdpmi import ConceptScorer, DPMIScorer, TextActivationExtractor, load_profile, profile

IDENTITY = torch.nn.Sequential(torch.nn.Identity())


def layer(*topics):
    """One row for each input: the units that describe it, then neurons that fire on topics."""
    world = Topics(0)
    return np.vstack([world.units, world.neurons(*topics)]).T.astype(np.float32)


@pytest.mark.parametrize("site", ["mlp_pre", "residual"])
def test_a_profile_judges_as_the_scorer_does(gpt2_folder, texts, site):
    def extract(site, layer):
        extractor = TextActivationExtractor(gpt2_folder, site=site, layers=[layer])
        return extractor.set_params(sampling="diverse").transform(texts)

    scorer = ConceptScorer(top_k=100, min_documents=4)
    result = profile(
        gpt2_folder, texts, site=site, layers=[2], max_observations=5000, scorer=scorer
    )
    X = extract(site, 2)
    scorer.fit(extract("mlp_in", 2) if site == "mlp_pre" else X, anchor=extract("mlp_in", 0))
    expected = scorer.describe(X)
    assert ("other_verdict" in expected) == (site == "residual")
    pd.testing.assert_frame_equal(result.scores[expected.columns], expected, atol=0.011)
    assert result.manifest["concepts"]["n_documents"] == scorer.n_documents_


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
    n_documents = tiny_profile.concepts(neuron)["n_documents"].item()
    assert examples["source"].nunique() == min(n_documents, len(examples))


def test_the_summary_gives_each_verdicts_share(tiny_profile):
    summary, scores = tiny_profile.summary(), tiny_profile.scores
    for verdict in ("one", "several", "diffuse", "rare"):
        share = (scores["verdict"] == verdict).groupby(scores["layer"]).mean().to_numpy()
        assert summary[verdict].to_numpy() == pytest.approx(share)
        for bound in (summary[f"{verdict}_low"], summary[f"{verdict}_high"]):
            # Wilson's bounds are the shares from which the one seen is 1.96 deviations away.
            expected = 1.96 * np.sqrt(bound * (1 - bound) / 64)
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
    with pytest.raises(ValueError, match="top_k is 200 in one and 50"):
        before.compare(profile(model(merged), X, site="0", scorer=ConceptScorer(top_k=50)))


def test_copies_of_an_image_count_once(resnet_folder, images):
    corpus = [*images, *(Image.fromarray(np.array(images[0])) for _ in range(8))]
    result = profile(resnet_folder, corpus, layers=[0], max_observations=160)
    assert result.manifest["concepts"]["n_documents"] == len(images)


def test_the_anchor_leaves_the_positions_alone(resnet_folder, images):
    with_anchor = profile(resnet_folder, images, layers=[0])
    without = profile(resnet_folder, images, layers=[0], context_observations=0)
    assert with_anchor.manifest["observed"] == without.manifest["observed"]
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
