"""What the benchmarks' scripts share. CI runs each one in its quick form."""

import importlib
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

FOLDER = Path(__file__).parents[1] / "benchmarks"


@pytest.fixture
def common(monkeypatch, tmp_path):
    monkeypatch.setattr(sys, "argv", ["benchmark", "--quick"])
    module = importlib.import_module("benchmarks.common")
    monkeypatch.setattr(module, "HERE", tmp_path)
    return module


def test_importing_a_benchmark_does_not_run_it(common, monkeypatch):
    monkeypatch.setattr(common.Benchmark, "__init__", lambda *_, **__: pytest.fail("it ran"))
    names = [f"benchmarks.{path.parent.name}.{path.stem}" for path in FOLDER.glob("[a-z]*/*.py")]
    modules = list(map(importlib.import_module, names))
    assert sum(hasattr(module, "main") for module in modules) > 10


def test_checkpoints_follow_the_code(common, monkeypatch, tmp_path):
    assert Path(importlib.import_module("skdpmi._utils._files").__file__) in common.source_files()
    source = tmp_path / "code.py"
    monkeypatch.setattr(common, "source_files", lambda: [source])
    results = []
    for number, code in enumerate(["old", "old", "new"]):
        source.write_text(code)
        results.append(common.Benchmark("a", "").step("step", int, number))
    assert results == [0, 0, 2]


def test_a_rare_neuron_is_left_out_for_every_scorer():
    label_tests = importlib.import_module("benchmarks.validity.label_tests")
    # The peer is right about all neurons but the last, which is rare.
    scores = pd.DataFrame({"polysemanticity": [4, 3, 2, 1, np.nan], "peer": [1, 2, 3, 4, 0]})
    rhos = label_tests.rho_by_scorer(scores, truth=np.arange(5))
    assert rhos.to_dict() == pytest.approx({"polysemanticity": -1, "peer": 1})
    again = pd.DataFrame({"polysemanticity": [np.nan, 3, 2, 1, 9], "peer": [9, 2, 3, 4, 9]})
    assert label_tests.stability_by_scorer(scores, again).tolist() == pytest.approx([1, 1])


def test_a_neuron_that_turns_rare_does_not_move_a_layers_mean():
    stability = importlib.import_module("benchmarks.validity.stability")
    profiles = []
    for values in ([0.1, 0.3, 0.9], [0.1, 0.3, np.nan]):
        scores = pd.DataFrame({"layer": 0, "polysemanticity": values})
        profiles.append(stability.Measured(pd.DataFrame(index=[0]), scores))
    means = [table["polysemanticity"][0] for table in stability.with_mean_scores(profiles)]
    assert means == pytest.approx([0.2, 0.2])


@pytest.mark.parametrize("width", [64, 3072])
def test_a_layers_random_neurons_do_not_depend_on_those_that_were_read(width):
    units = importlib.import_module("benchmarks.validity.units")
    alone = units.kept_neurons(3, width, [])
    read = [alone[0], alone[0], width - 1]
    with_read = units.kept_neurons(3, width, read)
    assert with_read[: units.N_DRAWN].tolist() == alone.tolist()
    assert sorted(with_read) == sorted({*alone, *read})
