"""Find each direction's extreme logits on a processor, exactly and at a rough product's cost.

All logits are estimated, in the quickest precision that the processor has. An estimate's error has
a bound, so only the few logits that may be extreme are then computed in float32.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from llvmlite.binding import get_host_cpu_features

from ..._utils import dot, kernel, require, short_kernel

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


class Extremes(NamedTuple):
    """Holds arrays of (n_neurons, 2, size): each neuron's highest logits, and then its lowest."""

    ids: np.ndarray  # of the tokens
    strengths: np.ndarray  # the logits, negated for the lowest


def screened_extremes(directions: Tensor, tiles: Iterator[Tensor], size: int) -> Extremes:
    """Return each direction's ``size`` highest and lowest logits, strongest first.

    ``directions`` is (n_neurons, width), and each of ``tiles`` has the vectors of the next tokens.
    """
    shape = len(directions), 2, size
    kept = Extremes(np.zeros(shape, np.int64), np.full(shape, np.finfo(np.float32).min))
    precision = quickest_precision()
    rounded_directions = directions.to(precision)
    neurons = _with_bounds(directions, rounded_directions)
    first_id = 0
    for tile in tiles:
        rounded_tile = tile.to(precision)
        estimates = (rounded_directions @ rounded_tile.T).float().numpy()
        tokens = _with_bounds(tile, rounded_tile)
        _keep_extremes(estimates, neurons, tokens, first_id, kept)
        first_id += len(tile)
    return Extremes(kept.ids[..., ::-1], kept.strengths[..., ::-1])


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
    estimates: np.ndarray, neurons: _Vectors, tokens: _Vectors, first_id: int, kept: Extremes
) -> None:
    """Update the ``kept`` extremes, which ascend, with the ``tokens`` from ``first_id`` on.

    ``estimates``, (n_neurons, n_tokens), has those tokens' rough logits.
    """
    for neuron in range(len(estimates)):
        strengths, ids = kept.strengths[neuron], kept.ids[neuron]
        for start in range(0, len(tokens.rows), STRETCH):
            candidates = _candidates(estimates, neurons, tokens, neuron, start, strengths)
            token = start
            while candidates:
                if candidates & 1:
                    logit = dot(neurons.rows[neuron], tokens.rows[token])
                    _offer(logit, first_id + token, strengths[0], ids[0])
                    _offer(-logit, first_id + token, strengths[1], ids[1])
                candidates >>= 1
                token += 1


@short_kernel
def _candidates(
    estimates: np.ndarray,
    neurons: _Vectors,
    tokens: _Vectors,
    neuron: int,
    start: int,
    strengths: np.ndarray,
) -> int:
    """Return a bit for each token of the stretch from ``start`` on, set if it may be an extreme.

    ``strengths``, (2, size), are the ascending ones that the ``neuron`` has so far.
    """
    stretch = slice(start, start + STRETCH)
    rough = estimates[neuron, stretch]
    lengths, errors = tokens.lengths[stretch], tokens.errors[stretch]
    length, error = neurons.lengths[neuron], neurons.errors[neuron]
    upper, lower = strengths[0, 0], -strengths[1, 0]
    candidates = 0
    for i in range(len(rough)):  # without a branch, this loop vectorises
        # By Cauchy and Schwarz. The last term is the rounding of the estimate itself.
        doubt = error * lengths[i] + length * errors[i] + BFLOAT16_ROUNDING * abs(rough[i])
        candidates |= ((rough[i] + doubt > upper) | (rough[i] - doubt < lower)) << i
    return candidates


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
