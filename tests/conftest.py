"""Tiny models with random weights, and a little real data."""

import numpy as np
import pytest
import tokenizers
import torch
import transformers
from PIL import Image

from benchmarks.stand_in_texts import python_reference
from skdpmi import TextActivationExtractor, profile


@pytest.fixture(scope="session")
def texts():
    return [text[:300] for text in python_reference()[:120]]


@pytest.fixture(scope="session")
def tokenizer(texts):
    """Byte-level like GPT-2's, and like it without a pad token."""
    trained = tokenizers.ByteLevelBPETokenizer()
    trained.train_from_iterator(
        texts, vocab_size=400, special_tokens=["<eos>"], show_progress=False
    )
    backend = tokenizers.Tokenizer.from_str(trained.to_str())
    return transformers.PreTrainedTokenizerFast(tokenizer_object=backend, eos_token="<eos>")


@pytest.fixture(scope="session")
def make_gpt2():
    def make(seed=0):
        torch.manual_seed(seed)
        config = transformers.GPT2Config(
            vocab_size=400,
            n_positions=64,
            n_embd=16,
            n_layer=3,
            n_head=2,
            initializer_range=0.2,
            bos_token_id=0,
            eos_token_id=0,
        )
        return transformers.GPT2LMHeadModel(config).eval()

    return make


@pytest.fixture(scope="session")
def wordy_gpt2():
    """Wide, and ruled by its token embeddings, so that its neurons have concepts: their tokens."""
    torch.manual_seed(0)
    sizes = {"vocab_size": 400, "n_positions": 64, "n_embd": 128, "n_inner": 64, "n_layer": 2}
    config = transformers.GPT2Config(**sizes, n_head=2, bos_token_id=0, eos_token_id=0)
    model = transformers.GPT2LMHeadModel(config).eval()
    model.transformer.wte.weight.data *= 5
    return model


@pytest.fixture(scope="session")
def gpt2_folder(make_gpt2, tokenizer, tmp_path_factory):
    folder = tmp_path_factory.mktemp("gpt2")
    make_gpt2().save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return str(folder)


@pytest.fixture(scope="session")
def resnet_folder(tmp_path_factory):
    torch.manual_seed(0)
    folder = tmp_path_factory.mktemp("resnet")
    config = transformers.ResNetConfig(embedding_size=8, hidden_sizes=[16, 32], depths=[1, 2])
    transformers.ResNetModel(config).save_pretrained(folder)
    transformers.ConvNextImageProcessor(size={"shortest_edge": 32}).save_pretrained(folder)
    return str(folder)


@pytest.fixture(scope="session")
def images():
    noise = np.random.default_rng(0).integers(256, size=(8, 6, 8, 3), dtype=np.uint8)
    return [Image.fromarray(pixels).resize((48, 36)) for pixels in noise]


@pytest.fixture
def image_folder(images, tmp_path):
    (folder := tmp_path / "images").mkdir()
    for number, image in enumerate(images):
        image.save(folder / f"{number}.png")
    return folder


@pytest.fixture(scope="session")
def tiny_profile(gpt2_folder, texts):
    return profile(gpt2_folder, texts, max_observations=5000, halves=True)


@pytest.fixture(scope="session")
def real_neurons():
    """GPT-2's neurons on 5,000 tokens, before and after the GELU."""
    extractor = TextActivationExtractor(
        "openai-community/gpt2",
        site=["mlp_pre", "mlp_post"],
        layers=[0, 2],
        neurons_per_layer=150,
        sampling="uniform",
        max_observations=5000,
    )
    before, after = np.split(extractor.transform(python_reference()).to_numpy(), 2)
    return {"before": before, "after": after}
