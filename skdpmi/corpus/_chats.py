"""Chats, with all that a template may write of them."""

import json
import warnings
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import cast

import numpy as np

from .._utils import Json

# ShareGPT's names for the roles.
_SHAREGPT_ROLES = {"human": "user", "gpt": "assistant"}
# A template branches on these fields, and writes the others.
_STRUCTURE = ("role", "type", "id", "tool_call_id")
# The types of a content's parts that hold text.
_TEXT_PARTS = ("text", "thinking")

Message = dict[str, Json]


@dataclass(frozen=True)
class Chat:
    """Holds a conversation that a tokenizer's template has not yet written out."""

    messages: list[Message]  # each with a role, and a content that is text, parts of text, or None
    tools: Json = None  # that the template tells the model of

    def words(self) -> str:
        """Return all that was said, thought or called, with one text to a line."""
        return "\n".join(_texts_within(self.messages))


def _texts_within(value: Json) -> Iterator[str]:
    """Yield each value at any depth as a string, but for the fields that only give structure."""
    if isinstance(value, dict):
        for name, item in value.items():
            if name not in _STRUCTURE:
                yield from _texts_within(item)
    elif isinstance(value, list):
        for item in value:
            yield from _texts_within(item)
    elif value is not None:
        yield str(value)


def reworded(message: Message, text: str) -> Message:
    """Return a copy of a chat's message, with ``text`` for each thing said, thought or called.

    The fields that give structure, such as the role, and the speaker's name stay as they are.
    """
    copy = {name: _reworded_field(name, value, text) for name, value in message.items()}
    # A message's name is that of its speaker, which the template writes in its own frame.
    if "role" in message and "name" in message:
        copy["name"] = message["name"]
    return copy


def _reworded_field(name: str, value: Json, text: str) -> Json:
    """Return the ``value`` of a message's field ``name``, with ``text`` for each text in it."""
    if name in _STRUCTURE or not value:
        return value
    if isinstance(value, dict) and name == "arguments":  # a template writes their names too
        return {text: text}
    if isinstance(value, dict):
        return reworded(value, text)
    if isinstance(value, list):
        return [_reworded_field(name, item, text) for item in value]
    if isinstance(value, str):
        return text
    return value


def chat_of(messages: Iterable[object], where: str, tools: object = None) -> Chat:
    """Return a user's messages and tools as a checked chat. ``where`` names them in an error.

    Each message is a dict with a role and a content, or is in ShareGPT's form. ``tools`` is a list
    of the tools that the model is told of, or that list as JSON text.
    """
    if isinstance(tools, str):  # a table cannot hold them in another form
        try:
            tools = json.loads(tools or "null")
        except ValueError as error:
            raise ValueError(f"{where} has tools that are not JSON ({error}).") from error
    checked_messages = [_checked_message(message, where) for message in messages]
    plain_tools = _as_json(tools)
    if isinstance(plain_tools, list):
        return Chat(checked_messages, plain_tools)
    return Chat(checked_messages)


def _as_json(value: object) -> Json:
    """Return a table's cell as plain dicts, lists and scalars.

    A table gives arrays for lists, and None for the fields that only other records have.
    """
    if isinstance(value, Mapping):
        return {name: _as_json(item) for name, item in value.items() if item is not None}
    if isinstance(value, list | tuple | np.ndarray):
        return [_as_json(item) for item in value]
    if isinstance(value, np.generic):
        return value.item()
    return cast(Json, value)


def _checked_message(given: object, where: str) -> Message:
    """Return a user's message, which may be in ShareGPT's form, with a role and a content.

    ``where`` names its chat in an error.
    """
    if not (isinstance(given, Mapping) and given.keys() & {"content", "value", "tool_calls"}):
        raise _message_error(given, where)
    speaker = given.get("from", "")
    role = given.get("role") or _SHAREGPT_ROLES.get(speaker, speaker)
    if not (role and isinstance(role, str)):
        raise _message_error(given, where)

    content = _as_json(given.get("content", given.get("value")))
    if isinstance(content, list) and all(isinstance(part, dict) for part in content):
        content = _text_parts(cast(list[Message], content))
    elif not isinstance(content, str | None):
        raise _message_error(given, where)

    message: Message = {}
    for name, value in given.items():
        if value is not None and name not in ("from", "value"):
            message[name] = _as_json(value)
    if content is None and "tool_calls" not in message:
        content = ""
    return message | {"role": role, "content": content}


def _text_parts(parts: list[Message]) -> list[Message]:
    """Return the parts of a content that hold text, each with its type, and warn of others."""
    typed_parts: list[Message] = [{"type": "text", **part} for part in parts]
    text_parts = [part for part in typed_parts if part["type"] in _TEXT_PARTS]
    if len(text_parts) < len(parts):
        warnings.warn(
            "The parts of chats that are not text, such as images, are left out.", stacklevel=2
        )
    return text_parts


def _message_error(given: object, where: str) -> ValueError:
    """Return the error for an item, ``given``, that is no message. ``where`` names its chat."""
    return ValueError(
        f"{where} has a message without a 'role' and a 'content' of text: {str(given)[:80]}. "
        "If it is a batch of records, give them one by one."
    )
