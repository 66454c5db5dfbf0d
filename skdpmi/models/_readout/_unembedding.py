"""Turn directions into logits, and find the extreme ones without holding all logits at once."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ..._utils import require, to_numpy
from ._screening import Extremes, screened_extremes

if TYPE_CHECKING:
    from torch import Tensor

# On a processor, a tile of logits has this many tokens, so that it stays in the cache.
TILE_TOKENS = 512
# An accelerator gets larger tiles, so that it does not wait for its next task.
DEVICE_TILE_TOKENS = 2048


class TopTokens(NamedTuple):
    """Holds arrays of (n_neurons, 2, size): the highest, then the lowest, most extreme first."""

    tokens: np.ndarray  # their ids
    logits: np.ndarray


class Unembedding:
    """Gives logits beside that of the average token, in float32 whatever the model's precision."""

    def __init__(self, vectors: Tensor) -> None:
        """Keep the tokens' ``vectors``, (n_tokens, width), which are neither copied nor changed."""
        self.vectors = vectors
        sums = sum(tile.float().sum(0) for tile in vectors.split(TILE_TOKENS))
        self._mean = sums / len(vectors)

    def logits(self, directions: Tensor) -> Tensor:
        """Return the logits, (n_neurons, n_tokens), of ``directions``, (n_neurons, width)."""
        return require("torch").cat([directions @ tile.T for tile in self._tiles()], dim=1)

    def extremes(self, directions: Tensor, size: int) -> TopTokens:
        """Return the ``size`` tokens that each of ``directions`` raises most, and lowers most."""
        find = screened_extremes if directions.device.type == "cpu" else _extremes_on_device
        found = find(directions, self._tiles(), min(size, len(self.vectors)))
        signs = np.array([[1], [-1]], np.float32)
        return TopTokens(found.ids.astype(np.int32), signs * found.strengths)

    def _tiles(self) -> Iterator[Tensor]:
        """Yield the vectors of a few tokens at a time, in their order, less the mean of all."""
        size = TILE_TOKENS if self.vectors.device.type == "cpu" else DEVICE_TILE_TOKENS
        for vectors in self.vectors.split(size):
            # The mean can be far larger than what tells tokens apart, so it is taken off first.
            yield vectors.float() - self._mean


def _extremes_on_device(directions: Tensor, tiles: Iterator[Tensor], size: int) -> Extremes:
    """Return what ``screened_extremes`` does, by torch's operators. Only that leaves the device."""
    torch = require("torch")
    strengths, tokens, first_token = [], [], 0
    for tile in tiles:
        logits = directions @ tile.T
        best = torch.stack([logits, -logits], dim=1).topk(min(size, len(tile)))
        strengths.append(best.values)
        tokens.append(first_token + best.indices)
        first_token += len(tile)
    best = torch.cat(strengths, dim=2).topk(size)
    ids = torch.cat(tokens, dim=2).gather(2, best.indices)
    return Extremes(to_numpy(ids), to_numpy(best.values))
