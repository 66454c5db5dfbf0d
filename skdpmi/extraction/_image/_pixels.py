"""Turn an image into what a model takes, and back."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from ..._utils import is_tensor, require, to_numpy
from ...models import TORCHVISION, model_name, pretrained, towers
from .._core import ReadOptions

if TYPE_CHECKING:
    from PIL.Image import Image
    from torch import Tensor
    from torch.nn import Module

IMAGENET_MEAN, IMAGENET_DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


@dataclass(frozen=True)
class Preprocessing:
    function: Any  # a processor of transformers, a transform of torchvision, or the user's own
    gray: bool  # the model takes one channel

    @classmethod
    def of(cls, model: Module, options: ReadOptions) -> Self:
        tower = model.get_submodule(towers(model, "image")[0])
        widths = (module.in_channels for module in tower.modules() if _is_convolution(module))
        gray = next(widths, 3) == 1
        given = options.preprocess
        if given is None:
            return cls(_own(model, tower, options, gray), gray)
        return cls(getattr(given, "image_processor", None) or given, gray)

    def __call__(self, image: Image) -> Tensor:
        if hasattr(self.function, "model_input_names"):  # a processor of transformers
            options = {"do_convert_rgb": False} if self.gray else {}
            image = image.convert("L") if self.gray else image
            pixels = self.function(images=image, return_tensors="pt", **options)["pixel_values"][0]
        else:
            pixels = self.function(image)
            if self.gray and is_tensor(pixels) and pixels.ndim == 3 and len(pixels) == 3:
                pixels = self.function(image.convert("L"))
        if not is_tensor(pixels):
            raise ValueError(f"preprocess must return a tensor; got a {type(pixels).__name__}.")
        if pixels.ndim != 3:
            raise ValueError(
                f"The preprocessing gives the shape {tuple(pixels.shape)}; expected (channels, "
                "height, width). Pass preprocess=, or give arrays to ActivationExtractor."
            )
        return pixels

    def undo(self, tensor: Tensor) -> Image:
        """What the model saw, crop included."""
        pixels = to_numpy(tensor).transpose(1, 2, 0)
        last = getattr(self.function, "transforms", [self.function])[-1]
        mean = getattr(last, "image_mean", getattr(last, "mean", None))
        if mean is not None and getattr(last, "do_normalize", True):
            deviation = getattr(last, "image_std", None) or last.std
            pixels = pixels * to_numpy(deviation) + to_numpy(mean)
        else:
            pixels = (pixels - pixels.min()) / (np.ptp(pixels) or 1)
        return require("PIL.Image").fromarray((pixels.clip(0, 1) * 255).astype(np.uint8).squeeze())


def _is_convolution(module: Module) -> bool:
    return isinstance(module, require("torch").nn.Conv2d)


def _own(model: Module, tower: Module, options: ReadOptions, gray: bool) -> object:
    """The preprocessing that comes with a model, or else ImageNet's."""
    name = model_name(options.model)
    transforms = require("torchvision").transforms
    if name.startswith(TORCHVISION):
        zoo = require("torchvision").models
        return zoo.get_model_weights(name.removeprefix(TORCHVISION)).DEFAULT.transforms()
    if getattr(model, "pretrained_cfg", None):
        return _timm_transform(model, gray)
    if name:
        trusted = bool(options.trust_remote_code)
        return pretrained("image processor", "AutoImageProcessor", name, options.revision, trusted)
    size = getattr(getattr(tower, "config", tower), "image_size", 224)
    larger = np.round(np.multiply(size, 256 / 224)).astype(int).tolist()
    steps = [transforms.Resize(larger), transforms.CenterCrop(size), transforms.ToTensor()]
    if gray:
        normalize = transforms.Normalize([np.mean(IMAGENET_MEAN)], [np.mean(IMAGENET_DEVIATION)])
        return transforms.Compose([transforms.Grayscale(), *steps, normalize])
    return transforms.Compose([*steps, transforms.Normalize(IMAGENET_MEAN, IMAGENET_DEVIATION)])


def _timm_transform(model: Module, gray: bool) -> object:
    data = require("timm.data")
    settings = data.resolve_model_data_config(model)
    # The configuration keeps the size and channels of training, also for a model built for others.
    size = getattr(getattr(model, "patch_embed", None), "img_size", None)
    settings["input_size"] = (1 if gray else 3, *(size or settings["input_size"][1:]))
    if gray:
        settings |= {name: (float(np.mean(settings[name])),) for name in ("mean", "std")}
    return data.create_transform(**settings)
