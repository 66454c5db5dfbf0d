"""Other systems' threads, locks, folders, weights and frames."""

import errno
import os
from concurrent.futures import ThreadPoolExecutor

import joblib
import polars
import pytest
import torch
import transformers
from distributed import Client
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from tiny_models import assert_close, by_token, read, tiny, word_tokenizer

from skdpmi import (
    ActivationExtractor,
    KurtosisScorer,
    NeuronSelector,
    TextActivationExtractor,
    load_profile,
    profile,
)
from skdpmi.models import _loading, model_digest

IDENTITY = torch.nn.Sequential(torch.nn.Identity())
INPUTS = torch.randn(300, 4, generator=torch.Generator().manual_seed(0))


def test_joblib_may_prefer_processes():
    with joblib.parallel_config(prefer="processes"):
        assert len(profile(IDENTITY, INPUTS, site="0", n_jobs=1).scores) == 4


def test_threads_load_a_model_once(gpt2_folder, texts):
    _loading._load_by_name.cache_clear()
    extractors = [TextActivationExtractor(gpt2_folder, dtype="bfloat16") for _ in range(4)]
    with ThreadPoolExecutor(4) as pool:
        frames = list(pool.map(lambda extractor: extractor.transform(texts[:3]), extractors))
    assert all(frame.equals(frames[0]) for frame in frames)
    assert _loading._load_by_name.cache_info().misses == 1
    assert torch.get_default_dtype() == torch.float32


def test_a_worker_with_several_threads_gives_the_same(gpt2_folder, texts):
    corpus = [f"{n} {text[n:]}" for n in range(4) for text in texts]
    with Client(
        processes=False, n_workers=1, threads_per_worker=4, dashboard_address=None
    ) as client:
        shared = profile(gpt2_folder, corpus, layers=[1], client=client).scores
    alone = profile(gpt2_folder, corpus, layers=[1]).scores
    assert shared["verdict"].equals(alone["verdict"])
    assert_close(shared["polysemanticity"], alone["polysemanticity"])
    assert (shared["dpmi"] - alone["dpmi"]).abs().mean() < 0.005


@pytest.mark.parametrize("code", [errno.ENOLCK, errno.EOPNOTSUPP])
def test_a_folder_without_locks(code, tiny_profile, tmp_path, monkeypatch):
    def refuse(*_):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr("fcntl.flock", refuse)
    with pytest.warns(UserWarning, match="no file locks"):
        tiny_profile.save(tmp_path)
    assert load_profile(tmp_path).scores.equals(tiny_profile.scores)


def test_a_save_that_was_killed_at_once_leaves_nothing_for_good(tiny_profile, tmp_path):
    killed = tmp_path / "data-0123456789ab"
    killed.mkdir()
    foreign = tmp_path / "data-ba9876543210"
    foreign.mkdir()
    (foreign / "mine.txt").touch()
    tiny_profile.save(tmp_path)
    assert (killed.exists(), (foreign / "mine.txt").exists()) == (False, True)


def test_a_digest_does_not_depend_on_where_the_weights_lie(tmp_path):
    tiny("llama").save_pretrained(tmp_path / "model")
    places = dict.fromkeys(["embed_tokens", "norm", "rotary_emb", "layers.0"], "cpu")
    options = {"tokenizer": word_tokenizer(), "site": "mlp_post", "measurements": []}
    digests = {profile(tmp_path / "model", ["w1 w2 w3"], **options).manifest["model_digest"]}
    for place in ("cpu", "disk"):
        spread = {"device_map": places | {"layers.1": place}, "offload_folder": tmp_path}
        result = profile(tmp_path / "model", ["w1 w2 w3"], **options, **spread)
        digests.add(result.manifest["model_digest"])
    assert len(digests) == 1


class Packed(torch.nn.Module):
    """Its weights are stored as those of torch's own quantised layers are: in a tuple."""

    def __init__(self, weight):
        super().__init__()
        self.packed = (weight.to(torch.int8), None)

    def get_extra_state(self):
        return self.packed


def test_a_digest_follows_packed_weights():
    first, second, again = (model_digest(Packed(torch.full((4, 4), n))) for n in (1, 2, 1))
    assert first == again != second


def test_a_pipeline_gives_polars_frames():
    steps = (
        ActivationExtractor(IDENTITY, site="0", rows="inputs"),
        NeuronSelector(KurtosisScorer(), k="all"),
    )
    pipeline = clone(make_pipeline(*steps).set_output(transform="polars"))
    for found in (pipeline.fit_transform(INPUTS.numpy()), pipeline[0].transform(INPUTS)):
        assert (type(found), found.columns) == (polars.DataFrame, ["0:0", "0:1", "0:2", "0:3"])
        assert_close(found.to_numpy(), INPUTS)


def test_a_model_that_mixes_neighbouring_tokens_is_read():
    sizes = {"vocab_size": 64, "hidden_size": 16, "embedding_size": 8, "intra_bottleneck_size": 8}
    sizes |= {"intermediate_size": 12, "num_hidden_layers": 2, "num_attention_heads": 2}
    model = tiny("mobilebert", sizes, transformers.AutoModel, initializer_range=0.3)
    assert_close(read(model, site="residual", layers=[1]), by_token(model, model.encoder.layer[1]))


def test_a_revision_is_never_ignored(images):
    with pytest.raises(ValueError, match="has no revisions"):
        profile("timm:resnet18", images, revision="v1")
