"""Load a model's tokenizer, and spell its tokens."""

from __future__ import annotations

import os
import re
from copy import deepcopy
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias, Union

import numpy as np

from ._checkpoints import adapter_settings, has_file, pretrained
from ._names import is_name, model_name
from ._options import ModelOptions

if TYPE_CHECKING:
    from transformers import PreTrainedTokenizerBase

Tokenizer: TypeAlias = Union[str, os.PathLike, "PreTrainedTokenizerBase", None]
# A byte-level vocabulary writes a byte as its own character if that is visible, or else past 255.
_VISIBLE = [byte for byte in range(256) if chr(byte).isprintable() and byte != ord(" ")]
_BYTES = {chr(byte): byte for byte in _VISIBLE}
_BYTES |= {chr(256 + n): byte for n, byte in enumerate(sorted(set(range(256)) - set(_VISIBLE)))}


@lru_cache(maxsize=1)  # asking the hub takes a second; a folder's files may change
def _named_tokenizer(name: str, revision: str | None, trusted: bool) -> PreTrainedTokenizerBase:
    return pretrained("tokenizer", "AutoTokenizer", name, revision, trusted)


def load_tokenizer(options: ModelOptions, given: Tokenizer) -> PreTrainedTokenizerBase:
    """The one that is ``given``, or else the model's own."""
    trusted = bool(options.trust_remote_code)
    if given is not None and not is_name(given):
        return deepcopy(given)  # calling a tokenizer resets its padding and truncation
    name, revision = (str(given), None) if given else (model_name(options.model), options.revision)
    if not name:
        raise ValueError("This model has no name to find its tokenizer by. Pass tokenizer=.")
    adapter = adapter_settings(name, revision)
    if adapter and not has_file(name, revision, "tokenizer_config.json"):
        name, revision = adapter["base_model_name_or_path"], adapter.get("revision")
    load = _named_tokenizer.__wrapped__ if Path(name).exists() else _named_tokenizer
    tokenizer = load(name, revision, trusted)
    # Given only a configuration, transformers makes up a tokenizer that knows no words.
    if len(tokenizer) - len(tokenizer.added_tokens_decoder) < 2:
        raise ValueError(f"{name} holds no tokenizer. Pass tokenizer=, or --tokenizer.")
    return tokenizer


def token_texts(tokenizer: PreTrainedTokenizerBase, ids: np.ndarray) -> list[str]:
    """Each token as text, with any space that begins it. Part of a character is given as bytes."""
    # Some tokenizers drop a space at the start of a text, so another token goes first.
    lead = tokenizer("a", add_special_tokens=False)["input_ids"]
    rows = [lead, *([*lead, number] for number in ids.tolist())]
    prefix, *texts = tokenizer.batch_decode(rows, clean_up_tokenization_spaces=False)
    names = tokenizer.convert_ids_to_tokens(ids.tolist())
    return [_spelled(text.removeprefix(prefix), str(name)) for text, name in zip(texts, names)]


def _spelled(text: str, name: str) -> str:
    """``name`` is the token as its vocabulary writes it."""
    if not text or re.fullmatch(r"<0x(?!0[9AD])\w\w>", name):  # only white space has no other token
        return name
    if "\ufffd" not in text or not all(character in _BYTES for character in name):
        return text
    return bytes(map(_BYTES.__getitem__, name)).decode(errors="backslashreplace")
