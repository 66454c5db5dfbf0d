"""From a model and its inputs to activations."""

from ._corpus import read_texts
from ._image import ImageActivationExtractor
from ._module import ActivationExtractor
from ._text import TextActivationExtractor

__all__ = [
    "ActivationExtractor",
    "ImageActivationExtractor",
    "TextActivationExtractor",
    "read_texts",
]
