"""A pack is arrays and JSON in one compressed piece. ``templates/packs.js`` reads it."""

import json
import zlib
from collections.abc import Mapping
from typing import TypeAlias

import numpy as np

# What a pack holds, by name: arrays, and values that JSON can spell.
Content: TypeAlias = dict[str, object]

# JavaScript reads an array in place only if it starts at a multiple of its item's size in bytes.
_ALIGNMENT = 8
# The header's length comes first, in this many bytes.
_LENGTH_BYTES = 8
# This value of zlib's ``wbits`` asks for the gzip format, which browsers can decompress.
_GZIP = 31


def pack(content: Mapping[str, object]) -> bytes:
    """Return arrays and JSON values as one piece of gzip.

    It holds the length of a JSON header, the header, and then each array, flat and little-endian.
    The header has the plain values, and each array's dtype, offset and size.
    """
    plain_values = {}
    layouts = {}
    body = bytearray()
    for name, value in content.items():
        if isinstance(value, np.ndarray):
            layouts[name] = (value.dtype.name, len(body), value.size)
            little_endian = value.astype(value.dtype.newbyteorder("<"))
            body += _aligned(little_endian.tobytes(), filler=b"\0")
        else:
            plain_values[name] = value

    header_text = json.dumps({"plain": plain_values, "arrays": layouts}, separators=(",", ":"))
    header = _aligned(header_text.encode(), filler=b" ")  # JSON may end in spaces
    length = len(header).to_bytes(_LENGTH_BYTES, "little")

    # In arrays, short repeats are mere chance, and this strategy leaves them alone.
    compressor = zlib.compressobj(level=4, wbits=_GZIP, strategy=zlib.Z_FILTERED)
    return compressor.compress(length + header + body) + compressor.flush()


def _aligned(data: bytes, filler: bytes) -> bytes:
    """Return the data, lengthened with the byte ``filler`` to a multiple of the alignment."""
    n_missing = -len(data) % _ALIGNMENT
    return data + filler * n_missing


def narrow(numbers: np.ndarray) -> np.ndarray:
    """Return whole numbers that are not negative in the smallest dtype that holds them all."""
    largest = int(numbers.max(initial=0))
    return numbers.astype(np.min_scalar_type(largest))


def run_starts(lengths: np.ndarray) -> np.ndarray:
    """Return where each of n consecutive runs begins, and where the last ends: shape (n + 1,)."""
    return np.concatenate([[0], np.cumsum(lengths)]).astype(np.uint32)


def joined_ranges(starts: np.ndarray, stops: np.ndarray) -> np.ndarray:
    """Return the ranges from each of ``starts`` up to each of ``stops``, in one flat array.

    For example, the starts [2, 7] and the stops [4, 10] give [2, 3, 7, 8, 9].
    """
    lengths = stops - starts
    # Each range is a stretch of one long count from 0, shifted to where it should begin.
    shifts = starts - run_starts(lengths)[:-1]
    return np.arange(lengths.sum()) + np.repeat(shifts, lengths)
