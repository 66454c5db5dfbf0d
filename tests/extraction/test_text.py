import copy

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.base import clone
from sklearn.pipeline import make_pipeline

from skdpmi import DPMIScorer, TextActivationExtractor
from skdpmi.concepts import note_of
from skdpmi.extraction._text import _sampling


@pytest.fixture
def extractor(make_gpt2, tokenizer):
    return TextActivationExtractor(
        make_gpt2(), tokenizer=tokenizer, layers=[1], max_observations=None
    )


def count_calls(module):
    calls = []
    module.register_forward_pre_hook(lambda *_: calls.append(1))
    return calls


@pytest.mark.parametrize("pooling", [None, "mean", "max", "first", "last"])
def test_batching_and_padding_change_nothing(extractor, texts, pooling):
    mixed = [text[: 5 + 23 * i] for i, text in enumerate(texts[:12])]
    one, eight = (
        extractor.set_params(batch_size=n, pooling=pooling).transform(mixed) for n in (1, 8)
    )
    pd.testing.assert_frame_equal(one, eight, atol=1e-5)


def test_origins_skip_first_positions_special_tokens_and_empty_lines(extractor, tokenizer):
    corpus = ["", "one<eos> two", "  ", "the end"]
    origins = extractor.origins(corpus)
    assert origins.index.equals(extractor.transform(corpus).columns)
    assert set(origins["source"]) == {1, 3}
    for source, position, token in origins.itertuples(index=False):
        assert position > 0
        assert (
            token == tokenizer.decode(tokenizer(corpus[source])["input_ids"][position]) != "<eos>"
        )
    assert "<eos>" in extractor.set_params(keep_special=True).origins(corpus)["token"].tolist()


def test_a_long_text_is_cut_into_passages(extractor, tokenizer, texts):
    text = " ".join(texts[:3])
    n_tokens = len(tokenizer(text)["input_ids"])
    assert n_tokens > 3 * 64
    assert extractor.origins([text])["position"].tolist() == [i for i in range(n_tokens) if i % 64]


@pytest.mark.parametrize("pooling", ["mean", "max", "last"])
def test_pooling_gives_one_observation_for_each_input(extractor, texts, pooling):
    corpus = [" ".join(texts[:3]), "", "a", texts[4][:40]]
    tokens = extractor.transform(corpus).T.groupby(extractor.origins(corpus)["source"]).agg(pooling)
    pooled = extractor.set_params(pooling=pooling, rows="inputs", max_observations=2).transform(
        corpus
    )
    assert pooled.index.tolist() == [0, 1, 2, 3]
    np.testing.assert_allclose(pooled.loc[[0, 3]], tokens, atol=1e-5)


