"""What a neuron, or one of its concepts, does to a model's output."""

from ._ablation import Ablation, ablate
from ._attribution import Question, attribute
from ._predictions import predicted
from ._promoted import promoted_tokens
from ._reading import Reading, read_prompt
from ._scaling import scaled, steered
from ._targets import Concepts, Group, Known, Name, observe

__all__ = [
    "Ablation",
    "Concepts",
    "Group",
    "Known",
    "Name",
    "Question",
    "Reading",
    "ablate",
    "attribute",
    "observe",
    "predicted",
    "promoted_tokens",
    "read_prompt",
    "scaled",
    "steered",
]
