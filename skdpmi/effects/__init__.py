"""What a neuron, or one of its concepts, does to a model's output.

``attribute``, ``read_prompt``, ``scaled``, ``steered``, ``ablate`` and ``promoted_tokens`` are
public, with their results. Each that takes concepts checks that they belong to the model. The other
names serve skdpmi's server, which makes that check itself.
"""

from ._ablation import Ablation, ablate
from ._attribution import attribute, attributions
from ._editing import holding, scaling
from ._groups import Concepts, Group, Known, Observed
from ._observing import observe, open_one
from ._predictions import Question, predicted
from ._promoted import promoted_tokens
from ._reading import Reading, read_prompt
from ._scaling import scaled, steered
from ._targets import Name, Targets
from ._weights import check_weights, loaded, with_recorded

__all__ = [
    "Ablation",
    "Concepts",
    "Group",
    "Known",
    "Name",
    "Observed",
    "Question",
    "Reading",
    "Targets",
    "ablate",
    "attribute",
    "attributions",
    "check_weights",
    "holding",
    "loaded",
    "observe",
    "open_one",
    "predicted",
    "promoted_tokens",
    "read_prompt",
    "scaled",
    "scaling",
    "steered",
    "with_recorded",
]
