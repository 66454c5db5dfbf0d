"""Find and decode users' images."""

from __future__ import annotations

import io
import os
import warnings
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from .._utils import require
from ._folders import visible_files, warn_left_out

if TYPE_CHECKING:
    from PIL.Image import Image

WHITE_8, WHITE_12, WHITE_16 = 2**8 - 1, 2**12 - 1, 2**16 - 1


def is_image_name(path: str | os.PathLike) -> bool:
    pillow = require("PIL.Image")
    return pillow.registered_extensions().get(Path(path).suffix.lower()) in pillow.OPEN


def list_images(folder: str | os.PathLike) -> list[Path]:
    """The images below ``folder``, sorted. Other visible files are named in a warning."""
    folder = Path(folder)
    if not folder.is_dir():
        raise ValueError(f"{folder} is not a folder of images.")
    files = visible_files(folder)
    others = [path for path in files if not is_image_name(path)]
    warn_left_out(others, "images")
    if len(others) == len(files):
        raise ValueError(f"There are no images in {folder}.")
    return [path for path in files if is_image_name(path)]


def read_image(source: object, name: str = "An image") -> Image:
    """An RGB image as a viewer shows it: upright, and on white where it is transparent."""
    pillow, upright = require("PIL.Image"), require("PIL.ImageOps").exif_transpose
    if not isinstance(source, str | os.PathLike | bytes | pillow.Image):
        raise TypeError(f"Expected a path or a PIL image; got a {type(source).__name__}.")
    if isinstance(source, str | os.PathLike):
        name = os.fspath(source) or name
    stored = io.BytesIO(source) if isinstance(source, bytes) else source
    try:
        with (
            nullcontext(stored) if isinstance(stored, pillow.Image) else pillow.open(stored) as file
        ):
            image = upright(file)
    except (OSError, SyntaxError, pillow.DecompressionBombError) as error:
        raise ValueError(f"{name} is corrupt or not an image ({error}).") from error
    if image.mode.startswith(("I", "F")):  # converting would clip at 255
        image = pillow.fromarray(_eight_bits(np.asarray(image), name))
    if image.has_transparency_data:
        image = pillow.alpha_composite(
            pillow.new("RGBA", image.size, "white"), image.convert("RGBA")
        )
    return image.convert("RGB")


def _eight_bits(gray: np.ndarray, name: str) -> np.ndarray:
    """Integers are taken as 16 bits, and floats as shares, unless they are 8 bits stored wider."""
    low, high, is_float = gray.min(), gray.max(), gray.dtype.kind == "f"
    if not (low >= 0 and high <= (WHITE_8 if is_float else WHITE_16)):
        raise ValueError(
            f"{name} holds {gray.dtype} from {low:g} to {high:g}, so what is white is unknown. "
            "Scale it to 8 or 16 bits, or to floats from 0 to 1."
        )
    if is_float:
        return np.round(gray * (WHITE_8 if high <= 1 else 1)).astype(np.uint8)
    if gray.itemsize > 2 and high <= WHITE_8:
        return gray.astype(np.uint8)
    if 0 < high <= WHITE_12:
        warnings.warn(
            "A 16-bit image uses only its lowest 12 bits, so the model sees it nearly black. If "
            "your images have 12 bits or fewer, scale them to 16.",
            stacklevel=2,
        )
    return (gray >> 8).astype(np.uint8)
