"""Turn a site's activations into latents, and tell one encoder from another."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, TypeAlias, TypedDict

import numpy as np
import pandas as pd

from .._optional import is_tensor, like, require, to_numpy
from .._typing import Matrix
from .._validation import dense, is_sparse
from ..extraction import fingerprint

if TYPE_CHECKING:
    from torch import Tensor

Encoder: TypeAlias = Callable[["Tensor"], Matrix]
Encode: TypeAlias = Encoder | Mapping[int, Encoder] | None

# An encoder's thresholds suit its site's scale, so at any one scale all latents may be silent.
PROBE_SCALES = (0.1, 1.0, 10.0, 100.0, 10_000.0)
PROBES_PER_SCALE = 8
# Processors and thread counts round differently.
TOLERANCE = 1e-3


class Signature(TypedDict):
    """What an encoder is known by. A function's name or repr would say nothing."""

    n_latents: int
    weights: str | None  # a digest, if it is a torch module or a method of one
    responses: list[list[float]]  # to noise of each scale: the latents' norm and two projections


def encoder_for(encode: Encode, layer: int) -> Encoder | None:
    if encode is None:
        return None
    encoder = encode.get(layer) if isinstance(encode, Mapping) else encode
    if not callable(encoder):
        raise ValueError(f"encode must be a callable, or a dict with one for layer {layer}.")
    return encoder


def encoded(encoder: Encoder, activations: Tensor) -> Tensor:
    with require("torch").no_grad():
        latents = encoder(activations.float())
    if isinstance(latents, np.ndarray | pd.DataFrame) or is_sparse(latents):
        latents = like(dense(latents).copy(), activations)
    if not (is_tensor(latents) and latents.ndim == 2 and len(latents) == len(activations)):
        raise ValueError(
            f"encode must turn the shape {tuple(activations.shape)} into (n_observations, "
            f"n_latents); got {getattr(latents, 'shape', type(latents).__name__)}."
        )
    return latents.to_dense().float()


def signature(encoder: Encoder, width: int, weight: Tensor) -> Signature:
    """Probe an encoder of ``width`` inputs, on the device of ``weight``."""
    rng = np.random.RandomState(0)  # its stream never changes, and signatures are stored
    scales = np.repeat(PROBE_SCALES, PROBES_PER_SCALE)[:, None]
    noise = (scales * rng.standard_normal((len(scales), width))).astype(np.float32)
    latents = np.nan_to_num(to_numpy(encoded(encoder, like(noise, weight))))
    by_scale = latents.reshape(len(PROBE_SCALES), -1).astype(np.float64)
    projections = by_scale @ rng.standard_normal((by_scale.shape[1], 2))
    responses = np.column_stack([np.linalg.norm(by_scale, axis=1), projections])
    owner = getattr(encoder, "__self__", encoder)
    weights = fingerprint(owner) if isinstance(owner, require("torch").nn.Module) else None
    return Signature(n_latents=latents.shape[1], weights=weights, responses=responses.tolist())


def same_encoder(first: Signature, second: Signature) -> bool:
    if first["n_latents"] != second["n_latents"]:
        return False
    if first["weights"] and second["weights"] and first["weights"] != second["weights"]:
        return False
    a, b = np.array(first["responses"]), np.array(second["responses"])
    return bool((abs(a - b) <= TOLERANCE * a[:, :1]).all())
