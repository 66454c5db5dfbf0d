"""Cut texts into passages that fit a model's context."""

import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ..._utils import check_integer
from ...corpus import Chat, TokenIds
from .._core import Piece, Training
from ._runner import TextRunner
from ._spans import NO_ROLE, Tokenized, decode, detokenized, tokenized
from ._templates import rendered

DEFAULT_MAX_LENGTH, DIVERSE_MAX_LENGTH = 1024, 128
STRETCH = 2000  # characters of a long text that are tokenised at once
_WORD_END = re.compile(r"(?<=\S) (?=\S)")


@dataclass(slots=True)
class Passage:
    """A stretch of one text that fits the model's context."""

    tokens: np.ndarray  # with the tokenizer's special tokens
    text: str
    spans: np.ndarray  # (n_tokens, 2): each token's characters in ``text``
    offset: int | None  # tokens of the same text in earlier passages, if they were counted
    roles: np.ndarray | None = None  # in a chat, that of each token's message

    def stretches(self) -> list[str]:
        """The text, cut after each token. A character of several tokens goes to the first."""
        ends = np.maximum.accumulate(self.spans[:, 1]).tolist()
        return [self.text[start:end] for start, end in zip([0, *ends], ends)]


def _leading_tokens(runner: TextRunner, usual: list[int]) -> list[int]:
    """The tokenizer's ``usual`` ones, unless an autoencoder or TransformerLens wants others."""
    tokenizer, wanted = runner.tokenizer, runner.options.training.prepends_bos
    bos = tokenizer.eos_token_id if tokenizer.bos_token_id is None else tokenizer.bos_token_id
    if wanted is False:
        return [token for token in usual if token != bos]
    if wanted and not usual and bos is None:
        raise ValueError(
            "This autoencoder was trained with prepend_bos, a token that the tokenizer lacks."
        )
    wanted = wanted or getattr(getattr(runner.model, "cfg", None), "default_prepend_bos", False)
    return [bos] if wanted and not usual and bos is not None else usual


