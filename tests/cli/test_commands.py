import errno
import io
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from skdpmi import ConceptScorer, DipScorer, DPMIScorer, load_profile, profile
from skdpmi.cli import _arguments, main
from skdpmi.cli._scoring import SCORERS
from skdpmi.datasets import make_planted_neurons


@pytest.fixture
def run(capsys, tmp_path, monkeypatch, gpt2_folder, resnet_folder):
    monkeypatch.chdir(tmp_path)

    def run(command, status=0):
        try:
            found = main(
                [word.format(gpt2=gpt2_folder, resnet=resnet_folder) for word in command.split()]
            )
        except SystemExit as stop:
            found = stop.code
        printed = capsys.readouterr()
        assert found == status, printed.err
        return printed

    return run


def test_profile_report_show_and_compare(run, tmp_path):
    printed = run("profile {gpt2} --layers 0,2 --max-observations 500 --out a")
    assert "is to write its own" in printed.err
    assert printed.out.startswith("Layer 0: ")
    assert printed.out.splitlines()[-1] == "Report: a/report.html"
    scores = pd.read_csv("a/scores.csv")
    assert {"neuron", "layer", "dpmi", "n_components", "separation", "flags", "verdict"} < set(
        scores
    )
    assert scores["layer"].value_counts().to_dict() == {0: 64, 2: 64}
    notes = load_profile("a").notes
    assert notes
    for note in notes:
        assert printed.out.count(f"Note: {note}\n") == 1
        assert note not in printed.err
    assert "--overwrite" in run("profile {gpt2} --out a", 1).err

    page = (tmp_path / "a/report.html").read_bytes()
    (tmp_path / "a/report.html").unlink()
    run("report a")
    assert (tmp_path / "a/report.html").read_bytes() == page
    assert "\nverdict " in run("show a 2:5").out
    assert (tmp_path / "a/neuron-transformer.h.2.mlp.c_fc-5.html").exists()
    run("profile {gpt2} --layers 1-2 --max-observations 500 --out b --quiet")
    run("compare a b --out changes.csv")
    assert pd.read_csv("changes.csv")["dpmi_change"].tolist() == [0] * 64


def test_all_four_controls_are_printed_and_reported(run, texts, tmp_path):
    for name, half in {"a": texts[::2], "b": texts[1::2]}.items():
        pd.DataFrame({"text": half}).to_json(f"{name}.jsonl", orient="records", lines=True)
    run("profile {gpt2} --text a.jsonl --layers 0 --untrained --out a --quiet")
    run("profile {gpt2} --text b.jsonl --layers 0 --out b --quiet")
    printed = " ".join(run("compare a b --as-control").out.split())
    site = load_profile("a").summary().iloc[0]
    assert f"Layer 0: {site['sentence']}" in printed
    assert "On another corpus" in (tmp_path / "a/report.html").read_text(encoding="utf-8")
    for control, title in {"untrained": "untrained model", "other": "another corpus"}.items():
        assert f"{title} {site[f'one_{control}']:.0%} {site[f'several_{control}']:.0%}" in printed


def test_profile_a_column_and_images(run, texts, image_folder):
    pd.DataFrame({"body": texts[:5]}).to_json("a.jsonl", orient="records", lines=True)
    run(
        "profile {gpt2} --text a.jsonl --column body --site mlp_post --max-observations all "
        "--active-only --out a"
    )
    manifest = load_profile("a").manifest
    assert (manifest["n_inputs"], manifest["site"], manifest["scorer"]["observations"]) == (
        5,
        "mlp_post",
        "active",
    )
    (image_folder / "cut.png").write_bytes(b"\x89PNG")
    assert (
        "skdpmi: warning: images/cut.png is corrupt"
        in run("profile {resnet} --images images --out b").err
    )
    assert load_profile("b").manifest["n_inputs"] == 8


def test_layers(run):
    rows = [line.split() for line in run("layers {gpt2}").out.splitlines()]
    assert ["mlp_post", "2", "transformer.h.2.mlp.c_proj", "input", "64"] in rows
    assert len(rows) == 1 + 5 * 3
    assert [line.split()[-1] for line in run("layers {resnet}").out.splitlines()] == [
        "width",
        "16",
        "32",
        "32",
    ]


def test_score(run):
    X, _ = make_planted_neurons(5, random_state=0)
    names = ["=1+1", "+a", "@b", "-c", "plain"]
    pd.DataFrame(X.T, columns=names).to_csv("a.csv")
    printed = run(f"score a.csv --out out/scores.csv --scores {' '.join(SCORERS)}")
    assert "5 neurons on 500 inputs, one row per input" in printed.out
    scores = pd.read_csv("out/scores.csv")
    assert scores["neuron"].tolist() == ["'=1+1", "'+a", "'@b", "'-c", "plain"]
    assert scores["dpmi"].to_numpy() == pytest.approx(DPMIScorer().score_samples(X))
    assert scores["dip"].to_numpy() == pytest.approx(DipScorer().score_samples(X))
    np.save("a.npy", X)
    assert "--overwrite" in run("score a.npy --out out/scores.csv", 1).err
    run("score a.npy --rows neurons --out out/scores.csv --overwrite")
    assert pd.read_csv("out/scores.csv")["dpmi"].to_numpy() == pytest.approx(scores["dpmi"])


