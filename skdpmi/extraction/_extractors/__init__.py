"""The scikit-learn transformers from inputs to a frame of activations."""

from ._array import ActivationExtractor
from ._base import BaseExtractor, Inputs
from ._image import ImageActivationExtractor
from ._text import TextActivationExtractor

__all__ = [
    "ActivationExtractor",
    "BaseExtractor",
    "ImageActivationExtractor",
    "Inputs",
    "TextActivationExtractor",
]
