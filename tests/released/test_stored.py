"""What earlier releases stored still opens, and what they promised has not moved."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import recipes

from skdpmi import NeuronSplitter, Profile, load_profile, profile
from skdpmi.effects import promoted_tokens
from skdpmi.report import write_report
from skdpmi.results._migration import migrated

VERSIONS = sorted(Path(__file__).parent.glob("version-*"))
FORMAT_1, FORMAT_2, FORMAT_3 = VERSIONS[:3]
PROFILES = sorted(path.parent for path in Path(__file__).parent.glob("version-*/*/manifest.json"))
EARLIER_CHECKPOINTS = sorted(Path(__file__).parent.glob("version-*/unfinished"))
# Earlier releases gave a rare neuron 0 in these, where it now has no score.
UNKNOWN_IF_RARE = ["polysemanticity", "polysemanticity_error", "confidence", "random_quantile"]
# These follow from the activations alone. The verdicts also depend on a fit, which may be renewed.
STEADY_COLUMNS = ["layer", "dpmi", "n_components", "separation", "dpmi_half_a", "dpmi_half_b"]

each_version = pytest.mark.parametrize("version", VERSIONS, ids=lambda path: path.name)
each_with_concepts = pytest.mark.parametrize("version", VERSIONS[1:], ids=lambda path: path.name)
each_run = pytest.mark.parametrize("name", recipes.RUNS)
each_profile = pytest.mark.parametrize(
    "folder", PROFILES, ids=lambda path: f"{path.parent.name}/{path.name}"
)


def read_csv(path):
    return pd.read_csv(path, index_col=0, keep_default_na=False)


def assert_holds(table, expected, **tolerance):
    pd.testing.assert_frame_equal(
        table[expected.columns], expected, check_dtype=False, check_index_type=False, **tolerance
    )


def expected_scores(folder):
    """Return a folder's own export, without the scores of its rare neurons."""
    scores = pd.read_csv(folder / "scores.csv", index_col=0, dtype={"flags": str})
    scores = scores.fillna({"flags": ""})
    if "verdict" in scores:
        scores.loc[scores["verdict"] == "rare", scores.columns.intersection(UNKNOWN_IF_RARE)] = None
    return scores


def stored_names(folder):
    """Return the name of each array, and of each column of each table, in a profile's folder."""
    (data,) = folder.glob("data-*")
    with np.load(data / "arrays.npz") as arrays:
        names = {name.partition(".")[0] for name in arrays}
    for path in data.glob("*.parquet"):
        names |= {f"{path.stem}/{column}" for column in pd.read_parquet(path)}
    return names


def files_in(folder):
    return {path: path.read_bytes() for path in folder.iterdir() if path.name != ".skdpmi.lock"}


@each_profile
def test_a_stored_profile_is_opened_reported_searched_and_saved_twice_over(folder, tmp_path):
    expected = expected_scores(folder)
    original = load_profile(folder)
    original.save(tmp_path / "once")
    load_profile(tmp_path / "once").save(tmp_path / "twice")
    again = load_profile(tmp_path / "twice")

    assert stored_names(folder) <= stored_names(tmp_path / "twice")
    assert again.manifest == original.manifest
    assert_holds(again.rescore(n_jobs=1).scores, expected, atol=0.02)
    for loaded in (original, again):
        assert_holds(loaded.scores, expected)
        assert loaded.components.index.unique().equals(loaded.scores.index)
        assert loaded.summary()["n_neurons"].sum() == len(expected)
        assert write_report(loaded, tmp_path / "report.html").stat().st_size > 10_000
        if "verdict" in expected:
            assert loaded.concepts()["peak"].sum() == expected["n_concepts"].sum()
        if "verdict" in expected and folder.name == "text":
            best = loaded.find("soup").iloc[0]
            number = best["part"].rpartition("/")[2]
            examples = loaded.examples(best["neuron"]).query(f"concept == {number}")
            assert "soup" in examples["token"].tolist()


