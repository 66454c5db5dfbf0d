"""Nothing that a user made is lost: an edit is kept or refused, and a save renews the pages."""

import os

import numpy as np
import pandas as pd
import pytest
import recipes

from skdpmi import CPEScorer, load_profile, profile
from skdpmi.report import show_neuron, write_report
from skdpmi.results import is_saved_in, neuron_page_name


def saved_and_loaded(result, folder):
    result.save(folder, overwrite=True)
    return load_profile(folder)


def test_corrected_verdicts_are_saved_shown_and_used(living, living_folder, tmp_path):
    living.scores["verdict"] = 8 * ["several"] + 23 * ["one"] + ["rare"]
    living.scores.loc["1:0", "polysemanticity"] = 0.125
    loaded = saved_and_loaded(living, tmp_path)
    pd.testing.assert_frame_equal(loaded.scores, living.scores)
    assert pd.read_csv(tmp_path / "scores.csv")["verdict"].tolist() == list(
        living.scores["verdict"]
    )
    for result in (living, loaded, loaded.rescore(n_jobs=1)):
        assert result.summary()[["several", "rare"]].iloc[0].tolist() == [8 / 32, 1 / 32]
        assert "'polysemanticity' was edited for 1 of 32" in " ".join(result.notes)
        assert "rare" in str(show_neuron(result, "1:31"))
        changes = load_profile(living_folder).compare(result, summary=True).set_index("measure")
        assert changes.loc["several", "other"] == 8 / 32
        assert changes.loc["polysemanticity", "n_neurons"] == 31
    assert "was edited for" in write_report(loaded, tmp_path / "a.html").read_text("utf-8")


@pytest.mark.parametrize("score", ["explained", "spread"])
def test_a_score_of_the_range_can_be_corrected_but_not_deleted(living, score, tmp_path):
    living.scores[score] = [0.25] * 31 + [1.0]
    living.scores.loc["1:31", "verdict"] = "rare"
    loaded = saved_and_loaded(living, tmp_path).rescore(n_jobs=1)
    assert loaded.summary()[score].iloc[0] == 0.25
    assert f"{score!r} was edited" in " ".join(loaded.notes)
    del loaded.scores[score]
    with pytest.raises(ValueError, match="was deleted"):
        loaded.summary()


def test_a_new_fit_keeps_the_values_that_were_set_and_no_others(living, tmp_path):
    expected = living.rescore(max_components=2, n_jobs=1).scores
    mine = living.rescore(CPEScorer())
    assert not np.allclose(mine.scores["dpmi"], expected["dpmi"])
    mine.scores.loc["1:3", ["dpmi", "cpe"]] = 0.25
    mine = saved_and_loaded(mine, tmp_path)
    mine.scores.loc["1:4", "dpmi"] = 0.75
    expected.loc[["1:3", "1:4"], "dpmi"] = [0.25, 0.75]
    expected.loc["1:3", "cpe"] = 0.25
    pd.testing.assert_frame_equal(mine.rescore(max_components=2, n_jobs=1).scores, expected)


def test_a_new_fit_never_takes_an_added_column(living):
    living.scores["cpe"] = "mine"
    assert (living.rescore(n_jobs=1).scores["cpe"] == "mine").all()
    with pytest.raises(ValueError, match="'cpe' that you added"):
        living.rescore(CPEScorer())


def test_added_columns_follow_their_neurons_and_can_be_changed_and_dropped(living, tmp_path):
    labels = living.scores.index
    living.scores = living.scores.iloc[::-1].assign(note=lambda table: "<" + table.index)
    living.scores["bin"] = pd.cut(living.scores["dpmi"], [-1, 2])
    loaded = saved_and_loaded(living, tmp_path)
    assert loaded.scores["note"].to_dict() == {label: f"<{label}" for label in labels}
    assert set(loaded.scores["bin"]) == {"(-1, 2]"}
    assert "note: <1:5" in str(show_neuron(loaded, "1:5"))
    assert "edited" not in " ".join(loaded.notes)
    loaded.scores["note"] = 1.5
    assert (loaded.rescore(n_jobs=1).scores["note"] == 1.5).all()
    del loaded.scores["note"]
    assert "note" not in saved_and_loaded(loaded, tmp_path).scores


