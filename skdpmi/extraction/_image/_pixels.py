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

# The mean of red, green and blue in ImageNet, by which most vision models' inputs are centred.
IMAGENET_MEAN = (0.485, 0.456, 0.406)
# Their standard deviations there.
IMAGENET_DEVIATION = (0.229, 0.224, 0.225)
# The side of the square that the usual recipe crops from an image's centre.
IMAGENET_CROP = 224
# The length to which that recipe first brings the image's shorter side.
IMAGENET_RESIZE = 256


@dataclass(frozen=True)
class Preprocessing:
    """What turns an image into one model's input."""

    function: Any  # a processor of transformers, a transform of torchvision, or the user's
    gray: bool  # the model takes one channel

    @classmethod
    def of(cls, model: Module, options: ReadOptions) -> Self:
        """Return the option ``preprocess`` or else the model's. Refuse a model of other inputs.

        The result holds the ``function`` that turns an image into a tensor, and ``gray``, which
        says that the model takes one channel.
        """
        tower = model.get_submodule(towers(model, "image")[0])
        gray = _takes_one_channel(tower)
        given = options.preprocess
        if given is None:
            return cls(_default_function(model, tower, options, gray=gray), gray)
        # A processor of images and texts, such as CLIP's, holds the one for images.
        return cls(getattr(given, "image_processor", None) or given, gray)

    def __call__(self, image: Image) -> Tensor:
        """Return an RGB image as a tensor of (channels, height, width)."""
        if hasattr(self.function, "model_input_names"):
            pixels = self._by_processor(image)
        else:
            pixels = self._by_function(image)
        if not is_tensor(pixels):
            raise ValueError(f"preprocess must return a tensor; got a {type(pixels).__name__}.")
        if pixels.ndim != 3:
            raise ValueError(
                f"The preprocessing gives the shape {tuple(pixels.shape)}; expected (channels, "
                "height, width). Pass preprocess=, or give arrays to ActivationExtractor."
            )
        return pixels

    def _by_processor(self, image: Image) -> Tensor:
        """Return the tensor (channels, height, width) that a processor of transformers makes."""
        options = {}
        if self.gray:
            image = image.convert("L")
            options["do_convert_rgb"] = False
        return self.function(images=image, return_tensors="pt", **options)["pixel_values"][0]

    def _by_function(self, image: Image) -> Tensor:
        """Return what a function makes of one image, which is made gray if it must be."""
        pixels = self.function(image)
        if self.gray and is_tensor(pixels) and pixels.ndim == 3 and len(pixels) == 3:
            return self.function(image.convert("L"))
        return pixels

    def undo(self, tensor: Tensor) -> Image:
        """Return the image that the model saw, crop included, from (channels, height, width)."""
        pixels = to_numpy(tensor).transpose(1, 2, 0)
        # A composition normalises in its last step. A processor has other names for the numbers.
        last_step = getattr(self.function, "transforms", [self.function])[-1]
        mean = getattr(last_step, "image_mean", getattr(last_step, "mean", None))
        if mean is not None and getattr(last_step, "do_normalize", True):
            deviation = getattr(last_step, "image_std", None) or last_step.std
            pixels = pixels * to_numpy(deviation) + to_numpy(mean)
        else:  # the scale is unknown, so the values are stretched from black to white
            pixels = (pixels - pixels.min()) / (np.ptp(pixels) or 1)
        levels = (pixels.clip(0, 1) * 255).astype(np.uint8)
        return require("PIL.Image").fromarray(levels.squeeze())


def _takes_one_channel(tower: Module) -> bool:
    """Return whether the first convolution of a vision model takes a single channel."""
    convolution = require("torch").nn.Conv2d
    for module in tower.modules():
        if isinstance(module, convolution):
            return module.in_channels == 1
    return False


def _default_function(model: Module, tower: Module, options: ReadOptions, *, gray: bool) -> object:
    """Return the preprocessing that comes with a model, or else ImageNet's.

    That is a function from a PIL image to a tensor of (channels, height, width), or a Hugging Face
    processor, which takes ``images=``. ``tower`` is the part of ``model`` that takes images, and
    ``gray`` says that it takes one channel.
    """
    name = model_name(options.model)
    torchvision = require("torchvision")
    if name.startswith(TORCHVISION):
        weights = torchvision.models.get_model_weights(name.removeprefix(TORCHVISION))
        return weights.DEFAULT.transforms()
    if getattr(model, "pretrained_cfg", None):
        return _timm_transform(model, gray=gray)
    if name:
        trusted = bool(options.trust_remote_code)
        return pretrained("image processor", "AutoImageProcessor", name, options.revision, trusted)
    return _imagenet_transform(tower, gray=gray)


def _imagenet_transform(tower: Module, *, gray: bool) -> object:
    """Return the usual resize, crop and normalisation, at the size that the tower states.

    ``tower`` is the vision model. The result turns a PIL image into a tensor, which has one channel
    if ``gray``, and else three.
    """
    transforms = require("torchvision").transforms
    size = getattr(getattr(tower, "config", tower), "image_size", IMAGENET_CROP)
    larger = np.round(np.multiply(size, IMAGENET_RESIZE / IMAGENET_CROP)).astype(int).tolist()
    steps = [transforms.Resize(larger), transforms.CenterCrop(size), transforms.ToTensor()]
    if gray:
        normalize = transforms.Normalize([np.mean(IMAGENET_MEAN)], [np.mean(IMAGENET_DEVIATION)])
        return transforms.Compose([transforms.Grayscale(), *steps, normalize])
    return transforms.Compose([*steps, transforms.Normalize(IMAGENET_MEAN, IMAGENET_DEVIATION)])


def _timm_transform(model: Module, *, gray: bool) -> object:
    """Return the transform that a model of timm was trained with, at the size that it takes.

    It turns a PIL image into a tensor. ``gray`` says that the model takes one channel.
    """
    timm_data = require("timm.data")
    settings = timm_data.resolve_model_data_config(model)
    # The configuration keeps the size and channels of training, also for a model built for others.
    built_size = getattr(getattr(model, "patch_embed", None), "img_size", None)
    height, width = built_size or settings["input_size"][1:]
    n_channels = 1 if gray else 3
    settings["input_size"] = (n_channels, height, width)
    if gray:
        for name in ("mean", "std"):
            settings[name] = (float(np.mean(settings[name])),)
    return timm_data.create_transform(**settings)
