"""Store an array as the first bytes of all its numbers, then the second bytes, and so on.

The high bytes of neighbouring numbers are alike, so such planes compress far better.
"""

import numpy as np

# The types that are stored so. They make up nearly all of a profile's arrays.
PLANAR_TYPES = ("float32", "int32")


def to_planes(name: str, array: np.ndarray) -> tuple[str, np.ndarray]:
    """Return the name and the array to store: for a planar type, bytes of (4, *array.shape).

    The planar types are float32 and int32. Their first axis runs over each number's bytes, lowest
    first, and their name gets the type as an ending, as in "x.float32". Any other array and its
    name come back as they are.
    """
    if array.dtype.name not in PLANAR_TYPES:
        return name, array
    little_endian = array.astype(array.dtype.newbyteorder("<"), order="C")
    in_bytes = little_endian[..., None].view(np.uint8)
    return f"{name}.{array.dtype.name}", np.moveaxis(in_bytes, -1, 0).copy()


def from_planes(stored_name: str, stored: np.ndarray) -> tuple[str, np.ndarray]:
    """Return the name and the array that ``to_planes`` was given, from those that it returned.

    If ``stored_name`` ends in ".float32" or ".int32", ``stored`` has bytes of (4, *shape), which
    become numbers of that shape, and the name loses its ending. Otherwise both come back as they
    are.
    """
    name, _, type_name = stored_name.rpartition(".")
    if type_name not in PLANAR_TYPES:
        return stored_name, stored
    in_bytes = np.stack(list(stored), axis=-1)
    little_endian = np.dtype(type_name).newbyteorder("<")
    return name, in_bytes.view(little_endian)[..., 0]