@pytest.mark.parametrize(
    ("command", "status", "message"),
    [
        ("profile {gpt2} --text absent.txt --out a", 1, "absent.txt is missing"),
        ("profile {gpt2} --text empty.txt --out a", 1, "corpus is empty"),
        ("profile {gpt2} --text none*.txt --out a", 1, "matches no file"),
        ("profile {gpt2} --text a.txt --layers 7 --out a", 1, "from 0 to 2"),
        ("profile {gpt2} --text a.txt --site mlp --out a", 1, "nearest names"),
        ("profile {gpt2} --text a.txt --max-observations 1 --out a", 1, "--max-observations must"),
        ("profile {gpt2} --text a.txt --out a.txt", 1, "is a file"),
        ("profile {gpt2} --text a.txt --images . --out a", 1, "does not go with"),
        ("profile {resnet} --text a.txt --out a", 1, "pass --images DIR"),
        ("profile {resnet} --images a.txt --out a", 1, "not a folder"),
        ("profile ./absent --text a.txt --out a", 1, "Could not load the model"),
        ("profile {gpt2} --layers x --out a", 2, "such as 0,6"),
        ("profile {gpt2} --max-observations lots --out a", 2, "whole number"),
        ("profile {gpt2}", 2, "--out"),
        ("layers {gpt2} --site mlp", 1, "nearest names"),
        ("report .", 1, "not a profile"),
        ("score absent.npy --out a.csv", 1, "is missing"),
        ("score a.txt --out .", 1, "is a folder"),
    ],
)
def test_a_mistake_gives_one_line(run, tmp_path, command, status, message):
    (tmp_path / "empty.txt").touch()
    (tmp_path / "a.txt").write_text("some text to read")
    (line,) = [
        line
        for line in run(command, status).err.splitlines()
        if line and "Loading weights" not in line
    ]
    assert line.startswith("skdpmi: error: ")
    assert message in line
    assert not (tmp_path / "a").exists()


def test_commands_keep_files_that_are_not_theirs(run, tiny_profile, tmp_path):
    tiny_profile.save("a")
    np.save("rows.npy", np.eye(3))
    names = ["notes.html", "a/report.html", "a/neuron-transformer.h.0.mlp.c_fc-0.html"]
    for name in names:
        (tmp_path / name).write_text("mine")
    assert "notes.html already exists" in run("show a 0:0 --out notes.html", 1).err
    assert "not written by skdpmi" in run("report a", 1).err
    assert "pass --out" in run("show a 0:0").out
    assert "activations themselves" in run("score rows.npy --out rows.npy --overwrite", 1).err
    assert [(tmp_path / name).read_text() for name in names] == ["mine"] * 3
    run("show a 0:0 --out notes.html --overwrite")
    assert "neuronPage" in (tmp_path / "notes.html").read_text()
    assert run("show a 0:1").out == run("show a 0:1").out


def test_a_read_only_folder(run, tiny_profile, monkeypatch):
    def refuse(*_):
        raise PermissionError(errno.EACCES, "Permission denied")

    tiny_profile.save("a")
    monkeypatch.setattr("os.open", refuse)  # permissions do not bind root
    assert "Strongest inputs" in run("show a 0:0").out
    # The model and the file do not exist, so this refusal comes before any work.
    assert "Cannot write to b/c" in run("profile ./absent --out b/c", 1).err
    assert "Cannot write to b" in run("score absent.npy --out b/scores.csv", 1).err


def test_debug_shows_the_exception():
    with pytest.raises(FileNotFoundError):
        main(["report", "absent", "--debug"])


WITHOUT_TORCH = """
import sys
class Absent:
    def find_spec(self, name, *_):
        if name in ("torch", "transformers", "torchvision", "distributed"):
            raise ModuleNotFoundError(name)
sys.meta_path.insert(0, Absent())
from skdpmi.cli import main
print([main(command.split()) for command in sys.argv[1:]])
"""


