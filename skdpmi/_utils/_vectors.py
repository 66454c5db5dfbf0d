"""Small loops over vectors, for kernels to call. numpy's own would take far longer to compile.

Pass a matrix's rows by their indices. numba does not know that the rows of ``for row in matrix``
are contiguous, and the loops are then five times slower.
"""

import numpy as np

from ._compile import short_kernel


@short_kernel
def dot(first: np.ndarray, second: np.ndarray) -> np.float32:
    """Return the inner product of two vectors, in float32."""
    product = np.float32(0)
    for dimension in range(len(first)):
        product += np.float32(first[dimension]) * np.float32(second[dimension])
    return product


@short_kernel
def add_to(total: np.ndarray, vector: np.ndarray, factor: np.float32) -> None:
    """Add ``factor * vector`` to the float32 vector ``total``."""
    for dimension in range(len(total)):
        total[dimension] += np.float32(factor) * np.float32(vector[dimension])


@short_kernel
def normalise(vector: np.ndarray) -> None:
    """Bring a float32 vector to unit length, unless it is all zeros."""
    length = np.sqrt(dot(vector, vector))
    if length > 0:
        factor = np.float32(1) / length
        for dimension in range(len(vector)):
            vector[dimension] *= factor
