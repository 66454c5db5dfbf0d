"""Checkpoints and wrappers as users have them."""

import json

import pandas as pd
import peft
import pytest
import tiny_models
import torch
import transformers as hf
from safetensors.torch import load_file, save_file
from tiny_models import TEXTS, assert_close, by_token, tiny, word_tokenizer

from skdpmi import TextActivationExtractor, load_profile, profile
from skdpmi.cli import main
from skdpmi.models import model_digest

PLACES = {"model.embed_tokens": "disk", "model.layers.0": "cpu", "model.layers.1": "disk"}
PLACES |= dict.fromkeys(["model.norm", "model.rotary_emb", "lm_head"], "cpu")


@pytest.fixture
def model():
    return tiny("llama", auto=hf.AutoModelForCausalLM)


@pytest.fixture
def folder(model, tmp_path):
    model.save_pretrained(tmp_path / "model")
    word_tokenizer().save_pretrained(tmp_path / "model")
    return tmp_path / "model"


def read(model, texts=TEXTS, **options):
    return tiny_models.read(model, texts, site="mlp_post", **options)


def last_neurons(model):
    return by_token(model, model.model.layers[1].mlp.down_proj, "input")


def rewrite(folder, rename):
    weights = load_file(folder / "model.safetensors")
    kept = {rename(key): value for key, value in weights.items() if rename(key)}
    save_file(kept, folder / "model.safetensors", {"format": "pt"})


def test_a_wrappers_prefix_is_taken_off(model, folder):
    rewrite(folder, lambda key: f"module._orig_mod.{key}")
    assert_close(read(folder, layers=1), last_neurons(model))


@pytest.mark.parametrize("lost", ["embed_tokens", "0.self_attn.k_proj", "model."])
def test_random_weights_before_a_site_are_refused(folder, lost):
    rewrite(folder, lambda key: f"other.{key}" if lost in key else key)
    with pytest.raises(ValueError, match="missing weights, which would be random"):
        read(folder, layers=1)


def test_random_weights_after_the_sites_are_named(model, folder):
    rewrite(folder, lambda key: None if "lm_head" in key else key)
    with pytest.warns(UserWarning, match="missing lm_head.weight"):
        assert_close(read(folder, layers=1), last_neurons(model))


@pytest.mark.parametrize("kind", ["gpt2", "bert", "t5"])
def test_a_missing_tokenizer_is_not_made_up(kind, tmp_path):
    sizes = {"hidden_size": 8, "num_attention_heads": 1, "num_hidden_layers": 1}
    tiny(kind, sizes).save_pretrained(tmp_path)
    with pytest.raises(ValueError, match="tokenizer"):
        TextActivationExtractor(tmp_path).transform(TEXTS)


def test_mostly_unknown_tokens_give_a_warning(model):
    with pytest.warns(UserWarning, match="75% of the tokens are unknown"):
        read(model, ["none of these w1"])


def configure(folder, **changes):
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | changes))


@pytest.mark.parametrize("name", ["Doubled", "LlamaForCausalLM"])
def test_a_folders_own_code_runs_only_if_it_is_trusted(model, folder, name):
    code = (
        "import transformers\n"
        f"class {name}(transformers.LlamaForCausalLM):\n"
        "    def forward(self, input_ids, **options):\n"
        "        doubled = 2 * self.model.embed_tokens(input_ids)\n"
        "        return super().forward(inputs_embeds=doubled, **options)\n"
    )
    (folder / "custom.py").write_text(code)
    configure(folder, architectures=[name], auto_map={"AutoModelForCausalLM": f"custom.{name}"})
    with pytest.raises(ValueError, match="trust_remote_code"):
        read(folder)
    model.model.embed_tokens.weight.data *= 2
    assert_close(read(folder, layers=1, trust_remote_code=True), last_neurons(model))


@pytest.mark.filterwarnings("error::UserWarning")
def test_code_that_transformers_has_taken_in_is_not_needed(tmp_path):
    model = tiny("phi3", auto=hf.AutoModelForCausalLM)
    model.save_pretrained(tmp_path)
    configure(tmp_path, auto_map={"AutoModelForCausalLM": "modeling_phi3.Phi3ForCausalLM"})
    assert_close(read(tmp_path, layers=1), last_neurons(model))


