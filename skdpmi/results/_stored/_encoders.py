"""What a profile records of an encoder, to tell it from another."""

from typing import TypedDict

import numpy as np

# Relative to the latents' norm. Processors and thread counts round differently.
TOLERANCE = 1e-3


class Signature(TypedDict):
    """Holds what an encoder is known by. A function's name or repr would say nothing."""

    n_latents: int
    weights: str | None  # a digest, if it is a torch module or a method of one
    responses: list[list[float]]  # to noise of each scale: the latents' norm and two projections


def same_encoder(first: Signature, second: Signature) -> bool:
    """Return whether two signatures are of one encoder, up to rounding.

    A signature has ``n_latents``, a digest of any ``weights``, and ``responses`` to fixed noise.
    """
    if first["n_latents"] != second["n_latents"]:
        return False
    if first["weights"] and second["weights"] and first["weights"] != second["weights"]:
        return False
    responses = np.array(first["responses"])
    differences = abs(responses - np.array(second["responses"]))
    norms = responses[:, :1]
    return bool((differences <= TOLERANCE * norms).all())
