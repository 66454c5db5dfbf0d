"""One pass over a corpus: what is settled beforehand, and what each step leaves behind."""

import hashlib
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy import sparse

from .._optional import Array, is_tensor, like, require, to_numpy
from .._validation import NEURON, Neurons, dense
from ..extraction._loading import first_weight
from ..extraction._plan import Piece, Plan
from ..extraction._reader import Reader
from ..mixture import Sketch
from ..scorers import ContextScorer
from ..scorers._embedding import fold
from ._summary import Part, Sample, Summary, Top, pack

MAX_NEURONS = 4_000_000
# Inputs kept for each neuron: its strongest, and a random sample that all neurons share.
N_STRONGEST, N_SAMPLED = 16, 96
BLOCK_NEURONS = 1024

Step = tuple[int, list[Piece]]


class Block(NamedTuple):
    """Neighbouring neurons of one site, which one thread sketches."""

    site: int
    columns: slice  # of the site
    rows: slice  # of the whole profile


class Job:
    """Everything that a process needs to summarise steps. It does not hold the corpus."""

    def __init__(
        self,
        reader: Reader,
        plan: Plan,
        contexts: list[int],
        *,
        n_sites: int,
        encode: Any,
        context_observations: int,
        halves: bool,
        threshold: float,
    ) -> None:
        self.reader, self.contexts, self.threshold = reader, contexts, threshold
        self.taps = reader.taps[:n_sites]
        self.encoders = [_encoder_for(encode, tap.site.layer) for tap in self.taps]
        probes = [self._encode(site, self._probe(site)) for site in range(n_sites)]
        self.widths = [probe.shape[1] for probe in probes]
        self.neurons = [reader.neurons(width) for width in self.widths]
        self.blocks = _blocks([len(neurons) for neurons in self.neurons])
        self.paths = [
            tap.site.path + (".latent" if encode is not None else "") for tap in self.taps
        ]
        self.labels = pd.Index(
            [f"{path}:{i}" for path, own in zip(self.paths, self.neurons) for i in own], name=NEURON
        )

        seed, n = reader.extractor.random_state, len(plan)
        self.sampled = _choose(n, N_SAMPLED, [seed, 1])
        self.in_context = _choose(n, context_observations, [seed, 2])
        self.n_context_strongest = ContextScorer()._n_strongest(len(self.in_context))
        self.second_half = _second_half(plan, seed) if halves else None
        # A function's repr differs from run to run, so an encoder is known by its effect.
        effect = b"".join(to_numpy(probe).tobytes() for probe in probes)
        options = repr((n_sites, len(self.in_context), halves, threshold, seed, self.step_size()))
        self.variant = hashlib.sha256(effect + options.encode()).hexdigest()

    def step_size(self) -> int:
        return self.reader.step_size(sum(self.widths) if any(self.encoders) else 0)

    def to_engine(self, array: Array) -> Array:
        """A tensor on the model's device if torch sketches there, and else a numpy array."""
        return (
            to_numpy(array)
            if self.device() is None
            else like(array, first_weight(self.reader.model))
        )

    def device(self) -> str | None:
        """Where torch sketches and fits. None is numba, also for "mps", which lacks float64."""
        device = first_weight(self.reader.model).device
        if device.type not in ("cpu", "mps"):
            return str(device)
        return "cpu:0" if str(self.reader.extractor.device) == "cpu:0" else None

    def summarize(self, steps: Iterable[Step], n_jobs: int | None) -> Summary:
        return deque(self.progress(Summary(), steps, n_jobs), maxlen=1).pop()

    def progress(
        self, summary: Summary, steps: Iterable[Step], n_jobs: int | None
    ) -> Iterator[Summary]:
        """The summary after each further step."""
        # One pool for all steps: new threads would each leave a heap of freed sketches behind.
        with Parallel(n_jobs if self.device() is None else 1, require="sharedmem") as pool:
            for step in steps:
                yield (summary := self._advance(summary, step, pool))

    def _advance(self, summary: Summary, step: Step, pool: Parallel) -> Summary:
        """A new summary with one more step. The old one stays whole if this is interrupted."""
        number, pieces = step
        observations, tensors = self.reader.observe(pieces)
        in_context = np.flatnonzero(_among(observations, self.in_context))
        parts: dict[str, Part] = {}
        for site in set(self.contexts) if len(in_context) else ():
            units = tensors[site][like(in_context, tensors[site])]
            parts[f"context/{site}"] = Sample(
                observations[in_context], dense(fold(units.T).T), len(self.in_context)
            )
        columns = self._halves(observations, pieces), in_context
        tensors = [
            self.reader.keep_neurons(self._encode(site, tensors[site]))
            for site in range(len(self.taps))
        ]
        on_host = self.device() is None

        def absorb(new: dict[str, Part]) -> dict[str, Part]:
            old = summary.parts
            return {
                name: old[name].merge(part) if name in old else part for name, part in new.items()
            }

        def update(index: int, block: Block) -> dict[str, Part]:
            values = tensors[block.site][:, block.columns].T.contiguous()
            labelled = Neurons(to_numpy(values) if on_host else values, self.labels[block.rows])
            new = self._block_parts(labelled.take(slice(None)), observations, *columns)
            return absorb({f"{name}/{index}": part for name, part in new.items()})

        parts = absorb(parts)
        tasks = (delayed(update)(*numbered) for numbered in enumerate(self.blocks))
        for updated in pool(tasks):
            parts |= updated
        return Summary(summary.steps | {number}, {**summary.parts, **parts})

    def _block_parts(
        self,
        values: Array,
        observations: np.ndarray,
        halves: list[np.ndarray],
        in_context: np.ndarray,
    ) -> dict[str, Part]:
        def take(array: Array, columns: np.ndarray) -> Array:
            return array if len(columns) == len(observations) else array[:, like(columns, array)]

        keys = pack(values, observations)
        parts: dict[str, Part] = {}
        if len(in_context):
            parts["context_top"] = top = Top.of(take(keys, in_context), self.n_context_strongest)
            if len(in_context) == len(observations) and top.size >= N_STRONGEST:
                keys = top.keys
        parts["top"] = Top.of(keys, N_STRONGEST)
        for half, columns in enumerate(halves):
            if len(columns):
                parts[f"sketch{half}"] = Sketch.of(take(values, columns), threshold=self.threshold)
        if len(sampled := np.flatnonzero(_among(observations, self.sampled))):
            parts["sample"] = Sample(
                observations[sampled], dense(take(values, sampled)).T, N_SAMPLED
            )
        return parts

    def _halves(self, observations: np.ndarray, pieces: list[Piece]) -> list[np.ndarray]:
        """The step's columns in each half of the documents; without halves, all in one."""
        if self.second_half is None:
            return [np.arange(len(observations))]
        starts, inputs = np.array(sorted((piece.observation, piece.input) for piece in pieces)).T
        second = _among(inputs[starts.searchsorted(observations, "right") - 1], self.second_half)
        return [np.flatnonzero(~second), np.flatnonzero(second)]

    def _probe(self, site: int) -> Any:
        noise = np.random.default_rng(0).standard_normal((3, self.taps[site].width), np.float32)
        return like(noise, first_weight(self.reader.model))

    def _encode(self, site: int, activations: Any) -> Any:
        if (encoder := self.encoders[site]) is None:
            return activations
        with require("torch").no_grad():
            latents = encoder(activations.float())
        if isinstance(latents, np.ndarray | pd.DataFrame) or sparse.issparse(latents):
            latents = like(dense(latents).copy(), activations)
        if not (is_tensor(latents) and latents.ndim == 2 and len(latents) == len(activations)):
            raise ValueError(
                f"encode must turn the shape {tuple(activations.shape)} into (n_observations, "
                f"n_latents); got {getattr(latents, 'shape', type(latents).__name__)}."
            )
        return latents.to_dense().float()