class Splitter:
    """Cuts texts into passages, and chooses the positions to observe."""

    def __init__(self, runner: TextRunner) -> None:
        self.options = options = runner.options
        self.tokenizer = tokenizer = runner.tokenizer
        self.n_embeddings = runner.n_embeddings()
        context = min(runner.n_positions(), tokenizer.model_max_length)

        probe = tokenizer("a", return_special_tokens_mask=True)
        ordinary = np.flatnonzero(np.array(probe["special_tokens_mask"]) == 0)
        self.prefix = probe["input_ids"][: ordinary[0]]
        self.suffix = probe["input_ids"][ordinary[-1] + 1 :]
        self.prefix = _leading_tokens(runner, self.prefix)
        n_added = len(self.prefix) + len(self.suffix)
        check_integer("max_length", options.max_length, n_added + 2, context, optional=True)
        usual = DEFAULT_MAX_LENGTH
        if options.sampling == "diverse" and options.pooling is None:
            usual = DIVERSE_MAX_LENGTH
        training = options.training
        if training.length and (options.max_length or 0) > training.length:
            raise ValueError(
                f"This autoencoder was trained on passages of {training.length:,} tokens, so "
                "max_length cannot be more."
            )
        length = options.max_length or min(context, usual, training.length or usual)
        self.room = length - n_added
        self.trained_positions = np.arange(training.length or length)[slice(*training.positions)]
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

    def text_of(self, index: int, document: str | Chat | TokenIds) -> str:
        """A document's words, found without tokenising it."""
        if isinstance(document, Chat):
            return document.words()
        if isinstance(document, TokenIds):
            tokens = self._unpadded(index, document)
            return decode(self.tokenizer, tokens[self._inner(tokens)])
        return document

    def _inner(self, tokens: list[int]) -> slice:
        """What lies between the tokenizer's own first and last tokens, where a text has them."""
        start = len(self.prefix) if tokens[: len(self.prefix)] == self.prefix else 0
        stop = len(tokens) - len(self.suffix)
        return slice(start, stop if stop >= start and tokens[stop:] == self.suffix else len(tokens))

    def _unpadded(self, index: int, document: TokenIds) -> list[int]:
        ids, pad = document.ids, self.tokenizer.pad_token_id
        self._check_ids(index, ids)
        real = np.flatnonzero(ids != pad)
        if document.is_masked or pad is None:
            return ids.tolist()
        if not len(real):
            return []
        # The padding token may also be the one that begins or ends a text.
        start, stop = real[0], real[-1] + 1
        if self.prefix == [pad] or (start == 1 and pad == self.tokenizer.bos_token_id):
            start = max(start - 1, 0)
        return ids[start : stop + (self.suffix == [pad])].tolist()

    def _check_ids(self, index: int, ids: np.ndarray) -> None:
        lacking = ids[(ids < 0) | (ids >= self.n_embeddings)]
        if len(lacking):
            raise ValueError(
                f"Input {index} has the token id {lacking[0]}, which this model lacks. Use its own "
                "tokenizer."
            )

    def _tokenized(self, index: int, document: str | Chat | TokenIds) -> Tokenized:
        if isinstance(document, TokenIds):
            return detokenized(self.tokenizer, self._unpadded(index, document))
        if isinstance(document, Chat):
            return rendered(self.tokenizer, document, index)
        return tokenized(self.tokenizer, document)

    def _passages(self, index: int, document: str | Chat | TokenIds) -> Iterator[Passage]:
        text, tokens, spans, roles = self._tokenized(index, document)
        self._check_ids(index, np.array(tokens))
        inner, prefix, suffix = self._inner(tokens), self.prefix, self.suffix
        if not isinstance(document, str):  # a template, or the user, has added what is needed
            prefix, suffix = tokens[: inner.start], tokens[inner.stop :]
        for start in range(inner.start, max(inner.stop, inner.start + 1), self.room):
            stretch = slice(start, min(start + self.room, inner.stop))
            # A pooled empty text still needs a row: the model's response to its end-of-text token.
            ids = [*prefix, *tokens[stretch], *suffix] or [self.tokenizer.eos_token_id or 0]
            own = spans[stretch]
            placed = slice(len(prefix), len(prefix) + len(own))
            begin, end = (own[0, 0], own[:, 1].max()) if len(own) else (0, 0)
            local = np.zeros((len(ids), 2), np.int32)
            local[placed] = own - begin
            passage = Passage(np.array(ids, np.int32), text[begin:end], local, start - inner.start)
            if roles is not None:
                passage.roles = np.full(len(ids), NO_ROLE, object)
                passage.roles[placed] = roles[stretch]
            yield passage

    def pieces(self, index: int, document: str | Chat | TokenIds) -> list[Piece]:
        pieces = [
            Piece(index, passage, self._positions(passage), len(passage.tokens))
            for passage in self._passages(index, document)
        ]
        observed = [piece for piece in pieces if len(piece.positions)]
        if self.options.pooling is None:
            return observed
        if not observed:  # a text of one token or none is read at its end
            return [pieces[0]._replace(positions=np.array([pieces[0].length - 1], np.int32))]
        if self.options.pooling == "first":
            return [pieces[0]._replace(positions=np.zeros(1, np.int32))]
        if self.options.pooling == "last":
            return observed[-1:]
        return observed

    def stretches(self, index: int, text: str, seed: float) -> Iterator[list[Piece]]:
        """The pieces of a long text, stretch by stretch in a random order, tokenised on demand."""
        cuts = [0]
        while cuts[-1] < len(text):
            least = cuts[-1] + STRETCH
            space = _WORD_END.search(text, least, least + STRETCH)
            cuts.append(min(space.start() if space else least, len(text)))
        starts = (
            tokenized(self.tokenizer, text).spans[:, 0] if self.options.counts_positions else None
        )
        for number in np.random.default_rng(int(seed * 2**53)).permutation(len(cuts) - 1):
            pieces = self.pieces(index, text[cuts[number] : cuts[number + 1]])
            # The numbers are in the order of the text.
            pieces = [p._replace(number=cuts[number] * 4 + p.data.offset) for p in pieces]
            for piece in pieces:
                if starts is None:
                    piece.data.offset = None
                else:
                    piece.data.offset += int(starts.searchsorted(cuts[number]))
            yield pieces

    def _positions(self, passage: Passage) -> np.ndarray:
        is_observed, training = np.ones(len(passage.tokens), bool), self.options.training
        if training != Training():
            is_observed &= np.isin(np.arange(len(is_observed)), self.trained_positions)
            is_observed &= ~np.isin(passage.tokens, training.excluded)
        if not self.options.keep_special:
            is_observed &= ~np.isin(passage.tokens, self.special)
            is_observed[0] = False
            if passage.roles is not None:  # a template's own words are the same in every chat
                is_observed &= passage.roles != NO_ROLE
        return np.flatnonzero(is_observed).astype(np.int32)
