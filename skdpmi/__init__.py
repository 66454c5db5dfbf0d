"""Find the neurons of a network that respond to several unrelated things."""

import importlib
import importlib.util
from typing import TYPE_CHECKING

from ._version import __version__

if TYPE_CHECKING:
    from ._utils import neuron_rows
    from .extraction import ActivationExtractor, ImageActivationExtractor, TextActivationExtractor
    from .profiling import profile
    from .results import Profile, load_profile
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


# Where each name lives, unless it is in scorers.
_HOMES = {
    **dict.fromkeys(["Profile", "load_profile"], "results"),
    "profile": "profiling",
    **dict.fromkeys(["mixture_test", "spearman_scorer"], "stats"),
    **dict.fromkeys([name for name in __all__ if name.endswith("Extractor")], "extraction"),
    "neuron_rows": "_utils",
}


def __getattr__(name: str) -> object:
    """Names are imported when first used, so that ``skdpmi --help`` need not wait for them."""
    if name in __all__:
        return getattr(importlib.import_module(f".{_HOMES.get(name, 'scorers')}", __name__), name)
    if name.isidentifier() and importlib.util.find_spec(f".{name}", __name__):
        return importlib.import_module(f".{name}", __name__)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
