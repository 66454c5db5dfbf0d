"""The scikit-learn estimators. Import them from ``skdpmi``; the other names are internal."""

from ..concepts import VERDICTS, Split
from ._base import RECTIFIED
from ._fused import FusedScorer
from ._histogram._classical import BICGMMScorer, KMeansScorer
from ._histogram._dirichlet import (
    ComponentCountScorer,
    CPEScorer,
    DPMIScorer,
    SeparationScorer,
    VarianceRatioScorer,
)
from ._histogram._dirichlet_base import DirichletScorer
from ._histogram._mixture_base import FEW_OBSERVATIONS
from ._histogram._shape import DipScorer, KurtosisScorer, TwoNNScorer, W1Scorer
from ._histogram._sketched import check_sketch_support, describe_sketch
from ._histogram._statistics import dithered_dips, gaussian_gains, split_gains
from ._inputs._comparing import MonoScoreScorer
from ._inputs._concept import ConceptScorer, recipe_of
from ._inputs._context import ContextScorer
from ._inputs._observations import FEW_DOCUMENTS
from ._parts._splitter import NeuronSplitter, splitter_from, splitting_of
from ._parts._splitting import REST, Splitting, parts_of
from ._selector import NeuronSelector, score_columns

__all__ = [
    "FEW_DOCUMENTS",
    "FEW_OBSERVATIONS",
    "RECTIFIED",
    "REST",
    "VERDICTS",
    "BICGMMScorer",
    "CPEScorer",
    "ComponentCountScorer",
    "ConceptScorer",
    "ContextScorer",
    "DPMIScorer",
    "DipScorer",
    "DirichletScorer",
    "FusedScorer",
    "KMeansScorer",
    "KurtosisScorer",
    "MonoScoreScorer",
    "NeuronSelector",
    "NeuronSplitter",
    "SeparationScorer",
    "Split",
    "Splitting",
    "TwoNNScorer",
    "VarianceRatioScorer",
    "W1Scorer",
    "check_sketch_support",
    "describe_sketch",
    "dithered_dips",
    "gaussian_gains",
    "parts_of",
    "recipe_of",
    "score_columns",
    "split_gains",
    "splitter_from",
    "splitting_of",
]
