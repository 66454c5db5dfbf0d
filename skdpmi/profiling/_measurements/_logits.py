"""Find each neuron's largest and smallest logits, without holding all neurons' logits at once.

On a processor, a large vocabulary is searched tile by tile, in bytes where that is faster. The few
tokens that this leaves are then computed exactly.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from joblib import delayed
from llvmlite.binding import get_host_cpu_features

from ..._utils import kernel, require, threads, to_numpy

if TYPE_CHECKING:
    from torch import Tensor

# A tile of logits has this many neurons, so that it stays in the processor's cache,
TILE_NEURONS = 512
# and this many tokens.
TILE_TOKENS = 512
# A vocabulary of up to this many tokens is not worth cutting into tiles.
SMALL_VOCABULARY = 8 * TILE_TOKENS
# So many logits of a tile are tested at once, since few such stretches hold a new extreme.
STRETCH = 64
# Rounding to bytes changes the order a little, so this many more are found and computed exactly.
EXTRA_CANDIDATES = 6
# The largest signed byte, which the tokens' vectors are scaled to.
LARGEST_BYTE = 127
# The byte that stands for 0 on the neurons' side, where bytes are unsigned and have seven bits.
ZERO = 64
# The least scale to divide by, which keeps a vector of zeros at zero.
LEAST_SCALE = 1e-30


class TopTokens(NamedTuple):
    """Holds arrays of (n_neurons, 2, size): the highest, then the lowest, most extreme first."""

    tokens: np.ndarray  # their ids
    logits: np.ndarray


class Extremes:
    """Finds the tokens whose logits a direction raises most, and lowers most."""

    def __init__(self, unembedding: Tensor, size: int) -> None:
        """Prepare to find ``size`` tokens at each end, in an unembedding of (n_tokens, width)."""
        self.size = min(size, len(unembedding))
        self._unembedding = unembedding
        self._is_large = len(unembedding) > SMALL_VOCABULARY
        self._in_bytes = None
        if self._is_large and _can_multiply_bytes(unembedding):
            self._in_bytes = _ByteUnembedding(unembedding)

    def of(self, directions: Tensor, n_jobs: int | None) -> TopTokens:
        """Return the extreme tokens of ``directions``, which have the shape (n_neurons, width).

        A direction is what a neuron writes, in the space that the unembedding takes. The result
        holds ids as ``tokens``, and their ``logits``, each (n_neurons, 2, size): the highest and
        then the lowest, most extreme first. ``n_jobs`` is the number of threads.
        """
        find = self._at_once
        if self._is_large and directions.device.type == "cpu":
            find = self._in_tiles
        tasks = [delayed(find)(block) for block in directions.split(TILE_NEURONS)]
        blocks = threads(n_jobs)(tasks)
        return TopTokens(
            tokens=np.concatenate([block.tokens for block in blocks]).astype(np.int32),
            logits=np.concatenate([block.logits for block in blocks]),
        )

    def _at_once(self, directions: Tensor) -> TopTokens:
        """Return the extreme tokens of (n_neurons, width) ``directions``, from all their logits.

        The result holds ids as ``tokens``, and their ``logits``, each (n_neurons, 2, size): the
        highest and then the lowest, most extreme first.
        """
        torch = require("torch")
        logits = directions @ self._unembedding.T
        highest = logits.topk(self.size, largest=True)
        lowest = logits.topk(self.size, largest=False)
        return TopTokens(
            tokens=to_numpy(torch.stack([highest.indices, lowest.indices], dim=1)),
            logits=to_numpy(torch.stack([highest.values, lowest.values], dim=1)),
        )

    def _in_tiles(self, directions: Tensor) -> TopTokens:
        """Return the extreme tokens of (n_neurons, width) ``directions``, one tile at a time.

        The result holds ids as ``tokens``, and their exact ``logits``, each (n_neurons, 2, size):
        the highest and then the lowest, most extreme first.
        """
        shape = (len(directions), 2, self.size + EXTRA_CANDIDATES)
        strengths = np.full(shape, np.finfo(np.float32).min)
        tokens = np.zeros(shape, np.int64)
        for number, tile in enumerate(self._tiles(directions)):
            _keep_extremes(tile.numpy(), number * TILE_TOKENS, strengths, tokens)

        logits = np.empty(shape, np.float32)
        _exact_logits(directions.numpy(), self._unembedding.numpy(), tokens, logits)
        signs = np.array([[-1], [1]])  # the highest are sorted downwards, and the lowest upwards
        order = np.argsort(logits * signs, kind="stable")[..., : self.size]
        return TopTokens(
            tokens=np.take_along_axis(tokens, order, axis=2),
            logits=np.take_along_axis(logits, order, axis=2),
        )

    def _tiles(self, directions: Tensor) -> Iterator[Tensor]:
        """Yield tiles of (n_neurons, TILE_TOKENS) that rank the tokens about as the logits do.

        ``directions`` is (n_neurons, width). The tiles run through the vocabulary in order, and the
        last may be narrower.
        """
        if self._in_bytes is not None:
            yield from self._in_bytes.tiles(directions)
            return
        for vectors in self._unembedding.split(TILE_TOKENS):
            yield directions @ vectors.T


class _ByteUnembedding:
    """Holds an unembedding in bytes, which oneDNN multiplies at least twice as fast as floats."""

    def __init__(self, unembedding: Tensor) -> None:
        """Round an unembedding of shape (n_tokens, width), tile by tile."""
        # Every column gets a root mean square of 1; the neurons' side makes up for that.
        self._column_scales = unembedding.square().mean(0).sqrt().clamp(min=LEAST_SCALE)
        self._tiles = [
            _ByteTile(vectors / self._column_scales) for vectors in unembedding.split(TILE_TOKENS)
        ]

    def tiles(self, directions: Tensor) -> Iterator[Tensor]:
        """Yield rough logits as (n_neurons, TILE_TOKENS), up to each neuron's positive factor.

        ``directions`` holds floats of shape (n_neurons, width). The tiles run through the
        vocabulary in order, and the last may be narrower.
        """
        scaled = directions * self._column_scales
        within_one = scaled / scaled.abs().amax(1, keepdim=True).clamp(min=LEAST_SCALE)
        # In seven bits, since processors without VNNI would overflow on eight.
        in_bytes = (within_one * (ZERO - 1) + ZERO).round().to(require("torch").uint8)
        for tile in self._tiles:
            yield tile.times(in_bytes)


class _ByteTile:
    """Holds some tokens' vectors, packed for oneDNN. torch has no public product of bytes."""

    def __init__(self, vectors: Tensor) -> None:
        """Round ``vectors`` of shape (n_tokens, width) to signed bytes, with a scale for each."""
        torch = require("torch")
        self._scales = (vectors.abs().amax(1) / LARGEST_BYTE).clamp(min=LEAST_SCALE)
        self._zero_points = torch.zeros(len(vectors), dtype=torch.int64)
        in_bytes = (vectors / self._scales[:, None]).round().to(torch.int8)
        self._packed = torch.ops.onednn.qlinear_prepack(in_bytes, [TILE_NEURONS, vectors.shape[1]])

    def times(self, directions: Tensor) -> Tensor:
        """Return the products, as floats (n_neurons, n_tokens), with ``directions`` in bytes.

        ``directions`` is (n_neurons, width), in unsigned bytes among which ``ZERO`` stands for 0.
        """
        torch = require("torch")
        return torch.ops.onednn.qlinear_pointwise(
            directions,
            1.0,  # their scale
            ZERO,
            self._packed,
            self._scales,
            self._zero_points,
            None,  # no bias
            1.0,  # the result's scale
            0,  # and its zero point
            torch.float32,
            "none",  # no activation follows,
            [],  # so it has no arguments
            "",  # and no algorithm
        )