@each_version
@each_run
def test_stored_examples_are_unchanged(version, name, tmp_path):
    load_profile(version / name).save(tmp_path)
    for loaded in (load_profile(version / name), load_profile(tmp_path)):
        examples = loaded.examples(loaded.scores.index[1])
        assert_holds(examples, read_csv(version / f"{name}-examples.csv"))


@each_version
@each_run
def test_a_released_run_gives_the_same_levels(version, name):
    run = recipes.RUNS[name]()
    if version == FORMAT_1 and name == "text":
        run["sampling"] = "uniform"
    stored = load_profile(version / name)
    fresh = profile(**run)
    assert fresh.manifest["observed"] == stored.manifest["observed"]
    assert_holds(fresh.scores, stored.scores.filter(STEADY_COLUMNS), atol=1e-3)
    assert_holds(fresh.components, stored.components, atol=1e-3)


@each_version
def test_scorers_give_their_golden_scores(version):
    golden = json.loads((version / "scores.json").read_text())
    golden.pop("ConceptScorer", None)  # its scores move with its fit
    for name, scores in golden.items():
        assert recipes.golden_scores(name) == pytest.approx(scores, abs=1e-4), name


def test_concept_scores_stay_near_their_golden_ones_and_in_their_order():
    golden = json.loads((FORMAT_3 / "scores.json").read_text())["ConceptScorer"]
    scores = recipes.golden_scores("ConceptScorer")
    assert scores == pytest.approx(golden, abs=0.15)
    assert np.argsort(scores).tolist() == np.argsort(golden).tolist()


@each_version
def test_a_stored_profile_can_be_replaced(version, tmp_path):
    folder = shutil.copytree(version / "text", tmp_path / "text")
    profile(**recipes.latent_run(), out=folder, overwrite=True)
    assert load_profile(folder).manifest["encoded"]
    assert len(list(folder.glob("data-*"))) == 1


@each_with_concepts
def test_a_stored_splitter_gives_the_same_parts_also_when_saved_twice_over(version, tmp_path):
    inputs = recipes.splitter_inputs()[: recipes.N_SPLIT]
    path = version / "splitter.npz"
    for copy in ("once.npz", "twice.npz", "unread.npz"):
        splitter = NeuronSplitter.load(path)
        parts = splitter.transform(inputs)
        assert np.array_equal(parts, np.load(version / "parts.npy"))
        path = tmp_path / copy
        splitter.save(path)
    assert parts[:, :2].any(axis=0).all()


@each_with_concepts
def test_a_stored_profile_keeps_its_concepts(version):
    loaded = load_profile(version / "text")
    assert len(loaded.splitter().parts_) == len(loaded.concepts()) + len(loaded.scores)
    assert len(promoted_tokens(loaded, "1:0")) == 10


@pytest.mark.parametrize("version", [FORMAT_2, FORMAT_3], ids=lambda path: path.name)
def test_a_profile_from_before_the_range_has_its_peaks_concepts_and_no_more(version, tmp_path):
    load_profile(version / "text").save(tmp_path)
    stored = pd.read_parquet(next(version.glob("text/data-*/concepts.parquet")))
    for loaded in (load_profile(version / "text"), load_profile(tmp_path)):
        concepts = loaded.concepts().set_index("neuron")
        assert_holds(concepts, stored.drop(columns="floor"), check_names=False)
        assert concepts["peak"].all()
        assert concepts[["range_share", "precision"]].isna().all(axis=None)
        assert loaded.summary()[["explained", "spread"]].isna().all(axis=None)
        assert sum("only each neuron's peak" in note for note in loaded.notes) == 1

        best = loaded.find("soup").iloc[0]
        examples = loaded.examples(best["neuron"]).query(
            f"concept == {best['part'].rpartition('/')[2]}"
        )
        assert best["match"] == pytest.approx((examples["token"] == "soup").mean(), abs=1e-6)
        assert len(loaded.find(like=best["part"])) > 0


