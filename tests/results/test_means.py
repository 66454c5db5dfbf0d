"""A neuron of which nothing can be said is in no mean."""

import numpy as np
import pytest

from skdpmi import profile
from skdpmi.results import evidence_of


def test_dead_neurons_are_in_no_mean_of_a_site(half_dead):
    summary = half_dead.summary().iloc[0]
    alive = half_dead.scores.iloc[:16]
    assert (summary["dead"], summary["rare"]) == (0.5, 0.5)
    assert summary["dpmi"] == pytest.approx(alive["dpmi"].mean())
    assert summary["dpmi"] > 0.1
    for score in ("explained", "spread"):
        assert summary[score] == pytest.approx(alive[score].mean())
    assert summary["n_components"] == pytest.approx(alive["n_components"].mean())


@pytest.mark.parametrize("score", ["polysemanticity", "explained", "spread", "dpmi"])
def test_a_change_is_of_the_neurons_with_a_score_in_both(living, half_dead, score):
    assert living.compare(half_dead)[f"{score}_change"].isna().tolist() == 16 * [False] + 16 * [
        True
    ]
    before = living.scores[score].to_numpy()[:16]
    after = half_dead.scores[score].to_numpy()[:16]
    forwards = living.compare(half_dead, summary=True).set_index("measure")
    backwards = half_dead.compare(living, summary=True).set_index("measure")
    columns = ["value", "other", "n_neurons"]
    assert forwards.loc[score, columns].tolist() == pytest.approx([before.mean(), after.mean(), 16])
    assert backwards.loc[score, columns].tolist() == pytest.approx(
        [after.mean(), before.mean(), 16]
    )
    assert forwards.loc["rare", ["change", "n_neurons"]].tolist() == [0.5, 32]


def test_a_layer_without_a_score_has_no_mean(living, all_dead):
    summary = all_dead.summary().iloc[0]
    assert np.isnan(summary["dpmi"])
    assert summary["clearly_several"] == 0
    change = living.compare(all_dead, summary=True).set_index("measure").loc["polysemanticity"]
    assert change["n_neurons"] == 0
    assert change[["value", "other", "change", "low", "high"]].isna().all()
    assert not living.compare(all_dead)["beyond_noise"].any()


def test_a_verdict_without_a_confidence_is_never_the_clearest(living):
    living.scores["verdict"] = 3 * ["several"] + 29 * ["one"]
    living.scores["confidence"] = [np.nan, 0.4, 0.9] + 29 * [1.0]
    assert evidence_of(living).clearest().tolist() == [2, 1, 0]


def test_layers_are_compared_with_intervals(tiny_profile, make_gpt2, tokenizer, texts):
    other = profile(make_gpt2(1), texts, tokenizer=tokenizer, max_observations=5000)
    table = tiny_profile.compare(other, summary=True).set_index(["measure", "layer"])
    expected = (other.summary()["several"] - tiny_profile.summary()["several"]).tolist()
    assert table.loc["several", "change"].tolist() == pytest.approx(expected)
    changes = (other.scores["dpmi"] - tiny_profile.scores["dpmi"])[:64]
    assert table.loc[("dpmi", 0), "high"] > changes.mean() + 1.96 * changes.sem()
    assert not tiny_profile.compare(tiny_profile, summary=True)[["low", "high"]].any(axis=None)
