"""Sites are found by what a model does. ``benchmarks/coverage/models.py`` tries far more models."""

import numpy as np
import pytest
import torch
import transformers as hf
from tiny_models import (
    DECODER,
    HIDDEN,
    SIZES,
    TEXT,
    TEXTS,
    assert_close,
    by_token,
    hooked,
    ids_of,
    read,
    tiny,
    word_tokenizer,
)
from torch import nn
from torch.nn import functional

from skdpmi import ActivationExtractor, TextActivationExtractor, profile
from skdpmi.extraction import list_sites

ROUTED = {"num_experts_per_tok": 2, "moe_intermediate_size": 12}
MIXTURES = {
    "mixtral": ROUTED | {"num_local_experts": 5},
    "qwen2_moe": ROUTED | {"num_experts": 5, "shared_expert_intermediate_size": 24},
}
SEQUENCES = torch.randn(6, 5, 4, generator=torch.Generator().manual_seed(0))


class Block(nn.Module):
    """Its names mislead, it defines the down projection first, and its functions are no modules."""

    def __init__(self, hidden):
        super().__init__()
        self.fc1, self.fc2, self.hidden = nn.Linear(3, 4), nn.Linear(4, 6), hidden

    def forward(self, x):
        return x + self.fc1(self.hidden(self.fc2(x)))


@pytest.mark.parametrize(
    ("gate", "other"),
    [(np.s_[:3], np.s_[3:]), (np.s_[3:], np.s_[:3]), (np.s_[1::2], np.s_[::2])],
    ids=["first-half", "second-half", "interleaved"],
)
def test_a_fused_gate_is_found_wherever_it_lies(gate, other):
    model = nn.Sequential(Block(lambda h: functional.silu(h[..., gate]) * h[..., other]))
    found = ActivationExtractor(model, site="mlp_pre", rows="inputs").transform(SEQUENCES)
    assert found.columns.tolist() == ["0.fc2:0", "0.fc2:1", "0.fc2:2"]
    assert_close(found, model[0].fc2(SEQUENCES)[..., gate].flatten(0, 1).detach())


def test_a_gate_that_no_module_gives_is_refused():
    model = nn.Sequential(Block(lambda h: functional.silu(2 * h[..., :3]) * h[..., 3:]))
    with pytest.raises(ValueError, match=r"no module takes or gives.*0\.fc2"):
        ActivationExtractor(model, site="mlp_pre").transform(SEQUENCES)
    assert len(ActivationExtractor(model, site="mlp_post").transform(SEQUENCES)) == 3


def test_an_update_does_not_pass_for_the_residual_stream():
    class Update(Block):
        def forward(self, x):
            return self.fc1(self.hidden(self.fc2(x)))

    class Stream(nn.ModuleList):
        def forward(self, x):
            for update in self:
                x = x + 0.5 * update(x)
            return x

    model = Stream([Update(lambda h: h[..., :3].relu()) for _ in range(2)])
    for layer in (0, 1):
        with pytest.raises(ValueError, match="only an update"):
            ActivationExtractor(model, site="residual", layers=layer).transform(SEQUENCES)


def test_axes_are_followed_where_sizes_cannot_tell_them_apart():
    class Turn(nn.Module):
        def forward(self, x):
            return x.permute(2, 0, 1).contiguous()

    model, signals = nn.Sequential(nn.Conv1d(1, 2, 1), Turn(), nn.Tanh()), SEQUENCES[:, :1, :2]
    found = ActivationExtractor(model, site="2", rows="inputs").transform(signals)
    assert_close(found, model[0](signals).tanh().transpose(1, 2).flatten(0, 1).detach())


def test_a_hybrid_counts_its_blocks_without_attention():
    kinds = ["conv", "full_attention", "conv"]
    model = tiny("lfm2", num_hidden_layers=3, layer_types=kinds, block_auto_adjust_ff_dim=False)
    for layer, block in enumerate(model.layers):
        assert_close(
            read(model, site=None, layers=layer), by_token(model, block.feed_forward.w2, "input")
        )


def test_a_state_space_block_has_no_mlp():
    model = tiny("mamba2", TEXT, num_heads=4, head_dim=8, n_groups=1, chunk_size=8)
    assert_close(read(model, site=None, layers=1), by_token(model, model.layers[1]))
    with pytest.raises(ValueError, match="no dense MLP"):
        read(model, site="mlp_pre")


