"""What the benchmarks' scripts share. CI runs each one in its quick form."""

import importlib
import sys
from pathlib import Path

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
