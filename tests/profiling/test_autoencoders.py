"""Autoencoders that sae-lens and eai-sparsify create and save, and TransformerLens models."""

from functools import partial

import numpy as np
import pytest
import sae_lens
import sparsify
import torch
from sae_lens.training.activation_scaler import ActivationScaler
from tiny_models import assert_close, hooked
from transformer_lens.model_bridge import TransformerBridge

from skdpmi import DPMIScorer, TextActivationExtractor, load_profile, profile
from skdpmi.cli import main

TEXTS = ["The river bank was steep.", "A bank lends money to the town."]
INPUTS = torch.randn(300, 16, generator=torch.Generator().manual_seed(0))
IDENTITY = torch.nn.Sequential(torch.nn.Identity())


def lens_sae(kind=sae_lens.StandardSAE, config=sae_lens.StandardSAEConfig, **options):
    torch.manual_seed(0)
    return kind(config(d_in=16, d_sae=24, **options))


def sparse_coder(**options):
    torch.manual_seed(0)
    return sparsify.SparseCoder(16, sparsify.SparseCoderConfig(num_latents=24, k=6, **options))


def dense_latents(autoencoder, inputs):
    """Return the latents as (n_inputs, n_latents), as the library itself computes them."""
    with torch.no_grad():
        latents = autoencoder.encode(inputs.to(autoencoder.dtype))
    if isinstance(latents, tuple):
        latents = torch.zeros_like(latents.pre_acts).scatter(
            1, latents.top_indices, latents.top_acts
        )
    return latents.float()


def assert_strongest(result, expected, atol=1e-4):
    """Assert that each latent's strongest example is the largest value in its column."""
    found = [result.examples(label)["activation"].max() for label in result.scores.index]
    assert expected.max() > 0
    assert_close(found, expected.amax(0), atol)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float64])
@pytest.mark.parametrize("make", [lens_sae, sparse_coder])
def test_an_autoencoder_gives_its_latents_and_is_left_as_found(make, dtype):
    autoencoder = make().to(dtype).train()
    result = profile(IDENTITY, INPUTS, site="0", encode=autoencoder)
    assert_strongest(result, dense_latents(autoencoder, INPUTS))
    assert (autoencoder.training, autoencoder.dtype) == (True, dtype)


def test_a_batch_wise_autoencoder_is_read_with_its_threshold():
    kinds = sae_lens.BatchTopKTrainingSAE, sae_lens.BatchTopKTrainingSAEConfig
    autoencoder = lens_sae(*kinds, k=1, rescale_acts_by_decoder_norm=False)
    autoencoder.topk_threshold.fill_(0.01)
    before = ((INPUTS - autoencoder.b_dec) @ autoencoder.W_enc + autoencoder.b_enc).detach()
    result = profile(IDENTITY, INPUTS, site="0", encode=autoencoder)
    examples = result.examples("0:0")
    assert_close(examples["activation"], (before * (before > 0.01))[examples["source"].tolist(), 0])
    with pytest.raises(ValueError, match=r"batch-wise.*form for inference"):
        profile(IDENTITY, INPUTS, site="0", encode=lambda x: autoencoder.encode(x))


@pytest.fixture(scope="module")
def bridge(gpt2_folder):
    return TransformerBridge.boot_transformers(gpt2_folder, device="cpu")


def cached(bridge, hook):
    """Return what TransformerLens itself finds at a hook, after each text's first token."""
    tokens = [bridge.to_tokens(text) for text in TEXTS]
    return torch.cat([bridge.run_with_cache(ids)[1][hook][0, 1:].flatten(1) for ids in tokens])


@pytest.mark.parametrize(
    ("site", "hook"),
    [
        ("blocks.*.hook_resid_pre", "blocks.1.hook_resid_pre"),
        ("blocks.1.attn.hook_z", "blocks.1.attn.hook_z"),
        ("mlp_pre", "blocks.1.mlp.hook_pre"),
        ("mlp_post", "blocks.1.mlp.hook_post"),
    ],
)
def test_hook_names_are_sites(bridge, site, hook):
    found = TextActivationExtractor(bridge, site=site, layers=1, rows="inputs").transform(TEXTS)
    assert found.columns[0] == f"{hook}:0"
    assert_close(found, cached(bridge, hook))


