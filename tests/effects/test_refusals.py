"""Bad arguments give a ValueError that names them."""

from copy import deepcopy

import pytest
import torch

from skdpmi.effects import ablate, attribute, promoted_tokens, read_prompt, scaled, steered

TOKENS = torch.arange(3, 12)[None]


@pytest.mark.parametrize("names", [None, 3, [None], [["0:1"]], ("0:1", 2)])
def test_targets_must_be_names(names, first_layer, wordy_gpt2, tokenizer):
    for block in (scaled, steered):
        with (
            pytest.raises(ValueError, match="targets must be a name"),
            block(wordy_gpt2, names, concepts=first_layer),
        ):
            pass
    with pytest.raises(ValueError, match="target must be a name"):
        ablate(wordy_gpt2, ["a class"], names, tokenizer=tokenizer)
    with pytest.raises(ValueError, match="neuron must be one name"):
        promoted_tokens(first_layer, names)


def test_a_missing_model_prompt_or_neuron_is_named(first_layer, wordy_gpt2, tokenizer):
    given = {"concepts": first_layer.splitter(), "tokenizer": tokenizer}
    with pytest.raises(ValueError, match="model must be"):
        attribute(None, "a class", concepts=first_layer)
    with pytest.raises(ValueError, match="prompt must be one text"):
        attribute(wordy_gpt2, None, **given)
    with pytest.raises(ValueError, match="neurons must be a name"):
        read_prompt(wordy_gpt2, "a class", 3, **given)
    with pytest.raises(ValueError, match="neurons is empty"):
        read_prompt(wordy_gpt2, "a class", [], **given)
    with pytest.raises(ValueError, match="Expected a Profile"):
        ablate(wordy_gpt2, ["a class"], "0:1", concepts="a folder")


@pytest.mark.parametrize(("block", "parameter"), [(scaled, "factor"), (steered, "strength")])
def test_a_multiple_that_overflows_is_refused(block, parameter, first_layer, wordy_gpt2):
    for value in (1e39, -1e39, float("nan"), None):
        with (
            pytest.raises(ValueError, match=f"{parameter} must be"),
            block(wordy_gpt2, "0:1", value, concepts=first_layer),
        ):
            pass
    with block(wordy_gpt2, "0:1", 1e8, concepts=first_layer):
        assert wordy_gpt2(TOKENS).logits.isfinite().all()
    half = deepcopy(wordy_gpt2).half()
    with (
        pytest.raises(ValueError, match=f"not finite in torch.float16. Use a smaller {parameter}"),
        block(half, "0:1", 1e8, concepts=first_layer),
    ):
        half(TOKENS)
    assert half(TOKENS).logits.isfinite().all()
