"""From images to pixels, and from those to each position's activations."""

from ._places import ImagePlaces
from ._runner import ImageRunner

__all__ = ["ImagePlaces", "ImageRunner"]
