"""A profile records whose weights it describes, and tells its notes."""

import warnings

import numpy as np
import pytest
import torch
import transformers

from skdpmi import load_profile, profile
from skdpmi.models import same_weights, weights_signature
from skdpmi.results import ProfileNote

IDENTITY = torch.nn.Sequential(torch.nn.Identity())
# Half of these neurons are dead, which calls for a note.
HALF_DEAD = np.random.default_rng(0).normal(size=(400, 4)).astype(np.float32)
HALF_DEAD[:, 2:] = 0


def manifest_of(model, texts, **options):
    return profile(model, texts[:3], layers=[0], measurements=[], **options).manifest


def test_the_saved_signature_is_that_of_the_profiled_weights(tiny_profile, make_gpt2, tmp_path):
    tiny_profile.save(tmp_path)
    recorded = load_profile(tmp_path).manifest["weights"]
    assert same_weights(recorded, weights_signature(make_gpt2(seed=0)))
    assert not same_weights(recorded, weights_signature(make_gpt2(seed=1)))


def test_a_loaded_model_keeps_its_name_until_its_weights_change(gpt2_folder, texts):
    model = transformers.AutoModelForCausalLM.from_pretrained(gpt2_folder)
    as_loaded = manifest_of(model, texts)
    assert (as_loaded["model"], as_loaded["tokenizer"]) == (gpt2_folder, None)

    model.transformer.h[0].mlp.c_fc.weight.data = -model.transformer.h[0].mlp.c_fc.weight.data
    edited = manifest_of(model, texts)
    assert (edited["model"], edited["tokenizer"]) == ("GPT2LMHeadModel", gpt2_folder)


def test_a_configuration_alone_gives_only_the_tokenizer_a_name(gpt2_folder, texts, tokenizer):
    config = transformers.AutoConfig.from_pretrained(gpt2_folder)
    torch.manual_seed(1)
    untrained = transformers.AutoModelForCausalLM.from_config(config)
    manifest = manifest_of(untrained, texts)
    assert manifest["model"] == "GPT2LMHeadModel"
    assert manifest["commit"] is None
    assert manifest["tokenizer"] == gpt2_folder
    # A tokenizer that is handed over need not be the configuration's.
    assert manifest_of(untrained, texts, tokenizer=tokenizer)["tokenizer"] is None


def test_each_note_is_a_warning_at_the_callers_line():
    with pytest.warns(ProfileNote, match="50% of the neurons are dead") as caught:
        result = profile(IDENTITY, HALF_DEAD, site="0", measurements="mixtures")
    told = [warning for warning in caught if warning.category is ProfileNote]
    assert [str(warning.message) for warning in told] == result.notes
    assert {warning.filename for warning in told} == {__file__}


def test_a_note_that_is_made_an_error_leaves_the_result_saved(tmp_path):
    as_errors = warnings.catch_warnings(action="error", category=ProfileNote)
    with as_errors, pytest.raises(ProfileNote):
        profile(IDENTITY, HALF_DEAD, site="0", measurements="mixtures", out=tmp_path)
    assert len(load_profile(tmp_path).scores) == 4
    assert not (tmp_path / "checkpoint.npz").exists()
