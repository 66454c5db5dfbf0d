import copy

import numpy as np
import pytest
import torch
from torch import nn

from skdpmi import ActivationExtractor

INPUTS = torch.randn(20, 4, generator=torch.Generator().manual_seed(0))


def test_an_inplace_relu_does_not_reach_back():
    model = nn.Sequential(nn.Linear(4, 6), nn.ReLU(inplace=True), nn.Linear(6, 2))
    found = ActivationExtractor(model, site=["0", "2"]).transform(INPUTS)
    np.testing.assert_allclose(found[:6].T, model[0](INPUTS).detach(), atol=1e-6)
    assert found[:6].min(axis=None) < 0
    assert np.array_equal(
        ActivationExtractor(model, site="1", capture="input").transform(INPUTS), found[:6]
    )


def test_a_tuple_gives_its_first_tensor():
    model = nn.Sequential(nn.LSTM(2, 3, batch_first=True))
    found = ActivationExtractor(model, site="0", rows="inputs").transform(INPUTS.reshape(10, 4, 2))
    np.testing.assert_allclose(
        found, model(INPUTS.reshape(10, 4, 2))[0].detach().flatten(0, 1), atol=1e-6
    )


def test_training_mode_is_restored_and_statistics_are_unchanged():
    model = nn.Sequential(nn.Linear(4, 6), nn.BatchNorm1d(6), nn.Dropout(), nn.Linear(6, 2))
    model[0].eval()
    state, extractor = copy.deepcopy(model.state_dict()), ActivationExtractor(model, site="3")
    assert extractor.transform(INPUTS).equals(extractor.transform(INPUTS))
    torch.testing.assert_close(model.state_dict(), state)
    assert [module.training for module in model] == [False, True, True, True]


def test_no_hook_survives_an_exception_in_a_later_batch():
    model = nn.Sequential(nn.Embedding(5, 3), nn.Linear(3, 2))
    with pytest.raises(IndexError):
        ActivationExtractor(model, site=["0", "1"], batch_size=2).transform(np.array([0, 1, 2, 99]))
    assert not any(
        m._forward_hooks or m._forward_pre_hooks or not m.training for m in model.modules()
    )


def test_a_shared_module_needs_a_call():
    model = nn.Sequential(*[nn.Linear(4, 4)] * 2)
    with pytest.raises(ValueError, match="runs 2 times"):
        ActivationExtractor(model, site="0").transform(INPUTS)
    found = ActivationExtractor(model, site="0", call=1).transform(INPUTS)
    np.testing.assert_allclose(found.T, model(INPUTS).detach(), atol=1e-6)


@pytest.mark.parametrize("pooling", ["mean", "max"])
def test_a_convolution_has_its_neurons_first(pooling):
    model, signals = nn.Sequential(nn.Conv1d(2, 5, 2), nn.Tanh()), INPUTS.reshape(5, 2, 8)
    loader = torch.utils.data.DataLoader(torch.utils.data.TensorDataset(signals), batch_size=2)
    found = ActivationExtractor(model, site="1", pooling=pooling).transform(loader)
    np.testing.assert_allclose(
        found.T, getattr(np, pooling)(model(signals).detach().numpy(), 2), atol=1e-6
    )
    assert ActivationExtractor(model, site="1", channel_axis=2).transform(signals).shape == (7, 25)


@pytest.mark.parametrize(
    ("site", "inputs", "message"),
    [
        ("mlp_pre", INPUTS, "has none"),
        ("0", [], "no inputs"),
        ("0", ["a"], "numeric"),
        ("0", 3, "array or a tensor"),
    ],
)
def test_mistakes(site, inputs, message):
    with pytest.raises(ValueError, match=message):
        ActivationExtractor(nn.Sequential(nn.Linear(4, 2)), site=site).transform(inputs)
