"""Run a language model on token ids, and find each token's vector at a site."""

from __future__ import annotations

import math
from collections.abc import Iterator
from enum import Enum, auto
from functools import cached_property
from itertools import groupby
from typing import TYPE_CHECKING

import numpy as np

from ..._utils import like, nearest_names, require
from ...models import (
    UNLIMITED,
    Probe,
    Readout,
    Seen,
    Site,
    arrangement,
    capture,
    check_predicts_tokens,
    findings,
    first_weight,
    load_tokenizer,
    n_embeddings,
    probe_tokens,
    run_padded,
    run_tokens,
    stated_context,
    token_texts,
)
from .._plan import Piece, Tap
from .._reader import Reader

if TYPE_CHECKING:
    from torch import Tensor
    from transformers import PreTrainedTokenizerBase


SHORTER_LENGTH = 7  # than a probe


class Batching(Enum):
    """Which texts can share a forward pass without changing each other's activations."""

    PADDED = auto()
    EQUAL_LENGTHS = auto()
    ALONE = auto()


class TokenReader(Reader):
    kind = "text"
    batching = Batching.PADDED

    @cached_property
    def tokenizer(self) -> PreTrainedTokenizerBase:
        given = self.options.tokenizer
        if given is None and self.anatomy.hook_paths:  # a model of TransformerLens carries its own
            given = getattr(self.model, "tokenizer", None)
        return load_tokenizer(self.options, given)

    def readout(self) -> Readout:
        self.check_has_logits()
        return Readout.of(self.model, self.anatomy, len(self.tokenizer))

    def check_has_logits(self) -> None:
        check_predicts_tokens(self.model, self.anatomy)

    def answer_names(self, ids: np.ndarray) -> list[str]:
        return token_texts(self.tokenizer, ids)

    def _answer_named(self, answer: str, n_answers: int) -> int:
        lead = self.tokenizer("a", add_special_tokens=False)["input_ids"]
        alone, following = (
            np.array(self.tokenizer(text, add_special_tokens=False)["input_ids"], int)
            for text in (answer, f"a{answer}")
        )
        for ids in (following[len(lead) :], alone):
            if len(ids) == 1 and self.answer_names(ids)[0].strip() == answer.strip():
                return int(ids[0])
        names = self.answer_names(np.arange(min(n_answers, len(self.tokenizer))))
        if answer in names:
            return names.index(answer)
        raise ValueError(
            f"The target must be one token, and {answer!r} is {self.answer_names(alone)}. The "
            f"nearest tokens are: {nearest_names(answer, names)}."
        )

    def n_positions(self) -> int:
        """The longest sequence that the model takes."""
        return min(stated_context(self.tower), self.anatomy.n_positions or UNLIMITED)

    def n_embeddings(self) -> int:
        return n_embeddings(self.tower)

    def _probe(self) -> Probe:
        tokens = probe_tokens(self.model)[: self._probe_size]
        return Probe(like(tokens, first_weight(self.model)), None, run_tokens)

    def forward(self, pieces: list[Piece]) -> None:
        run_padded(self.tower, [piece.data.tokens for piece in pieces])

    def _measure(self, site: Site, seen: Seen) -> Tap:
        shape, (n_texts, length) = seen.shape, self.anatomy.probe_shape
        found = arrangement(seen, n_texts)
        if seen.places is None and shape[:-1] in ((n_texts, length), (n_texts * length,)):
            return Tap(site, shape[-1], -1, grid=(-1,))  # ``measure`` checks it
        if found is not None:
            axes = found.channel_axes or (len(shape) - 1,)
            skipped = int(np.argmax(found.cells >= 0))  # a learned prompt comes before the tokens
            in_order = np.array_equal(found.cells[skipped:][:length], np.arange(length))
            are_last = axes == tuple(range(len(shape) - len(axes), len(shape)))  # heads count too
            width = math.prod(shape[axis] for axis in axes)
            is_whole = width * len(found.cells) * n_texts == math.prod(shape)
            if in_order and is_whole and (are_last or len(axes) == 1):
                axis = -1 if are_last else axes[0]
                return Tap(site, width, axis, (-1,), skipped, batch_last=found.batch_last)
        raise _not_by_token(site, shape, n_texts, length)

    def _by_token(self, tensor: Tensor, tap: Tap, n_texts: int, length: int) -> Tensor:
        """A view of shape (texts, tokens, width). A model may have padded the tokens further."""
        n_positions, rest = divmod(tensor.numel(), n_texts * tap.width)
        if rest or n_positions < tap.skipped + length or tap.width % tensor.shape[tap.channel_axis]:
            raise _not_by_token(tap.site, tuple(tensor.shape), n_texts, length)
        rows = tensor.movedim(tap.channel_axis, -1)
        if tap.batch_last:
            rows = rows.reshape(n_positions, n_texts, tap.width).transpose(0, 1)
        return rows.reshape(n_texts, n_positions, tap.width)[:, tap.skipped :]

    def _select(self, tensor: Tensor, tap: Tap, pieces: list[Piece]) -> Tensor:
        tokens = self._by_token(tensor, tap, len(pieces), pieces[0].length)
        if self.options.pooling is not None:
            rows = [own[like(piece.positions, own)] for own, piece in zip(tokens, pieces)]
            return require("torch").stack([self._pool(own) for own in rows])
        length = tokens.shape[1]
        indices = np.concatenate([row * length + p.positions for row, p in enumerate(pieces)])
        return tokens.reshape(-1, tap.width).index_select(0, like(indices, tokens))

    def measure(self) -> None:
        super().measure()
        known, key = findings(self.model), ("batching", self._probe_size, *self.taps)
        if key not in known:
            known[key] = self._safe_batching()
        self.batching = known[key]

    def _safe_batching(self) -> Batching:
        """Compare a text alone with the same text in a batch: a mask does not stop every model."""
        longer, other = probe_tokens(self.model)
        text = other[: min(SHORTER_LENGTH, len(other) - 1)]

        def read(rows: list[np.ndarray]) -> list[Tensor]:
            def select(index: int, tensor: Tensor) -> Tensor:
                tokens = self._by_token(tensor, self.taps[index], len(rows), len(rows[0]))
                return tokens[-1, : len(text)].clone()

            sites = [tap.site for tap in self.taps]
            return capture(self.model, sites, lambda: run_padded(self.tower, rows), select)

        alone = read([text])
        if self._probe_size == 1:
            return Batching.ALONE
        if not self.anatomy.rewires and all(map(_agree, alone, read([longer, text]))):
            return Batching.PADDED
        if all(map(_agree, alone, read([longer[: len(text)], text]))):
            return Batching.EQUAL_LENGTHS
        return Batching.ALONE

    def batches(self, step: list[Piece]) -> Iterator[list[Piece]]:
        if self.batching is Batching.ALONE:
            yield from ([piece] for piece in step)
        elif self.batching is Batching.EQUAL_LENGTHS:
            for _, alike in groupby(step, lambda piece: piece.length):
                yield from super().batches(list(alike))
        else:
            yield from super().batches(step)


def _agree(first: Tensor, second: Tensor) -> bool:
    """Whether every token's vectors are equal, but for rounding."""
    tolerance = max(2e-4, 4 * require("torch").finfo(first.dtype).eps)
    first, second = first.float(), second.float()
    return bool(((first - second).norm(dim=1) <= tolerance * first.norm(dim=1)).all())


def _not_by_token(site: Site, shape: tuple[int, ...], n_texts: int, length: int) -> ValueError:
    return ValueError(
        f"{site.label} gives the shape {shape} for {n_texts} texts of {length} tokens, which is "
        "not one vector for each token. Choose another site."
    )
