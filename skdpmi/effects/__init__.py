"""What a neuron, or one of its concepts, does to a model's output."""

from ._ablation import Ablation, ablate
from ._predictions import next_tokens
from ._promoted import promoted_tokens
from ._reading import Reading, read_prompt
from ._relatives import relatives
from ._scaling import scaled
from ._targets import Concepts, observe

__all__ = [
    "Ablation",
    "Concepts",
    "Reading",
    "ablate",
    "next_tokens",
    "observe",
    "promoted_tokens",
    "read_prompt",
    "relatives",
    "scaled",
]
