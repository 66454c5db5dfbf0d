"""A concept is described by whatever its inputs share, which need not be their token."""

import re

import numpy as np
import pytest

from skdpmi.concepts import Surroundings, descriptions_of

WORDS = [f"{a}{b}{c}en" for a in "bdfglmpr" for b in "aeiou" for c in "klmnrst"]


def corpus():
    """400 passages, of which every twentieth is of each special kind."""
    rng, texts = np.random.default_rng(0), []
    for number in range(400):
        words = rng.choice(WORDS, 20).tolist()
        words[5:7] = {
            0: ["such", words[6]],
            1: [words[5], "Film" if number % 40 == 1 else "film"],
            2: [words[5], str(number)],
            3: [words[5], rng.choice(['"', "_", "a", "the", "(", ".", "if", "in", "x", "of"])],
        }.get(number % 20, words[5:7])
        texts.append(" ".join(words + ["def", "self"] * (number % 20 == 3)))
    return texts


def described(kind, labels):
    texts = corpus()
    found = [(n, *m.span()) for n, text in enumerate(texts) for m in re.finditer(r"\S+", text)]
    owners, spans = np.array(found)[:, 0], np.array(found)[:, 1:]
    members = owners.searchsorted(np.arange(kind, 400, 20)) + 6
    sources = {"source": np.where(owners % 20 == 3, "python", "prose")} if labels else {}
    inputs = Surroundings(texts, owners, spans, sources)
    (description,) = descriptions_of(np.append(members, -1)[None], inputs, np.arange(len(owners)))
    return description, [texts[owners[row]][slice(*spans[row])] for row in members]


@pytest.mark.parametrize(
    ("kind", "labels", "expected"),
    [
        (0, False, "after 'such'"),
        (1, True, "'film'"),
        (3, True, "in source python"),
        (3, False, "in passages with 'def', 'self'"),
    ],
)
def test_what_sets_a_concept_apart_is_named(kind, labels, expected):
    description, _ = described(kind, labels)
    assert description.endswith(expected)
    assert not re.search("'_'|'the'", description)


@pytest.mark.parametrize(("kind", "noun"), [(2, "numbers"), (4, "words")])
def test_varied_tokens_are_given_by_their_form_and_the_commonest(kind, noun):
    description, tokens = described(kind, True)
    named = re.findall("'(.*?)'", description)
    assert description.startswith(f"{noun} such as")
    counts = sorted(map(tokens.count, set(tokens)), reverse=True)
    assert [tokens.count(token) for token in named] == counts[:4]
