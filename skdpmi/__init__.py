"""Find the neurons of a network that respond to several unrelated things."""

from ._validation import neuron_rows
from ._version import __version__
from .extraction import ActivationExtractor, ImageActivationExtractor, TextActivationExtractor
from .profiling import Profile, load_profile, profile
from .scorers import (
    BICGMMScorer,
    ComponentCountScorer,
    ConceptScorer,
    ContextScorer,
    CPEScorer,
    DipScorer,
    DPMIScorer,
    FusedScorer,
    KMeansScorer,
    KurtosisScorer,
    MonoScoreScorer,
    NeuronSelector,
    NeuronSplitter,
    SeparationScorer,
    TwoNNScorer,
    VarianceRatioScorer,
    W1Scorer,
)
from .stats import mixture_test, spearman_scorer

__all__ = [
    "ActivationExtractor",
    "BICGMMScorer",
    "CPEScorer",
    "ComponentCountScorer",
    "ConceptScorer",
    "ContextScorer",
    "DPMIScorer",
    "DipScorer",
    "FusedScorer",
    "ImageActivationExtractor",
    "KMeansScorer",
    "KurtosisScorer",
    "MonoScoreScorer",
    "NeuronSelector",
    "NeuronSplitter",
    "Profile",
    "SeparationScorer",
    "TextActivationExtractor",
    "TwoNNScorer",
    "VarianceRatioScorer",
    "W1Scorer",
    "__version__",
    "load_profile",
    "mixture_test",
    "neuron_rows",
    "profile",
    "spearman_scorer",
]
