"""Neurons whose true number of features is known."""

from ._fourier import count_dominant_frequencies
from ._merged import make_concept_neurons, make_merged_neurons
from ._planted import make_planted_neurons
from ._superposition import make_superposition

__all__ = [
    "count_dominant_frequencies",
    "make_concept_neurons",
    "make_merged_neurons",
    "make_planted_neurons",
    "make_superposition",
]
