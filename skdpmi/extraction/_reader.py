"""Run pieces of input through a model, and read the activations at its sites."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from .._optional import like, require
from .._validation import NEURON
from ._hooks import capture, choose_call, trace
from ._plan import Piece, Plan, Tap
from ._sites import Site, find_blocks, find_mlp, resolve_sites

if TYPE_CHECKING:
    from ._base import BaseExtractor

# Activations held at once, within the bounds on observations that keep the per-step work small.
STEP_VALUES, MIN_STEP, MAX_STEP = 2**26, 256, 2048


class Reader:
    """One extractor's sites in its loaded model. It pickles without weights that have a name.

    A subclass says how its kind of input is planned, batched and laid out.
    """

    kind: str
    root = ""  # the tower to run

    def __init__(self, extractor: "BaseExtractor") -> None:
        self.extractor = extractor
        self.taps: list[Tap] = []
        self._check_kind()
        self.sites = resolve_sites(
            self.model,
            self.root,
            extractor.site or self._default_site(),
            extractor.layers,
            extractor.capture,
            extractor.call,
        )

    @cached_property
    def model(self) -> Any:
        return self.extractor._load_model()

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "model"}

    def _check_kind(self) -> None:
        tower = self.model.get_submodule(self.root)
        kinds = {"input_ids": "text", "pixel_values": "image"}
        takes = kinds.get(getattr(tower, "main_input_name", ""))
        takes = "image" if type(tower).__module__.startswith("torchvision.") else takes
        # A tower inside a larger model does not always declare its input.
        if not self.root and takes and self.kind not in (takes, "array"):
            raise ValueError(
                f"{type(tower).__name__} takes {takes}s, not {self.kind}s. On the command line, "
                f"pass {'--images DIR' if takes == 'image' else '--text FILE'}."
            )

    def _default_site(self) -> str:
        blocks = find_blocks(self.model, self.root)
        return "mlp_pre" if blocks and find_mlp(self.model, blocks[0]) else "residual"

    def plan(self, inputs: Any, limit: int | None, *, aligned: bool) -> Plan:
        """Choose at most ``limit`` observations; measure the taps. ``aligned`` skips no input."""
        raise NotImplementedError

    def sources(
        self, located: list[tuple[Piece, int]]
    ) -> tuple[list[bytes], np.ndarray, np.ndarray]:
        """Texts or thumbnails; and each observation's index into them, and its mark (4 numbers)."""
        return [b""], np.zeros(len(located), int), np.zeros((len(located), 4))

    def origins(self, located: list[tuple[Piece, int]]) -> dict[str, list[Any]]:
        """What there is to say about each observation's place in its input."""
        return {"position": [position for _, position in located]}

    def identity(self, piece: Piece) -> bytes:
        """What a piece's activations depend on."""
        raise NotImplementedError

    def variant(self) -> str:
        """What else all activations depend on, such as the preprocessing."""
        return ""

    def _forward(self, pieces: list[Piece]) -> None:
        raise NotImplementedError

    def _measure(self, site: Site, shape: tuple[int, ...], piece: Piece) -> Tap:
        raise NotImplementedError

    def _select(self, tensor: Any, tap: Tap, pieces: list[Piece]) -> Any:
        """A copy with a row for each position observed or, with pooling, for each piece."""
        raise NotImplementedError

    def add_context_sites(self) -> list[int]:
        """For each site, the index of the site that describes its inputs, adding any needed.

        That is the input of its block's MLP, or else the site itself.
        """
        blocks = find_blocks(self.model, self.root)
        indices = []
        for site in list(self.sites):
            block = next((b for b in blocks if site.path.startswith(f"{b}.")), None)
            mlp = find_mlp(self.model, block) if block else None
            context = replace(site, path=mlp[0], capture="input", call=0) if mlp else site
            if context not in self.sites:
                self.sites.append(context)
            indices.append(self.sites.index(context))
        return indices

    def measure(self, piece: Piece) -> None:
        """Find each site's call and shape by running one piece."""
        self.taps = []
        traced = trace(self.model, self.sites, lambda: self._forward([piece]))
        for site, shapes in zip(self.sites, traced):
            call = choose_call(site, shapes)
            self.taps.append(self._measure(replace(site, call=call), shapes[call], piece))

    def neurons(self, width: int) -> np.ndarray:
        """The neurons to keep of a layer; the same for all layers of one width."""
        count = self.extractor.neurons_per_layer
        if count is None or count >= width:
            return np.arange(width)
        rng = np.random.default_rng([self.extractor.random_state, width])
        return np.sort(rng.permutation(width)[:count])

    def keep_neurons(self, tensor: Any) -> Any:
        kept = self.neurons(tensor.shape[1])
        return tensor if len(kept) == tensor.shape[1] else tensor[:, like(kept, tensor)]

    def labels(self) -> pd.Index:
        names = [f"{tap.site.path}:{i}" for tap in self.taps for i in self.neurons(tap.width)]
        return pd.Index(names, name=NEURON)

    def step_size(self, n_latents: int = 0) -> int:
        width = sum(tap.width for tap in self.taps) + n_latents
        return int(np.clip(STEP_VALUES // width, MIN_STEP, MAX_STEP))

    def observe(self, step: list[Piece]) -> tuple[np.ndarray, list[Any]]:
        """The step's observation indices, and each tap's tensor of (observations, width)."""
        torch = require("torch")
        step = sorted(step, key=lambda piece: -piece.length)
        batches = [self._read(batch) for batch in self._batches(step)]
        # Taking the parts out as they are joined keeps only one copy alive.
        tensors = [
            torch.cat([batch.pop(0) for batch in batches])
            if len(batches) > 1
            else batches[0].pop(0)
            for _ in self.taps
        ]
        if self.extractor.pooling is None:
            indices = [piece.observation + np.arange(len(piece.positions)) for piece in step]
            return np.concatenate(indices), tensors
        observations, owner = np.unique([piece.observation for piece in step], return_inverse=True)
        if len(observations) == len(step):
            return observations[owner], tensors
        sizes = np.array([len(piece.positions) for piece in step])
        shares = sizes / np.bincount(owner, sizes)[owner]
        return observations, [self._pool_pieces(tensor, owner, shares) for tensor in tensors]

    def _read(self, batch: list[Piece]) -> list[Any]:
        def select(index: int, tensor: Any) -> Any:
            rows = self._select(tensor, self.taps[index], batch)
            return rows if rows.is_floating_point() and rows.element_size() >= 4 else rows.float()

        sites = [tap.site for tap in self.taps]
        return capture(self.model, sites, lambda: self._forward(batch), select)

    def _batches(self, step: list[Piece]) -> Iterator[list[Piece]]:
        start = 0
        while start < len(step):
            size = max(1, min(self.extractor.batch_size, MAX_STEP // step[start].length))
            yield step[start : start + size]
            start += size

    def _pool_pieces(self, rows: Any, owner: np.ndarray, shares: np.ndarray) -> Any:
        """Pool again over the pieces of each long text."""
        index = require("torch").as_tensor(owner, device=rows.device)[:, None].expand_as(rows)
        pooled = rows.new_empty(owner.max() + 1, rows.shape[1])
        if self.extractor.pooling == "max":
            return pooled.scatter_reduce(0, index, rows, "amax", include_self=False)
        weighted = rows * rows.new_tensor(shares)[:, None]
        return pooled.scatter_reduce(0, index, weighted, "sum", include_self=False)

    def _pool(self, rows: Any) -> Any:
        """Reduce the next-to-last axis, of positions."""
        pooling = self.extractor.pooling
        if pooling in ("first", "last"):
            return rows[..., 0 if pooling == "first" else -1, :].clone()
        if pooling == "max":
            return rows.amax(-2)
        return (
            rows if rows.element_size() > 4 and rows.is_floating_point() else rows.float()
        ).mean(-2)
