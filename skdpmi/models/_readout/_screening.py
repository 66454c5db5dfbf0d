"""Find each direction's extreme logits on a processor, exactly and at a rough product's cost.

All logits are estimated, in the quickest precision that the processor has. An estimate's error has
a bound, so only the few logits that may be extreme are then computed in float32.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from llvmlite.binding import get_host_cpu_features

from ..._utils import kernel, require

if TYPE_CHECKING:
    import torch
    from torch import Tensor

# So many estimates are tested at once, since few such stretches hold a new extreme.
STRETCH = 32
# Rounding to bfloat16 moves a number by at most this share of the result.
BFLOAT16_ROUNDING = np.float32(2**-8)
# Each term of a sum in float32 adds at most this share of all terms' sizes to its error.
FLOAT32_ROUNDING = 2**-24


class _Vectors(NamedTuple):
    """Some vectors, and what bounds the error of an inner product of their rounded copies."""

    rows: np.ndarray  # (n_vectors, width), in float32
    lengths: np.ndarray  # (n_vectors,): neither a vector nor its copy is longer
    errors: np.ndarray  # (n_vectors,): the distance to its copy, and what a sum's rounding adds


def screened_extremes(
    directions: Tensor, tiles: Iterator[Tensor], size: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the ids and the strengths of each direction's ``size`` highest and lowest logits.

    ``directions`` is (n_neurons, width), and each of ``tiles`` has the vectors of the next tokens.
    Both results are (n_neurons, 2, size), strongest first. A strength is a logit, negated for the
    lowest.
    """
    shape = len(directions), 2, size
    strengths = np.full(shape, np.finfo(np.float32).min)
    ids = np.zeros(shape, np.int64)
    precision = quickest_precision()
    rounded_directions = directions.to(precision)
    neurons = _with_bounds(directions, rounded_directions)
    first_id = 0
    for tile in tiles:
        rounded_tile = tile.to(precision)
        estimates = (rounded_directions @ rounded_tile.T).float().numpy()
        tokens = _with_bounds(tile, rounded_tile)
        _keep_extremes(estimates, neurons, tokens, first_id, strengths, ids)
        first_id += len(tile)
    return ids[..., ::-1], strengths[..., ::-1]


def quickest_precision() -> torch.dtype:
    """Return bfloat16 if this processor has instructions for it, and else float32."""
    torch = require("torch")
    return torch.bfloat16 if get_host_cpu_features().get("avx512bf16") else torch.float32


def _with_bounds(vectors: Tensor, rounded: Tensor) -> _Vectors:
    """Return ``vectors``, (n_vectors, width), with the bounds that their ``rounded`` copies set."""
    distances = (vectors - rounded).norm(dim=1)
    lengths = vectors.norm(dim=1) + distances
    errors = distances + vectors.shape[1] * FLOAT32_ROUNDING * lengths
    return _Vectors(vectors.contiguous().numpy(), lengths.numpy(), errors.numpy())


@kernel
def _keep_extremes(
    estimates: np.ndarray,
    neurons: _Vectors,
    tokens: _Vectors,
    first_id: int,
    strengths: np.ndarray,
    ids: np.ndarray,
) -> None:
    """Update each neuron's extremes, in place, with the ``tokens`` from ``first_id`` on.

    ``estimates``, (n_neurons, n_tokens), has their rough logits. ``strengths``, (n_neurons, 2,
    size), has a neuron's largest logits and then its largest negated ones, each ascending, and
    ``ids`` has the token of each.
    """
    for neuron in range(len(estimates)):
        length, error = neurons.lengths[neuron], neurons.errors[neuron]
        for start in range(0, len(tokens.rows), STRETCH):
            stretch = slice(start, start + STRETCH)
            rough, lengths = estimates[neuron, stretch], tokens.lengths[stretch]
            errors = tokens.errors[stretch]
            upper, lower = strengths[neuron, 0, 0], -strengths[neuron, 1, 0]
            candidates = 0  # a bit for each token: without a branch, this loop vectorises
            for i in range(len(rough)):
                # By Cauchy and Schwarz. The last term is the rounding of the estimate itself.
                doubt = error * lengths[i] + length * errors[i] + BFLOAT16_ROUNDING * abs(rough[i])
                candidates |= ((rough[i] + doubt > upper) | (rough[i] - doubt < lower)) << i

            token = start
            while candidates:
                if candidates & 1:
                    logit = _dot(neurons.rows[neuron], tokens.rows[token])
                    _offer(logit, first_id + token, strengths[neuron, 0], ids[neuron, 0])
                    _offer(-logit, first_id + token, strengths[neuron, 1], ids[neuron, 1])
                candidates >>= 1
                token += 1


@kernel
def _dot(first: np.ndarray, second: np.ndarray) -> np.float32:
    """Return the inner product of two vectors in float32."""
    product = np.float32(0)
    for dimension in range(len(first)):
        product += first[dimension] * second[dimension]
    return product


@kernel
def _offer(strength: np.float32, token: int, strengths: np.ndarray, ids: np.ndarray) -> None:
    """Put a token among ascending ``strengths`` and their ``ids``, if it displaces the weakest."""
    if strength <= strengths[0]:
        return
    place = 0
    while place + 1 < len(strengths) and strengths[place + 1] < strength:
        strengths[place] = strengths[place + 1]
        ids[place] = ids[place + 1]
        place += 1
    strengths[place] = strength
    ids[place] = token
