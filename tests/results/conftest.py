import pytest
import torch

from skdpmi import load_profile, profile


def profile_of_layer(n_dead):
    """Return the profile of 32 rectified neurons on clustered inputs, the last ``n_dead`` dead."""
    with torch.random.fork_rng():
        torch.manual_seed(0)
        inputs = torch.randn(20, 30)[torch.randint(20, (2000,))] + torch.randn(2000, 30)
        model = torch.nn.Sequential(torch.nn.Linear(30, 32), torch.nn.ReLU())
    with torch.no_grad():
        model[0].bias[32 - n_dead :] = -100
    return profile(model, inputs, site="1", n_jobs=1)


@pytest.fixture(scope="session")
def living_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("living")
    profile_of_layer(n_dead=0).save(folder)
    return folder


@pytest.fixture
def living(living_folder):
    """Return a profile that a test may edit."""
    return load_profile(living_folder)


@pytest.fixture(scope="session")
def half_dead():
    return profile_of_layer(n_dead=16)


@pytest.fixture(scope="session")
def all_dead():
    return profile_of_layer(n_dead=32)