def test_an_unknown_class_is_not_read_as_a_plain_model(model, folder):
    configure(folder, architectures=["Doubled"])
    with pytest.raises(ValueError, match=r"class Doubled.*pass the model"):
        read(folder)
    assert_close(read(hf.AutoModel.from_pretrained(folder), layers=1), last_neurons(model))


@pytest.mark.parametrize("task", ["CAUSAL_LM", None])
def test_an_adapter_is_merged_into_its_base(folder, tmp_path, task):
    lora = peft.LoraConfig(target_modules=["gate_proj"], init_lora_weights=False, task_type=task)
    tuned = peft.get_peft_model(hf.AutoModelForCausalLM.from_pretrained(folder), lora).eval()
    tuned.save_pretrained(tmp_path / "adapter")
    expected = last_neurons(tuned.base_model.model)
    assert_close(read(tuned, layers=1), expected)
    found = read(tmp_path / "adapter", layers=1, tokenizer=None)
    assert_close(found, expected)
    assert found.columns.equals(read(folder, layers=1).columns)


@pytest.mark.parametrize("wrapped", ["whole", "block"])
def test_compiled_modules_read_as_plain_ones(model, wrapped):
    expected = read(model)
    if wrapped == "whole":
        model = torch.compile(model, backend="eager")
    else:
        model.model.layers[1] = torch.compile(model.model.layers[1], backend="eager")
    model(input_ids=torch.tensor([[5, 6, 7]]))
    pd.testing.assert_frame_equal(read(model), expected)


def test_a_cast_leaves_the_rotary_frequencies_alone(model, folder):
    text = [" ".join(TEXTS * 20)]
    pd.testing.assert_frame_equal(
        read(model, text, dtype="bfloat16"), read(folder, text, dtype="bfloat16")
    )


def test_weights_on_disk_give_the_same_values_and_stay_there(model, folder, tmp_path):
    options = {"device_map": PLACES, "offload_folder": tmp_path / "offload"}
    assert_close(read(folder, layers=1, **options), last_neurons(model))
    offloaded = hf.AutoModelForCausalLM.from_pretrained(folder, **options)
    assert_close(read(offloaded, layers=1, cache_dir=tmp_path), last_neurons(model))
    assert all(weight.is_meta for weight in offloaded.model.layers[1].parameters())
    with pytest.raises(ValueError, match="offloaded"):
        read(offloaded, dtype="float16")


@pytest.mark.parametrize(
    "flags",
    [
        ["--device-map", ",".join(f"{module}={place}" for module, place in PLACES.items())],
        ["--device-map", "auto", "--max-memory", "cpu=22KB"],
    ],
)
def test_the_command_offloads(folder, tmp_path, flags):
    (tmp_path / "a.txt").write_text("\n".join(TEXTS))
    common = ["profile", folder, "--text", tmp_path / "a.txt", "--site", "mlp_post", "--quiet"]
    placed = [*flags, "--offload-folder", tmp_path / "offload", "--out", tmp_path / "out"]
    assert main(list(map(str, common + placed))) == 0
    profile(folder, TEXTS, site="mlp_post").save(tmp_path / "in-memory")
    expected = load_profile(tmp_path / "in-memory").scores
    pd.testing.assert_frame_equal(load_profile(tmp_path / "out").scores, expected, atol=1e-4)


def negate_a_neuron(model):
    model.model.layers[1].mlp.gate_proj.weight.data[3].neg_()


def swap_two_tokens(model):
    table = model.model.embed_tokens.weight.data
    table[[32, 23]] = table[[23, 32]]


def add_a_hook(model):
    model.model.layers[0].register_forward_pre_hook(lambda _, args: 2 * args[0])


def change_a_setting(model):
    model.model.layers[0].self_attn.scaling *= 3


@pytest.mark.parametrize("change", [negate_a_neuron, swap_two_tokens, add_a_hook, change_a_setting])
def test_the_cache_follows_the_model(model, change, tmp_path):
    before, digest = read(model, layers=1, cache_dir=tmp_path), model_digest(model)
    change(model)
    after = read(model, layers=1, cache_dir=tmp_path)
    assert_close(after, last_neurons(model))
    assert not after.equals(before)
    assert (model_digest(model) == digest) == (change is add_a_hook)


def test_the_probe_is_repeated_for_a_model_that_was_pruned(model):
    read(model)
    del model.model.layers[0]
    assert read(model).columns.str.startswith("model.layers.0.").all()
