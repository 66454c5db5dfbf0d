"""Promoted tokens are exact, in any precision, and never cost a finished pass."""

import copy
import tracemalloc

import numpy as np
import pytest
import torch
import transformers

from skdpmi import profile
from skdpmi.effects import promoted_tokens
from skdpmi.models._readout import _screening, _unembedding, _weights


@pytest.fixture(params=["float32", "bfloat16", "device"])
def every_search(request, monkeypatch):
    if request.param == "device":
        monkeypatch.setattr(_unembedding, "screened_extremes", _unembedding._extremes_on_device)
    else:
        monkeypatch.setattr(_screening, "quickest_precision", lambda: getattr(torch, request.param))


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_extremes_found_in_tiles_are_those_of_the_whole_product(dtype, every_search):
    generator = torch.Generator().manual_seed(0)
    vectors = torch.randn(2053, 64, generator=generator)  # the last tile has only five tokens
    # As in Pythia, a few directions hold most of the size, and tell no tokens apart.
    vectors = (vectors + 50 * torch.randn(64, generator=generator)).to(dtype)
    directions = torch.randn(40, 64, generator=generator)
    found = _unembedding.Unembedding(vectors).extremes(directions, 10)
    exact = directions.double() @ (vectors.double() - vectors.double().mean(0)).T
    for end, largest in enumerate([True, False]):
        best = exact.topk(10, largest=largest)
        assert np.array_equal(found.tokens[:, end], best.indices)
        assert found.logits[:, end] == pytest.approx(best.values.numpy(), abs=1e-3)


def test_logits_that_bfloat16_cannot_tell_apart_are_ranked_exactly(every_search):
    generator = torch.Generator().manual_seed(0)
    common = torch.randn(64, generator=generator)
    alike = common + 1e-2 * torch.randn(600, 64, generator=generator)
    vectors = torch.cat([alike, -alike])
    directions = common + 0.1 * torch.randn(30, 64, generator=generator)
    exact = directions.double() @ vectors.double().T
    best = exact.topk(10)
    rough = (directions.bfloat16() @ vectors.bfloat16().T).topk(10).indices
    assert (rough == best.indices).float().mean() < 0.1

    found = _unembedding.Unembedding(vectors).extremes(directions, 10)
    for end, sign in enumerate([1, -1]):
        logits = exact.gather(1, torch.as_tensor(found.tokens[:, end]).long())
        torch.testing.assert_close(sign * logits, best.values, atol=5e-5, rtol=0)


def test_a_wide_layers_weights_are_read_without_a_square_matrix():
    linear = torch.nn.Linear(14_336, 4)
    tracemalloc.start()
    matrix = _weights.weight_matrix(linear, linear, 14_336)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert matrix.data_ptr() == linear.weight.data_ptr()
    assert peak < 2e6


def test_a_layer_without_stored_weights_is_run_on_unit_vectors():
    linear = torch.nn.Linear(1500, 4)
    wrapped = torch.nn.Sequential(linear)
    matrix = _weights.weight_matrix(wrapped, wrapped, 1500)
    torch.testing.assert_close(matrix, linear.weight.detach().T)


def test_a_model_without_a_norm_before_its_mlp_is_read_in_float16(tokenizer):
    torch.manual_seed(0)
    sizes = {"hidden_size": 64, "intermediate_size": 96, "num_hidden_layers": 2}
    config = transformers.Olmo2Config(
        vocab_size=400, num_attention_heads=2, initializer_range=0.1, eos_token_id=0, **sizes
    )
    full = transformers.Olmo2ForCausalLM(config).eval()
    expected, found = (
        promoted_tokens(model, "0:7", tokenizer=tokenizer)["promoted_logit"].tolist()
        for model in (full, copy.deepcopy(full).half())
    )
    assert found == pytest.approx(expected, rel=0.1)


def test_running_out_of_memory_after_the_pass_keeps_the_profile(gpt2_folder, texts, monkeypatch):
    def run_out(*_):
        raise torch.OutOfMemoryError("CUDA out of memory.")

    monkeypatch.setattr(_unembedding.Unembedding, "extremes", run_out)
    result = profile(gpt2_folder, texts[:30], layers=[0])
    assert result.scores["verdict"].notna().all()
    with pytest.raises(ValueError, match="CUDA out of memory"):
        promoted_tokens(result, "0:1")
