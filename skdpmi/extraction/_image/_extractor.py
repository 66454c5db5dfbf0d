"""Activations of Hugging Face, timm and torchvision models on images."""

from __future__ import annotations

import hashlib
import io
import math
import os
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ..._utils import Device, DType, Layers, Model, documented, require, to_numpy
from ...concepts import Passages, Surroundings
from ...corpus import read_image, unpacked
from ...models import (
    DeviceMap,
    MaxMemory,
    Probe,
    Seen,
    Site,
    arguments_of,
    arrangement,
    first_weight,
    is_name,
    lattice,
    towers,
)
from .._base import HUB_PARAMETERS, PARAMETERS, BaseExtractor
from .._module import NO_POSITIONS, GridReader
from .._options import Preprocess
from .._plan import Excerpts, Located, Piece, Plan, Tap, distinct_pieces
from ._pixels import Preprocessing

if TYPE_CHECKING:
    from torch import Tensor
    from torch.nn import Module

THUMBNAIL = 224


class ImageReader(GridReader):
    kind = "image"

    @cached_property
    def preprocessing(self) -> Preprocessing:
        return Preprocessing.of(self.model, self.options)

    def _probe(self) -> Probe:
        towers(self.model, self.kind)  # a model that takes no images has no preprocessing either
        if not hasattr(self, "_probe_shape"):
            image = require("PIL.Image").new("RGB", (224, 224))
            with suppress(ValueError):  # the plan names a corrupt one
                image = image if self.example is None else read_image(unpacked(self.example)[0])
            self._probe_shape, self.example = tuple(self._pixels(image).shape), None
        noise = np.random.default_rng(0).normal(size=(self._probe_size, *self._probe_shape))
        weight = first_weight(self.model)
        return Probe(require("torch").from_numpy(noise).to(weight), 1, self._run)

    def _run(self, tower: Module, batch: Tensor) -> None:
        config = getattr(tower, "config", tower)
        if not (hasattr(config, "mask_ratio") and "noise" in arguments_of(tower)):
            tower(batch)
            return
        # A masked autoencoder sorts its patches by noise, and drops the last of them.
        n_patches = int(np.prod(np.floor_divide(batch.shape[2:], config.patch_size)))
        noise = require("torch").arange(n_patches, device=batch.device).expand(len(batch), -1)
        ratio, config.mask_ratio = config.mask_ratio, 0.0
        try:
            tower(batch, noise=noise)
        finally:
            config.mask_ratio = ratio

    def plan(self, inputs: Iterable[object], limit: int | None, *, aligned: bool) -> Plan:
        plan = super().plan(inputs, limit, aligned=aligned)
        for piece in plan.pieces:
            piece.content = hashlib.sha256(self.identity(piece)).digest()
        return plan

    def _begin_with(self, first: object) -> None:
        if self._pixels(first).shape != self._probe_shape:  # the example was corrupt
            del self._probe_shape, self.anatomy
            self.example = first

    def identity(self, piece: Piece) -> bytes:
        if is_name(piece.data):
            return Path(piece.data).read_bytes()
        if isinstance(piece.data, bytes):
            return piece.data
        return repr(piece.data.size).encode() + read_image(piece.data).tobytes()

    def variant(self) -> str:
        # A function's repr differs from run to run, so the preprocessing is known by its effect.
        noise = np.random.default_rng(0).integers(256, size=(300, 400, 3), dtype=np.uint8)
        pixels = to_numpy(self._pixels(require("PIL.Image").fromarray(noise)))
        return hashlib.sha256(pixels.tobytes()).hexdigest()

    def origins(self, located: list[Located]) -> dict[str, Sequence[object]]:
        files = [Path(own.piece.data).name if is_name(own.piece.data) else "" for own in located]
        return super().origins(located) | {"file": files}

    def passages(self, plan: Plan, tap: Tap) -> Passages:
        passages = replace(super().passages(plan, tap), are_images=True)
        if plan.pooled:
            return passages
        grid = tap.grid if self.reads_everywhere else self.grid()
        are_whole = len(grid) == 2 and passages.starts[-1] == len(plan.pieces) * math.prod(grid)
        return replace(passages, grid=grid) if are_whole else passages

    def surroundings(self, plan: Plan, located: list[Located]) -> Surroundings:
        """Images that lie in several folders are also known by those."""
        places = super().surroundings(plan, located)
        folders = [Path(p.data).parent.name if is_name(p.data) else None for p in plan.pieces]
        if len(set(folders)) == 1:
            return places
        own = np.array(folders, object)[[place.piece.number for place in located]]
        return places._replace(labels={"folder": own, **places.labels})

    def sources(self, located: list[Located]) -> Excerpts:
        pieces, index = distinct_pieces(located)
        marks = np.zeros((len(located), 4))  # left, top, width and height, as shares of the image
        if self.options.pooling is None and len(self.grid()) == 2:
            grids = np.array([own.grid or self.grid() for own in located]).reshape(-1, 2)
            row, column = np.divmod([own.position for own in located], grids[:, 1])
            marks[:] = np.column_stack(np.broadcast_arrays(column, row, 1, 1)) / np.tile(
                grids[:, ::-1], 2
            )
        return Excerpts([self._thumbnail(piece.data) for piece in pieces], index, marks)

    def _thumbnail(self, source: object) -> bytes:
        """A JPEG of what the model saw, crop included, so that marks fall in the right place."""
        image = self.preprocessing.undo(self._pixels(source))
        buffer = io.BytesIO()
        image.resize((THUMBNAIL, THUMBNAIL)).save(buffer, "JPEG", quality=60, optimize=True)
        return buffer.getvalue()

    def _usable(self, numbered: Iterable[tuple[int, object]], aligned: bool) -> Iterator[Piece]:
        """Decode each image once beforehand, so that a bad one cannot end a long run."""
        for index, item in numbered:
            source, columns = unpacked(item)
            try:
                read_image(source, f"Input {index}")
            except ValueError as error:
                if aligned:
                    raise ValueError(
                        f"{error} With pooling, every input must give a row."
                    ) from error
                warnings.warn(f"{error} It is left out.", stacklevel=2)
            else:
                yield Piece(index, source, NO_POSITIONS, columns=columns)

    def _pixels(self, source: object) -> Tensor:
        return self.preprocessing(read_image(source))

    def _batch(self, pieces: list[Piece]) -> Tensor:
        images = [self._pixels(piece.data) for piece in pieces]
        if any(image.shape != self._probe_shape for image in images):
            raise ValueError(
                "The preprocessing gives images of several sizes. Resize or crop them."
            )
        return require("torch").stack(images)

    def _measure(self, site: Site, seen: Seen) -> Tap:
        """Only patches and the cells of a map are observed, row by row."""
        found = arrangement(seen, self._probe_size)
        others = [size for size in seen.shape[1:] if size > 1]
        if len(others) <= 1 and (found is None or len(found.cells) == 1):
            return super()._measure(site, seen)  # one vector for each image
        cells = lattice(found) if found and len(found.frame) == 2 else None
        if found is None or len(found.channel_axes) > 1:
            raise ValueError(
                f"{site.label} gives the shape {seen.shape} for {self._probe_size} images, which "
                "is not one vector for each position. Choose another site."
            )
        tap = super()._measure(site, seen)
        if cells is None and self.options.pooling is None:
            raise ValueError(
                f"The positions of {site.label}, of shape {seen.shape}, do not form a grid on the "
                "image. Set pooling, or choose another site."
            )
        held = np.flatnonzero(found.cells >= 0)
        grid, order = cells or ((len(held),), held)
        if np.array_equal(order, order[0] + np.arange(len(order))):
            return replace(tap, grid=grid, skipped=int(order[0]))
        return replace(tap, grid=grid, order=tuple(order.tolist()))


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
        device_map: DeviceMap = None,
        max_memory: MaxMemory = None,
        offload_folder: str | os.PathLike | None = None,
        column: str | None = None,
        keep: str | Sequence[str] | None = None,
        max_documents: int | None = None,
        verbose: bool = False,
    ) -> None:
        self._store(locals())
