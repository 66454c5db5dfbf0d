import errno
import json
import multiprocessing
import shutil
import tempfile
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import torch

from skdpmi import load_profile, profile
from skdpmi.profiling._job import Job

IDENTITY = torch.nn.Sequential(torch.nn.Identity())
A = np.random.default_rng(0).lognormal(size=(9000, 6)).astype(np.float32)


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def fill_the_disk(*_, **__):
    raise OSError(errno.ENOSPC, "No space left on device")


@pytest.fixture
def saved(tiny_profile, tmp_path):
    tiny_profile.save(tmp_path / "saved")
    return tmp_path / "saved"


@pytest.fixture
def steps_run(monkeypatch):
    """The numbers of the steps that run. ``stop_at`` interrupts one."""
    record, advance = SimpleNamespace(numbers=[], stop_at=None), Job._advance

    def recorded(self, summary, step, pool):
        if step[0] == record.stop_at:
            record.stop_at = None
            raise KeyboardInterrupt
        record.numbers.append(step[0])
        return advance(self, summary, step, pool)

    monkeypatch.setattr(Job, "_advance", recorded)
    return record


def test_a_saved_profile_comes_back_whole(tiny_profile, saved, gpt2_folder):
    loaded = load_profile(saved)
    assert loaded.manifest == tiny_profile.manifest
    assert (
        loaded.manifest["model"],
        loaded.manifest["site"],
        loaded.manifest["n_observations"],
    ) == (gpt2_folder, "mlp_pre", 5000)
    for view in (
        lambda p: p.scores,
        lambda p: p.components,
        lambda p: p.examples("2:5"),
        lambda p: p.rescore(alpha=1).scores,
    ):
        pd.testing.assert_frame_equal(view(loaded), view(tiny_profile))
    exported = pd.read_csv(saved / "scores.csv", index_col="neuron", keep_default_na=False)
    pd.testing.assert_frame_equal(exported, loaded.scores)


def test_a_result_is_replaced_only_on_request(tiny_profile, saved):
    before = files(saved)
    for call in (
        lambda: tiny_profile.save(saved),
        lambda: profile(IDENTITY, A, site="0", out=saved),
    ):
        with pytest.raises(FileExistsError, match="overwrite"):
            call()
    assert files(saved) == before
    (saved / "notes.txt").write_text("mine")
    tiny_profile.rescore(alpha=1).save(saved, overwrite=True)
    assert load_profile(saved).manifest["scorer"]["alpha"] == 1
    assert len(files(saved)) == len(before) + 1


@pytest.mark.parametrize("failing", ["to_parquet", "to_csv"])
def test_a_full_disk_leaves_the_earlier_result(tiny_profile, saved, monkeypatch, failing):
    before = files(saved)
    monkeypatch.setattr(pd.DataFrame, failing, fill_the_disk)
    with pytest.raises(OSError, match="No space left"):
        tiny_profile.rescore(alpha=1).save(saved, overwrite=True)
    assert files(saved) == before


def test_too_little_space_is_refused_before_the_pass(tmp_path, monkeypatch, steps_run):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=10))
    with pytest.raises(OSError, match="No space left"):
        profile(IDENTITY, A, site="0", out=tmp_path)
    assert not steps_run.numbers


def test_a_disk_that_fills_during_the_run_loses_nothing(tmp_path, monkeypatch):
    savez = np.savez
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr(
        np,
        "savez",
        lambda file, **arrays: (fill_the_disk if "/target/" in file.name else savez)(
            file, **arrays
        ),
    )
    with (
        pytest.warns(UserWarning, match="No checkpoint"),
        pytest.raises(OSError, match=r"No space left.*saved in") as caught,
    ):
        profile(IDENTITY, A, site="0", out=tmp_path / "target", checkpoint_seconds=0)
    (rescued,) = tmp_path.glob("skdpmi-*")
    pd.testing.assert_frame_equal(load_profile(rescued).scores, caught.value.profile.scores)


@pytest.mark.parametrize("name", ["manifest.json", "arrays.npz", "scores.parquet"])
def test_a_truncated_file_is_named(saved, name):
    (path,) = saved.rglob(name)
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(ValueError, match=f"{name} is truncated"):
        load_profile(saved)


@pytest.mark.parametrize(
    ("change", "message"),
    [({"format_version": 2}, "version 2.*Upgrade"), ({"data": ".."}, "no data folder")],
)
def test_a_manifest_that_cannot_be_followed(saved, change, message):
    path = saved / "manifest.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(ValueError, match=message):
        load_profile(saved)


def test_pickles_are_not_read(saved):
    (path,) = saved.rglob("arrays.npz")
    np.savez(path, sketch_points=np.array([{}]))
    manifest = json.loads((saved / "manifest.json").read_text())
    manifest["files"]["arrays.npz"] = path.stat().st_size
    (saved / "manifest.json").write_text(json.dumps(manifest))
    with pytest.raises(ValueError, match="allow_pickle=False"):
        load_profile(saved)


def interrupt(folder, steps_run):
    steps_run.stop_at = 3
    with pytest.raises(KeyboardInterrupt):
        profile(IDENTITY, A, site="0", out=folder, halves=True)


def test_an_interrupted_run_resumes(tmp_path, steps_run):
    interrupt(tmp_path, steps_run)
    with pytest.raises(ValueError, match="unfinished run"):
        load_profile(tmp_path)
    with pytest.raises(FileExistsError, match="unfinished run with another"):
        profile(IDENTITY, A + 1, site="0", out=tmp_path, halves=True)
    resumed = profile(IDENTITY, A, site="0", out=tmp_path, halves=True)
    assert steps_run.numbers == [0, 1, 2, 3, 4]
    assert not (tmp_path / "checkpoint.npz").exists()
    pd.testing.assert_frame_equal(
        resumed.scores, profile(IDENTITY, A, site="0", halves=True).scores
    )


def test_a_damaged_checkpoint_starts_again(tmp_path, steps_run):
    interrupt(tmp_path, steps_run)
    (tmp_path / "checkpoint.npz").write_bytes((tmp_path / "checkpoint.npz").read_bytes()[:999])
    with pytest.warns(UserWarning, match="truncated or damaged"):
        profile(IDENTITY, A, site="0", out=tmp_path, halves=True)
    assert steps_run.numbers == [0, 1, 2, 0, 1, 2, 3, 4]


KILLED = """
import os, signal, numpy, torch, skdpmi
model, calls = torch.nn.Sequential(torch.nn.Identity()), iter(range(999))
def die(*_):
    if next(calls) == 150:
        os.kill(os.getpid(), signal.SIGKILL)
model.register_forward_pre_hook(die)
skdpmi.profile(model, numpy.load(folder / "A.npy"), site="0", out=folder, checkpoint_seconds=0)
"""


def test_a_killed_run_resumes_from_its_last_checkpoint(tmp_path, steps_run):
    np.save(tmp_path / "A.npy", A)
    process = multiprocessing.get_context("spawn").Process(
        target=exec, args=(KILLED, {"folder": tmp_path})
    )
    process.start()
    process.join()
    assert process.exitcode == -9
    resumed = profile(IDENTITY, A, site="0", out=tmp_path)
    assert steps_run.numbers == [2, 3, 4]
    pd.testing.assert_frame_equal(resumed.scores, profile(IDENTITY, A, site="0").scores)
