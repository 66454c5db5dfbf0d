"""A neuron that is made enormous rules the stream, so the model itself shows what it promotes."""

import numpy as np
import pytest
import torch
import transformers
from tiny_models import DECODER, tiny, word_tokenizer

from skdpmi.effects import promoted_tokens
from skdpmi.extraction import locate_neurons
from skdpmi.models import NoReadoutError, probe_tokens, token_texts
from skdpmi.models._readout import _direct

SIZES = {name: size for name, size in DECODER.items() if name != "head_dim"}


def causal(kind):
    return tiny(kind, SIZES, transformers.AutoModelForCausalLM)


@pytest.mark.parametrize("kind", ["gpt_neox", "bloom", "phi", "phi3", "cohere", "starcoder2"])
def test_the_model_agrees(kind):
    model, options = causal(kind), {"site": "mlp_post", "tokenizer": word_tokenizer()}
    down = model.get_submodule(locate_neurons(model, ["1:7"], **options).sites[0].path)

    def logits(value):
        def hold(_, args):
            return args[0].index_fill(-1, torch.tensor([7]), value)

        with down.register_forward_pre_hook(hold):
            return model(torch.tensor([[5, 9]])).logits[0, -1]

    expected = options["tokenizer"].convert_ids_to_tokens(
        (logits(1e5) - logits(-1e5)).topk(3).indices
    )
    assert (
        promoted_tokens(model, "1:7", k=3, **options)["promoted"].str.strip().tolist() == expected
    )


def test_a_norm_after_each_block_is_refused():
    with pytest.raises(ValueError, match="not simply added to the residual stream"):
        promoted_tokens(causal("openai-gpt"), "0:7", tokenizer=word_tokenizer())


def test_a_probe_that_fails_is_a_refusal(monkeypatch):
    monkeypatch.setattr(_direct, "stream_factors", lambda *_: torch.zeros(2) + torch.zeros(3))
    with pytest.raises(NoReadoutError, match="cannot be probed"):
        promoted_tokens(causal("phi"), "0:7", tokenizer=word_tokenizer())


SCALED = {
    "llama": {},
    "cohere": {"logit_scale": 0.0625},
    "granite": {"logits_scaling": 8.0, "residual_multiplier": 0.25},
    "gemma2": {"head_dim": 8, "final_logit_softcapping": 30.0},
    "olmo2": {},
    "gemma4_text": {
        "head_dim": 8,
        "global_head_dim": 8,
        "hidden_size_per_layer_input": 8,
        "vocab_size_per_layer_input": 64,
        "layer_types": ["sliding_attention", "full_attention"],
    },
}


@pytest.mark.parametrize("kind", SCALED)
def test_logits_have_the_models_own_size(kind):
    sizes = SIZES | {"hidden_size": 128, "intermediate_size": 256, "initializer_range": 0.05}
    model = tiny(kind, sizes | SCALED[kind], transformers.AutoModelForCausalLM).requires_grad_(
        False
    )
    block, norm, streams = model.model.layers[1], model.model.norm, []
    if hasattr(block, "layer_scalar"):
        block.layer_scalar.fill_(0.5)
        block.per_layer_projection.weight.zero_()  # a later branch, so no part of the direct effect
    # A norm after the MLP has a gain of its own on each text.
    tokens, step = torch.as_tensor(probe_tokens(model)[:1]), torch.eye(256)[7] / 100
    with norm.register_forward_pre_hook(lambda _, given: streams.append(given[0])):
        model(tokens)
        with block.mlp.down_proj.register_forward_pre_hook(lambda _, given: given[0] + step):
            model(tokens)
    written = 100 * (streams[1] - streams[0]).mean(1, keepdim=True)
    size = written.square().mean().sqrt()
    with norm.register_forward_pre_hook(lambda *_: written / size):
        logits = model(tokens[:, :1]).logits[0, 0] * size
    expected = (logits - logits.mean()).topk(5).values
    found = promoted_tokens(model, "1:7", k=5, site="mlp_post", tokenizer=word_tokenizer())
    assert found["promoted_logit"].mean() == pytest.approx(expected.mean().item(), rel=0.06)


def test_a_later_block_that_scales_the_stream_scales_the_logits():
    model, options = causal("phi3"), {"site": "mlp_post", "tokenizer": word_tokenizer()}
    before = promoted_tokens(model, "0:7", **options)["promoted_logit"]
    model.model.layers[1].register_forward_hook(lambda _, given, output: output / 2)
    after = promoted_tokens(model, "0:7", **options)["promoted_logit"]
    assert after.tolist() == pytest.approx((before / 2).tolist(), rel=0.02)


def test_every_token_is_spelled_in_its_own_way(tokenizer):
    names = token_texts(tokenizer, np.arange(len(tokenizer)))
    assert len(set(names)) == len(tokenizer)
    assert names[tokenizer("中")["input_ids"][0]] == "\\xe4"
    assert {" the", "\t"} < set(names)
