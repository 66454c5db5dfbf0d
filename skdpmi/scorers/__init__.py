"""The scikit-learn estimators. Import them from ``skdpmi``."""

from ._classical import BICGMMScorer, KMeansScorer
from ._comparing import MonoScoreScorer
from ._context import ContextScorer
from ._dirichlet import (
    ComponentCountScorer,
    CPEScorer,
    DPMIScorer,
    SeparationScorer,
    VarianceRatioScorer,
)
from ._fused import FusedScorer
from ._selector import NeuronSelector
from ._shape import DipScorer, KurtosisScorer, TwoNNScorer, W1Scorer

__all__ = [
    "BICGMMScorer",
    "CPEScorer",
    "ComponentCountScorer",
    "ContextScorer",
    "DPMIScorer",
    "DipScorer",
    "FusedScorer",
    "KMeansScorer",
    "KurtosisScorer",
    "MonoScoreScorer",
    "NeuronSelector",
    "SeparationScorer",
    "TwoNNScorer",
    "VarianceRatioScorer",
    "W1Scorer",
]