def run(gpt2_folder, sae, tmp_path):
    """Return the profile that the command line makes with an autoencoder's folder."""
    (tmp_path / "a.txt").write_text("\n".join(TEXTS))
    flags = ["--text", tmp_path / "a.txt", "--sae", sae, "--out", tmp_path / "out", "--quiet"]
    assert main(["profile", gpt2_folder, *map(str, flags)]) == 0
    return load_profile(tmp_path / "out")


def test_a_folder_of_sae_lens_brings_its_hook_and_its_centred_weights(gpt2_folder, tmp_path):
    hook, processing = "blocks.1.hook_resid_post", {"center_writing_weights": True}
    trained = sae_lens.saes.sae.SAEMetadata(hook_name=hook, model_from_pretrained_kwargs=processing)
    autoencoder = lens_sae(metadata=trained)
    autoencoder.save_model(tmp_path / "sae")
    result = run(gpt2_folder, tmp_path / "sae", tmp_path)
    model = sae_lens.load_model.load_model("TransformerBridge", gpt2_folder, "cpu", processing)
    stream = cached(model, hook)
    assert np.allclose(stream.mean(1), 0, atol=1e-5)
    assert result.scores.index[0] == f"{hook}.latent:0"
    assert result.manifest["scorer"]["observations"] == "active"
    assert_strongest(result, dense_latents(autoencoder, stream))


@pytest.mark.parametrize("transcode", [False, True])
def test_a_folder_of_sparsify_is_named_after_its_module(
    gpt2_folder, make_gpt2, tokenizer, tmp_path, transcode
):
    coder, model = sparse_coder(transcode=transcode), make_gpt2()
    coder.save_to_disk(tmp_path / "run" / "h.1.mlp")
    side, mlp = "input" if transcode else "output", model.transformer.h[1].mlp
    tokens = [torch.tensor([tokenizer(text)["input_ids"]]) for text in TEXTS]
    rows = torch.cat([hooked(mlp, lambda ids=ids: model(ids), side)[0, 1:] for ids in tokens])
    result = run(gpt2_folder, tmp_path / "run" / "h.1.mlp", tmp_path)
    assert_strongest(result, dense_latents(coder, rows))
    with pytest.raises(ValueError, match=r"Choose one of: .*h\.1\.mlp"):
        profile(gpt2_folder, TEXTS, sae=tmp_path / "run")


def test_a_published_name_goes_to_its_library(gpt2_folder, monkeypatch):
    trained = sae_lens.saes.sae.SAEMetadata(hook_name="transformer.h.2")
    published = {("a-release", "layer_2/small"): lens_sae(metadata=trained)}
    monkeypatch.setattr(sae_lens.SAE, "from_pretrained", lambda *name: published[name])
    result = profile(gpt2_folder, TEXTS, sae="a-release:layer_2/small")
    assert result.scores.index[-1] == "transformer.h.2.latent:23"
    with pytest.raises(ValueError, match="Could not load the autoencoder"):
        profile(gpt2_folder, TEXTS, sae="a-release:layer_3")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sae": "nothing"}, "RELEASE:ID"),
        ({"sae": IDENTITY}, "as encode="),
        ({"sae": sparse_coder()}, "Give the site"),
        ({"sae": sparse_coder(), "site": "mlp_pre"}, "takes 16 values, but the site has 64"),
    ],
)
def test_mistakes(gpt2_folder, options, message):
    with pytest.raises(ValueError, match=message):
        profile(gpt2_folder, TEXTS, **options)


def trained_at(hook, **facts):
    return lens_sae(metadata=sae_lens.saes.sae.SAEMetadata(hook_name=hook, **facts))


