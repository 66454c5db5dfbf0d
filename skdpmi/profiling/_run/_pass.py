"""One pass over a corpus: run each step, and give it to every measurement."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from joblib import Parallel, delayed
from threadpoolctl import ThreadpoolController

from ..._utils import Array, Json, Neurons, like, require, threads, to_numpy
from ...concepts import fold
from ...extraction import Piece, Reader, Tap
from ...models import first_weight, model_digest
from ...results import Signature, rows_of
from .._identity import MODEL_FACT, Identity
from .._latents._encoding import Encoder, encoded, signature
from .._latents._part_encoder import PartEncoder
from .._layout import Layout
from .._measurements._base import Batch, LayerBatch, Measurement, PartKey
from .._measurements._parts import Part

if TYPE_CHECKING:
    from torch import Tensor


class Step(NamedTuple):
    number: int
    pieces: list[Piece]


@dataclass(frozen=True)
class Tally:
    """The parts that the finished ``steps`` have left."""

    steps: frozenset[int] = frozenset()
    parts: Mapping[PartKey, Part] = field(default_factory=dict)

    def absorb(self, key: PartKey, part: Part) -> Part:
        """``part``, merged into what is already kept under its key."""
        return self.parts[key].merge(part) if key in self.parts else part

    def merge(self, other: Tally, n_jobs: int | None) -> Tally:
        tasks = (delayed(self.absorb)(key, part) for key, part in other.parts.items())
        merged = threads(n_jobs)(tasks)
        return Tally(self.steps | other.steps, {**self.parts, **dict(zip(other.parts, merged))})

    def moved(self, move: Callable[[Array], Array]) -> Tally:
        return Tally(self.steps, {key: part.moved(move) for key, part in self.parts.items()})


def engine_device(reader: Reader) -> str | None:
    """Where torch sketches and fits. None is numba, also for "mps", which lacks float64."""
    device = first_weight(reader.runner.model).device
    if device.type not in ("cpu", "mps"):
        return str(device)
    if str(reader.runner.options.device) == "cpu:0":  # the GPU's code on CPU tensors
        return "cpu:0"
    return None


def _input_width(encoder: Encoder, tap: Tap) -> int:
    return encoder.width if isinstance(encoder, PartEncoder) else tap.width


def encoder_signatures(reader: Reader, encoders: list[Encoder | None]) -> dict[str, Signature]:
    weight = first_weight(reader.runner.model)
    return {
        tap.site.label: signature(encoder, _input_width(encoder, tap), weight)
        for tap, encoder in zip(reader.taps, encoders)
        if encoder is not None
    }


@dataclass(frozen=True)
class Pass:
    """Everything that a process needs to run steps. It does not hold the corpus."""

    reader: Reader
    encoders: list[Encoder | None]  # one for each site
    layout: Layout
    measurements: list[Measurement]

    def identity(self, observed: str, facts: Mapping[str, Json]) -> Identity:
        """As this process finds it, which on a worker may differ from the caller's."""
        reader, options = self.reader, self.reader.runner.options
        own: dict[str, Json] = {
            MODEL_FACT: model_digest(reader.runner.model),
            "site or layers": [
                [tap.site.label, tap.site.capture, tap.site.call, tap.channel_axis]
                for tap in reader.taps[: len(self.layout.sites)]
            ],
            "pooling": options.pooling,
            "preprocessing": reader.runner.preprocessing_digest(),
            "neurons_per_layer": options.neurons_per_layer and int(options.neurons_per_layer),
            "neurons": [own.tolist() for own in reader.choice.named],
            "random_state": int(options.random_state),
            "measurements": [measurement.name for measurement in self.measurements],
        }
        for measurement in self.measurements:
            own |= measurement.settings()
        return Identity(observed, {**facts, **own}, encoder_signatures(reader, self.encoders))

    def run(self, tally: Tally, steps: Iterable[Step], n_jobs: int | None) -> Iterator[Tally]:
        """The tally after each further step."""
        if engine_device(self.reader) is not None:
            weight, n_jobs = first_weight(self.reader.runner.model), 1
            tally = tally.moved(lambda array: like(array, weight))
        blas = ThreadpoolController()
        # One pool for all steps: new threads would each leave a heap of freed sketches behind.
        with threads(n_jobs) as pool:
            for step in steps:
                with blas.limit(limits=1, user_api="blas"):  # or its idle threads would spin
                    tally = self._advance(tally, step, pool)
                yield tally

    def settled(self, tally: Tally, n_jobs: int | None) -> Tally:
        """Once the leading steps have run."""
        parts = {}
        for measurement in self.measurements:
            name = measurement.name
            own = {key.number: part for key, part in tally.parts.items() if key.measurement == name}
            for number, part in measurement.settle(own, n_jobs).items():
                parts[PartKey(name, number)] = part
        return Tally(tally.steps, parts)

    def _advance(self, tally: Tally, step: Step, pool: Parallel) -> Tally:
        """A new tally with one more step. The old one stays whole if this is interrupted."""
        reader, layout = self.reader, self.layout
        observations, tensors = reader.observe(step.pieces)
        inputs = _inputs_of(observations, step.pieces)
        placed = to_numpy if engine_device(reader) is None else lambda tensor: tensor

        def observed(tensor: Tensor, tap: int) -> Array:
            return placed(reader.observed_rows(tensor, reader.taps[tap], step.pieces))

        values = [self._neurons(site, tensors) for site in range(len(layout.sites))]
        rows = [observed(own, site) for site, own in enumerate(values)]

        def measure_block(number: int) -> dict[PartKey, Part | None]:
            batch = Batch(
                rows[layout.blocks[number].site],
                layout.blocks[number].columns,
                observations,
                inputs,
            )
            keys = [
                (own, PartKey(own.name, number))
                for own in self.measurements
                if not own.reads_layers
            ]
            return {key: own.add(tally.parts.get(key), batch) for own, key in keys}

        def measure_layer(tap: int, sites: list[int]) -> dict[PartKey, Part | None]:
            units = fold(tensors[tap].T).T
            numbers = reader.numbers(reader.taps[tap], step.pieces, observations)
            own_values = [placed(values[site]) for site in sites]
            batch = LayerBatch(tap, numbers, placed(units), own_values)
            keys = [(own, PartKey(own.name, tap)) for own in self.measurements if own.reads_layers]
            return {key: own.add_layer(tally.parts.get(key), batch) for own, key in keys}

        tasks = [
            delayed(measure_layer)(*described) for described in layout.described_sites().items()
        ]
        tasks += map(delayed(measure_block), range(len(layout.blocks)))
        parts = dict(tally.parts)
        for measured in pool(tasks):
            parts |= {key: part for key, part in measured.items() if part is not None}
        return Tally(tally.steps | {step.number}, parts)

    def _neurons(self, site: int, tensors: list[Tensor]) -> Tensor:
        """With a row for each position, and checked to be finite."""
        encoder, activations = self.encoders[site], tensors[site]
        if isinstance(encoder, PartEncoder):
            activations = require("torch").cat([tensors[tap] for tap in encoder.taps], dim=1)
        if encoder is not None:
            activations = encoded(encoder, activations.clone())  # it may work in place
        values = self.reader.choice.keep_neurons(site, activations).contiguous()
        if not values.sum().isfinite():  # far quicker than a look at each value
            labels = self.layout.labels[rows_of(self.layout.sites, site)]
            Neurons(values.T, labels).take(slice(None))
        return values


def _inputs_of(observations: np.ndarray, pieces: list[Piece]) -> np.ndarray:
    starts, inputs = np.array(sorted((piece.observation, piece.input) for piece in pieces)).T
    return inputs[starts.searchsorted(observations, "right") - 1]