def test_the_core_needs_no_torch(tiny_profile, tmp_path):
    np.save(tmp_path / "a.npy", make_planted_neurons(5, random_state=0)[0].T)
    tiny_profile.save(tmp_path / "a")
    commands = [
        f"score a.npy --out a.csv --scores {' '.join(SCORERS)}",
        "report a",
        "profile b --out b",
    ]
    done = subprocess.run(
        [sys.executable, "-c", WITHOUT_TORCH, *commands],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert done.stdout.splitlines()[-1] == "[0, 0, 1]"
    assert 'pip install ".[models]"' in done.stderr


def test_find_and_show_give_what_python_gives(run, wordy_gpt2, tokenizer, texts):
    corpus = pd.DataFrame({"text": texts, "shelf": ["upper", "lower"] * 60})
    result = profile(
        wordy_gpt2,
        corpus,
        tokenizer=tokenizer,
        keep="shelf",
        neurons=["0:1", "1:2", "1:3"],
        out="a",
    )
    expected = result.find(where={"shelf": "upper"})
    printed = run("find a --where shelf=upper --limit 2 --out found.csv").out
    assert [line.split()[1] for line in printed.splitlines()[:2]] == expected["part"][:2].tolist()
    assert pd.read_csv("found.csv")["part"].tolist() == expected["part"].tolist()
    new_columns = {"peak", "range_share", "precision"}
    assert new_columns <= set(pd.read_csv("found.csv"))
    assert "No concept matches" in run("find a zebra").err
    printed = run("show a 1:2").out
    assert "(shelf upper)" in printed
    for name in ("L1N2", "l01.n2", "1/2", "1:2/0", "1:2/rest"):
        assert run(f"show a {name}").out == printed
    assert "No single neuron" in run("show a L2N1", 1).err
    shown = json.loads(run("show a 1:2 --json").out)
    assert new_columns <= shown["concepts"][0].keys()
    assert {"explained", "spread"} <= shown["scores"].keys()
    assert shown["scores"]["verdict"] == result.scores["verdict"].iloc[1]
    assert [concept["description"] for concept in shown["concepts"]] == result.concepts("1:2")[
        "description"
    ].tolist()
    assert shown["examples"][0]["tokens"] == result.examples("1:2")["tokens"].iloc[0]


def test_a_narrow_console_and_a_run_that_lacks_its_report(run, tmp_path, monkeypatch):
    (tmp_path / "a.txt").write_text("\n".join(f"λόγος {n} και" for n in range(50)), "utf-8")
    command = "profile {gpt2} --text a.txt --neurons 0:1 --out a --quiet"
    run(command)
    (tmp_path / "a" / "report.html").unlink()
    assert "run: skdpmi report a" in run(f"{command} --seed 1", status=1).err
    assert run(command).out.endswith("Report: a/report.html\n")
    console = io.TextIOWrapper(io.BytesIO(), "cp1252")
    monkeypatch.setattr(sys, "stdout", console)
    run("show a 0:1")
    console.flush()
    assert rb"\u03bb" in console.buffer.getvalue()


def test_a_neuron_of_one_text_is_rare_in_a_saved_array_or_table(run):
    rng = np.random.default_rng(0)
    topics = rng.integers(1, 40, size=(100, 60))
    topics[7] = 0  # one text is unlike all others
    values = rng.normal(size=(40, 80))[topics] + rng.normal(size=(100, 60, 80))
    for topic in (0, 1):
        values[..., topic] = np.where(topics == topic, rng.uniform(1, 2, topics.shape), 0)
    rows = values.reshape(-1, 80)
    documents = np.arange(100).repeat(60)
    expected = ConceptScorer().fit(rows.T, documents=documents).describe(rows.T)
    assert expected["verdict"].tolist()[:2] == ["rare", "one"]

    np.save("a.npy", values)
    pd.DataFrame(rows).add_prefix("n").assign(story=documents).to_parquet("a.parquet")
    for source in ("a.npy", "a.parquet --documents story"):
        printed = run(f"score {source} --scores polysemanticity --out a.csv --overwrite --jobs 1")
        assert "100 documents" in printed.out
        found = pd.read_csv("a.csv")
        assert found["verdict"].tolist() == expected["verdict"].tolist()
        np.testing.assert_allclose(found["polysemanticity"], expected["polysemanticity"], atol=1e-6)


def test_neurons_without_a_score_are_printed_and_compared(run, gpt2_folder):
    result = profile(gpt2_folder, ["One short text.", "And another."], layers=0, out="a")
    assert set(result.scores["verdict"]) == {"rare"}
    shown = json.loads(run("show a 0:0 --json").out, parse_constant=pytest.fail)
    assert shown["scores"]["verdict"] == "rare"
    compared = run("compare a a").out
    assert "0 of 64 neurons changed" in compared
    assert "nan" not in compared.lower()


def test_a_report_that_saving_renewed_is_not_written_again(run, tiny_profile, monkeypatch):
    tiny_profile.save("a")
    run("rescore a --out b --quiet")
    before = Path("b/report.html").read_bytes()
    monkeypatch.setattr("skdpmi.cli._outputs.write_report", lambda *_: pytest.fail("written twice"))
    printed = run("rescore a --out b --set max_components=1 --overwrite --quiet")
    assert printed.out.endswith("Report: b/report.html\n")
    assert Path("b/report.html").read_bytes() != before


def test_the_flags_list_every_scorer():
    assert sorted(_arguments.SCORERS) == sorted(SCORERS)


def test_help_loads_nothing_heavy_and_reading_loads_no_torch(tiny_profile, tmp_path):
    tiny_profile.save(tmp_path)
    code = """
import contextlib, sys, skdpmi.cli
for flag in ("--help", "--version"):
    with contextlib.suppress(SystemExit):
        skdpmi.cli.main([flag])
assert not {"sklearn", "numba", "torch", "pandas"} & set(sys.modules)
folder = sys.argv[1]
for command in (["show", folder, "0:1"], ["find", folder, "the"], ["compare", folder, folder]):
    assert skdpmi.cli.main(command) == 0
assert "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", code, tmp_path], check=True, capture_output=True)
