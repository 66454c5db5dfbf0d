"""What a profile holds, set against the estimators on the same activations."""

import functools
import pickle

import numpy as np
import pandas as pd
import pytest
import recipes
import torch

import skdpmi
from skdpmi import ContextScorer, DPMIScorer, TextActivationExtractor, profile
from skdpmi.profiling import _layout
from skdpmi.profiling._measurements._sample import Sample
from skdpmi.sae import TopKSAE

IDENTITY = torch.nn.Sequential(torch.nn.Identity())


@pytest.fixture(scope="module")
def activations(gpt2_folder, texts):
    """Return the activations on the sample of ``tiny_profile``, as (n_neurons, n_tokens)."""
    return TextActivationExtractor(gpt2_folder, max_observations=5000).transform(texts)


def test_streamed_scores_match_those_in_memory(tiny_profile, activations, gpt2_folder, texts):
    scores = tiny_profile.scores
    assert scores.index.equals(activations.index)
    assert scores["layer"].tolist() == np.repeat([0, 1, 2], 64).tolist()
    assert abs(scores["dpmi"] - DPMIScorer().score_samples(activations)).mean() < 0.005
    assert "p_value" not in scores


def test_significance_on_request_matches_the_test_in_memory(activations, gpt2_folder, texts):
    result = profile(gpt2_folder, texts, max_observations=5000, measurements="significance")
    expected = skdpmi.mixture_test(activations)
    assert abs(result.scores["p_value"] - expected["p_value"]).max() < 0.01


@pytest.mark.parametrize("site", ["before", "after"])
def test_a_stream_that_changes_character_midway(real_neurons, site):
    X = np.hstack([real_neurons[site], 0.3 * real_neurons[site][::-1] + 4])
    streamed = profile(IDENTITY, X.T, site="0").scores
    assert abs(streamed["dpmi"] - DPMIScorer().score_samples(X)).mean() < 0.005


def test_examples_are_the_strongest_inputs_and_a_sample(tiny_profile, activations, texts):
    label = activations.index[70]
    examples = tiny_profile.examples("1:6")
    pd.testing.assert_frame_equal(examples, tiny_profile.examples(label))
    where = examples["source"].astype(str) + ":" + examples["position"].astype(str)
    assert examples["activation"].to_numpy() == pytest.approx(
        activations.loc[label, where], abs=1e-5
    )
    assert examples["activation"].to_numpy()[:16] == pytest.approx(
        activations.loc[label].nlargest(16), abs=1e-5
    )
    assert examples["sampled"].sum() == 96
    assert all(
        row.before + row.token + row.after in texts[row.source] for row in examples.itertuples()
    )
    with pytest.raises(ValueError, match=r"nearest are: 'transformer\.h\.1\.mlp\.c_fc"):
        tiny_profile.examples("transformer.h.1.mlp.fc:6")


def test_halves_split_the_documents():
    rng = np.random.default_rng(0)
    documents = rng.normal(size=(2, 1000, 1)).astype(np.float32)
    documents[1, :500] += 20
    scores = profile(IDENTITY, documents, site="0", halves=True).scores
    assert sorted(scores[["dpmi_half_a", "dpmi_half_b"]].iloc[0]) == pytest.approx(
        [0, 0.5], abs=0.01
    )
    with pytest.raises(ValueError, match="two or more documents"):
        profile(IDENTITY, documents[:1], site="0", halves=True)


def test_merging_leaves_a_sample_as_it_was():
    rows = np.arange(40.0).reshape(20, 2)
    singles = [Sample.holding(np.array([i]), rows[[i]]) for i in range(19, -1, -1)]
    first = functools.reduce(Sample.merge, singles[:18])
    one = first.merge(singles[18])
    other = first.merge(singles[19])
    assert np.array_equal(one.rows(), rows[1:])
    assert np.array_equal(other.rows(), np.delete(rows, 1, axis=0))
    assert np.array_equal(pickle.loads(pickle.dumps(first)).rows(), rows[2:])
    assert np.array_equal(one.only(np.isin(one.numbers, [7, 3])).rows(), rows[[3, 7]])


def test_short_rows_end_in_zeros_also_after_a_checkpoint():
    short = Sample.holding(np.array([5, 1]), np.array([[5.0], [1.0]]))
    both = short.merge(Sample.holding(np.array([3]), np.array([[3.0, 4.0]])))
    for sample in (both, Sample.from_arrays(both.to_arrays())):
        assert sample.rows().tolist() == [[1, 0], [3, 4], [5, 0]]


def test_rescoring_matches_a_scorer_on_the_activations(tiny_profile, activations):
    for scorer in (
        DPMIScorer(variance_prior=0.2),
        DPMIScorer(observations="active"),
        skdpmi.CPEScorer(),
    ):
        rescored = tiny_profile.rescore(scorer).scores
        assert abs(rescored[scorer._name] - scorer.score_samples(activations)).mean() < 0.01
        assert rescored["verdict"].equals(tiny_profile.scores["verdict"])
    pd.testing.assert_frame_equal(tiny_profile.rescore().scores, tiny_profile.scores)