def test_both_sides_of_a_module_have_labels_of_their_own():
    model = tiny("llama")
    found = read(model, site=["mlp_post", "mlp_out"], layers=0)
    down = model.layers[0].mlp.down_proj
    assert_close(found.filter(like="down_proj.input:"), by_token(model, down, "input"))
    assert_close(found.filter(like="down_proj:"), by_token(model, down))


@pytest.mark.parametrize("kind", MIXTURES)
def test_a_mixture_is_read_whole_or_refused(kind):
    model = tiny(kind, **MIXTURES[kind])
    assert_close(read(model, site="mlp_out", layers=1), by_token(model, model.layers[1].mlp))
    with pytest.raises(ValueError, match="site='experts'"):
        read(model, site="mlp_post")


@pytest.mark.parametrize("kind", MIXTURES)
def test_each_expert_is_read_on_its_own_tokens(kind):
    model = tiny(kind, **MIXTURES[kind])
    mixture, before = model.layers[1].mlp, model.config._experts_implementation
    tokens = by_token(model, mixture, "input")
    chosen = (tokens @ mixture.gate.weight.T).topk(2).indices
    found = read(model, site="experts", layers=1)
    for expert, weights in enumerate(mixture.experts.gate_up_proj.detach()):
        gate, up = (tokens @ weights.T).chunk(2, 1)
        routed = (chosen == expert).any(1, keepdim=True)
        units = found.filter(like=f"layers.1.mlp.experts.{expert}:")
        assert_close(units, functional.silu(gate) * up * routed)
    assert found.shape[1] == 5 * units.shape[1]
    assert model.config._experts_implementation == before


def test_experts_in_a_list_of_modules():
    class Mixture(nn.Module):
        def __init__(self):
            super().__init__()
            self.router = nn.Linear(4, 3)
            self.pool = nn.ModuleList(
                nn.Sequential(nn.Linear(4, 7), nn.ReLU(), nn.Linear(7, 4)) for _ in range(3)
            )

        def forward(self, x):
            chosen, out = self.router(x).argmax(-1), torch.zeros_like(x)
            for number, expert in enumerate(self.pool):
                out[chosen == number] = expert(x[chosen == number])
            return out

    class Layer(nn.Module):
        def __init__(self):
            super().__init__()
            self.mixture = Mixture()

        def forward(self, x):
            return x + self.mixture(x)

    torch.manual_seed(0)
    model, tokens = nn.Sequential(Layer()), SEQUENCES.flatten(0, 1)
    mixture = model[0].mixture
    chosen = mixture.router(tokens).argmax(-1, keepdim=True)
    expected = [expert[:2](tokens) * (chosen == n) for n, expert in enumerate(mixture.pool)]
    found = ActivationExtractor(model, site="experts", rows="inputs").transform(SEQUENCES)
    assert_close(found, torch.cat(expected, 1).detach())


def test_a_profile_of_experts_fits_their_active_values():
    model = tiny("mixtral", **MIXTURES["mixtral"])
    result = profile(model, TEXTS, site="experts", layers=0, tokenizer=word_tokenizer())
    assert result.summary()["n_neurons"].tolist() == [HIDDEN] * 5
    assert result.manifest["scorer"]["observations"] == "active"


@pytest.mark.parametrize("kind", ["llama", "gemma", "phi3"])
def test_the_default_in_a_gated_mlp_is_the_product(kind):
    model = tiny(kind)
    assert_close(
        read(model, site=None, layers=1), by_token(model, model.layers[1].mlp.down_proj, "input")
    )


def test_the_default_in_a_plain_mlp_enters_the_nonlinearity():
    model = tiny("gpt_neox", TEXT)
    assert_close(
        read(model, site=None, layers=1), by_token(model, model.layers[1].mlp.dense_h_to_4h)
    )


def test_the_default_follows_the_chosen_blocks():
    plain = Block(functional.gelu)
    plain.fc1 = nn.Linear(6, 4)
    gated = Block(lambda h: functional.silu(2 * h[..., :3]) * h[..., 3:])
    model = nn.Sequential(plain, gated)

    def modules_read(layers):
        found = ActivationExtractor(model, site=None, layers=layers).transform(SEQUENCES)
        return set(found.index.str.partition(":").get_level_values(0))

    assert modules_read([0]) == {"0.fc2"}
    assert modules_read([1]) == {"1.fc1"}
    assert modules_read(None) == {"0.fc1", "1.fc1"}


def test_the_default_in_a_mixture_of_gated_experts_is_the_stream():
    model = tiny("mixtral", **MIXTURES["mixtral"])
    assert_close(read(model, site=None, layers=1), by_token(model, model.layers[1]))


