"""Run a language model on token ids, and find each token's vector at a site."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from ..._utils import like
from ...models import (
    UNLIMITED,
    Probe,
    Seen,
    Site,
    arrangement,
    first_weight,
    load_tokenizer,
    n_embeddings,
    probe_tokens,
    run_padded,
    run_tokens,
    stated_context,
)
from .._core import Piece, Runner, Tap

if TYPE_CHECKING:
    from torch import Tensor
    from transformers import PreTrainedTokenizerBase

# The grid of a site in a language model: one axis, as long as the text.
ANY_LENGTH = (-1,)


class TextRunner(Runner):
    """A language model with its tokenizer. It is probed with made-up token ids."""

    kind = "text"

    @cached_property
    def tokenizer(self) -> PreTrainedTokenizerBase:
        """Return the tokenizer that was given, or else the model's."""
        given = self.options.tokenizer
        if given is None and self.anatomy.hook_paths:  # a model of TransformerLens carries one
            given = getattr(self.model, "tokenizer", None)
        return load_tokenizer(self.options, given)

    def n_positions(self) -> int:
        """Return the length of the longest sequence that the model takes."""
        return min(stated_context(self.tower), self.anatomy.n_positions or UNLIMITED)

    def n_embeddings(self) -> int:
        """Return the number of token ids that the model has an embedding for."""
        return n_embeddings(self.tower)

    def forward(self, pieces: Sequence[Piece]) -> None:
        """Run the tower on one batch of passages, padded to the longest."""
        run_padded(self.tower, [piece.data.tokens for piece in pieces])

    def by_position(self, tensor: Tensor, tap: Tap, pieces: Sequence[Piece]) -> Tensor:
        """Return a site's ``tensor`` as (n_pieces, n_tokens, width). The first piece is longest."""
        return by_token(tensor, tap, n_texts=len(pieces), length=pieces[0].length)

    def identity(self, piece: Piece) -> bytes:
        """Return a passage's token ids as bytes."""
        return piece.data.tokens.tobytes()

    def _probe(self) -> Probe:
        """Return a batch of made-up token ids.

        The result holds that batch of ``probe_size`` texts, None for its axis of channels, and the
        function that gives it to the model.
        """
        tokens = probe_tokens(self.model)[: self.probe_size]
        return Probe(like(tokens, first_weight(self.model)), None, run_tokens)

    def _measure(self, site: Site, seen: Seen) -> Tap:
        """Return a site's tap, or refuse a site that does not give one vector for each token.

        ``seen`` holds the shape that the probe's batch had at the site, and which token each value
        belongs to. The tap tells the number of neurons, their axis, and in ``skipped`` how many
        positions of a learned prompt come before the tokens.
        """
        shape = seen.shape
        n_texts, length = self.anatomy.probe_shape
        if seen.places is None and shape[:-1] in ((n_texts, length), (n_texts * length,)):
            # The probe could not follow the tokens here. A reader checks this with other lengths.
            return Tap(site, width=shape[-1], channel_axis=-1, grid=ANY_LENGTH)
        arranged = arrangement(seen, n_texts)
        if arranged is None:
            raise _not_by_token(site, shape, n_texts, length)

        skipped = int(np.argmax(arranged.cells >= 0))  # a learned prompt comes before the tokens
        is_in_order = np.array_equal(arranged.cells[skipped : skipped + length], np.arange(length))
        axes = arranged.channel_axes or (len(shape) - 1,)
        width = math.prod(shape[axis] for axis in axes)
        is_whole = width * len(arranged.cells) * n_texts == math.prod(shape)
        # Several axes of neurons, as of attention heads, can be joined only if they come last.
        axes_are_last = axes == tuple(range(len(shape) - len(axes), len(shape)))
        if not (is_in_order and is_whole and (axes_are_last or len(axes) == 1)):
            raise _not_by_token(site, shape, n_texts, length)
        return Tap(
            site,
            width=width,
            channel_axis=-1 if axes_are_last else axes[0],
            grid=ANY_LENGTH,
            skipped=skipped,
            batch_last=arranged.batch_last,
        )


def by_token(tensor: Tensor, tap: Tap, *, n_texts: int, length: int) -> Tensor:
    """Return a site's ``tensor`` for texts of ``length`` tokens as (n_texts, n_tokens, width).

    ``n_tokens`` may exceed ``length``, since a model may have padded the texts further.
    """
    n_positions, remainder = divmod(tensor.numel(), n_texts * tap.width)
    has_all_tokens = n_positions >= tap.skipped + length
    has_same_neurons = tap.width % tensor.shape[tap.channel_axis] == 0
    if remainder or not has_all_tokens or not has_same_neurons:
        raise _not_by_token(tap.site, tuple(tensor.shape), n_texts, length)
    values = tensor.movedim(tap.channel_axis, -1)
    if tap.batch_last:
        values = values.reshape(n_positions, n_texts, tap.width).transpose(0, 1)
    return values.reshape(n_texts, n_positions, tap.width)[:, tap.skipped :]


def _not_by_token(site: Site, shape: tuple[int, ...], n_texts: int, length: int) -> ValueError:
    """Return the error for a site whose ``shape`` is not one vector for each token."""
    return ValueError(
        f"{site.label} gives the shape {shape} for {n_texts} texts of {length} tokens, which is "
        "not one vector for each token. Choose another site."
    )