@pytest.mark.parametrize(
    "scorer",
    [
        DPMIScorer(solver="paper"),
        DPMIScorer(top_k=50),
        DPMIScorer(activity_threshold=1),
        skdpmi.DipScorer(),
        ContextScorer(),
    ],
    ids=repr,
)
def test_what_a_sketch_cannot_give_is_refused(tiny_profile, scorer):
    with pytest.raises(ValueError, match="sketch"):
        tiny_profile.rescore(scorer)


def test_latents_are_profiled_as_neurons(gpt2_folder, texts, activations):
    A = activations[:64].T.to_numpy()
    sae = TopKSAE(30, k=5, select="value", n_steps=20, sparse_output=True).fit(A)
    scorer = DPMIScorer(observations="active")
    expected = scorer.score_features(sae.transform(A))
    for encode in (sae.transform, {0: lambda x: torch.tensor(sae.transform(x).toarray())}):
        scores = profile(
            gpt2_folder, texts, layers=[0], max_observations=5000, encode=encode, scorer=scorer
        ).scores
        assert scores.index[-1] == "transformer.h.0.mlp.c_fc.latent:29"
        assert abs(scores["dpmi"] - expected).mean() < 0.005


def test_comparing_two_checkpoints(tiny_profile, make_gpt2, tokenizer, texts):
    model = make_gpt2()
    model.transformer.h[2].mlp.c_fc.weight.data[:, 3] *= -1
    options = {"tokenizer": tokenizer, "layers": [1, 2]}
    table = tiny_profile.compare(profile(model, texts, max_observations=5000, **options))
    assert len(table) == 128
    assert table.index[table["shared_strongest"] < 0.9].tolist() == ["transformer.h.2.mlp.c_fc:3"]
    with pytest.raises(ValueError, match="different observations"):
        tiny_profile.compare(profile(model, texts, max_observations=300, **options))
    with pytest.raises(ValueError, match="different parameters"):
        tiny_profile.compare(tiny_profile.rescore(alpha=1))


@pytest.mark.parametrize(
    ("ours", "theirs", "cause"),
    [
        ({"site": "mlp_post"}, {"site": "mlp_out"}, "capture"),
        ({"pooling": "mean"}, {"pooling": "max"}, "pooling"),
        ({"encode": torch.relu}, {"encode": torch.abs}, "encode"),
        ({"encode": lambda x: (x - 50).relu()}, {"encode": lambda x: (-x - 50).relu()}, "encode"),
    ],
)
@pytest.mark.filterwarnings("error::UserWarning:skdpmi")
def test_compare_names_what_differs(gpt2_folder, texts, ours, theirs, cause):
    first, same, second = (
        profile(gpt2_folder, texts[:8], layers=[0], **options) for options in (ours, ours, theirs)
    )
    assert not first.compare(same)["dpmi_change"].any()
    with pytest.raises((ValueError, UserWarning), match=cause):
        first.compare(second)


def test_an_edited_manifest_is_not_rescored():
    result = profile(**recipes.latent_run())
    result.manifest["scorer"]["alpha"] = 0.01
    with pytest.raises(ValueError, match="manifest was edited"):
        result.rescore()


def test_inputs_of_every_kind(resnet_folder, gpt2_folder, image_folder, images, texts):
    paths = sorted(image_folder.iterdir())
    results = [
        profile(resnet_folder, inputs)
        for inputs in (image_folder, images, iter(paths), list(map(str, paths)))
    ]
    assert all(result.scores.equals(results[0].scores) for result in results)
    assert results[0].examples("0:1")["thumbnail"].iloc[0].startswith(b"\xff\xd8")
    pooled = profile(gpt2_folder, (text for text in texts), pooling="mean", max_observations=50)
    assert (pooled.manifest["n_observations"], pooled.manifest["n_inputs"]) == (50, 50)


@pytest.mark.parametrize(
    ("inputs", "options", "message"),
    [
        ([], {}, "corpus is empty"),
        (3, {}, "a path or an iterable"),
        (np.ones((1, 2)), {}, "one observation"),
        (np.array([[0, 1], [0, np.nan]]), {}, "Neuron 0:1 contains NaN"),
        (np.eye(9), {"encode": lambda x: x[0]}, "encode must turn"),
        (np.eye(9), {"encode": {5: abs}}, "one for layer 0"),
        (np.eye(11), {}, "at most 10 neurons"),
        (np.eye(9), {"tokenizer": "a"}, "no option 'tokenizer'"),
    ],
)
def test_mistakes(inputs, options, message, monkeypatch):
    monkeypatch.setattr(_layout, "MAX_NEURONS", 10)
    with pytest.raises((ValueError, TypeError), match=message):
        profile(IDENTITY, inputs, site="0", **options)