@pytest.mark.parametrize(
    ("kind", "changes"),
    [("fnet", {}), ("convbert", {"embedding_size": 16}), ("longformer", {"attention_window": 4})],
)
def test_padding_changes_nothing_whatever_the_model_does_with_it(kind, changes):
    model = tiny(kind, TEXT, **changes)
    runs = [(ids_of(text), model.encoder.layer[1]) for text in TEXTS]
    rows = [hooked(block, lambda ids=ids: model(ids))[0, : ids.shape[1]] for ids, block in runs]
    assert_close(read(model, site="residual", layers=1), torch.cat(rows))


def test_a_model_that_mixes_its_batch_gets_one_text_at_a_time():
    model = tiny("llama")
    model.layers[0].register_forward_pre_hook(lambda _, args: args[0] + args[0].mean(0))
    texts = ["w1 w2 w3", "w4 w5 w6"]
    expected = by_token(model, model.layers[1].mlp.down_proj, "input", texts)
    assert_close(read(model, texts, site=None, layers=1), expected)


def test_tokens_may_come_before_the_batch():
    sizes = {"d_model": 16, "n_head": 2, "d_inner": HIDDEN, "n_layer": 1, "vocab_size": 64}
    model = tiny("xlnet", sizes)
    assert_close(read(model), by_token(model, model.layer[0].ff.layer_1))


def test_a_model_that_rewires_itself_is_put_back():
    model = tiny("big_bird", TEXT, block_size=2, num_random_blocks=1, sep_token_id=2)
    modules = list(model.modules())
    read(model)
    assert (list(model.modules()), model.attention_type) == (modules, "block_sparse")


def test_a_model_that_hooks_itself_still_gives_each_hidden_state_once():
    model = tiny("llama", output_hidden_states=True)
    read(model)
    assert len(model(ids_of(TEXTS[0])).hidden_states) == 3


def test_a_model_that_rescales_its_weights_does_so_once():
    model, twin = (tiny("rwkv", TEXT, rescale_every=1) for _ in range(2))
    read(model)
    assert_close(read(model, site="residual", layers=1), by_token(twin, twin.blocks[1]), atol=2e-3)


def test_the_context_is_that_of_the_table_of_positions():
    extractor = TextActivationExtractor(
        tiny("xlm-roberta", TEXT, max_position_embeddings=22), tokenizer=word_tokenizer()
    )
    assert extractor.transform([" ".join(TEXTS * 2)]).shape[1] == 42 - 3
    with pytest.raises(ValueError, match="from 2 to 20"):
        extractor.set_params(max_length=21).transform(TEXTS)


def test_special_tokens_in_a_text_are_neither_doubled_nor_observed():
    model, text = tiny("bert", TEXT), "<s> w1 <turn> w2 </s>"
    found = read(
        model, [text], layers=1, tokenizer=word_tokenizer("<s> $A </s>"), keep_special=False
    )
    assert_close(
        found, by_token(model, model.encoder.layer[1].intermediate.dense, texts=[text])[[1, 3]]
    )


def test_each_kind_of_input_goes_to_its_own_tower():
    vision = SIZES | {"image_size": 32, "patch_size": 8, "num_hidden_layers": 3}
    config = hf.Gemma3Config(text_config=DECODER, vision_config=vision, mm_tokens_per_image=4)
    model = hf.Gemma3Model(config).eval()
    down = model.language_model.layers[0].mlp.down_proj
    assert_close(read(model, site=None, layers=0), by_token(model, down, "input"))
    towers = list_sites(model, site="residual")["module"].str.partition(".")[0]
    assert towers.tolist() == ["language_model"] * 2 + ["vision_tower"] * 3


def test_an_audio_model_takes_arrays_and_refuses_text():
    sizes = {"num_mel_bins": 4, "max_source_positions": 5, "decoder_attention_heads": 2}
    model, sounds = tiny("whisper", TEXT, **sizes), torch.randn(3, 4, 10)
    found = ActivationExtractor(model, site="mlp_pre", layers=1, rows="inputs").transform(sounds)
    expected = hooked(model.encoder.layers[1].fc1, lambda: model.encoder(sounds))
    assert_close(found, expected.flatten(0, 1))
    with pytest.raises(ValueError, match="takes audio"):
        read(model)


def test_attention_scores_are_not_neurons():
    with pytest.raises(ValueError, match="not one vector for each token"):
        read(tiny("deberta", TEXT), site="encoder.layer.0.attention.self.dropout")