def assert_refused(result, message, folder):
    for use in (result.summary, result.rescore, lambda: result.save(folder / "new")):
        with pytest.raises(ValueError, match=message):
            use()
    assert not (folder / "new").exists()


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda scores: scores.assign(verdict="mixed"), "'verdict' takes .*; got 'mixed'"),
        (lambda scores: scores.assign(verdict=None), "'verdict'"),
        (lambda scores: scores.assign(flags=None), "'flags'"),
        (lambda scores: scores.assign(dpmi="high"), "'dpmi' holds"),
        (lambda scores: scores.assign(n_concepts=1.5), "'n_concepts' holds"),
        (lambda scores: scores.assign(n_components=99), "'n_components' was edited"),
        (lambda scores: scores.assign(layer=7), "'layer' was edited"),
        (lambda scores: scores.assign(neuron="mine"), "'neuron'"),
        (lambda scores: scores.drop(columns="coverage"), "'coverage' was deleted"),
        (lambda scores: scores.drop(index="1:4"), "lost the rows .* '1:4'"),
        (lambda scores: scores.reset_index(), "labels as its index"),
        (lambda scores: pd.concat([scores, scores.iloc[[2]]]), "row for '1:2'"),
        (lambda scores: pd.concat([scores, scores["dpmi"]], axis=1), "two columns called 'dpmi'"),
    ],
)
def test_an_edit_that_cannot_be_kept_is_refused_by_name(living, tmp_path, edit, message):
    living.scores = edit(living.scores)
    assert_refused(living, message, tmp_path)


def test_an_edited_manifest_is_refused_by_its_key(living, tmp_path):
    living.manifest["scorer"]["alpha"] = 0.01
    assert_refused(living, "manifest was edited at 'scorer'", tmp_path)


def test_edited_components_are_refused(living, tmp_path):
    living.components["mean"] += 1
    assert_refused(living, "components was edited", tmp_path)


def test_a_folder_is_known_to_lack_a_later_edit(living, tmp_path):
    living.save(tmp_path)
    assert is_saved_in(living, tmp_path)
    living.scores["dpmi"] = 0.5
    assert not is_saved_in(living, tmp_path)


def test_a_save_renews_the_pages_that_were_there_and_adds_none(living, tmp_path):
    living.save(tmp_path)
    living.save(tmp_path, overwrite=True)
    assert not list(tmp_path.glob("*.html"))
    report = write_report(living, tmp_path / "report.html")
    page = show_neuron(living, "1:5").save(tmp_path / neuron_page_name("1:5"))
    users_file = tmp_path / neuron_page_name("1:6")
    users_file.write_text("mine")
    living.scores["my_label"] = "a"
    living.save(tmp_path, overwrite=True)
    assert "my_label" in report.read_text("utf-8")
    assert "my_label" in page.read_text("utf-8")
    assert users_file.read_text() == "mine"


def test_a_new_run_renews_the_report_and_names_the_pages_that_it_cannot(living, tmp_path):
    living.save(tmp_path)
    report = write_report(living, tmp_path / "report.html")
    page = show_neuron(living, "1:5").save(tmp_path / neuron_page_name("1:5"))
    before = page.read_bytes()
    with pytest.warns(UserWarning, match=page.name):
        fresh = profile(**recipes.latent_run(), out=tmp_path, overwrite=True)
    assert report.read_bytes() == write_report(fresh, tmp_path / "expected.html").read_bytes()
    assert page.read_bytes() == before


def test_a_kill_at_any_moment_leaves_no_file_of_another_profile(living, tmp_path, monkeypatch):
    living.scores["of_first_save"] = 1
    living.save(tmp_path)
    write_report(living, tmp_path / "report.html")
    living.scores = living.scores.rename(columns={"of_first_save": "of_second_save"})
    held = []

    def looking_first(change):
        """Return ``os.replace`` or ``os.unlink``, which first checks what a kill would leave."""

        def changed(*arguments, **options):
            marker = load_profile(tmp_path).scores.columns[-1]
            held.append(marker)
            for path in (tmp_path / "scores.csv", tmp_path / "report.html"):
                assert not path.exists() or marker in path.read_text("utf-8")
            return change(*arguments, **options)

        return changed

    with monkeypatch.context() as patch:
        patch.setattr(os, "replace", looking_first(os.replace))
        patch.setattr(os, "unlink", looking_first(os.unlink))
        living.save(tmp_path, overwrite=True)
    assert held.count("of_first_save") > 5
    assert held.count("of_second_save") > 5
    assert "of_second_save" in (tmp_path / "scores.csv").read_text()
