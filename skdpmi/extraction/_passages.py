"""Cut texts into passages that fit a model's context."""

import warnings
from copy import deepcopy
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from .._validation import check_integer
from ._checkpoints import adapter_settings, has_file, pretrained
from ._loading import is_name, model_name
from ._plan import Piece

if TYPE_CHECKING:
    from transformers import PreTrainedTokenizerBase

    from ._tokens import TokenReader

DEFAULT_MAX_LENGTH, DIVERSE_MAX_LENGTH = 1024, 128


@dataclass(slots=True)
class Passage:
    """A stretch of one text that fits the model's context."""

    tokens: np.ndarray  # with the tokenizer's special tokens
    text: str
    spans: np.ndarray  # (n_tokens, 2): each token's characters in ``text``
    offset: int  # tokens of the same text in earlier passages

    def stretches(self) -> list[str]:
        """The text, cut after each token. A character of several tokens goes to the first."""
        ends = np.maximum.accumulate(self.spans[:, 1]).tolist()
        return [self.text[start:end] for start, end in zip([0, *ends], ends)]


@lru_cache(maxsize=1)  # asking the hub takes a second; a folder's files may change
def _named_tokenizer(name: str, revision: str | None, trusted: bool) -> "PreTrainedTokenizerBase":
    return pretrained("tokenizer", "AutoTokenizer", name, revision, trusted)


def load_tokenizer(reader: "TokenReader") -> "PreTrainedTokenizerBase":
    options = reader.options
    given, trusted = options.tokenizer, bool(options.trust_remote_code)
    if given is None and reader.anatomy.hook_paths:  # a model of TransformerLens carries its own
        given = getattr(reader.model, "tokenizer", None)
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


class Splitter:
    """Cuts texts into passages, and chooses the positions to observe."""

    def __init__(self, reader: "TokenReader") -> None:
        self.options = options = reader.options
        self.tokenizer = tokenizer = load_tokenizer(reader)
        self.n_embeddings = reader.n_embeddings()
        context = min(reader.n_positions(), tokenizer.model_max_length)

        probe = tokenizer("a", return_special_tokens_mask=True)
        ordinary = np.flatnonzero(np.array(probe["special_tokens_mask"]) == 0)
        self.prefix = probe["input_ids"][: ordinary[0]]
        self.suffix = probe["input_ids"][ordinary[-1] + 1 :]
        prepends = getattr(getattr(reader.model, "cfg", None), "default_prepend_bos", False)
        if prepends and not self.prefix and tokenizer.bos_token_id is not None:
            self.prefix = [tokenizer.bos_token_id]  # TransformerLens does this itself
        n_added = len(self.prefix) + len(self.suffix)
        check_integer("max_length", options.max_length, n_added + 2, context, optional=True)
        usual = DEFAULT_MAX_LENGTH
        if options.sampling == "diverse" and options.pooling is None:
            usual = DIVERSE_MAX_LENGTH
        self.room = (options.max_length or min(context, usual)) - n_added
        unknown = {tokenizer.unk_token_id} - {tokenizer.bos_token_id, tokenizer.eos_token_id}
        self.unknown = list(unknown - {None})
        marked = {i for i, token in tokenizer.added_tokens_decoder.items() if token.special}
        self.special = np.array(list(marked.union(tokenizer.all_special_ids) - unknown))

    def check_known(self, pieces: list[Piece]) -> None:
        tokens = np.concatenate([piece.data.tokens[piece.positions] for piece in pieces[:1000]])
        share = np.isin(tokens, self.unknown).mean()
        if share > 0.5:
            warnings.warn(
                f"{share:.0%} of the tokens are unknown to the tokenizer. Is it this model's own, "
                "and made for such text?",
                stacklevel=2,
            )

    def pieces(self, index: int, text: str) -> list[Piece]:
        text, tokens, spans = self._tokenize(text)
        if max(tokens, default=0) >= self.n_embeddings:
            raise ValueError(
                f"The tokenizer gives id {max(tokens)}, which this model lacks. "
                "Use its own tokenizer."
            )
        # A text that has the tokenizer's first or last tokens already does not get them twice.
        if self.prefix and tokens[: len(self.prefix)] == self.prefix:
            tokens, spans = tokens[len(self.prefix) :], spans[len(self.prefix) :]
        if self.suffix and tokens[-len(self.suffix) :] == self.suffix:
            tokens, spans = tokens[: -len(self.suffix)], spans[: -len(self.suffix)]
        pieces = []
        for offset in range(0, max(len(tokens), 1), self.room):
            stretch = slice(offset, offset + self.room)
            # A pooled empty text still needs a row: the model's response to its end-of-text token.
            ids = [*self.prefix, *tokens[stretch], *self.suffix] or [
                self.tokenizer.eos_token_id or 0
            ]
            own = spans[stretch]
            begin, end = (own[0, 0], own[:, 1].max()) if len(own) else (0, 0)
            local = np.zeros((len(ids), 2), np.int32)
            local[len(self.prefix) :][: len(own)] = own - begin
            passage = Passage(np.array(ids, np.int32), text[begin:end], local, offset)
            pieces.append(Piece(index, passage, self._positions(passage.tokens), len(ids)))
        observed = [piece for piece in pieces if len(piece.positions)]
        if self.options.pooling is None:
            return observed
        if not observed:  # a text of one token or none is read at its end
            pieces[0].positions = np.array([pieces[0].length - 1], np.int32)
            return pieces[:1]
        if self.options.pooling == "first":
            pieces[0].positions = np.zeros(1, np.int32)
            return pieces[:1]
        if self.options.pooling == "last":
            return observed[-1:]
        return observed

    def _tokenize(self, text: str) -> tuple[str, list[int], np.ndarray]:
        offsets = self.tokenizer.is_fast
        encoded = self.tokenizer(
            text, add_special_tokens=False, return_offsets_mapping=offsets, verbose=False
        )
        tokens = encoded["input_ids"]
        if offsets:  # a token that is part of a character spans that whole character
            return text, tokens, np.array(encoded["offset_mapping"], np.int32).reshape(-1, 2)
        words = [self.tokenizer.decode([token]) for token in tokens]
        ends = np.cumsum([0, *map(len, words)])
        return "".join(words), tokens, np.column_stack([ends[:-1], ends[1:]])

    def _positions(self, tokens: np.ndarray) -> np.ndarray:
        if self.options.keep_special:
            return np.arange(len(tokens), dtype=np.int32)
        return np.flatnonzero(~np.isin(tokens[1:], self.special)).astype(np.int32) + 1
