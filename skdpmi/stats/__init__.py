"""Significance of a neuron's mixture, and statistics for comparing scores."""

from .._utils import spearman
from ._evaluation import evaluate_scorers, evaluate_scores, spearman_scorer
from ._groups import compare_groups, depth_trend, partial_spearman
from ._significance import gain_test, mixture_test
from ._stability import score_stability

__all__ = [
    "compare_groups",
    "depth_trend",
    "evaluate_scorers",
    "evaluate_scores",
    "gain_test",
    "mixture_test",
    "partial_spearman",
    "score_stability",
    "spearman",
    "spearman_scorer",
]
