"""A chat as the tokenizer's template writes it, with the role of each token."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from itertools import pairwise
from os.path import commonprefix
from typing import TYPE_CHECKING

import numpy as np

from ..._utils import Json
from ...corpus import Chat, Message, reworded
from ._spans import NO_ROLE, Tokenized, tokenized, well_formed

if TYPE_CHECKING:
    from transformers import PreTrainedTokenizerBase

_MARKER = "\ue000"  # a character for private use, which no template or text holds


def rendered(tokenizer: PreTrainedTokenizerBase, chat: Chat, index: int) -> Tokenized:
    """A message lies where the text changes once that message is reworded.

    So its role is right also where the template moves, trims or drops some of it.
    """
    if not tokenizer.chat_template:
        raise ValueError(
            f"Input {index} is a chat, but this tokenizer has no chat template. Use a model that "
            "was tuned for chats, or turn the chats into texts."
        )

    def write(messages: list[Message]) -> str:
        return well_formed(
            tokenizer.apply_chat_template(messages, tools=chat.tools, tokenize=False)
        )

    try:
        messages = _as_taken(chat.messages, write)
        text = write(messages)
        others = [
            write([*messages[:number], reworded(own, _MARKER), *messages[number + 1 :]])
            for number, own in enumerate(messages)
        ]
    except Exception as error:  # a template raises what it likes
        raise ValueError(f"The chat template refuses input {index}: {error}") from error
    spans = [(*_changed(text, other), str(own["role"])) for other, own in zip(others, messages)]
    spans = sorted(span for span in spans if span[0] < span[1])
    if any(earlier[1] > later[0] for earlier, later in pairwise(spans)):
        raise ValueError(
            f"The chat template writes a message of input {index} in several places, so the roles "
            "of its tokens are unknown. Turn the chats into texts."
        )
    found = tokenized(tokenizer, text)
    roles = np.full(len(found.tokens), NO_ROLE, object)
    shift = len(found.text) - len(text) if found.text.endswith(text) else 0  # a leading space
    for start, stop, role in spans:
        roles[(found.spans[:, 1] > start + shift) & (found.spans[:, 0] < stop + shift)] = role
    return found._replace(roles=roles)


def _changed(text: str, other: str) -> tuple[int, int]:
    start = _n_shared(text, other)
    return start, len(text) - _n_shared(text[start:][::-1], other[start:][::-1])


def _n_shared(first: str, second: str) -> int:
    return len(commonprefix([first, second]))  # noqa: RUF071 (these are no paths)


def _as_taken(messages: list[Message], write: Callable[[list[Message]], str]) -> list[Message]:
    """Some templates take a content only as text, and others only in parts."""
    takes = partial(_takes, write)
    kinds = {type(own["content"]) for own in messages}
    if list in kinds and not takes(_in_parts(_MARKER)):
        messages = [own | {"content": _joined(own["content"])} for own in messages]
    elif str in kinds and not takes(_MARKER) and takes(_in_parts(_MARKER)):
        messages = [own | {"content": _in_parts(own["content"])} for own in messages]
    if type(None) in kinds:
        try:
            write(messages)
        except TypeError:
            return [own | {"content": own["content"] or ""} for own in messages]
    return messages


def _takes(write: Callable[[list[Message]], str], content: Json) -> bool:
    """Whether the template writes the text itself. Printing a list would escape the marker."""
    with suppress(Exception):
        return _MARKER in write([{"role": "user", "content": content}])
    return False


def _in_parts(content: Json) -> Json:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def _joined(content: Json) -> Json:
    if not isinstance(content, list):
        return content
    return "".join(str(part.get("text", "")) for part in content if isinstance(part, dict))
