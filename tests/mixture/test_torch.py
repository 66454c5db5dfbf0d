"""The torch engine against numba's. "cpu:0" runs it on CPU tensors."""

import numpy as np
import pandas as pd
import pytest
import torch

from skdpmi import DPMIScorer, profile

NO_GPU = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
pytestmark = pytest.mark.parametrize("device", ["cpu:0", pytest.param("cuda", marks=NO_GPU)])


@pytest.mark.parametrize("site", ["before", "after"])
def test_real_neurons_agree(real_neurons, site, device):
    X = real_neurons[site]
    expected, found = DPMIScorer().describe(X), DPMIScorer(device=device).describe(torch.tensor(X))
    assert (found["n_components"] == expected["n_components"]).mean() >= 0.98
    assert abs(found["dpmi"] - expected["dpmi"]).mean() < 0.005


@pytest.mark.parametrize(
    "options",
    [
        {"solver": "paper"},
        {"max_components": 1},
        {"max_components": 2},
        {"max_iterations": 2},
        {"observations": "active"},
    ],
    ids=str,
)
def test_options_and_awkward_neurons_agree(options, device):
    z = np.random.default_rng(0).normal(size=300)
    X = np.array([z, np.exp(z), 0 * z, z > 0, z + 9 * (np.arange(300) % 3), 1e30 * z])
    expected = DPMIScorer(**options).describe(X)
    pd.testing.assert_frame_equal(
        DPMIScorer(device=device, **options).describe(X), expected, atol=1e-4
    )


def test_profiles_agree(tiny_profile, gpt2_folder, texts, device, tmp_path):
    found = profile(
        gpt2_folder,
        texts,
        max_observations=5000,
        halves=True,
        device=device,
        out=tmp_path,
        checkpoint_seconds=0,
    )
    for name in ("dpmi", "dpmi_half_a", "polysemanticity", "n_concepts"):
        assert abs(found.scores[name] - tiny_profile.scores[name]).mean() < 0.005
    assert found.compare(tiny_profile)["shared_strongest"].mean() > 0.99


def test_an_absent_device_is_a_clear_error(device):
    with pytest.raises(ValueError, match="'cuda:99' is not available"):
        DPMIScorer(device="cuda:99").fit([[0, 1]])