def _can_multiply_bytes(tensor: Tensor) -> bool:
    """Return whether a tensor lies on a processor on which oneDNN multiplies bytes fast."""
    has_onednn = tensor.device.type == "cpu" and require("torch").backends.mkldnn.is_available()
    return has_onednn and bool(get_host_cpu_features().get("avx2"))


@kernel
def _keep_extremes(
    tile: np.ndarray, first_token: int, strengths: np.ndarray, tokens: np.ndarray
) -> None:
    """Update each neuron's extremes, in place, with a ``tile`` of shape (n_neurons, n_tokens).

    The tile holds the logits of the token ids from ``first_token`` on. ``strengths`` has the shape
    (n_neurons, 2, size), and holds a neuron's largest values and then its largest negated ones,
    each ascending. ``tokens`` holds the id that belongs to each of them.
    """
    for neuron in range(tile.shape[0]):
        for start in range(0, tile.shape[1], STRETCH):
            values = tile[neuron, start : start + STRETCH]
            upper = strengths[neuron, 0, 0]
            lower = -strengths[neuron, 1, 0]
            n_beyond = 0
            for i in range(len(values)):  # without an early exit, so that it vectorises
                if (values[i] > upper) | (values[i] < lower):
                    n_beyond += 1
            if n_beyond == 0:
                continue
            first = first_token + start
            _keep_largest(values, np.float32(1), first, strengths[neuron, 0], tokens[neuron, 0])
            _keep_largest(values, np.float32(-1), first, strengths[neuron, 1], tokens[neuron, 1])


@kernel
def _keep_largest(
    values: np.ndarray,
    sign: np.float32,
    first_token: int,
    strengths: np.ndarray,
    tokens: np.ndarray,
) -> None:
    """Update ascending ``strengths`` and their ``tokens``, in place, with ``sign * values``.

    The values belong to the tokens from ``first_token`` on. Each new one displaces the weakest.
    """
    for i in range(len(values)):
        strength = sign * values[i]
        if strength <= strengths[0]:
            continue
        place = 0
        while place + 1 < len(strengths) and strengths[place + 1] < strength:
            strengths[place] = strengths[place + 1]
            tokens[place] = tokens[place + 1]
            place += 1
        strengths[place] = strength
        tokens[place] = first_token + i


@kernel
def _exact_logits(
    directions: np.ndarray, unembedding: np.ndarray, tokens: np.ndarray, logits: np.ndarray
) -> None:
    """Fill ``logits`` with each direction's product with its ``tokens``' vectors.

    ``logits`` and ``tokens`` have the shape (n_neurons, 2, size), and ``directions`` has
    (n_neurons, width). The tokens are indices of the rows of ``unembedding``, (n_tokens, width).
    """
    for neuron in range(tokens.shape[0]):
        for end in range(2):
            for place in range(tokens.shape[2]):
                vector = unembedding[tokens[neuron, end, place]]
                total = np.float32(0)
                for column in range(len(vector)):
                    total += directions[neuron, column] * vector[column]
                logits[neuron, end, place] = total
