"""What an argument is gets settled once, by the user's word where there is one."""

from pathlib import Path

import pandas as pd
import pytest

from skdpmi import ImageActivationExtractor, TextActivationExtractor, load_profile, profile
from skdpmi.cli import main
from skdpmi.corpus import open_corpus
from skdpmi.effects import read_prompt


@pytest.fixture
def folder(tmp_path, monkeypatch, images):
    (tmp_path / "notes.txt").write_text("logo.png\nwhat the file holds\n")
    images[0].save(tmp_path / "logo.png")
    monkeypatch.chdir(tmp_path)
    return tmp_path


def shown(result):
    examples = result.examples(result.scores.index[0])
    return set(examples["before"] + examples["token"] + examples["after"])


@pytest.mark.parametrize("first", ["notes.txt", "logo.png", "absent.png", "*.txt", "~nobody/a.txt"])
def test_a_list_of_texts_is_text_whatever_comes_first(gpt2_folder, folder, first):
    texts = [first, "an ordinary text"]
    assert shown(profile(gpt2_folder, texts, layers=0)) == set(texts)


def read(inputs, takes=("text", "image")):
    """Return the kind and the documents of a corpus, for a model that takes these kinds."""
    options = {"column": None, "keep": None, "max_documents": None, "verbose": False}
    corpus = open_corpus(inputs, None, takes=takes.__contains__, **options)
    return corpus.kind, list(corpus.items)


@pytest.mark.parametrize("form", [str, Path])
@pytest.mark.parametrize("place", [0, 1, 2])
@pytest.mark.parametrize(
    ("present", "absent"),
    [
        ("notes.txt", "ntoes.txt"),
        ("notes.txt", "my notes.txt"),
        ("notes.txt", "notes.tx"),
        ("logo.png", "lgoo.png"),
        ("logo.png", "my logo.png"),
        ("logo.png", "logo"),
    ],
)
def test_a_missing_file_is_named_wherever_it_stands(folder, present, absent, place, form):
    names = [present, present]
    names.insert(place, absent)
    with pytest.raises(ValueError, match=f"^{absent} is missing"):
        read([form(name) for name in names])


@pytest.mark.parametrize("names", [["a.txt", "b.txt"], ["a.png", "b.png"], ["notes.txt", "b.txt"]])
def test_texts_that_look_like_names_go_in_a_series(folder, names):
    with pytest.raises(ValueError, match=r"is missing.*pandas Series"):
        read(names)
    assert read(pd.Series(names)) == ("text", names)


@pytest.mark.parametrize(
    "texts", [["cat", "notes.txt", "dog"], ["Open notes.txt", "Delete logo.png"], ["/", ".", ".."]]
)
def test_words_and_sentences_are_texts(folder, texts):
    assert read(texts) == ("text", texts)


def test_extractors_refuse_a_missing_file(gpt2_folder, resnet_folder, folder):
    with pytest.raises(ValueError, match=r"absent\.txt is missing"):
        TextActivationExtractor(gpt2_folder).origins(["notes.txt", "absent.txt"])
    with pytest.raises(ValueError, match=r"absent\.png is missing"):
        ImageActivationExtractor(resnet_folder).origins(["logo.png", "absent.png"])


@pytest.mark.filterwarnings("ignore:Not files of text")
@pytest.mark.parametrize("path", ["notes.txt", "."])
def test_a_text_corpus_is_text_beside_pictures_and_their_names(gpt2_folder, folder, path):
    expected = {"logo.png", "what the file holds"}
    assert shown(profile(gpt2_folder, folder / path, layers=0)) == expected
    assert main(["profile", gpt2_folder, "--text", path, "--out", ".out", "--quiet"]) == 0
    assert shown(load_profile(".out")) == expected


@pytest.mark.parametrize("prompt", ["notes.txt", "logo.png", "*.txt", "..", "absent.jsonl"])
def test_a_prompt_is_never_a_file(gpt2_folder, tiny_profile, folder, prompt):
    reading = read_prompt(gpt2_folder, prompt, "0:0", concepts=tiny_profile)
    assert reading.table["token"].sum() == prompt
