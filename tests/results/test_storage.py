import errno
import json
import shutil
import tempfile
from dataclasses import replace
from types import SimpleNamespace
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pytest
import recipes
import torch

from skdpmi import load_profile, profile
from skdpmi.results import Profile, write_contents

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
    exported = pd.read_csv(saved / "scores.csv", index_col="neuron", dtype={"flags": str})
    exported = exported.fillna({"flags": ""})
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


def test_too_little_space_is_refused_before_the_pass(tmp_path, monkeypatch):
    model = torch.nn.Sequential(torch.nn.Identity())
    batch_sizes = []
    model.register_forward_pre_hook(lambda _, inputs: batch_sizes.append(len(inputs[0])))
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=10))
    with pytest.raises(OSError, match="No space left"):
        profile(model, A, site="0", out=tmp_path)
    assert sum(batch_sizes) < len(A) / 10  # only the few that find the model's sites


def test_a_disk_that_fills_during_the_run_loses_nothing(tmp_path, monkeypatch):
    def archive(file, *args, **options):
        return (fill_the_disk if "/target/" in file.name else ZipFile)(file, *args, **options)

    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr("skdpmi._utils._files.ZipFile", archive)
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
    [
        ({"format_version": 99}, "version 99.*Upgrade"),
        ({"data": ".."}, "no data folder"),
        ({"files": {"../a": 1}}, "outside its data folder"),
    ],
)
def test_a_manifest_that_cannot_be_followed(saved, change, message):
    path = saved / "manifest.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(ValueError, match=message):
        load_profile(saved)


def test_pickles_are_not_read(tiny_profile, tmp_path):
    contents = tiny_profile._contents
    write_contents(replace(contents, arrays={"sketch_points": np.array([{}])}), tmp_path)
    with pytest.raises(ValueError, match="allow_pickle=False"):
        load_profile(tmp_path)


@pytest.mark.parametrize(
    "name", ["manifest.json", "arrays.npz", "scores.parquet", "sources.parquet"]
)
def test_a_flipped_byte_is_an_error_that_names_the_file(saved, name):
    (path,) = saved.rglob(name)
    whole = path.read_bytes()
    for at in np.linspace(0, len(whole) - 2, 25).astype(int).tolist():
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 0x10]) + whole[at + 1 :])
        with pytest.raises(ValueError, match=name):
            load_profile(saved)


def test_what_this_release_does_not_know_is_kept(tiny_profile, tmp_path):
    contents, table = tiny_profile._contents, pd.DataFrame({"a": [1, 2]})
    newer = replace(
        contents, tables=contents.tables | {"later": table}, other_files={"later.bin": b"\0\1"}
    )
    Profile(newer).save(tmp_path / "a")
    load_profile(tmp_path / "a").rescore(alpha=1).save(tmp_path / "b")
    assert pd.read_parquet(*tmp_path.glob("b/*/later.parquet")).equals(table)
    assert next(tmp_path.glob("b/*/later.bin")).read_bytes() == b"\0\1"


def test_a_users_files_survive_a_run_and_its_replacement(tmp_path):
    profile(**recipes.latent_run(), out=tmp_path)
    (data,) = tmp_path.glob("data-*")
    users_files = [
        tmp_path / "data-202601151030/scores.parquet",
        data / "notes.txt",
        tmp_path / ".a.partial",
    ]
    for path in users_files:
        path.parent.mkdir(exist_ok=True)
        path.write_text("mine")
    profile(**recipes.latent_run(), out=tmp_path, overwrite=True)
    assert [path.read_text() for path in users_files] == ["mine"] * 3
    assert list(data.iterdir()) == [data / "notes.txt"]


@pytest.mark.parametrize("name", ["manifest.json", "scores.csv", "report.html", "checkpoint.npz"])
@pytest.mark.parametrize("overwrite", [False, True])
def test_a_users_file_with_one_of_our_names_is_refused(saved, name, overwrite):
    (saved / name).write_text("mine")
    before = files(saved)
    with pytest.raises(FileExistsError, match=f"{name} was not written by" if overwrite else None):
        profile(**recipes.latent_run(), out=saved, overwrite=overwrite)
    assert files(saved) == before


def test_a_killed_save_is_cleared_away_by_the_next(tiny_profile, tmp_path, monkeypatch):
    def kill(*_, **__):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):  # noqa: PT012
        patch.setattr(pd.DataFrame, "to_parquet", kill)
        tiny_profile.save(tmp_path)
    (abandoned,) = tmp_path.glob("data-*")
    tiny_profile.save(tmp_path)
    assert not abandoned.exists()


def test_a_folder_has_one_writer(tiny_profile, tmp_path):
    run, refusals = recipes.long_run(), []

    def intrude(*_):
        if (tmp_path / "checkpoint.npz").exists() and not refusals:
            with pytest.raises(OSError, match="Another run is writing") as refusal:
                tiny_profile.save(tmp_path, overwrite=True)
            refusals.append(refusal)

    run["model"].register_forward_pre_hook(intrude)
    profile(**run, out=tmp_path, checkpoint_seconds=0)
    assert refusals
    assert load_profile(tmp_path).manifest["n_observations"] == 9000


def test_arrays_are_stored_as_the_manual_says(tiny_profile, saved):
    arrays = tiny_profile._contents.arrays
    with np.load(*saved.rglob("arrays.npz")) as stored:
        planes = stored["sketch_points.float32"].astype(np.uint32)
    bits = sum(plane << 8 * number for number, plane in enumerate(planes))
    assert np.array_equal(bits.view(np.float32), arrays["sketch_points"])
    assert (arrays["sketch_weights"].sum(axis=1) == tiny_profile.manifest["n_observations"]).all()
