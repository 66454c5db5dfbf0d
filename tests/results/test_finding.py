"""Finding concepts, and chosen neurons, against the profile's plain tables."""

import re

import numpy as np
import pandas as pd
import pytest
import torch
from topics import Topics

from skdpmi import TextActivationExtractor, load_profile, profile
from skdpmi.concepts import USUAL_INPUTS
from skdpmi.effects import promoted_tokens


@pytest.fixture(scope="module")
def corpus(texts):
    marked = [f"{text[:150]} don’t" if n % 2 else text[:150] for n, text in enumerate(texts)]
    return pd.DataFrame({"text": marked, "source": ["rare"] * 3 + ["upper", "lower", "lower"] * 39})


@pytest.fixture(scope="module")
def result(wordy_gpt2, tokenizer, corpus):
    return profile(wordy_gpt2, corpus, tokenizer=tokenizer, keep="source")


@pytest.fixture(scope="module")
def members(result):
    by_neuron = {n: result.examples(n).query("concept >= 0") for n in result.scores.index}
    return pd.concat(by_neuron, names=["neuron"]).reset_index()


def shares(members, is_hit):
    hits = pd.Series(is_hit, members.index).groupby([members["neuron"], members["concept"]])
    found = hits.sum() / hits.size().clip(lower=USUAL_INPUTS // 3)
    return found[found > 0]


def assert_found(found, expected):
    assert found["match"].is_monotonic_decreasing
    numbers = found["part"].str.rpartition("/")[2].astype(int)
    assert len(expected) > 3
    assert dict(zip(zip(found["neuron"], numbers), found["match"])) == pytest.approx(dict(expected))


def is_on(example, word):
    start, end = len(example.before), len(example.before + example.token)
    found = re.finditer(
        rf"(?<![^\W_]){word}(?![^\W_])", example.before + example.token + example.after, re.I
    )
    return example.token.strip().lower() == word or any(
        start < m.end() and end > m.start() for m in found
    )


def test_words_match_by_the_share_of_examples(result, members):
    on_the = [is_on(example, "the") for example in members.itertuples()]
    on_in = [is_on(example, "in") for example in members.itertuples()]
    assert_found(result.find("THE"), shares(members, on_the))
    assert_found(result.find("in, the"), shares(members, np.logical_or(on_the, on_in)))
    assert result.find("don't").equals(result.find("don’t"))


def test_columns_match_alone_or_with_words(result, members):
    is_upper = members["corpus_source"] == "upper"
    assert_found(result.find(where={"source": "Upper"}), shares(members, is_upper))
    assert_found(result.find(where={"source": ["upper", "lower", "rare"]}), shares(members, True))
    both = is_upper & pd.Series([is_on(example, "the") for example in members.itertuples()])
    assert_found(result.find("the", where={"source": "upper"}), shares(members, both))
    assert "where the source is 'rare' (3)" in " ".join(result.notes)


def test_a_concept_is_found_in_another_layer_that_embeds_it_otherwise():
    world = Topics(0)
    units = np.vstack([world.units, world.neurons([1, 2], [2], [3], [2, 4])]).T.astype(np.float32)
    turn = torch.nn.Linear(204, 204, bias=False).requires_grad_(False)
    turn.weight.copy_(
        torch.block_diag(torch.linalg.qr(torch.randn(200, 200)).Q, 1000 * torch.eye(4))
    )
    model = torch.nn.Sequential(torch.nn.Identity(), turn)
    result = profile(
        model, units, site="*", neurons=[f"{n}:{i}" for n in (0, 1) for i in range(200, 204)]
    )
    found = result.find(like="0:201").query("match > 0.6")
    assert sorted(found["neuron"]) == ["0:200", "0:203", "1:200", "1:201", "1:203"]
    assert result.find(like=["0:201"]).equals(result.find(like="0:201"))
    for part in found.itertuples():
        examples = result.examples(part.neuron).query(f"concept == {part.part[-1]}")
        assert set(world.topics[examples["source"]]) == {2}


def test_all_concepts_are_those_of_each_neuron(result):
    table, neuron = result.concepts(), result.scores["n_concepts"].idxmax()
    assert len(table) == result.scores["n_concepts"].sum()
    listed = result.concepts([neuron])
    assert listed["part"][1] == f"{listed['layer'][1]}:{neuron.rpartition(':')[2]}/1"
    assert listed["description"].tolist() == result.concepts(neuron)["description"].tolist()


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ({"where": {"sorce": "upper"}}, "no column 'sorce'. It has: 'source'"),
        ({"where": {"source": "uper"}}, "nearest values are: 'upper'"),
        ({"like": "0:1/9"}, "is no concept"),
        ({"like": "0:999/0"}, "nearest are"),
        ({"words": "the", "like": "0:1/0"}, "like alone"),
        ({"words": " "}, "from 1 to 10 words"),
        ({"like": ["0:1/0", "0:2/0"]}, "like takes one concept"),
        ({"like": []}, "like takes one concept"),
        ({"like": 3}, "like takes one concept"),
        ({}, "Give words"),
    ],
)
def test_mistakes_name_what_is_near(result, query, message):
    with pytest.raises(ValueError, match=message):
        result.find(**query)


@pytest.mark.parametrize(
    "query",
    [
        {"words": "word " * 1000},
        {"like": "x" * 5000},
        {"like": "0:1/" + "1" * 5000},
        {"like": ["0:1/0"] * 1000},
        {"where": {"x" * 5000: "upper"}},
        {"where": {"source": "x" * 5000}},
    ],
    ids=["words", "neuron", "concept", "list", "column", "value"],
)
def test_an_error_does_not_repeat_a_long_query(result, query):
    with pytest.raises(ValueError, match=r"\.\.\.") as refusal:
        result.find(**query)
    assert len(str(refusal.value)) < 400


@pytest.mark.parametrize(
    ("words", "why"), [("zebra", "0 have such"), ("lower", "value of the column")]
)
def test_an_empty_result_says_why(result, words, why):
    with pytest.warns(UserWarning, match=why):
        assert result.find(words).empty


def test_chosen_neurons_keep_their_names_results_and_traces(
    result, wordy_gpt2, tokenizer, corpus, tmp_path
):
    names = ["transformer.h.0.mlp.c_fc:40", "1:7", "1:3"]
    profile(wordy_gpt2, corpus, tokenizer=tokenizer, keep="source", neurons=names, out=tmp_path)
    chosen = load_profile(tmp_path)
    assert chosen.scores.index.tolist() == result.scores.index[[40, 67, 71]].tolist()
    columns = ["verdict", "polysemanticity", "dpmi"]
    pd.testing.assert_frame_equal(
        chosen.scores[columns], result.scores.iloc[[40, 67, 71]][columns], atol=1e-4
    )
    pd.testing.assert_frame_equal(promoted_tokens(chosen, "1:7"), promoted_tokens(result, "1:7"))
    X = TextActivationExtractor(wordy_gpt2, tokenizer=tokenizer, layers=[1], max_observations=None)
    values = X.transform(corpus).iloc[7]
    for example in chosen.examples("1:7").query("position < 64").itertuples():
        expected = values[[f"{example.source}:{at}" for at in range(1, len(example.tokens))]]
        assert example.activations[1:] == pytest.approx(expected.to_numpy(), abs=1e-4)
        assert corpus["text"][example.source].startswith("".join(example.tokens))
    for wrong in ("1:64", "2:0", "seven"):
        with pytest.raises(ValueError, match="No single neuron"):
            profile(wordy_gpt2, corpus, tokenizer=tokenizer, neurons=wrong)