def _encoder_for(encode: Any, layer: int) -> Callable[[Any], Any] | None:
    encoder = encode.get(layer) if isinstance(encode, Mapping) else encode
    if not (encode is None or callable(encoder)):
        raise ValueError(f"encode must be a callable, or a dict with one for layer {layer}.")
    return encoder


def _blocks(counts: list[int]) -> list[Block]:
    if sum(counts) > MAX_NEURONS:
        raise ValueError(
            f"A profile holds at most {MAX_NEURONS:,} neurons; these sites have {sum(counts):,}. "
            "Profile fewer layers at a time, or set neurons_per_layer."
        )
    blocks, offset = [], 0
    for site, count in enumerate(counts):
        for start in range(0, count, BLOCK_NEURONS):
            stop = min(start + BLOCK_NEURONS, count)
            blocks.append(Block(site, slice(start, stop), slice(offset + start, offset + stop)))
        offset += count
    return blocks


def _choose(n: int, size: int, seed: list[int]) -> np.ndarray:
    return np.sort(np.random.default_rng(seed).choice(n, min(size, n), replace=False))


def _among(values: np.ndarray, ascending: np.ndarray) -> np.ndarray:
    return ascending.searchsorted(values, "right") > ascending.searchsorted(values)


def _second_half(plan: Plan, seed: int) -> np.ndarray:
    inputs = np.unique([piece.input for piece in plan.pieces])
    if len(inputs) < 2:
        raise ValueError("halves needs two or more documents; the observations come from one.")
    return inputs[_choose(len(inputs), len(inputs) // 2, [seed, 3])]
