"""Read a language model's sites, in batches whose texts do not change each other."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from itertools import groupby
from typing import TYPE_CHECKING, Self

import numpy as np

from ..._utils import like, require
from ...models import capture, findings, probe_tokens, run_padded
from .._core import Choice, Piece, Reader, Tap, pool_positions
from ._runner import by_token

if TYPE_CHECKING:
    from torch import Tensor

# The tokens of the text with which batching is tried: fewer than a probe's, so that it is padded.
TRIAL_LENGTH = 7
# The relative difference that float32 arithmetic in another order may leave in a token's vector.
ROUNDING = 2e-4


class Batching(Enum):
    """Which texts can share a forward pass without changing each other's activations."""

    PADDED = auto()
    EQUAL_LENGTHS = auto()
    ALONE = auto()


@dataclass(frozen=True, eq=False, kw_only=True)
class TextReader(Reader):
    """Reads the tokens of passages."""

    batching: Batching

    @classmethod
    def of(cls, choice: Choice) -> Self:
        """Return the reader of a choice, with the widest batching that is safe at its sites."""
        known = findings(choice.runner.model)
        key = ("batching", choice.runner.probe_size, *choice.taps)
        if key not in known:
            known[key] = _safe_batching(choice)
        return cls(choice, batching=known[key])

    def batches(self, step: Sequence[Piece]) -> Iterator[Sequence[Piece]]:
        """Yield the pieces of ``step``, which come longest first, in batches that are safe."""
        if self.batching is Batching.ALONE:
            for piece in step:
                yield [piece]
        elif self.batching is Batching.EQUAL_LENGTHS:
            for _, equally_long in groupby(step, lambda piece: piece.length):
                yield from super().batches(list(equally_long))
        else:
            yield from super().batches(step)

    def _select(self, values: Tensor, tap: Tap, pieces: Sequence[Piece]) -> Tensor:
        """Copy the rows (n_rows, width) to keep of ``values`` (n_pieces, n_tokens, width).

        There is a row for each of a piece's ``positions``, piece after piece or, with pooling, one
        row for each piece, pooled over those positions.
        """
        pooling = self.runner.options.pooling
        if pooling is not None:
            pooled = []
            for tokens, piece in zip(values, pieces):
                pooled.append(pool_positions(tokens[like(piece.positions, tokens)], pooling))
            return require("torch").stack(pooled)
        length = values.shape[1]
        rows = np.concatenate([row * length + piece.positions for row, piece in enumerate(pieces)])
        return values.reshape(-1, tap.width).index_select(0, like(rows, values))


def _safe_batching(choice: Choice) -> Batching:
    """Return the widest batching that leaves a text's activations as they are when it is alone.

    This is tried, because an attention mask does not stop every model from mixing its texts.

    The result says whether any texts may share a batch, or those of equal lengths, or none.
    """
    runner = choice.runner
    longer, other = probe_tokens(runner.model)
    text = other[: min(TRIAL_LENGTH, len(other) - 1)]
    alone = _last_text_activations(choice, [text])
    if runner.probe_size == 1:
        return Batching.ALONE
    if not runner.anatomy.rewires:
        padded = _last_text_activations(choice, [longer, text])
        if _agree(alone, padded):
            return Batching.PADDED
    beside_equal = _last_text_activations(choice, [longer[: len(text)], text])
    if _agree(alone, beside_equal):
        return Batching.EQUAL_LENGTHS
    return Batching.ALONE


def _last_text_activations(choice: Choice, texts: list[np.ndarray]) -> list[Tensor]:
    """Run rows of token ids, longest first; return the last one's (n_tokens, width) at each tap."""
    runner = choice.runner

    def select(index: int, tensor: Tensor) -> Tensor:
        """Return the last text's (n_tokens, width) in the model's tensor at the tap ``index``."""
        values = by_token(tensor, choice.taps[index], n_texts=len(texts), length=len(texts[0]))
        return values[-1, : len(texts[-1])].clone()

    sites = [tap.site for tap in choice.taps]
    return capture(runner.model, sites, lambda: run_padded(runner.tower, texts), select)


def _agree(expected: list[Tensor], found: list[Tensor]) -> bool:
    """Return whether two lists of (n_tokens, width) tensors are equal, but for rounding."""
    for first, second in zip(expected, found):
        tolerance = max(ROUNDING, 4 * require("torch").finfo(first.dtype).eps)
        differences = (first.float() - second.float()).norm(dim=1)
        if not (differences <= tolerance * first.float().norm(dim=1)).all():
            return False
    return True
