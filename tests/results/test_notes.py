"""A profile's notes are facts about its data."""

import numpy as np
import pytest
import torch

from skdpmi import profile

RNG = np.random.default_rng(0)
GATE, UP = torch.tensor(RNG.normal(size=(2, 1000, 24)), dtype=torch.float32)
silu = torch.nn.functional.silu


@pytest.mark.parametrize(
    ("values", "is_rectified"),
    [
        pytest.param(torch.relu(GATE), True, id="relu"),
        pytest.param(torch.nn.functional.gelu(GATE), True, id="gelu"),
        pytest.param(silu(GATE), True, id="silu"),
        pytest.param(GATE, False, id="linear"),
        pytest.param(silu(GATE) * UP, False, id="gated"),
        pytest.param(silu(GATE) * UP / 100, False, id="gated-and-small"),
    ],
)
def test_the_note_on_a_nonlinearity_goes_by_the_values(values, is_rectified):
    model = torch.nn.Sequential()
    model.add_module("mlp_post_like", torch.nn.Identity())
    result = profile(model, values, site="mlp_post_like", measurements="mixtures", n_jobs=1)
    assert any("after a nonlinearity" in note for note in result.notes) == is_rectified


def test_dead_neurons_are_counted(living, half_dead):
    assert "50% of the neurons are dead" in " ".join(half_dead.notes)
    assert "dead" not in " ".join(living.notes)
