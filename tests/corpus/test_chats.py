"""A chat is what its template writes, and each of its words has its speaker's role."""

import pandas as pd
import pytest
from tiny_models import assert_close, by_token, tiny, word_tokenizer

from skdpmi import TextActivationExtractor

TEXT = "{{ m.content or '' }}"
PARTS = "{% for part in m.content if part.type == 'text' %}{{ part.text }} {% endfor %}"
CALLS = (
    TEXT
    + "{% for c in m.tool_calls or [] %} "
    + "{{ c.function.name }} {{ c.function.arguments.city }}{% endfor %}"
)
# Like those of reasoning models, it drops what was thought in earlier turns.
FORGETS = "{{ m.content if loop.last else m.content.split('w50')[-1] }}"
CALL = {"type": "function", "function": {"name": "w7", "arguments": {"city": "w8"}}}


def parts(*texts):
    return [{"type": "text", "text": text} for text in texts]


CHATS = {
    "parts": (PARTS, [parts("w1", "w2"), parts("w3")], ["w1 w2", "w3"]),
    "parts for a template of text": (TEXT, [parts("w1 ", "w2"), "w3"], ["w1 w2", "w3"]),
    "text for a template of parts": (PARTS, ["w1 w2", "w3"], ["w1 w2", "w3"]),
    "a call": (CALLS, ["w1", {"content": None, "tool_calls": [CALL]}, "w3"], ["w1", "w7 w8", "w3"]),
    "the template's own words": (TEXT, ["w58", "w58 w58"], ["w58", "w58 w58"]),
    "reasoning": (FORGETS, ["w1", "w2 w50 w3", "w2", "w2 w50 w3"], ["w1", "w3", "w2", "w2 w50 w3"]),
}


@pytest.mark.parametrize("in_a_table", [False, True])
@pytest.mark.parametrize("name", CHATS)
def test_the_model_sees_the_templates_text_with_the_right_roles(name, in_a_table, tmp_path):
    body, contents, said = CHATS[name]
    tokenizer, model, roles = word_tokenizer(), tiny("llama"), ["user", "assistant"] * 2
    tokenizer.chat_template = (
        "{{ 'w40' if tools }}{% for m in messages %} <turn> w58 " + body + " {% endfor %}"
    )
    chat = [
        {"role": role} | (content if isinstance(content, dict) else {"content": content})
        for role, content in zip(roles, contents)
    ]
    text, inputs = "".join(f" <turn> w58 {words}" for words in said), [chat]
    if in_a_table:
        inputs, text = (
            pd.DataFrame({"messages": [chat], "tools": ['[{"name": "w7"}]']}),
            "w40" + text,
        )
        if name != "parts for a template of text":  # Parquet cannot mix the two
            inputs.to_parquet(tmp_path / "chats.parquet")
            inputs = tmp_path / "chats.parquet"
    extractor = TextActivationExtractor(
        model, tokenizer=tokenizer, site="mlp_pre", layers=[1], rows="inputs"
    )
    origins = extractor.origins(inputs)
    expected = [(role, word) for role, words in zip(roles, said) for word in words.split()]
    assert list(zip(origins["role"], origins["token"])) == expected
    whole = by_token(model, model.layers[1].mlp.gate_proj, texts=[text])
    assert_close(extractor.transform(inputs), whole[origins["position"].tolist()])


def test_what_cannot_be_read_is_named():
    tokenizer = word_tokenizer()
    extractor = TextActivationExtractor(tiny("llama"), tokenizer=tokenizer)
    tokenizer.chat_template = "w58 " + 2 * "{% for m in messages %} {{ m.content }}{% endfor %}"
    with pytest.raises(ValueError, match="in several places"):
        extractor.transform(
            [[{"role": "user", "content": "w1"}, {"role": "tool", "content": "w2"}]]
        )
    with pytest.warns(UserWarning, match="such as images"):
        extractor.transform([[{"role": "user", "content": [{"type": "image"}, *parts("w1")]}]])