def test_samples_are_seeded_and_drawn_from_the_whole_corpus(extractor, texts):
    whole = extractor.transform(texts)
    extractor.set_params(max_observations=1500, neurons_per_layer=5)
    sample = extractor.transform(iter(texts))
    assert sample.shape == (5, 1500)
    np.testing.assert_allclose(sample, whole.loc[sample.index, sample.columns], atol=1e-5)
    assert set(extractor.origins(texts)["source"] // 40) == {0, 1, 2}
    assert sample.columns.equals(extractor.transform(texts).columns)
    assert not sample.columns.equals(extractor.set_params(random_state=1).transform(texts).columns)


@pytest.mark.parametrize("sampling", ["uniform", "diverse"])
def test_a_sample_does_not_depend_on_how_many_texts_wait(extractor, texts, sampling, monkeypatch):
    extractor.set_params(max_observations=700, sampling=sampling)
    expected = extractor.origins(texts)
    monkeypatch.setattr(_sampling, "WAITING_TEXTS", 1)
    pd.testing.assert_frame_equal(extractor.origins(texts), expected)


def test_the_model_and_the_tokenizer_are_left_as_found(extractor, texts):
    model, tokenizer = extractor.model.train(), copy.deepcopy(extractor.tokenizer)
    tokenizer.backend_tokenizer.enable_truncation(5)
    before = tokenizer.backend_tokenizer.to_str()
    extractor.set_params(tokenizer=tokenizer)
    pd.testing.assert_frame_equal(extractor.transform(texts[:3]), extractor.transform(texts[:3]))
    extractor.set_params(dtype="bfloat16").transform(texts[:3])
    assert (tokenizer.backend_tokenizer.to_str(), tokenizer.pad_token) == (before, None)
    assert all(module.training and not module._forward_hooks for module in model.modules())
    assert model.dtype == torch.float32


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_half_precision_checkpoints(extractor, texts, dtype, tmp_path):
    expected = extractor.transform(texts[:2])
    extractor.model.to(dtype).save_pretrained(tmp_path)
    for model in (extractor.model, tmp_path):
        pd.testing.assert_frame_equal(
            extractor.set_params(model=model).transform(texts[:2]), expected, atol=0.2
        )


def test_the_pass_stops_after_the_last_layer_needed(extractor, texts):
    calls = count_calls(extractor.model.transformer.h[2].mlp)
    extractor.transform(texts[:3])
    clone(extractor).set_params(site="residual", layers=[0]).transform(texts[:3])
    assert len(calls) == 1  # the probe, which is run once for a model


def test_fitting_and_scoring_cost_one_pass(extractor, texts):
    calls = count_calls(extractor.model.transformer.h[0])
    extractor.set_params(batch_size=1).fit(texts)
    assert len(calls) == 1  # the probe
    short = [text[:40] for text in texts[:20]]
    make_pipeline(extractor, DPMIScorer()).fit(short).score_samples(short)
    assert len(calls) <= 24  # one more for the padding, and one in each call for the cache's key


def test_the_disk_cache(extractor, texts, tmp_path):
    expected = extractor.set_params(cache_dir=tmp_path, batch_size=1).transform(texts[:5])
    calls = count_calls(extractor.model.transformer.h[0])
    pd.testing.assert_frame_equal(clone(extractor).transform(texts[:5]), expected)
    assert len(calls) == 1
    (entry,) = tmp_path.iterdir()
    entry.write_bytes(entry.read_bytes()[:500])
    pd.testing.assert_frame_equal(extractor.transform(texts[:5]), expected)
    extractor.model.transformer.h[1].mlp.c_fc.bias.data[7] += 1
    assert (extractor.transform(texts[:5]) - expected).iloc[7].to_numpy() == pytest.approx(
        1, abs=1e-4
    )


def test_a_cache_entry_without_the_layers_inputs_is_made_again(extractor, texts, tmp_path):
    extractor.set_params(cache_dir=tmp_path).transform(texts[:5])
    (entry,) = tmp_path.iterdir()
    whole = dict(np.load(entry))
    assert len(whole) == 2
    np.savez(entry, values=whole["values"])
    extractor.transform(texts[:5])
    np.testing.assert_equal(dict(np.load(entry)), whole)


@pytest.mark.parametrize(
    ("options", "inputs", "message"),
    [
        ({"site": "mlp_pr"}, None, "nearest names are: mlp_pre"),
        ({"site": "transformer.h.1.mlp.cfc"}, None, "transformer.h.1.mlp.c_fc"),
        ({"layers": [3]}, None, "from 0 to 2"),
        ({"site": ["mlp_pre", "*.c_fc"]}, None, "one tensor twice"),
        ({"model": "not a name"}, None, "Hugging Face name with its owner"),
        ({"model": "not a name", "revision": "v9"}, None, "at the revision 'v9'"),
        ({"model": 3}, None, "a name, a folder or a torch module"),
        ({"tokenizer": None}, None, "Pass tokenizer="),
        ({"dtype": "int8"}, None, "floating type"),
        ({"device": "cuda:99"}, None, "not available"),
        ({"max_observations": "all"}, None, "max_observations.*'auto'"),
        ({"max_length": 65}, None, "from 2 to 64"),
        ({}, "one string", "iterable of texts"),
        ({}, ["fine", None], "Input 1 is missing"),
        ({}, ["", " "], "corpus is empty"),
    ],
)
def test_mistakes(extractor, options, inputs, message):
    with pytest.raises(ValueError, match=message):
        extractor.set_params(**options).transform(inputs or ["some text"])


def test_pickled_weights_are_refused_by_default(extractor, tmp_path):
    extractor.model.config.save_pretrained(tmp_path)
    torch.save(extractor.model.state_dict(), tmp_path / "pytorch_model.bin")
    with pytest.raises(ValueError, match="allow_pickle"):
        extractor.set_params(model=tmp_path).transform(["some text"])
    assert len(extractor.set_params(allow_pickle=True).transform(["some text"])) == 64


def test_a_diverse_sample_spreads_over_texts_of_any_length(extractor, texts):
    corpus = [" ".join(texts) * 3, *texts[:30]]
    extractor.set_params(max_observations=31 * 15, max_length=16)
    uniform = extractor.set_params(sampling="uniform").origins(corpus)["source"]
    diverse = extractor.set_params(sampling="diverse").origins(corpus)["source"]
    assert len(uniform) == len(diverse) == 31 * 15
    assert uniform.nunique() < 10
    assert diverse.nunique() == 31


def test_a_diverse_sample_takes_copies_last_and_a_frame_names_them(extractor, texts):
    corpus = [texts[0], texts[0] + "\n"] * 50 + texts[1:9]
    extractor.set_params(max_observations=9 * 15, max_length=16, sampling="diverse")
    assert (extractor.origins(corpus)["source"].unique() < 100).sum() == 1
    frame = extractor.set_params(max_observations=None).transform(corpus[98:])
    assert note_of(frame).inputs.passages.n_documents() == 9
