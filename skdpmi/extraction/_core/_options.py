"""The settings of an extraction: the model, its sites, and how to observe them."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from typing import TYPE_CHECKING, NamedTuple, Self, TypeAlias, Union

from ..._utils import check_choice, check_integer
from ...models import ModelOptions, Tokenizer

if TYPE_CHECKING:
    from PIL.Image import Image
    from torch import Tensor
    from transformers import BaseImageProcessor

Preprocess: TypeAlias = Union["BaseImageProcessor", Callable[["Image"], "Tensor"], None]


class Training(NamedTuple):
    """How the texts were laid out on which an autoencoder was trained. None says nothing."""

    prepends_bos: bool | None = None
    length: int | None = None  # of a passage, in tokens
    positions: tuple[int | None, ...] = (None,)  # the arguments of a slice of a passage
    excluded: tuple[int, ...] = ()  # token ids


@dataclass(frozen=True)
class ReadOptions(ModelOptions):
    """The extractors document each field. Those of other kinds of input are ignored."""

    pooling: str | None = None
    neurons_per_layer: int | None = None
    batch_size: int = 32
    random_state: int = 0
    # Texts
    tokenizer: Tokenizer = None
    max_length: int | None = None
    keep_special: bool = False
    sampling: str = "diverse"
    training: Training = field(default_factory=Training)
    counts_positions: bool = False  # also in a long text, which must then be tokenised whole
    # Images
    preprocess: Preprocess = None
    # Arrays
    channel_axis: int | None = None

    def __post_init__(self) -> None:
        """Refuse a value that an option cannot take."""
        check_choice("pooling", self.pooling, (None, "mean", "max", "first", "last"))
        super().__post_init__()
        check_choice("sampling", self.sampling, ("uniform", "diverse"))
        check_integer("neurons_per_layer", self.neurons_per_layer, optional=True)
        check_integer("batch_size", self.batch_size)
        check_integer("random_state", self.random_state, 0)

    @classmethod
    def among(cls, parameters: Mapping[str, object]) -> Self:
        """Return the options among an extractor's ``parameters``, and ignore the other keys."""
        names = {option.name for option in fields(cls)} & parameters.keys()
        return cls(**{name: parameters[name] for name in names})  # type: ignore[arg-type]