@pytest.mark.parametrize("option", ["sae", "encode"])
def test_passages_are_laid_out_as_in_training(option, make_gpt2, tokenizer):
    autoencoder = trained_at(
        "transformer.h.1", prepend_bos=True, context_size=6, seqpos_slice=(2, None)
    )
    model, ids = make_gpt2(), tokenizer(TEXTS[1])["input_ids"]
    passages = [torch.tensor([[0, *ids[start : start + 5]]]) for start in range(0, len(ids), 5)]
    block = model.transformer.h[1]
    rows = [hooked(block, partial(model, passage))[0, 2:] for passage in passages]
    result = profile(model, TEXTS[1:], tokenizer=tokenizer, **{option: autoencoder})
    assert result.manifest["n_observations"] == sum(map(len, rows))
    assert result.manifest["scorer"]["observations"] == "active"
    assert_strongest(result, dense_latents(autoencoder, torch.cat(rows)))
    with pytest.raises(ValueError, match="passages of 6 tokens"):
        profile(model, TEXTS, tokenizer=tokenizer, max_length=7, **{option: autoencoder})


@pytest.mark.parametrize("prepend_bos", [True, False])
def test_a_hook_that_runs_on_request(gpt2_folder, prepend_bos):
    autoencoder = trained_at("blocks.1.hook_mlp_in", prepend_bos=prepend_bos)
    bridge = TransformerBridge.boot_transformers(gpt2_folder, device="cpu")
    bridge.set_use_hook_mlp_in(True)
    _, cache = bridge.run_with_cache(bridge.to_tokens(TEXTS[0], prepend_bos=prepend_bos))
    expected = dense_latents(autoencoder, cache["blocks.1.hook_mlp_in"][0, 1:])
    assert_strongest(profile(gpt2_folder, TEXTS[:1], sae=autoencoder), expected)


@pytest.mark.parametrize("kind", ["Standard", "TopK", "JumpReLU"])
def test_a_training_checkpoint_gets_its_scale(kind, tmp_path):
    kinds = (getattr(sae_lens, f"{kind}TrainingSAE{suffix}") for suffix in ("", "Config"))
    options = {"normalize_activations": "expected_average_only_in"}
    if kind == "TopK":
        options["k"] = 4
    autoencoder = lens_sae(*kinds, **options)
    autoencoder.b_dec.data.fill_(0.3)
    autoencoder.save_model(tmp_path)
    for given in (tmp_path, autoencoder):
        with pytest.raises(ValueError, match="lack that scale"):
            profile(IDENTITY, INPUTS, site="0", sae=given)
    ActivationScaler(scaling_factor=3.0).save(f"{tmp_path}/activation_scaler.json")
    assert_strongest(
        profile(IDENTITY, INPUTS, site="0", sae=tmp_path), dense_latents(autoencoder, 3 * INPUTS)
    )


def test_one_of_several_seeds_and_a_temporal_autoencoder(gpt2_folder, tmp_path):
    sparse_coder().save_to_disk(tmp_path / "h.1" / "seed0")
    assert (
        profile(gpt2_folder, TEXTS, sae=tmp_path / "h.1" / "seed0").scores.index[0]
        == "transformer.h.1.latent:0"
    )
    temporal = lens_sae(
        sae_lens.TemporalSAE, sae_lens.TemporalSAEConfig, n_heads=2, bottleneck_factor=2
    )
    with pytest.raises(ValueError, match="whole sequences"):
        profile(IDENTITY, INPUTS, site="0", sae=temporal)


@pytest.mark.parametrize(("shift", "observations"), [(1.5, "active"), (-1.5, "all")])
def test_any_functions_sparse_latents_are_fitted_on_their_active_values(shift, observations):
    inputs = torch.randn(3000, 4, generator=torch.Generator().manual_seed(0))
    options = {
        "site": "0",
        "encode": lambda rows: (rows - shift).relu(),
        "measurements": "mixtures",
    }
    model = torch.nn.Sequential(torch.nn.Identity())
    result = profile(model, inputs, **options)
    expected = DPMIScorer(observations=observations).score_samples((inputs - shift).relu().T)
    assert result.manifest["scorer"]["observations"] == observations
    assert result.scores["dpmi"].to_numpy() == pytest.approx(expected, abs=0.02)
    assert profile(model, inputs, scorer=DPMIScorer(), **options).manifest["scorer"] == (
        result.manifest["scorer"] | {"observations": "all"}
    )
