"""The scikit-learn estimators. Import them from ``skdpmi``; the other names are internal."""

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
from ._dirichlet_base import DirichletScorer
from ._fused import FusedScorer
from ._mixture_base import FEW_OBSERVATIONS
from ._selector import NeuronSelector, score_columns
from ._shape import DipScorer, KurtosisScorer, TwoNNScorer, W1Scorer
from ._sketched import check_sketch_support, describe_sketch
from ._statistics import dithered_dips, gaussian_gains, split_gains

__all__ = [
    "FEW_OBSERVATIONS",
    "BICGMMScorer",
    "CPEScorer",
    "ComponentCountScorer",
    "ContextScorer",
    "DPMIScorer",
    "DipScorer",
    "DirichletScorer",
    "FusedScorer",
    "KMeansScorer",
    "KurtosisScorer",
    "MonoScoreScorer",
    "NeuronSelector",
    "SeparationScorer",
    "TwoNNScorer",
    "VarianceRatioScorer",
    "W1Scorer",
    "check_sketch_support",
    "describe_sketch",
    "dithered_dips",
    "gaussian_gains",
    "score_columns",
    "split_gains",
]
