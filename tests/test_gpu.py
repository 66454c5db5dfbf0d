"""What users do on a GPU gives what it gives on the processor. All are skipped without CUDA."""

import copy

import numpy as np
import pandas as pd
import pytest
import torch

from skdpmi import ConceptScorer, TextActivationExtractor, profile
from skdpmi.effects import ablate, attribute, circuit, promoted_tokens, read_prompt, steered
from skdpmi.profiling._run._pass import Pass
from skdpmi.sae import TopKSAE

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
GPU = "cuda"
PROMPT = "The value of the name"


@pytest.fixture(scope="module")
def on_gpu(wordy_gpt2):
    return copy.deepcopy(wordy_gpt2).to(GPU)


@pytest.fixture(scope="module")
def ids():
    """So many tokens that most come after the embedding is fitted."""
    return np.random.default_rng(0).integers(1, 400, (700, 60)).tolist()


@pytest.fixture(scope="module")
def expected(wordy_gpt2, ids, tokenizer):
    return profile(wordy_gpt2, ids, tokenizer=tokenizer)


@pytest.fixture(scope="module")
def part(expected):
    """The first concept of a neuron that has several."""
    return f"{expected.scores['n_concepts'].idxmax()}/0"


def assert_agree(found, expected, *, verdicts=0.97, error=0.005):
    assert (found.scores["verdict"] == expected.scores["verdict"]).mean() >= verdicts
    for name in ("polysemanticity", "explained", "dpmi"):
        assert (found.scores[name] - expected.scores[name]).abs().mean() < error


def test_a_profile_of_text(on_gpu, expected, ids, tokenizer):
    found = profile(on_gpu, ids, tokenizer=tokenizer, n_jobs=4)
    assert_agree(found, expected)
    neuron = found.scores.index[3]
    pd.testing.assert_frame_equal(found.examples(neuron), expected.examples(neuron), atol=1e-3)
    promoted = (promoted_tokens(result, neuron) for result in (found, expected))
    pd.testing.assert_frame_equal(*promoted, atol=1e-3)
    assert np.allclose(found.scores["write"], expected.scores["write"], rtol=0.01)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_a_profile_in_half_precision(dtype, on_gpu, expected, ids, tokenizer):
    found = profile(copy.deepcopy(on_gpu).to(dtype), ids, tokenizer=tokenizer)
    assert_agree(found, expected, verdicts=0.85, error=0.03)


def test_a_profile_of_images(resnet_folder):
    from PIL import Image

    noise = np.random.default_rng(0).integers(256, size=(1200, 4, 4, 3), dtype=np.uint8)
    images = [Image.fromarray(pixels).resize((32, 32)) for pixels in noise]
    found, expected = (profile(resnet_folder, images, device=name) for name in (GPU, "cpu"))
    # A GPU's convolutions round to ten bits by default.
    assert_agree(found, expected, verdicts=0.85, error=0.03)


def test_a_run_that_a_gpu_began_is_finished_on_the_processor(
    on_gpu, wordy_gpt2, expected, ids, tokenizer, tmp_path, monkeypatch
):
    advance = Pass._advance

    def run_out_of_memory(self, tally, *arguments):
        if len(tally.steps) == 15:
            raise torch.OutOfMemoryError
        return advance(self, tally, *arguments)

    with monkeypatch.context() as patched:
        patched.setattr(Pass, "_advance", run_out_of_memory)
        with pytest.raises(torch.OutOfMemoryError):
            profile(on_gpu, ids, tokenizer=tokenizer, out=tmp_path)
    assert (tmp_path / "checkpoint.npz").exists()
    assert_agree(profile(wordy_gpt2, ids, tokenizer=tokenizer, out=tmp_path), expected)


def test_a_model_writes_its_corpus(gpt2_folder):
    result = profile(gpt2_folder, device=GPU, max_observations=3000)
    assert result.manifest["n_observations"] == 3000


def test_a_model_that_is_spread_over_a_gpu_and_the_host(gpt2_folder, texts, tiny_profile):
    spread = {"device_map": "auto", "max_memory": {0: "60KB", "cpu": "1GB"}}
    assert_agree(profile(gpt2_folder, texts, max_observations=5000, **spread), tiny_profile)


def test_the_untrained_control_and_an_autoencoder(gpt2_folder, texts):
    options = {"site": "residual", "layers": [1], "max_observations": 5000}
    A = TextActivationExtractor(gpt2_folder, rows="inputs", device=GPU, **options).transform(texts)
    sae = TopKSAE(32, k=4, n_steps=50).fit(A.to_numpy())
    found = profile(gpt2_folder, texts, encode=sae.transform, device=GPU, **options)
    assert_agree(found, profile(gpt2_folder, texts, encode=sae.transform, **options), verdicts=0.9)
    controlled = profile(gpt2_folder, texts, device=GPU, untrained=True, **options)
    assert controlled.summary().filter(like="untrained").notna().any(axis=None)


def test_a_scorer_takes_a_tensor(gpt2_folder, texts):
    X = TextActivationExtractor(gpt2_folder, layers=[1], max_observations=4000).transform(texts)
    X = X.to_numpy()
    tensor = torch.tensor(X, device=GPU)
    found = ConceptScorer().fit(tensor).score_samples(tensor)
    assert np.allclose(found, ConceptScorer().fit(X).score_samples(X), atol=1e-3, equal_nan=True)


# Each returns a table, given a model, one of its concepts, and the tokenizer with the profile.
EFFECTS = {
    "attribute": lambda model, _, known: attribute(model, PROMPT, check=3, **known).head(5),
    "circuit": lambda model, _, known: circuit(
        model, [PROMPT, "If a class is"], [5, 6], against=[7, 8], **known
    ).test([PROMPT], [5], against=[7], sizes=[3]),
    "ablate": lambda model, part, known: (
        ablate(model, [PROMPT, "If a class is used"], part.partition("/")[0], **known).losses
    ),
    "read_prompt": lambda model, part, known: (
        read_prompt(model, PROMPT, part.partition("/")[0], **known).table
    ),
    "promoted_tokens": lambda model, part, known: promoted_tokens(
        model, part.partition("/")[0], tokenizer=known["tokenizer"]
    ),
}


@pytest.mark.parametrize("name", EFFECTS)
def test_an_effect(name, on_gpu, wordy_gpt2, expected, part, tokenizer):
    known = {"tokenizer": tokenizer, "concepts": expected}
    found = EFFECTS[name](on_gpu, part, known)
    pd.testing.assert_frame_equal(found, EFFECTS[name](wordy_gpt2, part, known), atol=1e-4)


def test_steering(on_gpu, wordy_gpt2, expected, part):
    tokens = torch.arange(1, 9)[None]
    changes = []
    for model in (on_gpu, wordy_gpt2):
        before = model(tokens.to(model.device)).logits
        with steered(model, part, 4, concepts=expected):
            changes.append((model(tokens.to(model.device)).logits - before).cpu())
    assert changes[1].abs().max() > 0.01
    assert torch.allclose(*changes, atol=1e-4)
