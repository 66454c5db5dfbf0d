"""What a profile records of an encoder, to tell it from another."""

from __future__ import annotations

from typing import TYPE_CHECKING, TypedDict

import numpy as np

if TYPE_CHECKING:
    pass


# Processors and thread counts round differently.
TOLERANCE = 1e-3


class Signature(TypedDict):
    """What an encoder is known by. A function's name or repr would say nothing."""

    n_latents: int
    weights: str | None  # a digest, if it is a torch module or a method of one
    responses: list[list[float]]  # to noise of each scale: the latents' norm and two projections


def same_encoder(first: Signature, second: Signature) -> bool:
    if first["n_latents"] != second["n_latents"]:
        return False
    if first["weights"] and second["weights"] and first["weights"] != second["weights"]:
        return False
    a, b = np.array(first["responses"]), np.array(second["responses"])
    return bool((abs(a - b) <= TOLERANCE * a[:, :1]).all())
