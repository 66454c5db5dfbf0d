"""The verdict agrees with model-labelled readings that it was never fitted to.

They are of 80 random neurons of DistilGPT2, on the paragraphs of Python's language reference.
"""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import spearmanr
from sklearn.metrics import cohen_kappa_score

from benchmarks.stand_in_texts import python_reference
from benchmarks.validity.units import read_units
from skdpmi import profile

UNITS = read_units(Path(__file__).parent / "readings")


def share_apart(reading):
    """Return the share of pairs among the 20 examples that a reading keeps apart."""
    sizes = np.array([len(concept["examples"]) for concept in reading["concepts"]])
    return 1 - (sizes * (sizes - 1)).sum() / (20 * 19)


@pytest.fixture(scope="module")
def scores():
    names = [f"{unit['layer']}:{unit['neuron']}" for unit in UNITS]
    result = profile(UNITS[0]["model"], python_reference(), neurons=names, measurements="concepts")
    labels = [f"transformer.h.{unit['layer']}.mlp.c_fc:{unit['neuron']}" for unit in UNITS]
    return result.scores.loc[labels]


def test_the_verdicts_agree_far_beyond_chance(scores):
    ours = scores["verdict"].replace({"diffuse": "none", "rare": "none"})
    read = pd.DataFrame([reading["verdict"] for reading in unit["readings"]] for unit in UNITS)
    assert np.mean([cohen_kappa_score(ours, read[column]) for column in read]) > 0.3

    agrees = read.eq(ours.to_numpy(), axis=0).mean(axis=1).to_numpy()
    has_verdict = scores["confidence"].notna().to_numpy()
    assert scores["confidence"].mean() == pytest.approx(agrees[has_verdict].mean(), abs=0.15)


def test_the_score_follows_the_share_of_pairs_that_are_read_as_apart(scores):
    apart = [np.mean([share_apart(reading) for reading in unit["readings"]]) for unit in UNITS]
    assert spearmanr(scores["polysemanticity"], apart, nan_policy="omit").statistic > 0.6
