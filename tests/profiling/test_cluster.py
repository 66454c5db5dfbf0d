"""Dask, on worker processes that these tests start on the loopback interface."""

import os
import signal

import joblib
import numpy as np
import pytest
from distributed import Client, LocalCluster

from skdpmi import ContextScorer, DPMIScorer, load_profile, profile
from skdpmi.cli import main
from skdpmi.datasets import make_planted_neurons


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with LocalCluster(n_workers=2, processes=True, **options) as cluster, Client(cluster) as client:
        yield client


def assert_alike(found, expected):
    assert abs(found.scores["dpmi"] - expected.scores["dpmi"]).mean() < 0.005
    assert abs(found.scores["context"] - expected.scores["context"]).mean() < 0.005
    assert np.array_equal(found._sketch.counts(), expected._sketch.counts())
    assert found.compare(expected)["shared_strongest"].mean() > 0.99


def test_scorers_under_the_dask_back_end(client):
    X, _ = make_planted_neurons(40, random_state=0)
    for scorer in (DPMIScorer(n_jobs=2).fit(X), ContextScorer(n_jobs=2).fit(X)):
        before = len(client.cluster.scheduler.transition_log)
        with joblib.parallel_config(backend="dask"):
            scores = scorer.score_samples(X)
        assert len(client.cluster.scheduler.transition_log) > before
        assert scores == pytest.approx(scorer.score_samples(X), abs=1e-6)


def test_the_scheduler_flag(client, tiny_profile, gpt2_folder, texts, tmp_path):
    (tmp_path / "corpus.txt").write_text("\n".join(texts), encoding="utf-8")
    flags = [
        "--text",
        tmp_path / "corpus.txt",
        "--max-observations",
        5000,
        "--halves",
        "--out",
        tmp_path / "out",
    ]
    assert (
        main(["profile", gpt2_folder, "--scheduler", client.scheduler.address, *map(str, flags)])
        == 0
    )
    assert_alike(load_profile(tmp_path / "out"), tiny_profile)


def test_a_worker_killed_midway(client, gpt2_folder, texts, tmp_path):
    caller, calls = os.getpid(), tmp_path / "calls"

    def die_once(activations):
        if os.getpid() != caller:
            with calls.open("a") as file:
                print(os.getpid(), file=file)
            if len(calls.read_text().split()) >= 3 and not (tmp_path / "killed").exists():
                (tmp_path / "killed").touch()
                os.kill(os.getpid(), signal.SIGKILL)
        return activations

    options = {"layers": [1], "encode": die_once, "max_observations": None}
    found = profile(gpt2_folder, texts, client=client, **options)
    assert (tmp_path / "killed").exists()
    assert len(set(calls.read_text().split())) >= 2
    assert_alike(found, profile(gpt2_folder, texts, **options))
