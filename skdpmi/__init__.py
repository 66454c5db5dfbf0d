"""Find the neurons of a network that respond to several unrelated things."""

import importlib
import importlib.util
from typing import TYPE_CHECKING

from ._version import __version__

if TYPE_CHECKING:
    from ._utils import neuron_rows
    from .extraction import ActivationExtractor, ImageActivationExtractor, TextActivationExtractor
    from .profiling import profile
    from .results import Profile, ProfileNote, load_profile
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
    "ProfileNote",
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


# The package of each name that is not in scorers.
_HOMES = {
    "ActivationExtractor": "extraction",
    "ImageActivationExtractor": "extraction",
    "Profile": "results",
    "ProfileNote": "results",
    "TextActivationExtractor": "extraction",
    "load_profile": "results",
    "mixture_test": "stats",
    "neuron_rows": "_utils",
    "profile": "profiling",
    "spearman_scorer": "stats",
}


def __getattr__(name: str) -> object:
    """Return a public name or a package, imported only now, so that ``--help`` need not wait."""
    if name in __all__:
        package = importlib.import_module(f".{_HOMES.get(name, 'scorers')}", __name__)
        return getattr(package, name)
    if name.isidentifier() and importlib.util.find_spec(f".{name}", __name__):
        return importlib.import_module(f".{name}", __name__)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    """Return the module's names, with those that have not been imported yet."""
    return sorted({*globals(), *__all__})
