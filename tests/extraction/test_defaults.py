"""What someone gets who names no site, no sample and no corpus."""

import numpy as np
import pandas as pd
import pytest
import torch
import transformers as hf
from PIL import Image
from tiny_models import TEXT, TEXTS, WORDS, assert_close, by_token, tiny, word_tokenizer

from skdpmi import ImageActivationExtractor, TextActivationExtractor, profile
from skdpmi.extraction import _sizes, observations_digest, open_source

N_NEURONS = 8
N_INPUT_UNITS = 4


@pytest.fixture(scope="module")
def extractor():
    """Its model has a context of 256, so that a short passage differs from a long one."""
    torch.manual_seed(0)
    sizes = {"n_embd": N_INPUT_UNITS, "n_inner": N_NEURONS, "n_layer": 1, "n_head": 1}
    config = hf.GPT2Config(vocab_size=64, n_positions=256, bos_token_id=0, eos_token_id=2, **sizes)
    return TextActivationExtractor(hf.GPT2Model(config).eval(), tokenizer=word_tokenizer())


@pytest.fixture(scope="module")
def corpus():
    """About 140,000 tokens. The last text is long enough to be tokenised in sections."""
    rng = np.random.default_rng(0)
    return [" ".join(rng.choice(WORDS[5:], n_words)) for n_words in [*[220] * 600, 8000]]


def test_the_default_sample_is_a_profiles(extractor, corpus):
    options = {"tokenizer": extractor.tokenizer, "max_observations": "auto"}
    source = open_source(extractor.model, corpus, "text", options)
    reader, plan = source.plan(source.parameters["max_observations"])
    _, extractors_plan = extractor._plan(corpus)
    assert len(extractors_plan) == 128_000
    assert len(np.unique(extractors_plan.inputs)) == len(corpus)
    assert max(piece.length for piece in extractors_plan.pieces) == 128
    expected = observations_digest(reader.runner, plan.pieces)
    assert observations_digest(reader.runner, extractors_plan.pieces) == expected


@pytest.mark.parametrize(
    ("options", "n_floats"),
    [
        ({}, N_NEURONS + N_INPUT_UNITS),
        ({"neurons_per_layer": 2}, 2 + N_INPUT_UNITS),
        ({"site": ["mlp_pre", "mlp_in"]}, N_NEURONS + N_INPUT_UNITS),  # the frame holds the inputs
        ({"site": "residual"}, N_INPUT_UNITS),  # it describes itself
    ],
)
def test_a_frame_keeps_within_its_bytes(extractor, corpus, options, n_floats, monkeypatch):
    monkeypatch.setattr(_sizes, "FRAME_BYTES", 4 * n_floats * 1000 + 3)
    small = TextActivationExtractor(extractor.model, tokenizer=extractor.tokenizer, **options)
    frame = small.transform(corpus[:20])
    assert frame.shape[1] == 1000
    assert small.origins(corpus[:20]).index.equals(frame.columns)
    assert small.set_params(max_observations=1500).transform(corpus[:20]).shape[1] == 1500


def test_a_pooled_text_is_read_in_the_models_whole_context(extractor, corpus):
    pooled = TextActivationExtractor(
        extractor.model, tokenizer=extractor.tokenizer, pooling="last", rows="inputs"
    )
    expected = by_token(extractor.model, extractor.model.h[0].mlp.c_fc, texts=corpus[:1])
    np.testing.assert_allclose(pooled.transform(corpus[:1]), expected[-1:], atol=1e-6)


@pytest.mark.parametrize(
    ("constant", "value", "n_images"),
    [
        ("PROFILE_IMAGES", 3, 3),
        ("FRAME_POSITIONS", 5 * 64 + 63, 5),
        ("FRAME_BYTES", 4 * 16 * (2 * 64 + 63), 2),
    ],
)
def test_images_are_taken_whole(resnet_folder, images, constant, value, n_images, monkeypatch):
    """The layer has 16 neurons on a grid of 8 by 8."""
    monkeypatch.setattr(_sizes, constant, value)
    extractor = ImageActivationExtractor(resnet_folder, layers=[0])
    origins = extractor.origins(images)
    assert origins["position"].tolist() == list(range(64)) * n_images
    frame = extractor.transform(images)
    whole = extractor.set_params(max_observations=None).transform(images)
    pd.testing.assert_frame_equal(frame, whole[origins.index], atol=1e-5)


def test_the_images_are_those_of_a_profile(resnet_folder):
    shades = np.arange(4100).astype("<u4").view(np.uint8).reshape(-1, 1, 1, 4)[..., :3]
    images = [Image.fromarray(shade) for shade in shades]
    source = open_source(resnet_folder, images, "text", {"layers": 1, "max_observations": "auto"})
    _, plan = source.plan(source.parameters["max_observations"])
    origins = ImageActivationExtractor(resnet_folder, layers=1).origins(images)
    assert origins["source"].nunique() == 4000
    assert set(origins["source"]) == set(plan.inputs)


def test_the_default_site_of_a_gated_mlp_is_what_the_next_layer_reads():
    model = tiny("llama")
    extractor = TextActivationExtractor(
        model, tokenizer=word_tokenizer(), layers=[1], rows="inputs", keep_special=True
    )
    expected = by_token(model, model.layers[1].mlp.down_proj, side="input")
    assert_close(extractor.transform(TEXTS), expected)


def test_a_model_that_cannot_write_says_what_to_pass(resnet_folder):
    with pytest.raises(ValueError, match=r"cannot write.*images as inputs=, or with --images"):
        profile(resnet_folder)
    with pytest.raises(ValueError, match=r"cannot write.*images as inputs=, or with --images"):
        profile(resnet_folder, preprocess=torch.as_tensor)
    with pytest.raises(ValueError, match=r"cannot write.*texts as inputs=, or with --text"):
        profile(tiny("bert", TEXT))
    with pytest.raises(ValueError, match=r"cannot write.*inputs=, or with --text FILE or --images"):
        profile(torch.nn.Sequential(torch.nn.Linear(2, 2)), site="0")


@pytest.mark.parametrize(
    "options", [{"pooling": "mean"}, {"max_observations": None}, {"keep": "a"}]
)
def test_options_that_need_a_corpus_say_how_to_pass_one(gpt2_folder, options):
    with pytest.raises(ValueError, match=r"inputs=, or with --text"):
        profile(gpt2_folder, **options)
