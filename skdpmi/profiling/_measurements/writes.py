"""How much each neuron writes: the root mean square of the length of what it adds to the stream."""

from __future__ import annotations

from contextlib import ExitStack
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from sklearn.utils import gen_batches

from ..._utils import to_numpy
from ...extraction import Runner
from ...mixture import Sketch
from ...models import Site, after_nonlinearity, capture, output_weights, watching
from ...results import rows_of
from ._base import Findings, Finished, Measurement, Setup
from ._parts import Part
from .mixtures import whole_sketch

if TYPE_CHECKING:
    from torch import Tensor

# A nonlinearity is read at up to this many values, and taken as straight between them.
N_KNOTS = 1024
# Its outputs for one value may differ by this share of their range, from rounding.
TOLERANCE = 0.01
# The output weights of this many neurons are copied at a time.
NEURONS_AT_ONCE = 1024


class Curve(NamedTuple):
    """What a nonlinearity gives for some ascending values."""

    inputs: np.ndarray
    outputs: np.ndarray


class WriteSizes(Measurement[Part]):
    """Weighs each neuron for a layer's shares. It reads the histograms, and keeps no part."""

    name = "writes"

    @classmethod
    def is_wanted(cls, setup: Setup) -> bool:
        """Return whether there are verdicts to weigh, of the model's neurons at each position."""
        is_pooled = setup.reader.runner.options.pooling is not None
        return "concepts" in setup.wanted and not setup.is_encoded and not is_pooled

    def finish(self, run: Finished) -> Findings:
        """Return the column ``write``, which is NaN at a site whose writes are not known.

        Without any site whose writes are known, there is no such column.
        """
        try:
            writes = _writes(run.setup, whole_sketch(run))
        except (RuntimeError, ValueError, TypeError, IndexError, MemoryError) as error:
            # A model that the probes do not suit must not cost a finished pass its other results.
            note = f"What the neurons write could not be read, so no share is weighted: {error}"
            return Findings(manifest={"notes": [note]})
        if np.isnan(writes).all():
            return Findings()
        return Findings(columns={"write": writes})


def _writes(setup: Setup, sketch: Sketch) -> np.ndarray:
    """Return each neuron's write or NaN, (n_neurons,), from the ``sketch`` of all their values."""
    runner, choice = setup.reader.runner, setup.reader.choice
    rows = [rows_of(setup.layout.sites, site) for site in range(len(setup.layout.sites))]
    curves = _nonlinearities(setup, [sketch.points[of_site] for of_site in rows])

    writes = np.empty(len(setup.layout.labels))
    for number, of_site in enumerate(rows):
        site, outputs = choice.sites[number], sketch.points[of_site]
        if number in curves:
            site = after_nonlinearity(runner.anatomy, site) or site
            outputs = np.interp(outputs, *curves[number])
        width = choice.taps[number].width
        neurons = choice.neurons(number, width)
        blocks = gen_batches(len(neurons), NEURONS_AT_ONCE)
        lengths = np.concatenate([_lengths(runner, site, width, neurons[rows]) for rows in blocks])
        mean_squares = np.average(np.square(outputs, dtype=float), 1, sketch.weights[of_site])
        writes[of_site] = lengths * np.sqrt(mean_squares)
    return writes


def _lengths(runner: Runner, site: Site, width: int, neurons: np.ndarray) -> np.ndarray:
    """Return the length of what one unit of some of a site's ``width`` neurons adds to the stream.

    It is NaN unless the site is the stream, an MLP's output, or what its down projection takes.
    """
    block = runner.anatomy.block_of(site.path)
    if block is not None and site.expert is None:
        ports = block.mlp.ports if block.mlp else {}
        if site.port in (block.residual, ports.get("mlp_out")):
            return np.ones(len(neurons))
        if block.mlp and site.port == ports["mlp_post"]:
            weights = output_weights(runner.model, block.mlp, width, neurons)
            if weights is not None:
                return to_numpy(weights.norm(dim=1))
    return np.full(len(neurons), np.nan)


def _nonlinearities(setup: Setup, points: list[np.ndarray]) -> dict[int, Curve]:
    """Return, by a site's index, the function that follows all of its neurons, where one does.

    ``points`` has the histograms of each site, which say where the function is needed. It is read
    off the model: a probe runs with those values in place of its own. A gate has no such function,
    since its output depends on the other branch.
    """
    runner = setup.reader.runner
    later_taps = {}
    for number, site in enumerate(setup.reader.choice.sites[: len(points)]):
        later = after_nonlinearity(runner.anatomy, site)
        if later is not None:
            later_taps[number] = runner.tap(later)
    if not later_taps:
        return {}
    given: dict[int, np.ndarray] = {}
    taken: dict[int, np.ndarray] = {}

    def give(number: int, values: Tensor) -> Tensor:
        """Return the knots of a site in place of its ``values``, each at least twice."""
        n_knots = min(N_KNOTS, values.numel() // 2)
        knots = np.quantile(points[number], np.linspace(0, 1, n_knots))
        replaced = values.new_tensor(np.resize(knots, values.shape))
        given[number] = to_numpy(replaced.float()).flatten()
        return replaced

    def take(number: int, values: Tensor) -> None:
        """Keep the ``values`` that a site's nonlinearity gave."""
        taken[number] = to_numpy(values.float()).flatten()

    with ExitStack() as hooks:
        for number, later_tap in later_taps.items():
            record, later_record = setup.layout.records[number], runner.record(later_tap)
            hooks.enter_context(watching(runner.model, record, partial(give, number)))
            hooks.enter_context(watching(runner.model, later_record, partial(take, number)))
        # This ends the pass after the last of the sites.
        later_sites = [tap.site for tap in later_taps.values()]
        capture(runner.model, later_sites, runner.run_probe, lambda _, seen: seen)
    curves = {number: _curve(given[number], taken[number]) for number in later_taps}
    return {number: curve for number, curve in curves.items() if curve is not None}


def _curve(inputs: np.ndarray, outputs: np.ndarray) -> Curve | None:
    """Return the function from ``inputs`` to ``outputs``, or None if equal inputs gave others."""
    if inputs.shape != outputs.shape:
        return None
    knots, firsts, places = np.unique(inputs, return_index=True, return_inverse=True)
    if np.allclose(outputs[firsts][places], outputs, rtol=0, atol=TOLERANCE * np.ptp(outputs)):
        return Curve(knots, outputs[firsts])
    return None