def test_a_column_that_the_user_called_spread_survives_the_new_one():
    stored = load_profile(FORMAT_3 / "text")._contents
    arrays = {name: array for name, array in stored.arrays.items() if "range_" not in name}
    scores = stored.scores.drop(columns="explained").assign(spread="wide")
    earlier = replace(
        stored,
        manifest=stored.manifest | {"added_columns": ["spread"]},
        tables=stored.tables | {"scores": scores},
        arrays=arrays,
    )
    loaded = Profile(migrated(earlier))
    assert (loaded.scores["spread_added"] == "wide").all()
    assert loaded.summary()["spread"].isna().all()


@pytest.mark.parametrize("version", VERSIONS[1:4], ids=lambda path: path.name)
def test_a_profile_from_before_the_controls_is_set_against_random_directions_alone(version):
    summary = load_profile(version / "text").summary()
    assert summary["sentence"].str.contains("random directions").all()
    assert not summary["sentence"].str.contains("nan|explain|method's errors").any()
    assert summary.filter(regex="spliced|corrected|weighted").empty


def test_a_checkpoint_of_this_format_is_resumed(tmp_path):
    folder = shutil.copytree(Path(__file__).parent / "unfinished", tmp_path / "unfinished")
    resumed = profile(**recipes.long_run(), out=folder)
    assert_holds(resumed.scores, profile(**recipes.long_run()).scores, atol=0.02)


@pytest.mark.parametrize("earlier", EARLIER_CHECKPOINTS, ids=lambda path: path.parent.name)
def test_an_earlier_checkpoint_is_refused_and_left_intact(earlier, tmp_path):
    folder = shutil.copytree(earlier, tmp_path / "unfinished")
    before = files_in(folder)
    with pytest.raises((FileExistsError, ValueError), match="overwrite"):
        profile(**recipes.long_run(), out=folder)
    assert files_in(folder) == before


def test_verdicts_from_thresholds_have_no_confidence_and_are_not_set_against_others(tmp_path):
    old = load_profile(FORMAT_2 / "text")
    old.save(tmp_path)
    again = load_profile(tmp_path)
    assert old.compare(again)["polysemanticity_change"].abs().max() == 0
    assert sum("thresholds" in note for note in again.notes) == 1
    assert again.scores["confidence"].isna().all()
    assert again.summary().filter(like="clearly_several").isna().all(axis=None)
    neuron = old.scores["n_concepts"].idxmax()
    concept = again.concepts(neuron).iloc[0]
    assert concept["description"].startswith(repr(concept["tokens"][0]))
    with pytest.raises(ValueError, match="different methods"):
        again.compare(load_profile(FORMAT_3 / "text"))


def test_an_earlier_profile_says_what_its_release_got_wrong():
    contents = load_profile(FORMAT_3 / "text")._contents
    note, _ = contents.manifest.pop("notes")  # the second is on the range
    assert "so small a sample" in note
    contents.manifest["n_observations"] = 128_000
    assert "notes" not in migrated(contents).manifest
    contents.manifest["sites"][0]["path"] = "model.layers.0.mlp.gate_proj"
    (note,) = migrated(contents).manifest["notes"]
    assert "only each neuron's gate" in note


def restamped(folder, copy, change):
    """Return the profile in a copy of a folder in format 1, which has no checksum to break."""
    shutil.copytree(folder, copy)
    manifest = json.loads((copy / "manifest.json").read_text())
    change(manifest)
    (copy / "manifest.json").write_text(json.dumps(manifest))
    return load_profile(copy)


def test_a_folder_is_read_by_what_it_holds_and_not_by_its_version(tmp_path):
    loaded = restamped(
        FORMAT_1 / "text", tmp_path / "text", lambda manifest: manifest.update(format_version=3)
    )
    assert loaded.manifest == load_profile(FORMAT_1 / "text").manifest


@pytest.mark.parametrize(
    ("recorded", "expected"), [("TokenizersBackend", None), ("gpt2", "gpt2"), (None, None)]
)
def test_a_tokenizers_class_is_not_taken_for_its_name(recorded, expected, tmp_path):
    def record(manifest):
        manifest["extractor"]["tokenizer"] = recorded

    assert restamped(FORMAT_1 / "text", tmp_path / "text", record).manifest["tokenizer"] == expected
