"""Activations of Hugging Face, timm and torchvision models on images."""

from __future__ import annotations

import os
from collections.abc import Sequence

from ..._utils import Device, DType, Layers, Model, documented
from ...models import DeviceMap, MaxMemory
from .._core import Preprocess
from .._image import ImageRunner
from ._base import BaseExtractor
from ._parameters import HUB_PARAMETERS, PARAMETERS


@documented(shared=PARAMETERS, hub=HUB_PARAMETERS)
class ImageActivationExtractor(BaseExtractor):
    """Activations of a vision model on images.

    Inputs are paths or PIL images, a data set of them, or a folder, which is read in sorted order.
    Observations are labelled ``<image index>:<position>``, with positions counted row by row on
    the coarsest grid among the sites. Class tokens are left out, except by ``pooling="first"``.
    Of CLIP the vision tower runs.

    Parameters
    ----------
    model : str, path or torch.nn.Module
        A name on the hub, ``"torchvision:resnet50"``, ``"timm:resnet18"`` or the like, a folder,
        or a loaded model, which is left as found.
    site : str or list of str, default=None
        As for :class:`TextActivationExtractor`. By default the neurons of the MLPs or, for a
        network without MLPs, ``"residual"``: the output of each residual block.
    preprocess : image processor or callable, default=None
        Turns a PIL image into a tensor. By default the model's own or, for a loaded model
        without a name, the usual ImageNet resize, crop and normalisation.
    max_observations : int, "auto" or None, default="auto"
        The most positions to observe, in a random sample of images. ``"auto"`` takes every
        position of as many images as keep the frame and the layers' inputs that it carries within
        2 GiB, up to the 4,000 images of :func:`profile` and about a million positions. An integer
        is spread over many images, five or more positions from each. ``None`` takes everything.
    {shared}
    {hub}

    Attributes
    ----------
    sites_ : list of str
        The paths of the modules that are read.

    Examples
    --------
    >>> from PIL import Image
    >>> from torchvision.models import resnet18
    >>> from skdpmi import ImageActivationExtractor
    >>> images = [Image.new("RGB", (64, 48), colour) for colour in ("red", "blue")]
    >>> ImageActivationExtractor(resnet18(), layers=[0], pooling="mean").transform(images).shape
    (64, 2)
    """

    _runner_type = ImageRunner

    def __init__(
        self,
        model: Model,
        *,
        site: str | list[str] | None = None,
        layers: Layers = None,
        preprocess: Preprocess = None,
        revision: str | None = None,
        rows: str = "neurons",
        pooling: str | None = None,
        max_observations: int | str | None = "auto",
        neurons_per_layer: int | None = None,
        batch_size: int = 32,
        device: Device = None,
        random_state: int = 0,
        capture: str = "output",
        call: int | None = None,
        dtype: DType = None,
        cache_dir: str | os.PathLike | None = None,
        trust_remote_code: bool = False,
        allow_pickle: bool = False,
        device_map: DeviceMap = None,
        max_memory: MaxMemory = None,
        offload_folder: str | os.PathLike | None = None,
        column: str | None = None,
        keep: str | Sequence[str] | None = None,
        max_documents: int | None = None,
        verbose: bool = False,
    ) -> None:
        """Store the parameters, which the class describes.

        ``model`` is a vision model or its name, ``site`` the modules to read, and ``layers`` the
        indices of their blocks. ``preprocess`` turns a PIL image into a tensor. ``rows`` says
        whether the frame's rows are neurons or inputs. An observation is one position of an image
        or, with ``pooling``, a whole image.
        """
        self._store(locals())
