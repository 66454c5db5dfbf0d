"""What a reader is told: the model, its sites, and how to observe them."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Self, TypeAlias, Union

from .._typing import Device, DType, Layers, Model
from .._validation import check_choice, check_integer

if TYPE_CHECKING:
    from PIL.Image import Image
    from torch import Tensor
    from transformers import BaseImageProcessor, PreTrainedTokenizerBase

Tokenizer: TypeAlias = Union[str, os.PathLike, "PreTrainedTokenizerBase", None]
DeviceMap: TypeAlias = str | Mapping[str, int | str] | None
MaxMemory: TypeAlias = Mapping[int | str, int | str] | None
Preprocess: TypeAlias = Union["BaseImageProcessor", Callable[["Image"], "Tensor"], None]


@dataclass(frozen=True)
class ReadOptions:
    """The extractors document each field. A reader ignores those of other kinds of input."""

    model: Model
    site: str | list[str] | None = None
    layers: Layers = None
    capture: str = "output"
    call: int | None = None
    pooling: str | None = None
    neurons_per_layer: int | None = None
    batch_size: int = 32
    device: Device = None
    dtype: DType = None
    random_state: int = 0
    revision: str | None = None
    trust_remote_code: bool = False
    allow_pickle: bool = False
    device_map: DeviceMap = None
    max_memory: MaxMemory = None
    offload_folder: str | os.PathLike | None = None
    # Texts
    tokenizer: Tokenizer = None
    max_length: int | None = None
    keep_special: bool = False
    sampling: str = "uniform"
    # Images
    preprocess: Preprocess = None
    # Arrays
    channel_axis: int | None = None

    def __post_init__(self) -> None:
        check_choice("pooling", self.pooling, (None, "mean", "max", "first", "last"))
        check_choice("capture", self.capture, ("output", "input"))
        check_choice("sampling", self.sampling, ("uniform", "diverse"))
        check_integer("call", self.call, -1000, optional=True)
        check_integer("neurons_per_layer", self.neurons_per_layer, optional=True)
        check_integer("batch_size", self.batch_size)
        check_integer("random_state", self.random_state, 0)
        if self.device_map is not None and self.device is not None:
            raise ValueError("Give either device or device_map, not both.")
        if self.device_map is None and (self.max_memory or self.offload_folder):
            raise ValueError("max_memory and offload_folder need a device_map, such as 'auto'.")

    @classmethod
    def among(cls, parameters: Mapping[str, object]) -> Self:
        """Those of an extractor's parameters that concern its reader."""
        names = {field.name for field in fields(cls)} & parameters.keys()
        return cls(**{name: parameters[name] for name in names})  # type: ignore[arg-type]
