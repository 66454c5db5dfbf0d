"""Run a language model on token ids, and find each token's vector at a site."""

from __future__ import annotations

import math
from collections.abc import Iterator
from enum import Enum, auto
from itertools import groupby
from typing import TYPE_CHECKING

import numpy as np

from .._optional import like, require
from ._anatomy import Probe
from ._hooks import capture
from ._loading import first_weight
from ._places import Seen, arrangement
from ._plan import Piece, Tap
from ._reader import Reader
from ._sites import Site
from ._towers import arguments_of, findings, towers

if TYPE_CHECKING:
    from torch import Tensor
    from torch.nn import Module

PROBE_LENGTH, SHORTER_LENGTH = 11, 7
UNLIMITED = 10**9
_CONTEXTS = ("max_position_embeddings", "n_positions", "max_seq_len", "n_ctx")


class Batching(Enum):
    """Which texts can share a forward pass without changing each other's activations."""

    PADDED = auto()
    EQUAL_LENGTHS = auto()
    ALONE = auto()


class TokenReader(Reader):
    kind = "text"
    batching = Batching.PADDED

    def n_positions(self) -> int:
        """The longest sequence that the model takes."""
        return min(self._stated_context(self.tower), self.anatomy.n_positions or UNLIMITED)

    def n_embeddings(self) -> int:
        return _n_embeddings(self.tower)

    @staticmethod
    def _stated_context(tower: Module) -> int:
        configs = [getattr(tower, name, None) for name in ("config", "cfg")]
        configs.append(getattr(configs[0], "text_config", None))
        stated = [getattr(config, name, None) for config in configs for name in _CONTEXTS]
        return next((n for n in stated if isinstance(n, int) and n > 0), UNLIMITED)

    def _probe_tokens(self) -> np.ndarray:
        """Two rows of ids that mean nothing special to the model."""
        tower = self.model.get_submodule(towers(self.model, self.kind)[0])
        settings = getattr(getattr(tower, "config", None), "__dict__", {})
        special = [value for name, value in settings.items() if "token_i" in name]
        ids = [i for i in range(min(_n_embeddings(tower), 1100)) if i not in special]
        length = min(PROBE_LENGTH, self._stated_context(tower))
        return np.resize(ids[:-100:-3], (2, length))

    def _probe(self) -> Probe:
        tokens = self._probe_tokens()[: self._probe_size]
        return Probe(like(tokens, first_weight(self.model)), None, self._run)

    def _run(self, tower: Module, tokens: Tensor, mask: Tensor | None = None) -> None:
        arguments = arguments_of(tower)
        takes_any = any(argument.kind is argument.VAR_KEYWORD for argument in arguments.values())
        options: dict[str, object] = {}
        if "attention_mask" in arguments or takes_any:
            options["attention_mask"] = tokens.new_ones(tokens.shape) if mask is None else mask
        caches = getattr(getattr(tower, "config", None), "use_cache", False)
        if caches and ("use_cache" in arguments or takes_any):
            options["use_cache"] = False
        if "input_ids" in arguments or next(iter(arguments), "") in ("args", "kwargs"):
            tower(input_ids=tokens, **options)
        else:
            tower(tokens, **options)

    def _forward(self, pieces: list[Piece]) -> None:
        self._run_padded([piece.data.tokens for piece in pieces])

    def _run_padded(self, rows: list[np.ndarray]) -> None:
        # Padding on the right leaves every real token's position alone.
        tokens, mask = np.zeros((2, len(rows), len(rows[0])), np.int64)
        for number, row in enumerate(rows):
            tokens[number, : len(row)], mask[number, : len(row)] = row, 1
        weight = first_weight(self.model)
        self._run(self.tower, like(tokens, weight), like(mask, weight))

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
        longer, other = self._probe_tokens()
        text = other[: min(SHORTER_LENGTH, len(other) - 1)]

        def read(rows: list[np.ndarray]) -> list[Tensor]:
            def select(index: int, tensor: Tensor) -> Tensor:
                tokens = self._by_token(tensor, self.taps[index], len(rows), len(rows[0]))
                return tokens[-1, : len(text)].clone()

            sites = [tap.site for tap in self.taps]
            return capture(self.model, sites, lambda: self._run_padded(rows), select)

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


def _n_embeddings(tower: Module) -> int:
    sizes = [
        module.num_embeddings for module in tower.modules() if hasattr(module, "num_embeddings")
    ]
    stated = getattr(getattr(tower, "config", None), "vocab_size", 0)
    if stated in sizes:  # a table of positions may be the larger one
        return stated
    return max(sizes, default=getattr(getattr(tower, "cfg", None), "d_vocab", 2**31))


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
