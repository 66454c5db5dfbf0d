"""Chats, with all that a template may write of them."""

import json
import warnings
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from .._utils import Json

_SPEAKERS = {"human": "user", "gpt": "assistant"}  # as ShareGPT calls them
# A template branches on these, and writes the others.
_STRUCTURE = ("role", "type", "id", "tool_call_id")

Message = dict[str, Json]


@dataclass(frozen=True)
class Chat:
    messages: list[Message]  # each with a role, and a content that is text, parts of text, or None
    tools: Json = None  # that the template tells the model of

    def words(self) -> str:
        return "\n".join(text for message in self.messages for text in _texts(message))


def _texts(value: Json) -> Iterator[str]:
    if isinstance(value, dict):
        value = [item for name, item in value.items() if name not in _STRUCTURE]
    if isinstance(value, list):
        for item in value:
            yield from _texts(item)
    elif value is not None:
        yield str(value)


def reworded(message: Message, text: str) -> Message:
    """With ``text`` in place of all that its speaker has said, thought or called."""

    def replaced(name: str, value: Json) -> Json:
        if name in _STRUCTURE or not value:
            return value
        if isinstance(value, dict):
            return {text: text} if name == "arguments" else reworded(value, text)
        if isinstance(value, list):
            return [replaced(name, item) for item in value]
        return text if isinstance(value, str) else value

    # A message's name is that of its speaker, which the template writes in its own frame.
    kept = {name: message[name] for name in message.keys() & {"name"} if "role" in message}
    return {name: replaced(name, value) for name, value in message.items()} | kept


def chat_of(messages: Iterable[object], where: str, tools: object = None) -> Chat:
    if isinstance(tools, str):  # a table cannot hold them in another form
        try:
            tools = json.loads(tools or "null")
        except ValueError as error:
            raise ValueError(f"{where} has tools that are not JSON ({error}).") from error
    listed = _plain(tools)
    return Chat(
        [_message(own, where) for own in messages], listed if isinstance(listed, list) else None
    )


def _plain(value: object) -> Json:
    """A table gives arrays for lists, and None for the fields that only other records have."""
    if isinstance(value, Mapping):
        return {name: _plain(item) for name, item in value.items() if item is not None}
    if isinstance(value, list | tuple | np.ndarray):
        return [_plain(item) for item in value]
    return value.item() if isinstance(value, np.generic) else value  # type: ignore[return-value]


def _message(given: object, where: str) -> Message:
    fields = given if isinstance(given, Mapping) else {}
    role = fields.get("role") or _SPEAKERS.get(fields.get("from", ""), fields.get("from"))
    content = _plain(fields.get("content", fields.get("value")))
    if isinstance(content, list) and all(isinstance(part, dict) for part in content):
        parts = [part for part in content if part.get("type", "text") in ("text", "thinking")]  # type: ignore[union-attr]
        if len(parts) < len(content):
            warnings.warn(
                "The parts of chats that are not text, such as images, are left out.", stacklevel=2
            )
        content = [{"type": "text"} | part for part in parts]  # type: ignore[operator]
    elif not isinstance(content, str | None):
        role = None
    if not (isinstance(role, str) and fields.keys() & {"content", "value", "tool_calls"}):
        raise ValueError(
            f"{where} has a message without a 'role' and a 'content' of text: {str(given)[:80]}. "
            "If it is a batch of records, give them one by one."
        )
    others = {
        name: _plain(own)
        for name, own in fields.items()
        if own is not None and name not in ("from", "value")
    }
    if content is None and "tool_calls" not in others:
        content = ""
    return others | {"role": role, "content": content}
