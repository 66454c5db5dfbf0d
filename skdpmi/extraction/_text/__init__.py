"""From texts to passages, and from those to each token's activations."""

from ._answers import TokenAnswers
from ._generation import Generation, generated, generation_for, why_not_generated
from ._places import TextPlaces
from ._reader import TextReader
from ._runner import TextRunner
from ._sampling import sample_texts

__all__ = [
    "Generation",
    "TextPlaces",
    "TextReader",
    "TextRunner",
    "TokenAnswers",
    "generated",
    "generation_for",
    "sample_texts",
    "why_not_generated",
]
