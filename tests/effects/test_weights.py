"""Concepts are applied only to the weights in which they were found."""

from copy import deepcopy
from dataclasses import replace

import huggingface_hub
import pytest
import torch
import transformers

from skdpmi import NeuronSplitter, Profile, TextActivationExtractor, profile
from skdpmi.effects import _weights, ablate, attribute, read_prompt, scaled, steered

PROMPT = "The value of the class"
NAME = "owner/tiny"
FIRST_COMMIT = "ab" * 20
SECOND_COMMIT = "cd" * 20


def enter(block):
    with block:
        pass


CALLS = {
    "attribute": lambda model, **given: attribute(model, PROMPT, check=2, **given),
    "read_prompt": lambda model, **given: read_prompt(model, PROMPT, "0:1", **given),
    "ablate": lambda model, **given: ablate(model, [PROMPT] * 20, "0:1", **given),
    "scaled": lambda model, concepts, **_: enter(scaled(model, "0:1", concepts=concepts)),
    "steered": lambda model, concepts, **_: enter(steered(model, "0:1", concepts=concepts)),
}


def with_one_neuron_edited(model):
    edited = deepcopy(model)
    edited.transformer.h[0].mlp.c_fc.weight.data[:, 1] *= -1
    return edited


def recording(result, **entries):
    """Return the same profile with other entries in its manifest."""
    contents = result._contents
    return Profile(replace(contents, manifest=contents.manifest | entries))


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_other_weights_are_refused_and_another_dtype_is_not(
    call, first_layer, wordy_gpt2, tokenizer, monkeypatch
):
    given = {"concepts": first_layer, "tokenizer": tokenizer}
    with pytest.raises(ValueError, match=r"weights differ.*profile this one"):
        call(with_one_neuron_edited(wordy_gpt2), **given)

    checked = []
    signature = _weights.weights_signature

    def counted(model):
        checked.append(model)
        return signature(model)

    monkeypatch.setattr(_weights, "weights_signature", counted)
    call(deepcopy(wordy_gpt2).bfloat16(), **given)
    assert len(checked) == 1


def test_a_splitter_belongs_to_its_model(first_layer, wordy_gpt2, tokenizer, texts, tmp_path):
    extractor = TextActivationExtractor(
        wordy_gpt2, tokenizer=tokenizer, site=["mlp_in", "mlp_pre"], layers=[0], rows="inputs"
    )
    frame = extractor.transform(texts[:40])
    neuron = first_layer.scores.index[1]
    fitted = NeuronSplitter(neurons=[neuron], context=list(frame.columns[:128])).fit(frame)
    first_layer.splitter(neuron).save(tmp_path / "splitter.npz")
    for splitter in (fitted, NeuronSplitter.load(tmp_path / "splitter.npz")):
        enter(scaled(wordy_gpt2, neuron, concepts=splitter))
        with pytest.raises(ValueError, match="weights differ"):
            enter(scaled(with_one_neuron_edited(wordy_gpt2), neuron, concepts=splitter))


@pytest.fixture
def moved_on(make_gpt2, tokenizer, texts, tmp_path, monkeypatch):
    """A profile of NAME, whose branches in a local cache have since changed."""
    repository = tmp_path / "models--owner--tiny"
    for seed, commit in enumerate((FIRST_COMMIT, SECOND_COMMIT)):
        make_gpt2(seed).save_pretrained(repository / "snapshots" / commit)
    tokenizer.save_pretrained(tmp_path / "tokenizer")
    (repository / "refs").mkdir()
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    (repository / "refs" / "trained").write_text(FIRST_COMMIT)
    options = {"tokenizer": tmp_path / "tokenizer", "layers": [0], "measurements": "concepts"}
    result = profile(NAME, texts[:40], revision="trained", **options)
    for branch in ("trained", "main"):
        (repository / "refs" / branch).write_text(SECOND_COMMIT)
    return result


def test_a_name_is_loaded_at_the_recorded_commit_with_the_recorded_tokenizer(
    moved_on, make_gpt2, tokenizer
):
    logits = make_gpt2(0)(**tokenizer(PROMPT, return_tensors="pt")).logits
    expected = logits[0, -1].softmax(0).max().item()
    table = attribute(NAME, PROMPT, concepts=moved_on)
    assert table.attrs["probability"] == pytest.approx(expected, rel=1e-4)
    CALLS["read_prompt"](NAME, concepts=moved_on)
    CALLS["ablate"](NAME, concepts=moved_on, dtype="bfloat16")
    with pytest.raises(ValueError, match=f"weights differ.*{FIRST_COMMIT}"):
        attribute(NAME, PROMPT, concepts=moved_on, revision="main")


def test_trust_in_a_model_does_not_reach_a_recorded_tokenizer(moved_on, monkeypatch):
    permissions = []
    load = transformers.AutoTokenizer.from_pretrained

    def noting(name, **options):
        permissions.append(options["trust_remote_code"])
        return load(name, **options)

    monkeypatch.setattr(transformers.AutoTokenizer, "from_pretrained", noting)
    attribute(NAME, PROMPT, concepts=moved_on, trust_remote_code=True)
    assert permissions == [False]


def test_without_a_signature_the_commit_or_the_digest_decides(moved_on, make_gpt2):
    def use(model, result):
        enter(scaled(model, "0:1", concepts=result))

    by_commit = recording(moved_on, weights=None)
    use(make_gpt2(0).bfloat16(), by_commit)
    attribute(NAME, PROMPT, concepts=by_commit, dtype="bfloat16")
    with pytest.raises(ValueError, match="weights differ"):
        use(make_gpt2(1), by_commit)
    with pytest.raises(ValueError, match="weights differ"):
        attribute(NAME, PROMPT, concepts=by_commit, revision="main")

    by_digest = recording(by_commit, commit=None)
    profiled = transformers.GPT2LMHeadModel.from_pretrained(NAME, revision=FIRST_COMMIT)
    use(profiled, by_digest)
    with pytest.raises(ValueError, match="only one digest"):
        use(with_one_neuron_edited(profiled), by_digest)

    with pytest.raises(ValueError, match="records nothing"):
        use(profiled, recording(by_digest, model_digest=None))


def test_a_recorded_checkpoint_is_never_unpickled(moved_on, make_gpt2, tmp_path):
    snapshot = tmp_path / "models--owner--tiny" / "snapshots" / ("ef" * 20)
    model = make_gpt2(0)
    model.config.save_pretrained(snapshot)
    torch.save(model.state_dict(), snapshot / "pytorch_model.bin")
    result = recording(moved_on, weights=None, model_digest=None, commit=snapshot.name)
    with pytest.raises(ValueError, match="can only be told from the checkpoint"):
        enter(scaled(model, "0:1", concepts=result))
