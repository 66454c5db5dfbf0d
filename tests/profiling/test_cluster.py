"""Dask, on worker processes that these tests start on the loopback interface."""

import os
import shutil
import signal
import warnings

import cloudpickle
import joblib
import numpy as np
import pytest
import recipes
import toy_measurement
from distributed import Client, LocalCluster
from PIL import Image

from skdpmi import ContextScorer, DPMIScorer, load_profile, profile
from skdpmi.cli import main
from skdpmi.datasets import make_planted_neurons
from skdpmi.profiling._run import _cluster, _job
from skdpmi.results._profile import evidence_of


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with LocalCluster(n_workers=2, processes=True, **options) as cluster, Client(cluster) as client:
        yield client


def assert_alike(found, expected):
    """Assert that two profiles differ only as the order of merging their sketches can make them."""
    assert abs(found.scores["dpmi"] - expected.scores["dpmi"]).mean() < 0.005
    assert (found.scores["verdict"] == expected.scores["verdict"]).mean() > 0.98
    counts = evidence_of(found).mixtures.sketch.counts()
    assert np.array_equal(counts, evidence_of(expected).mixtures.sketch.counts())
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
    command = ["profile", gpt2_folder, "--scheduler", client.scheduler.address]
    command += ["--text", str(tmp_path / "corpus.txt"), "--out", str(tmp_path / "out")]
    command += ["--max-observations", "5000", "--halves"]
    assert main(command) == 0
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


def test_a_new_measurement_gives_the_same_result_on_workers(client):
    with toy_measurement.added():
        found = profile(**recipes.long_run(), client=client).scores["firing_rate"]
        assert found.equals(profile(**recipes.long_run()).scores["firing_rate"])


def test_a_pass_that_is_copied_from_a_busy_worker_has_none_of_its_hooks(monkeypatch):
    copies = []

    def run_on_a_copy(_, model_pass, identity, steps):
        busy = _cluster._Assignment(model_pass, identity)
        busy.check()
        shard = _cluster._Shard(model_pass, steps)

        def copy_once(*_):
            if not copies:
                copies.append(cloudpickle.dumps(busy))

        with busy.model_pass.reader.runner.model[0].register_forward_pre_hook(copy_once):
            _cluster._run_shard(busy, shard)
        yield _cluster._run_shard(cloudpickle.loads(copies[0]), shard)

    expected = profile(**recipes.long_run())
    monkeypatch.setattr(_job, "shard_tallies", run_on_a_copy)
    assert_alike(profile(**recipes.long_run(), client=object()), expected)


def test_a_worker_with_other_weights_is_refused(client, gpt2_folder, make_gpt2, texts, tmp_path):
    folder = shutil.copytree(gpt2_folder, tmp_path / "model")
    make_gpt2(seed=1).save_pretrained(tmp_path / "later")

    def corpus():  # it is read after the model is loaded, and before the pass
        yield from texts[:20]
        shutil.move(tmp_path / "later/model.safetensors", folder / "model.safetensors")

    with pytest.raises(ValueError, match=r"worker differs.*weights"):
        profile(folder, corpus(), client=client)


def test_a_worker_with_another_encoder_is_refused(client):
    caller = os.getpid()

    def encode(activations):
        return activations * (1 if os.getpid() == caller else 2)

    with pytest.raises(ValueError, match=r"worker differs.*encode"):
        profile(**recipes.long_run(), encode=encode, client=client)


def test_a_worker_with_other_images_is_refused(client, resnet_folder, tmp_path, monkeypatch):
    for colour in ("red", "blue"):
        (tmp_path / colour).mkdir()
        Image.new("RGB", (40, 40), colour).save(tmp_path / colour / "a.png")
    before = client.run(os.getcwd)
    client.run(os.chdir, tmp_path / "blue")
    monkeypatch.chdir(tmp_path / "red")
    with pytest.raises(ValueError, match="other images"):
        profile(resnet_folder, ["a.png"], client=client)
    client.run(os.chdir, next(iter(before.values())))


def test_a_cluster_without_workers_is_reported_and_waited_for(monkeypatch):
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    monkeypatch.setattr(_cluster, "SECONDS_WITHOUT_WORKERS", 0.5)
    with LocalCluster(n_workers=0, **options) as cluster, Client(cluster) as client:
        told = []

        def start_a_worker(message, *_):
            if "no workers" in str(message):
                told.append(message)
                cluster.scale(1)

        with warnings.catch_warnings(action="always"):
            warnings.showwarning = start_a_worker
            result = profile(**recipes.long_run(), client=client)
    assert told
    assert result.manifest["n_observations"] == 9000
