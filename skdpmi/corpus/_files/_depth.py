"""Find which value is white in a *deep* image: one with more than 8 bits to a sample.

Cameras put 10, 12 or 14 bits into files of 16. Some files state that, and most do not. An image's
brightest pixel is no substitute, since it would make a dark image as bright as its neighbours.
"""

from __future__ import annotations

import io
import os
import struct
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, NamedTuple

import numpy as np

from ..._utils import require
from ._folders import exists

if TYPE_CHECKING:
    from PIL.Image import Image

# The largest value that fits in 8 bits.
WHITE_8 = 2**8 - 1
# The largest value that fits in 16 bits.
WHITE_16 = 2**16 - 1
# The bytes with which every PNG file begins.
_PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"
# The bytes with which a TIFF file begins, in either byte order.
_TIFF_SIGNATURES = (b"II", b"MM")
# The number of TIFF's tag for the bits in which a sample is stored.
_BITS_PER_SAMPLE = 258
# The number of TIFF's tag for the largest value of a sample.
_MAX_SAMPLE_VALUE = 281


class Header(NamedTuple):
    """Holds what a PNG or TIFF file states about its samples. Any other file states nothing."""

    stored_bits: int = 8
    used_bits: int | None = None
    may_be_widened: bool = False  # its writer was meant to scale the used bits up to the stored


def is_deep_gray(image: Image) -> bool:
    """Tell whether Pillow holds an image as wide integers or floats, which it does only of gray."""
    return image.mode.startswith(("I", "F"))


def header_of(source: str | os.PathLike | bytes | Image) -> Header:
    """Return what the file of an image states. A PIL image is known by the file that it is from.

    The result has the ``stored_bits`` of a sample, the ``used_bits`` of those or None if unstated,
    and ``may_be_widened``: whether the writer was meant to scale the used bits up to the stored.
    Anything but a PNG or TIFF file gives 8, None and False.
    """
    if isinstance(source, bytes):
        return _read_header(io.BytesIO(source))
    path = source if isinstance(source, str | os.PathLike) else getattr(source, "filename", "")
    if not exists(path):
        return Header()
    with Path(path).open("rb") as file:
        return _read_header(file)


def _read_header(file: BinaryIO) -> Header:
    """Return what an image file, open at its start, states about the bits of its samples.

    The result has their ``stored_bits``, their ``used_bits`` or None if unstated, and whether they
    ``may_be_widened`` from the latter to the former. Only PNG and TIFF files state anything.
    """
    signature = file.read(len(_PNG_SIGNATURE))
    if signature == _PNG_SIGNATURE:
        return _png_header(file)
    if signature.startswith(_TIFF_SIGNATURES):
        with require("PIL.Image").open(file) as image:
            return _tiff_header(getattr(image, "tag_v2", {}))
    return Header()


def _png_header(file: BinaryIO) -> Header:
    """Return what a PNG file states, reading on from its signature. Pillow drops its sBIT chunk.

    The result has the ``stored_bits`` of a sample, and the ``used_bits`` from that chunk or else
    None. ``may_be_widened`` is always True, since a writer is meant to scale the used bits up.
    """
    stored_bits = 8
    used_bits = None
    while True:
        length, chunk_type = struct.unpack(">I4s", file.read(8))
        if chunk_type in (b"IDAT", b"IEND"):  # both chunks come before the pixels
            return Header(stored_bits, used_bits, may_be_widened=True)
        content = file.read(length + 4)  # a checksum follows it
        if chunk_type == b"IHDR":
            stored_bits = content[8]  # after the width and the height
        elif chunk_type == b"sBIT" and 8 <= content[0] <= 16:
            used_bits = content[0]


def _tiff_header(tags: dict[int, tuple[int, ...]]) -> Header:
    """Return what the ``tags`` of a TIFF file, by number, state about the bits of its samples.

    The result has their ``stored_bits``, and their ``used_bits`` or None if those are not stated.
    """
    stored_bits = int(np.max(tags.get(_BITS_PER_SAMPLE, 1)))
    largest = int(np.max(tags.get(_MAX_SAMPLE_VALUE, 0)))
    # Some writers record the brightest pixel there, so only a value like 4,095 states a depth.
    n_bits = largest.bit_length()
    if largest == 2**n_bits - 1 and 8 <= n_bits <= 16:
        return Header(stored_bits, used_bits=n_bits)
    if 8 < stored_bits < 16:
        return Header(stored_bits, used_bits=stored_bits)
    return Header(stored_bits)


def stated_bits(gray: np.ndarray, header: Header) -> int | None:
    """Return the bits that the integers in ``gray`` span, or None if their file does not tell.

    ``gray`` holds an image's pixels. ``header`` has the ``used_bits`` that its file states, and
    whether the samples ``may_be_widened`` from those to 16. If they were, the result is 16.
    """
    if header.used_bits is None:
        return None
    fits = int(gray.max()) < 2**header.used_bits
    if not header.may_be_widened:
        return header.used_bits if fits else None
    # Not every writer widens the samples. Where one did, each dark sample lies on a multiple of
    # the step between two levels, or by rounding one above it.
    step = 2 ** (16 - header.used_bits)
    is_widened = not fits or bool(np.all(gray % step <= 1))
    return 16 if is_widened else header.used_bits


def check_range(gray: np.ndarray, name: str) -> None:
    """Refuse gray values that are neither integers of up to 16 bits nor floats from 0 to 1.

    ``gray`` holds an image's pixels, and ``name`` is how the error calls the image.
    """
    white = 1 if gray.dtype.kind == "f" else WHITE_16
    low = gray.min()
    high = gray.max()
    if not (low >= 0 and high <= white):  # NaN fails too
        raise ValueError(
            f"{name} holds {gray.dtype} from {low:g} to {high:g}, so what is white is unknown. "
            "Scale your images alike to 8 or 16 bits, or to floats from 0 to 1."
        )


def eight_bits(gray: np.ndarray, header: Header) -> np.ndarray:
    """Return checked gray values as uint8. Integers span 16 bits, unless ``header`` says fewer.

    ``gray`` holds an image's pixels, as integers or as floats from 0 to 1, and ``header`` is what
    its file states. The result has the same shape, with 255 for white.
    """
    if gray.dtype.kind == "f":
        return np.round(gray * WHITE_8).astype(np.uint8)
    n_bits = stated_bits(gray, header) or 16
    return (gray >> (n_bits - 8)).astype(np.uint8)
