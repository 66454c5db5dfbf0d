"""Find, check and decode users' images."""

from __future__ import annotations

import io
import os
import struct
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ..._utils import require
from .._documents import unpacked
from ._depth import check_range, eight_bits, header_of, is_deep_gray, stated_bits
from ._folders import a_few_of, exists, visible_files, warn_left_out

if TYPE_CHECKING:
    from PIL.Image import Image

    ImageSource = str | os.PathLike | bytes | Image

# A 16-bit image that uses no more bits than this is dim: it may be from a camera with fewer bits.
_DIM_BITS = 14
# So many deep images in a row are neighbours, whose depth is judged together.
_N_NEIGHBOURS = 32
# These are never deep, so the check of a large corpus of photos need not open them.
_SHALLOW_SUFFIXES = (".jpg", ".jpeg", ".webp", ".gif")


class _Unstated(NamedTuple):
    """Describes a deep image whose file does not state how many bits it spans."""

    name: str
    n_bits: int  # that its brightest pixel needs


def is_image_name(path: str | os.PathLike) -> bool:
    """Tell whether a name has the suffix of a format that Pillow can open."""
    pillow = require("PIL.Image")
    image_format = pillow.registered_extensions().get(Path(path).suffix.lower())
    return image_format in pillow.OPEN


def list_images(folder: str | os.PathLike) -> list[Path]:
    """Return the images below ``folder``, sorted. Other visible files are named in a warning."""
    folder = Path(folder)
    if not folder.is_dir():
        raise ValueError(f"{folder} is not a folder of images.")
    files = visible_files(folder)
    warn_left_out([path for path in files if not is_image_name(path)], "images")
    images = [path for path in files if is_image_name(path)]
    if not images:
        raise ValueError(f"There are no images in {folder}.")
    return images


def image_files(paths: Iterable[Path]) -> list[Path]:
    """Return ``paths`` with each folder replaced by the images below it."""
    files = []
    for path in paths:
        if path.is_dir():
            files += list_images(path)
        else:
            files.append(path)
    return files


def read_image(source: object, name: str = "An image") -> Image:
    """Return a path, a file's bytes or a PIL image as an RGB image, as a viewer shows it.

    It is upright, and on white where it is transparent. An error calls it ``name`` if it has no
    path. Whether a deep image's range is in doubt is for ``checked_images`` to say.
    """
    pillow = require("PIL.Image")
    if not isinstance(source, str | os.PathLike | bytes | pillow.Image):
        raise TypeError(f"Expected a path or a PIL image; got a {type(source).__name__}.")
    if isinstance(source, str | os.PathLike):
        name = os.fspath(source) or name
    try:
        with _opened(source) as stored:
            image = require("PIL.ImageOps").exif_transpose(stored)
    except (OSError, SyntaxError, pillow.DecompressionBombError) as error:
        raise ValueError(f"{name} is corrupt or not an image ({error}).") from error

    if is_deep_gray(image):  # converting would clip at 255
        gray = np.asarray(image)
        check_range(gray, name)
        image = pillow.fromarray(eight_bits(gray, header_of(source)))
    if image.has_transparency_data:
        white = pillow.new("RGBA", image.size, "white")
        image = pillow.alpha_composite(white, image.convert("RGBA"))
    return image.convert("RGB")


def _opened(source: ImageSource) -> AbstractContextManager[Image]:
    """Return a context that gives the undecoded PIL image, and closes no image of the user's."""
    if isinstance(source, bytes):
        return require("PIL.Image").open(io.BytesIO(source))
    if isinstance(source, str | os.PathLike):
        return require("PIL.Image").open(source)
    return nullcontext(source)


def checked_images(items: Iterable[object]) -> Iterator[object]:
    """Yield a corpus's items, but raise if a file is missing or the images' depth is in doubt.

    Either concerns the whole corpus, and so ends the call. A corrupt image passes: whoever decodes
    it may leave it out. The depth is the number of bits that a sample spans, which a file of 16
    bits may not state.
    """
    unstated: list[_Unstated] = []
    for number, item in enumerate(items):
        source, _ = unpacked(item)
        name = f"Input {number}"
        if isinstance(source, str | os.PathLike) and source:  # an empty cell names no file
            name = os.fspath(source)
            _check_exists(name)
        n_bits = _unstated_bits(source, name)
        if n_bits:  # a black image is black at any depth
            unstated.append(_Unstated(name, n_bits))
            if len(unstated) >= _N_NEIGHBOURS:
                _refuse_if_mostly_dim(unstated[-_N_NEIGHBOURS:])
        yield item

    _refuse_if_mostly_dim(unstated[-_N_NEIGHBOURS:])
    dim_names = [image.name for image in unstated if image.n_bits <= _DIM_BITS]
    if dim_names:
        warnings.warn(
            f"Among images that span 16 bits, these are dark: {a_few_of(dim_names)}.", stacklevel=2
        )


def _check_exists(path: str) -> None:
    """Refuse the path of an image that is not there."""
    if not exists(path):
        raise ValueError(
            f"{path} is missing. These inputs are read as the names of images. If they are texts, "
            "give them to a model of text in a pandas Series."
        )


def _unstated_bits(source: object, name: str) -> int | None:
    """Return the bits that a deep image's brightest pixel needs, if its file states no depth.

    Of any other input, return None. Values that fit no depth at all raise an error with ``name``. A
    deep image has more than 8 bits to a sample, and ``source`` is its path, its file's bytes or a
    PIL image.
    """
    pillow = require("PIL.Image")
    if not isinstance(source, str | os.PathLike | bytes | pillow.Image):
        return None
    if name.lower().endswith(_SHALLOW_SUFFIXES):
        return None
    try:
        with _opened(source) as image:
            header = header_of(source)
            is_gray = is_deep_gray(image)
            if not is_gray and header.stored_bits <= 8:
                return None
            samples = np.asarray(image if is_gray else image.convert("RGB"))
    except (OSError, SyntaxError, ValueError, struct.error, pillow.DecompressionBombError):
        return None  # it is corrupt

    if not is_gray:
        # Pillow gives only the upper byte of deep colour, so a smaller depth cannot be honoured.
        return None if header.used_bits == 16 else 8 + int(samples.max()).bit_length()
    check_range(samples, name)
    if samples.dtype.kind == "f" or stated_bits(samples, header):
        return None
    return int(samples.max()).bit_length()


def _refuse_if_mostly_dim(neighbours: Sequence[_Unstated]) -> None:
    """Raise unless most of these images, if there are any, show that they span 16 bits.

    Each of ``neighbours`` has an image's ``name``, and the ``n_bits`` that its brightest pixel
    needs.
    """
    dim = [image for image in neighbours if image.n_bits <= _DIM_BITS]
    if not dim or 2 * len(dim) < len(neighbours):
        return
    n_bits = max(image.n_bits for image in dim)
    names = a_few_of([image.name for image in dim])
    raise ValueError(
        f"These 16-bit images use only their lowest {n_bits} bits: {names}. They may be dark, or "
        "from a camera with fewer bits, in which case the model would see them nearly black. "
        "Scale all of them alike to 8 or 16 bits (12 bits become 8 when divided by 16), or state "
        "the depth of gray images in their files, by PNG's sBIT or TIFF's MaxSampleValue."
    )
