"""The largest and smallest entries in each row of a product that is too large to hold."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from joblib import delayed
from llvmlite.binding import get_host_cpu_features

from ..._utils import kernel, require, threads, to_numpy

if TYPE_CHECKING:
    from torch import Tensor

# A tile of products stays in the processor's cache.
TILE_NEURONS, TILE_TOKENS = 512, 512
# Rounding to bytes changes the order a little, so this many more are found and computed exactly.
EXTRA_CANDIDATES = 6
ZERO = 64  # the byte that stands for 0, on the neurons' side


class Extremes:
    """For one unembedding, of shape (n_tokens, width)."""

    def __init__(self, unembedding: Tensor, size: int) -> None:
        self.unembedding, self.size = unembedding, min(size, len(unembedding))
        self.packed = None
        if len(unembedding) > 8 * TILE_TOKENS and _multiplies_bytes(unembedding):
            # Every column is brought to one size; the neurons' side takes the difference.
            self.scales = unembedding.square().mean(0).sqrt().clamp(min=1e-30)
            tiles = unembedding.split(TILE_TOKENS)
            self.packed = [ByteTile(tile / self.scales) for tile in tiles]

    def of(self, directions: Tensor, n_jobs: int | None) -> tuple[np.ndarray, np.ndarray]:
        """Tokens and their logits, of shape (n_neurons, 2, size): the highest, then the lowest."""
        is_large = len(self.unembedding) > 8 * TILE_TOKENS
        find = self._in_tiles if is_large and directions.device.type == "cpu" else self._at_once
        found = threads(n_jobs)(map(delayed(find), directions.split(TILE_NEURONS)))
        tokens, logits = map(np.concatenate, zip(*found))
        return tokens.astype(np.int32), logits

    def _at_once(self, directions: Tensor) -> tuple[np.ndarray, np.ndarray]:
        logits = directions @ self.unembedding.T
        ends = [logits.topk(self.size, largest=largest) for largest in (True, False)]
        values, tokens = (to_numpy(require("torch").stack(parts, 1)) for parts in zip(*ends))
        return tokens, values

    def _in_tiles(self, directions: Tensor) -> tuple[np.ndarray, np.ndarray]:
        shape = len(directions), 2, self.size + EXTRA_CANDIDATES
        kept, tokens = np.full(shape, np.finfo(np.float32).min), np.zeros(shape, np.int64)
        if self.packed is None:
            products = (directions @ tile.T for tile in self.unembedding.split(TILE_TOKENS))
        else:
            rows = ByteTile.rows(directions * self.scales)
            products = (tile.times(rows) for tile in self.packed)
        for number, product in enumerate(products):
            _keep_extremes(product.numpy(), number * TILE_TOKENS, kept, tokens)
        logits = np.empty(shape, np.float32)
        _products(directions.numpy(), self.unembedding.numpy(), tokens, logits)
        order = np.argsort(logits * [[-1], [1]], kind="stable")[..., : self.size]
        return np.take_along_axis(tokens, order, 2), np.take_along_axis(logits, order, 2)


class ByteTile:
    """Some tokens' vectors in bytes, which oneDNN multiplies at least twice as fast as floats.

    Its columns have a root mean square of 1. torch has no public product of bytes.
    """

    def __init__(self, tile: Tensor) -> None:
        torch = require("torch")
        steps = (tile.abs().amax(1) / 127).clamp(min=1e-30)
        in_bytes = (tile / steps[:, None]).round().to(torch.int8)
        packed = torch.ops.onednn.qlinear_prepack(in_bytes, [TILE_NEURONS, tile.shape[1]])
        self._operands = packed, steps, torch.zeros(len(tile), dtype=torch.int64)

    @staticmethod
    def rows(directions: Tensor) -> Tensor:
        """In seven bits, since processors without VNNI would overflow on eight."""
        units = directions / directions.abs().amax(1, keepdim=True).clamp(min=1e-30)
        return (units * (ZERO - 1) + ZERO).round().to(require("torch").uint8)

    def times(self, rows: Tensor) -> Tensor:
        torch = require("torch")
        # No bias, no rescaling and no activation.
        plain_floats: tuple[object, ...] = None, 1.0, 0, torch.float32, "none", [], ""
        return torch.ops.onednn.qlinear_pointwise(rows, 1.0, ZERO, *self._operands, *plain_floats)


def _multiplies_bytes(tensor: Tensor) -> bool:
    is_usable = tensor.device.type == "cpu" and require("torch").backends.mkldnn.is_available()
    return is_usable and bool(get_host_cpu_features().get("avx2"))


@kernel
def _keep_extremes(tile: np.ndarray, first: int, kept: np.ndarray, tokens: np.ndarray) -> None:
    """``kept`` holds each row's largest values, then its largest negated ones, ascending."""
    size = kept.shape[2]
    for row in range(tile.shape[0]):
        for start in range(0, tile.shape[1], 64):
            values = tile[row, start : start + 64]
            above, below, n_beyond = kept[row, 0, 0], -kept[row, 1, 0], 0
            for i in range(len(values)):
                n_beyond += (values[i] > above) | (values[i] < below)
            for end in range(2 if n_beyond else 0):
                for i in range(len(values)):
                    value = values[i] if end == 0 else -values[i]
                    if value <= kept[row, end, 0]:
                        continue
                    at = 0
                    while at + 1 < size and kept[row, end, at + 1] < value:
                        kept[row, end, at] = kept[row, end, at + 1]
                        tokens[row, end, at] = tokens[row, end, at + 1]
                        at += 1
                    kept[row, end, at], tokens[row, end, at] = value, first + start + i


@kernel
def _products(rows: np.ndarray, table: np.ndarray, chosen: np.ndarray, out: np.ndarray) -> None:
    for row in range(chosen.shape[0]):
        for end in range(2):
            for i in range(chosen.shape[2]):
                total, other = np.float32(0), table[chosen[row, end, i]]
                for column in range(rows.shape[1]):
                    total += rows[row, column] * other[column]
                out[row, end, i] = total
