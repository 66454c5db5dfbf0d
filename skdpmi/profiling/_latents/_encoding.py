"""Turn a site's activations into latents, and tell one encoder from another."""

from __future__ import annotations

import tempfile
import warnings
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, TypeAlias, TypeGuard

import numpy as np
import pandas as pd

from ..._utils import Matrix, dense, is_sparse, is_tensor, like, require, to_numpy
from ...models import evaluating, fingerprint, first_weight
from ...results import Signature
from ...scorers import NeuronSplitter

if TYPE_CHECKING:
    from torch import Tensor
    from torch.nn import Module

Encoder: TypeAlias = Callable[["Tensor"], Matrix]
Encode: TypeAlias = Encoder | NeuronSplitter | Mapping[int, Encoder | NeuronSplitter] | None

# An encoder's thresholds suit its site's scale, so at any one scale all latents may be silent.
PROBE_SCALES = (0.1, 1.0, 10.0, 100.0, 10_000.0)
PROBES_PER_SCALE = 8


def encoder_for(encode: Encode, layer: int) -> Encoder | None:
    if encode is None:
        return None
    encoder = encode.get(layer) if isinstance(encode, Mapping) else encode
    if not callable(encoder):
        raise ValueError(f"encode must be a callable, or a dict with one for layer {layer}.")
    autoencoder = autoencoder_of(encoder)
    # Calling one of these gives its reconstruction, not its latents.
    return encoder if autoencoder is None else for_inference(autoencoder).encode


def autoencoder_of(encoder: object) -> Module | None:
    """That of sae-lens or eai-sparsify, if the encoder is one, or its ``encode``."""
    owner = getattr(encoder, "__self__", encoder)
    is_whole = owner is encoder or getattr(encoder, "__name__", "") == "encode"
    return owner if is_whole and library_of(owner) else None


def library_of(autoencoder: object) -> str | None:
    """``"sae_lens"`` or ``"sparsify"``, for an autoencoder of one of them."""
    packages = (kind.__module__.partition(".")[0] for kind in type(autoencoder).__mro__)
    return next((name for name in packages if name in ("sae_lens", "sparsify")), None)


def for_inference(autoencoder: Module) -> Module:
    """A training SAE of sae-lens may choose among a whole batch, whatever its mode."""
    if not hasattr(autoencoder, "save_inference_model"):
        return autoencoder
    with tempfile.TemporaryDirectory() as folder:
        autoencoder.save_inference_model(folder)
        return require("sae_lens").SAE.load_from_disk(folder, str(autoencoder.device))


def _owner(encoder: Encoder) -> Module | None:
    owner = getattr(encoder, "__self__", encoder)
    return owner if isinstance(owner, require("torch").nn.Module) else None


def _call(encoder: Encoder, activations: Tensor) -> object:
    """A module is run in evaluation mode, on its own device and in its own dtype."""
    owner = _owner(encoder)
    if owner is None:
        with require("torch").no_grad():
            return encoder(activations.float())
    weight = first_weight(owner)
    given = activations.to(weight) if weight.numel() else activations.float()
    if getattr(owner, "hook_z_reshaping_mode", False):  # sae-lens then joins the heads itself
        given = given[:, None]
    with evaluating(owner):
        return encoder(given)


def _scattered(chosen: tuple, encoder: Encoder) -> Tensor:
    """All latents, from the values and indices of the strongest, as eai-sparsify gives them."""
    values, indices, *others = chosen
    width = getattr(_owner(encoder), "num_latents", None)
    if width is None and others and is_tensor(others[0]):
        width = others[0].shape[-1]  # the latents before the choice
    if width is None:
        raise ValueError("encode gives values and indices, but not how many latents there are.")
    return values.new_zeros(len(values), width).scatter(1, indices.long(), values)


def _is_chosen(latents: object) -> TypeGuard[tuple]:
    if not (isinstance(latents, tuple) and len(latents) > 1 and all(map(is_tensor, latents[:2]))):
        return False
    return latents[0].shape == latents[1].shape and not latents[1].is_floating_point()


def encoded(encoder: Encoder, activations: Tensor) -> Tensor:
    latents = _call(encoder, activations)
    if _is_chosen(latents):
        latents = _scattered(latents, encoder)
    if isinstance(latents, np.ndarray | pd.DataFrame) or is_sparse(latents):
        latents = like(dense(latents).astype(np.float32), activations)
    if not (is_tensor(latents) and latents.ndim == 2 and len(latents) == len(activations)):
        raise ValueError(
            f"encode must turn the shape {tuple(activations.shape)} into (n_observations, "
            f"n_latents); got {getattr(latents, 'shape', type(latents).__name__)}."
        )
    return latents.to_dense().float().to(activations.device)


def signature(encoder: Encoder, width: int, weight: Tensor) -> Signature:
    """Probe an encoder of ``width`` inputs, on the device of ``weight``."""
    rng = np.random.RandomState(0)  # its stream never changes, and signatures are stored
    scales = np.repeat(PROBE_SCALES, PROBES_PER_SCALE)[:, None]
    noise = (scales * rng.standard_normal((len(scales), width))).astype(np.float32)
    owner = _owner(encoder)
    expected = getattr(owner, "d_in", None) or getattr(getattr(owner, "cfg", None), "d_in", width)
    if expected != width:
        raise ValueError(
            f"The autoencoder takes {expected} values, but the site has {width}. Was it trained on "
            "this model and this site?"
        )
    # A copy each time, since a user's encoder may work in place.
    latents, fewer = (
        np.nan_to_num(to_numpy(encoded(encoder, like(rows.copy(), weight))))
        for rows in (noise, noise[: len(noise) // 2])
    )
    changed = (latents[: len(fewer)] != 0) != (fewer != 0)
    if changed.sum() > 0.2 * np.count_nonzero(fewer) + 2:
        warnings.warn(
            "encode gives other latents for an input when its batch changes, as a batch-wise top-k "
            "does. The profile then depends on the batches. Use the encoder's form for inference.",
            stacklevel=2,
        )
    by_scale = latents.reshape(len(PROBE_SCALES), -1).astype(np.float64)
    projections = by_scale @ rng.standard_normal((by_scale.shape[1], 2))
    responses = np.column_stack([np.linalg.norm(by_scale, axis=1), projections])
    weights = None if owner is None else fingerprint(owner)
    return Signature(n_latents=latents.shape[1], weights=weights, responses=responses.tolist())
