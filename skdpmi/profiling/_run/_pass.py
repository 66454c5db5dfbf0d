"""Run steps through the model, and give each to every measurement."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from joblib import Parallel, delayed
from threadpoolctl import ThreadpoolController

from ..._utils import Array, Json, Neurons, plain, threads, to_numpy
from ...concepts import fold
from ...extraction import Piece, Reader
from ...models import first_weight, model_digest
from ...results import rows_of
from .._identity import MODEL_FACT, Identity
from .._latents._site_encoders import SiteEncoder, signatures_of
from .._layout import Layout
from .._measurements._base import Batch, LayerBatch, Measurement, PartKey
from .._measurements._parts import Part
from ._tally import Tally

if TYPE_CHECKING:
    from torch import Tensor


class Step(NamedTuple):
    """Holds the pieces of input that are run and measured together."""

    number: int  # its place among all steps of the pass, by which a tally knows it
    pieces: list[Piece]


@dataclass(frozen=True)
class _Seen:
    """Holds what the model gave for one step.

    ``units`` and ``neurons`` have a row for each position that was read. In images that may be
    every position, of which the observations are only some.
    """

    pieces: list[Piece]
    observations: np.ndarray  # (n_observations,): their indices in the plan
    inputs: np.ndarray  # (n_observations,): the index of each one's text, image or row
    units: dict[int, Tensor]  # by each tap that describes inputs, (n_rows, width)
    neurons: list[Tensor]  # for each site, (n_rows, n_neurons): those that are profiled
    observed: list[Array]  # for each site, (n_observations, n_neurons)


def engine_device(reader: Reader) -> str | None:
    """Return the device on which torch sketches and fits, or None if numba does so on the host."""
    device = first_weight(reader.runner.model).device
    if device.type not in ("cpu", "mps"):  # mps lacks float64
        return str(device)
    if str(reader.runner.options.device) == "cpu:0":  # asks for the GPU's code on CPU tensors
        return "cpu:0"
    return None


@dataclass(frozen=True)
class Pass:
    """Holds everything that a process needs to run steps. It does not hold the corpus."""

    reader: Reader
    encoders: list[SiteEncoder]  # one for each site, or none if the neurons are the model's
    layout: Layout
    measurements: list[Measurement]

    def identity(self, observed: str, known_facts: Mapping[str, Json]) -> Identity:
        """Return the run's identity as this process finds it, which on a worker may differ.

        The caller gives what only the plan tells: ``observed``, the digest of the observations, and
        ``known_facts``, such as their number. The result holds that digest, those ``facts`` updated
        with the model's digest and the settings, and the signatures of the ``encoders`` by site.
        """
        runner = self.reader.runner
        options = runner.options
        site_taps = self.reader.taps[: len(self.layout.sites)]
        facts: dict[str, Json] = {
            **known_facts,
            MODEL_FACT: model_digest(runner.model),
            "site or layers": [
                [tap.site.label, tap.site.capture, tap.site.call, tap.channel_axis]
                for tap in site_taps
            ],
            "pooling": options.pooling,
            "preprocessing": runner.preprocessing_digest(),
            "neurons_per_layer": plain(options.neurons_per_layer),
            "neurons": [indices.tolist() for indices in self.reader.choice.named],
            "random_state": int(options.random_state),
            "measurements": [measurement.name for measurement in self.measurements],
        }
        for measurement in self.measurements:
            facts |= measurement.settings()
        encoders = signatures_of(self.encoders, runner.model)
        return Identity(observed=observed, facts=facts, encoders=encoders)

    def run(self, tally: Tally, steps: Iterable[Step], n_jobs: int | None) -> Iterator[Tally]:
        """Run the steps on top of ``tally``, and yield the new tally after each.

        A tally holds the numbers of all finished steps, and the parts that the measurements kept of
        them. The given one is not changed, and the new ones may lie on the model's device.
        ``n_jobs`` is the number of threads that measure.
        """
        if engine_device(self.reader) is not None:
            n_jobs = 1  # only this thread may touch the device
        blas = ThreadpoolController()
        # One pool for all steps: new threads would each leave a heap of freed sketches behind.
        with threads(n_jobs) as pool:
            for step in steps:
                tally = self._advance(tally, step, pool, blas)
                yield tally

    def settled(self, tally: Tally, done: set[int], n_jobs: int | None) -> Tally:
        """Return the tally of some leading rounds, once each measurement has settled its parts.

        ``done`` has the first observation of each piece of those rounds.
        """
        parts = {}
        for measurement in self.measurements:
            settled = measurement.settle(tally.parts_of(measurement.name), done, n_jobs)
            for number, part in settled.items():
                parts[PartKey(measurement.name, number)] = part
        return Tally(tally.steps, parts)

    def _advance(
        self, tally: Tally, step: Step, pool: Parallel, blas: ThreadpoolController
    ) -> Tally:
        """Return a new tally with one more step. The old one stays whole if this is interrupted."""
        seen = self._observe(step.pieces)

        # A layer takes longer than a block, so the layers start first.
        tasks = []
        for tap, sites in self.layout.described_sites().items():
            tasks.append(delayed(self._measure_layer)(tally, seen, tap, sites))
        for block_number in range(len(self.layout.blocks)):
            tasks.append(delayed(self._measure_block)(tally, seen, block_number))

        parts = dict(tally.parts)
        # Idle threads of BLAS would spin. The model may use the same library, so it runs outside.
        with blas.limit(limits=1, user_api="blas"):
            for new_parts in pool(tasks):
                parts.update(new_parts)
        return Tally(tally.steps | {step.number}, parts)

    def _observe(self, pieces: list[Piece]) -> _Seen:
        """Run a step's pieces through the model and any encoders, and return what they give.

        The result holds the ``observations``' indices in the plan and their ``inputs``, the
        ``units`` that describe those, and each site's profiled ``neurons`` as (n_rows, n_neurons).
        ``observed`` has only those rows of the neurons that are the plan's observations.
        """
        observations, tensors = self.reader.observe(pieces)
        is_on_host = engine_device(self.reader) is None
        neurons = []
        observed = []
        for site in range(len(self.layout.sites)):
            values = self._neurons_at(site, tensors)
            if is_on_host:  # the measurements' threads must never touch a device
                values = values.cpu()
            rows = self.reader.observed_rows(values, self.reader.taps[site], pieces)
            neurons.append(values)
            observed.append(self._for_engine(rows))
        units = {tap: tensors[tap] for tap in self.layout.describing_taps}
        if is_on_host:
            units = {tap: tensor.cpu() for tap, tensor in units.items()}
        return _Seen(
            pieces=pieces,
            observations=observations,
            inputs=_inputs_of(observations, pieces),
            units=units,
            neurons=neurons,
            observed=observed,
        )

    def _neurons_at(self, site: int, tensors: list[Tensor]) -> Tensor:
        """Return one site's profiled neurons as (n_rows, n_neurons), from all taps' ``tensors``.

        ``site`` is its index, and each tensor is (n_rows, width). With encoders the neurons are
        latents. NaN and infinity are refused.
        """
        activations = tensors[site]
        if self.encoders:
            activations = self.encoders[site].latents(tensors)
        values = self.reader.choice.keep_neurons(site, activations).contiguous()
        if not values.sum().isfinite():  # far quicker than a look at each value
            labels = self.layout.labels[rows_of(self.layout.sites, site)]
            Neurons(values.T, labels).take(slice(None))  # raises, with the first bad one's label
        return values

    def _for_engine(self, tensor: Tensor) -> Array:
        """Return a tensor as it is if torch does the arithmetic, and else as a numpy array."""
        if engine_device(self.reader) is None:
            return to_numpy(tensor)
        return tensor

    def _measure_block(self, tally: Tally, seen: _Seen, block_number: int) -> dict[PartKey, Part]:
        """Return the measurements' parts for one block of neurons, with the ``seen`` step added.

        ``block_number`` is its index in the layout, and ``tally`` holds the parts so far. The
        result is keyed by a measurement's name and that index.
        """
        block = self.layout.blocks[block_number]
        batch = Batch(
            rows=seen.observed[block.site],
            columns=block.columns,
            observations=seen.observations,
            inputs=seen.inputs,
        )
        parts = {}
        for measurement in self.measurements:
            if measurement.reads_layers:
                continue
            key = PartKey(measurement.name, block_number)
            part = measurement.add(tally.parts.get(key), batch)
            if part is not None:
                parts[key] = part
        return parts

    def _measure_layer(
        self, tally: Tally, seen: _Seen, tap: int, sites: list[int]
    ) -> dict[PartKey, Part]:
        """Return the measurements' parts for one layer, with the ``seen`` step added.

        A layer is the ``tap`` that describes inputs, with the ``sites`` that it describes, all
        given by index. ``tally`` holds the parts so far. The result is keyed by a measurement's
        name and the tap.
        """
        units = fold(seen.units[tap].T).T
        batch = LayerBatch(
            tap=tap,
            numbers=self.reader.numbers(self.reader.taps[tap], seen.pieces, seen.observations),
            units=self._for_engine(units),
            values=[self._for_engine(seen.neurons[site]) for site in sites],
        )
        parts = {}
        for measurement in self.measurements:
            if not measurement.reads_layers:
                continue
            key = PartKey(measurement.name, tap)
            part = measurement.add_layer(tally.parts.get(key), batch)
            if part is not None:
                parts[key] = part
        return parts


def _inputs_of(observations: np.ndarray, pieces: list[Piece]) -> np.ndarray:
    """Return the index of each observation's input, given the pieces in which they all lie.

    ``observations`` holds indices in the plan. The result has its shape, and counts among the
    user's texts, images or rows.
    """
    in_order = sorted(pieces, key=lambda piece: piece.observation)
    starts = np.array([piece.observation for piece in in_order])
    inputs = np.array([piece.input for piece in in_order])
    return inputs[starts.searchsorted(observations, side="right") - 1]
