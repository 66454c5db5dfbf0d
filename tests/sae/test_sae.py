import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.metrics import r2_score

from skdpmi import DPMIScorer
from skdpmi.sae import BudgetedSAE, TopKSAE

RNG = np.random.default_rng(0)
DIRECTIONS = RNG.normal(size=(12, 20))
FEATURES = np.where(RNG.random((3000, 12)) < 0.1, RNG.uniform(1, 2, (3000, 12)), 0)
A = 50 + 30 * FEATURES @ DIRECTIONS


@pytest.mark.parametrize("select", ["magnitude", "value"])
def test_encoding_and_gradients_match_torch(select):
    sae, batch = TopKSAE(16, k=3, select=select, n_steps=5).fit(A), A[:40]
    names = ("encoder_", "encoder_bias_", "decoder_", "decoder_bias_")
    encoder, bias, decoder, offset = weights = [
        torch.tensor(getattr(sae, name), requires_grad=True) for name in names
    ]
    drive = torch.tensor(batch) @ encoder.T + bias
    kept = (drive.abs() if select == "magnitude" else drive).topk(3).indices
    latents = torch.zeros_like(drive).scatter(1, kept, drive.gather(1, kept))
    (latents @ decoder + offset - torch.tensor(batch)).square().sum(1).mean().backward()
    assert sae.transform(batch) == pytest.approx(latents.detach().numpy())
    for ours, weight in zip(sae._gradients(batch), weights):
        assert ours == pytest.approx(weight.grad.numpy())


def test_training_recovers_a_sparse_dictionary():
    sae = TopKSAE(24, k=3, n_steps=1500, learning_rate=0.005, sparse_output=True).fit(A[:2500])
    latents = sae.transform(A[2500:])
    expected = r2_score(A[2500:], sae.inverse_transform(latents), multioutput="variance_weighted")
    assert sae.score(A[2500:]) == pytest.approx(expected)
    assert expected > 0.9
    assert np.linalg.norm(sae.decoder_, axis=1) == pytest.approx(1)
    cosines = abs(DIRECTIONS @ sae.decoder_.T).max(axis=1) / np.linalg.norm(DIRECTIONS, axis=1)
    assert np.median(cosines) > 0.9
    assert sae.dead_share(A[:1]) == 1 - 3 / 24


def test_the_budget_goes_by_score():
    B = RNG.normal(size=(1000, 8))
    B[:500, [1, 6]] += 20
    sae = BudgetedSAE(DPMIScorer(), n_latents=41, sae=TopKSAE(n_steps=30), active_share=1).fit(B)
    assert np.flatnonzero(sae.groups_ == 3).tolist() == [1, 6]
    assert sae.describe(B)["n_latents"].tolist() == [6, 8, 11, 16]
    assert (sae.transform(B) != 0).sum(axis=1).tolist() == [8] * 1000
    rebuilt = sae.inverse_transform(sae.transform(B))
    assert sae.score(B) == pytest.approx(r2_score(B, rebuilt, multioutput="variance_weighted"))
    assert sae.describe(B)["r2"][3] == pytest.approx(
        r2_score(B[:, [1, 6]], rebuilt[:, [1, 6]], multioutput="variance_weighted")
    )


def test_equal_scores_group_at_random():
    fits = [
        BudgetedSAE(np.zeros(20), sae=TopKSAE(n_steps=1), random_state=seed).fit(A)
        for seed in (0, 1)
    ]
    assert not np.array_equal(fits[0].groups_, fits[1].groups_)


def test_neurons_without_a_score_are_spread_evenly_and_move_no_other():
    scores = np.concatenate([np.arange(12.0), np.full(8, np.nan)])
    groups = BudgetedSAE(scores, sae=TopKSAE(n_steps=1)).fit(A).groups_
    assert groups[:12].tolist() == pd.qcut(scores[:12], 4, labels=False).tolist()
    assert np.bincount(groups[12:]).tolist() == [2, 2, 2, 2]


def test_dead_and_nearly_dead_neurons_are_not_taken_for_the_cleanest():
    silent = np.zeros((1000, 8))
    silent[0, :4] = 1
    B = np.hstack([np.random.default_rng(0).normal(size=(1000, 4)), silent])
    B[:500, 3] += 20
    sae = BudgetedSAE(sae=TopKSAE(n_steps=1)).fit(B)
    assert np.flatnonzero(np.isnan(sae.scores_)).tolist() == list(range(4, 12))
    assert sorted(sae.groups_[:4]) == [0, 1, 2, 3]
    assert sae.groups_[3] == 3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_latents": 2}, "without a latent"),
        ({"shares": (1, 0)}, "positive"),
        ({"scorer": [1, 2]}, "each of 20"),
    ],
)
def test_impossible_budgets(options, message):
    with pytest.raises(ValueError, match=message):
        BudgetedSAE(**options).fit(A)
