"""Probe an encoder with noise, to check it and to tell it from another."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from ..._utils import like, to_numpy
from ...models import fingerprint
from ...results import Signature
from ._encoding import Encoder, encoded, module_of

if TYPE_CHECKING:
    from torch import Tensor
    from torch.nn import Module

# An encoder's thresholds suit its site's scale, so at any one scale all latents may be silent.
PROBE_SCALES = (0.1, 1.0, 10.0, 100.0, 10_000.0)
# The rows of noise at each scale. Signatures are stored, so none of these numbers may change.
PROBES_PER_SCALE = 8
# The latents at each scale are recorded by their norm and this many random projections.
N_PROJECTIONS = 2
# In another batch, rounding may switch a few latents on or off: this share of the active ones,
TOLERATED_SHARE = 0.2
# and this many more, for an encoder that has hardly any.
TOLERATED_SWITCHES = 2


def signature_of(encoder: Encoder, width: int, weight: Tensor) -> Signature:
    """Return the signature of an encoder of ``width`` inputs, probed on the device of ``weight``.

    An encoder that takes another width, or whose latents depend on the batch, is refused.

    The signature holds ``n_latents``, a digest of the ``weights`` or None for a plain function, and
    ``responses``: for each scale of fixed noise, the latents' norm and random projections.
    """
    module = module_of(encoder)
    if module is not None:
        _check_width(module, width)

    random = np.random.RandomState(0)  # its stream never changes, and signatures are stored
    scales = np.repeat(PROBE_SCALES, PROBES_PER_SCALE)[:, None]
    noise = (scales * random.standard_normal((len(scales), width))).astype(np.float32)
    latents = _latents_of(encoder, noise, weight)
    half = len(noise) // 2
    _check_same_latents(latents[:half], _latents_of(encoder, noise[:half], weight))

    by_scale = latents.reshape(len(PROBE_SCALES), -1).astype(np.float64)
    norms = np.linalg.norm(by_scale, axis=1)
    projections = by_scale @ random.standard_normal((by_scale.shape[1], N_PROJECTIONS))
    return Signature(
        n_latents=latents.shape[1],
        weights=None if module is None else fingerprint(module),
        responses=np.column_stack([norms, projections]).tolist(),
    )


def _check_width(module: Module, width: int) -> None:
    """Refuse an autoencoder that states another number of inputs than ``width``."""
    settings = getattr(module, "cfg", None)
    stated = getattr(module, "d_in", None) or getattr(settings, "d_in", width)
    if stated != width:
        raise ValueError(
            f"The autoencoder takes {stated} values, but the site has {width}. Was it trained on "
            "this model and this site?"
        )


def _latents_of(encoder: Encoder, rows: np.ndarray, weight: Tensor) -> np.ndarray:
    """Return the finite latents, (n_rows, n_latents), of rows that go to the weight's device.

    ``rows`` are activations of shape (n_rows, width). ``weight`` is any tensor on the model's
    device.
    """
    activations = like(rows.copy(), weight)  # a copy, since a user's encoder may work in place
    return np.nan_to_num(to_numpy(encoded(encoder, activations)))


def _check_same_latents(in_large_batch: np.ndarray, in_small_batch: np.ndarray) -> None:
    """Refuse an encoder that made other latents active for the same rows in another batch.

    Both arrays hold the latents of those rows, as (n_rows, n_latents).
    """
    n_switched = np.count_nonzero((in_large_batch != 0) != (in_small_batch != 0))
    n_active = np.count_nonzero(in_small_batch)
    if n_switched > TOLERATED_SHARE * n_active + TOLERATED_SWITCHES:
        raise ValueError(
            "encode gives other latents for an input when its batch changes, as a batch-wise top-k "
            "or dropout does, so a profile would describe the batches and not the inputs. Pass the "
            "encoder in its form for inference, or an autoencoder of sae-lens itself."
        )
