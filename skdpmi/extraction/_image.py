"""Activations of Hugging Face and torchvision models on images."""

from __future__ import annotations

import hashlib
import io
import math
import os
import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from .._docstrings import documented
from .._optional import require, to_numpy
from .._typing import Device, DType, Layers, Model
from ._base import HUB_PARAMETERS, PARAMETERS, BaseExtractor, Inputs
from ._corpus import list_images, read_image
from ._loading import TORCHVISION, is_name, model_name, pretrained
from ._module import GridReader
from ._options import Preprocess
from ._plan import Excerpts, Located, Piece, Plan, Tap, distinct_pieces
from ._sites import Site, block_of, find_blocks

if TYPE_CHECKING:
    from torch import Tensor

THUMBNAIL = 112
IMAGENET_MEAN, IMAGENET_DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


class ImageReader(GridReader):
    kind = "image"

    @cached_property
    def root(self) -> str:  # type: ignore[override]
        return "vision_model" if hasattr(self.model, "vision_model") else ""

    @cached_property
    def preprocess(self) -> Any:
        """A processor of transformers, a transform of torchvision, or the user's function."""
        given = self.options.preprocess
        if given is not None:
            return getattr(given, "image_processor", None) or given
        name = model_name(self.options.model)
        if name.startswith(TORCHVISION):
            zoo = require("torchvision").models
            return zoo.get_model_weights(name.removeprefix(TORCHVISION)).DEFAULT.transforms()
        if name:
            return pretrained(
                "image processor",
                "AutoImageProcessor",
                name,
                self.options.revision,
                bool(self.options.trust_remote_code),
            )
        tower = self.model.get_submodule(self.root)
        size = getattr(getattr(tower, "config", tower), "image_size", 224)
        transforms = require("torchvision").transforms
        steps = [
            transforms.Resize(round(size * 256 / 224)),
            transforms.CenterCrop(size),
            transforms.ToTensor(),
            transforms.Normalize(IMAGENET_MEAN, IMAGENET_DEVIATION),
        ]
        return transforms.Compose(steps)

    def plan(self, inputs: Iterable[object], limit: int | None, *, aligned: bool) -> Plan:
        plan = super().plan(inputs, limit, aligned=aligned)
        for piece in plan.pieces:
            piece.content = hashlib.sha256(self.identity(piece)).digest()
        return plan

    def anchor_site(self) -> Site | None:
        """Pixels say little: it is the last block that knows what a patch shows."""
        blocks = find_blocks(self.model, self.root)
        if not all(block_of(site, blocks) for site in self.sites):
            return None  # such a site may have no positions that the anchor's correspond to
        return Site(blocks[-1], "output", layer=len(blocks) - 1, call=0)

    def identity(self, piece: Piece) -> bytes:
        if is_name(piece.data):
            return Path(piece.data).read_bytes()
        return repr(piece.data.size).encode() + read_image(piece.data).tobytes()

    def variant(self) -> str:
        # A function's repr differs from run to run, so the preprocessing is known by its effect.
        noise = np.random.default_rng(0).integers(256, size=(300, 400, 3), dtype=np.uint8)
        pixels = to_numpy(self._pixels(require("PIL.Image").fromarray(noise)))
        return hashlib.sha256(pixels.tobytes()).hexdigest()

    def origins(self, located: list[Located]) -> dict[str, Sequence[object]]:
        files = [Path(piece.data).name if is_name(piece.data) else "" for piece, _ in located]
        return super().origins(located) | {"file": files}

    def sources(self, located: list[Located]) -> Excerpts:
        pieces, index = distinct_pieces(located)
        marks = np.zeros((len(located), 4))  # left, top, width and height, as shares of the image
        if self.options.pooling is None and len(self.grid()) == 2:
            grid = self.grid()
            row, column = np.unravel_index([position for _, position in located], grid)
            marks[:] = np.column_stack(np.broadcast_arrays(column, row, 1, 1)) / (2 * grid[::-1])
        return Excerpts([self._thumbnail(piece.data) for piece in pieces], index, marks)

    def _thumbnail(self, source: object) -> bytes:
        """A JPEG of what the model saw, crop included, so that marks fall in the right place."""
        pixels = to_numpy(self._pixels(source)).transpose(1, 2, 0)
        last = getattr(self.preprocess, "transforms", [self.preprocess])[-1]
        mean = getattr(last, "image_mean", getattr(last, "mean", None))
        if mean is not None and getattr(last, "do_normalize", True):
            deviation = getattr(last, "image_std", None) or last.std
            pixels = pixels * np.array(deviation) + np.array(mean)
        else:
            pixels = (pixels - pixels.min()) / (np.ptp(pixels) or 1)
        image = require("PIL.Image").fromarray((pixels.clip(0, 1) * 255).astype(np.uint8).squeeze())
        buffer = io.BytesIO()
        image.resize((THUMBNAIL, THUMBNAIL)).save(buffer, "JPEG", quality=70)
        return buffer.getvalue()

    def _usable(
        self, numbered: Iterable[tuple[int, object]], aligned: bool
    ) -> Iterator[tuple[int, object]]:
        """Decode each image once beforehand, so that a bad one cannot end a long run."""
        for index, source in numbered:
            try:
                read_image(source)
            except ValueError as error:
                if aligned:
                    raise ValueError(
                        f"{error} With pooling, every input must give a row."
                    ) from error
                warnings.warn(f"{error} It is left out.", stacklevel=2)
            else:
                yield index, source

    def _pixels(self, source: object) -> Tensor:
        image = read_image(source)
        if hasattr(self.preprocess, "model_input_names"):  # a Hugging Face processor
            return self.preprocess(images=image, return_tensors="pt")["pixel_values"][0]
        return self.preprocess(image)

    def _batch(self, pieces: list[Piece]) -> Tensor:
        images = [self._pixels(piece.data) for piece in pieces]
        self._image_shape = vars(self).get("_image_shape", images[0].shape)
        if any(image.shape != self._image_shape for image in images):
            raise ValueError(
                "The preprocessing gives images of several sizes. Resize or crop them."
            )
        return require("torch").stack(images)

    def _measure(self, site: Site, shape: tuple[int, ...], piece: Piece) -> Tap:
        tap = super()._measure(site, shape, piece)
        if len(tap.grid) != 1:
            return tap
        side = math.isqrt(tap.grid[0])  # a square of patches, after any class or register tokens
        return replace(tap, grid=(side, side), skipped=tap.grid[0] - side**2)


