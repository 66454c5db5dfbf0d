"""Call an encoder, and bring whatever it returns into one form."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, TypeAlias, TypeGuard

import numpy as np
import pandas as pd

from ..._utils import Matrix, dense, is_sparse, is_tensor, like, require
from ...models import evaluating, first_weight
from ...scorers import NeuronSplitter

if TYPE_CHECKING:
    from torch import Tensor
    from torch.nn import Module

# Turns activations of shape (n_rows, width) into latents of shape (n_rows, n_latents).
Encoder: TypeAlias = Callable[["Tensor"], Matrix]
# What a user may give as ``encode``. The keys of a mapping are layers.
Encode: TypeAlias = Encoder | NeuronSplitter | Mapping[int, Encoder | NeuronSplitter] | None


def module_of(encoder: Encoder) -> Module | None:
    """Return the torch module that an encoder is, or is a method of; None for other functions."""
    owner = getattr(encoder, "__self__", encoder)
    if isinstance(owner, require("torch").nn.Module):
        return owner
    return None


def encoded(encoder: Encoder, activations: Tensor) -> Tensor:
    """Return the latents of ``activations`` of shape (n_rows, width).

    They are a dense float32 tensor of shape (n_rows, n_latents), on the activations' device.
    """
    latents = _call(encoder, activations)
    if _is_values_and_indices(latents):
        latents = _scattered(latents, encoder)
    if isinstance(latents, np.ndarray | pd.DataFrame) or is_sparse(latents):
        latents = like(dense(latents).astype(np.float32), activations)
    if not (is_tensor(latents) and latents.ndim == 2 and len(latents) == len(activations)):
        raise ValueError(
            f"encode must turn the shape {tuple(activations.shape)} into (n_observations, "
            f"n_latents); got {getattr(latents, 'shape', type(latents).__name__)}."
        )
    return latents.to_dense().float().to(activations.device)


def _call(encoder: Encoder, activations: Tensor) -> object:
    """Return whatever an encoder gives for the activations, without gradients.

    A module is run in evaluation mode, on its device and in its dtype.
    """
    module = module_of(encoder)
    if module is None:
        with require("torch").no_grad():
            return encoder(activations.float())
    weight = first_weight(module)
    has_weights = weight.numel() > 0
    given = activations.to(weight) if has_weights else activations.float()
    if getattr(module, "hook_z_reshaping_mode", False):  # sae-lens then joins the heads itself
        given = given[:, None]
    with evaluating(module):
        return encoder(given)


def _is_values_and_indices(output: object) -> TypeGuard[tuple[Tensor, ...]]:
    """Return whether an encoder's output begins with its strongest latents and their indices."""
    if not isinstance(output, tuple) or len(output) < 2:
        return False
    values, indices = output[:2]
    if not (is_tensor(values) and is_tensor(indices)):
        return False
    return values.shape == indices.shape and not indices.is_floating_point()


def _scattered(output: tuple[Tensor, ...], encoder: Encoder) -> Tensor:
    """Return all latents as (n_rows, n_latents), from the ``output`` of eai-sparsify's kind.

    That holds the strongest latents and their indices, each (n_rows, k), and perhaps all latents as
    they were before the choice.
    """
    values, indices, *others = output
    n_latents = getattr(module_of(encoder), "num_latents", None)
    if n_latents is None and others and is_tensor(others[0]):
        n_latents = others[0].shape[-1]
    if n_latents is None:
        raise ValueError("encode gives values and indices, but not how many latents there are.")
    return values.new_zeros(len(values), n_latents).scatter(1, indices.long(), values)
