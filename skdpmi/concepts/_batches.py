"""Products of many small matrices, in numpy or on the device where the embeddings are."""

import numpy as np

from .._optional import device_bytes, is_tensor, like, to_numpy
from .._typing import Array

# On the processor, the matrices of one batch should stay in its cache.
CACHE_BYTES = 2**23


def batches(n_neurons: int, n_inputs: int, embeddings: Array) -> list[slice]:
    """For neurons that each hold ``n_inputs`` embeddings, and a few matrices of their pairs."""
    room = device_bytes(embeddings.device) if is_tensor(embeddings) else CACHE_BYTES
    size = max(1, room // (4 * n_inputs * (embeddings.shape[1] + 3 * n_inputs)))
    return [slice(start, start + size) for start in range(0, n_neurons, size)]


def gathered(embeddings: Array, observations: np.ndarray) -> Array:
    if is_tensor(embeddings):
        return embeddings[like(observations.astype(np.int64), embeddings)]
    return embeddings.take(observations, axis=0)


def gram(vectors: Array) -> Array:
    return vectors @ vectors.mT


def product(large: Array, small: np.ndarray) -> np.ndarray:
    """The large matrices stay where they are. The small ones go there and back."""
    return to_numpy(large @ like(np.asarray(small, np.float32), large))