@documented(shared=PARAMETERS, hub=HUB_PARAMETERS)
class ImageActivationExtractor(BaseExtractor):
    """Activations of a vision model on images.

    Inputs are an iterable of paths or PIL images, or a folder, which is read in sorted order.
    Observations are labelled ``<image index>:<position>``, with positions counted row by row on
    the coarsest grid among the sites. Class tokens are left out, except by ``pooling="first"``.
    Of CLIP the vision tower runs.

    Parameters
    ----------
    model : str, path or torch.nn.Module
        A name on the hub, ``"torchvision:resnet50"`` or the like, a folder, or a loaded model,
        which is left as found.
    site : str or list of str, default=None
        As for :class:`TextActivationExtractor`. By default ``"mlp_pre"`` or, for a network
        without MLPs, ``"residual"``: the output of each residual block.
    preprocess : image processor or callable, default=None
        Turns a PIL image into a tensor. By default the model's own or, for a loaded model
        without a name, the usual ImageNet resize, crop and normalisation.
    max_observations : int or None, default=5000
        The most positions to observe: five or more from each of a random sample of images.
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

    _reader_type = ImageReader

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
        max_observations: int | None = 5000,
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
        verbose: bool = False,
    ) -> None:
        self._store(locals())

    def _iterate(self, X: Inputs) -> Iterator[object]:
        if is_name(X):
            return iter(list_images(X))
        if not np.iterable(X):
            raise ValueError(
                f"Expected a folder, or paths or PIL images; got a {type(X).__name__}."
            )
        return iter(X)
