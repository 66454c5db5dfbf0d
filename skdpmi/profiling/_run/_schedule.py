"""Read the corpus, and settle all about a pass that can be settled before the model runs."""

import time
from contextlib import nullcontext
from dataclasses import dataclass, replace
from itertools import count
from typing import cast

import numpy as np
from sklearn.base import clone

from ..._utils import Json, reusing_freed_memory
from ...extraction import Plan, Reader, Source, observations_digest, places_of
from ...models import first_weight
from ...results import Manifest
from .._identity import Identity
from .._latents._site_encoders import SiteEncoder, encoders_of, with_splitter_sites
from .._layout import Layout
from .._measurements import MEASUREMENTS
from .._measurements._base import Measurement, Setup
from .._request import Request
from ._manifest import new_manifest
from ._pass import Pass, Step, engine_device
from ._stages import seconds_since

# Enough neurons of an untrained layer to give a share to within about 0.05.
N_UNTRAINED = 400


@dataclass(frozen=True)
class Schedule:
    """Holds a pass that is ready to run, with its steps."""

    setup: Setup
    model_pass: Pass
    # The steps in the order in which they must run. Measurements settle between two rounds.
    rounds: list[list[Step]]
    identity: Identity
    manifest: Manifest  # all of it but what the measurements add
    seconds: float  # that it took to make this schedule


def schedule_of(source: Source, request: Request) -> Schedule:
    """Use up the source's corpus, and return the schedule. The model runs only on one probe.

    ``source`` holds the model with its corpus, and ``request`` says what to measure. The result
    holds the ``model_pass``, its steps in ``rounds``, the measurements' ``setup``, and the run's
    ``identity`` and ``manifest``.
    """
    start = time.perf_counter()
    choice = with_splitter_sites(source.choice, request.encode)
    encoders = encoders_of(choice, request.encode)
    wants_concepts = "concepts" in request.measurements
    if wants_concepts:
        choice = choice.with_describing_sites()

    limit = cast(int | None, source.parameters["max_observations"])
    # A model that writes its corpus makes the same large arrays for each token.
    with reusing_freed_memory() if source.generation else nullcontext():
        reader, plan = source.with_choice(choice).plan(limit)
    if len(plan) < 2:
        raise ValueError("The corpus gives one observation; a score needs two or more.")
    if wants_concepts:
        reader = reader.everywhere(plan)
    return _scheduled(source, request, reader, plan, encoders, start)


def untrained_schedule(source: Source, request: Request, trained: Schedule) -> Schedule:
    """Return the schedule that judges some neurons of the untrained model on the same sample.

    ``trained`` is the schedule that ``source`` and ``request`` gave.
    """
    start = time.perf_counter()
    reader = trained.setup.reader
    options = reader.runner.options
    options = replace(options, untrained_seed=options.random_state, neurons_per_layer=N_UNTRAINED)
    choice = replace(reader.choice, runner=reader.runner.with_options(options), named=())
    request = replace(request, measurements=["concepts"], halves=False)
    return _scheduled(
        source, request, replace(reader, choice=choice), trained.setup.plan, [], start
    )


def _scheduled(
    source: Source,
    request: Request,
    reader: Reader,
    plan: Plan,
    encoders: list[SiteEncoder],
    start: float,
) -> Schedule:
    """Return the schedule by which ``reader`` runs ``plan``. The planning began at ``start``."""
    choice = reader.choice
    if encoders:
        widths = _numbers_of_latents(encoders, reader)
        layout = Layout.of(choice, widths, suffix=".latent")
        step_size = reader.step_size(plan, n_latents=sum(widths))
    else:
        widths = [tap.width for tap in reader.taps[: choice.n_chosen]]
        layout = Layout.of(choice, widths, suffix="")
        step_size = reader.step_size(plan)

    setup = _setup_of(request, reader, plan, layout)
    measurements = [kind(setup) for kind in MEASUREMENTS if kind.is_wanted(setup)]
    model_pass = Pass(reader=reader, encoders=encoders, layout=layout, measurements=measurements)
    facts: dict[str, Json] = {"number of observations": len(plan), "size of a step": step_size}
    identity = model_pass.identity(observations_digest(reader.runner, plan.pieces), facts)
    return Schedule(
        setup=setup,
        model_pass=model_pass,
        rounds=_rounds_of(plan, step_size, measurements),
        identity=identity,
        manifest=new_manifest(source, plan, layout, identity),
        seconds=seconds_since(start),
    )


def _numbers_of_latents(encoders: list[SiteEncoder], reader: Reader) -> list[int]:
    """Return how many latents each of the encoders gives."""
    weight = first_weight(reader.runner.model)
    return [encoder.signature(weight)["n_latents"] for encoder in encoders]


def _setup_of(request: Request, reader: Reader, plan: Plan, layout: Layout) -> Setup:
    """Return what the measurements are told of a run, with copies of the user's scorers."""
    places = places_of(reader, plan)
    device = engine_device(reader)
    given = request.scorers.mixture
    scorer = clone(given).set_params(
        n_jobs=given.n_jobs or request.n_jobs, device=given.device or device, verbose=False
    )
    is_encoded = request.encode is not None
    n_sites = len(layout.sites)
    takes_both_signs = list(reader.choice.takes_both_signs()[:n_sites])
    if is_encoded:  # a latent is read at its upper end, whatever its site
        takes_both_signs = [False] * n_sites
    return Setup(
        reader=reader,
        plan=plan,
        places=places,
        layout=layout,
        is_encoded=is_encoded,
        repeats=np.flatnonzero(places.repeats()),
        takes_both_signs=takes_both_signs,
        seed=reader.runner.options.random_state,
        scorer=scorer,
        scorer_was_given=request.scorers.mixture_was_given,
        concept_scorer=clone(request.scorers.concept),
        halves=request.halves,
        wanted=request.measurements,
        n_jobs=request.n_jobs,
    )


def _rounds_of(plan: Plan, step_size: int, measurements: list[Measurement]) -> list[list[Step]]:
    """Return the steps of each round that a measurement must see early, and then all the others.

    A step has about ``step_size`` observations, and the steps' numbers run through all rounds. Only
    the last round can be empty.
    """
    leading = []
    for measurement in measurements:
        leading += measurement.leading_rounds()

    waiting = list(plan.pieces)
    pieces_by_round = []
    for wanted in sorted(leading, key=len):
        pieces = [piece for piece in waiting if piece.observation in wanted]
        waiting = [piece for piece in waiting if piece.observation not in wanted]
        if pieces:
            pieces_by_round.append(pieces)
    pieces_by_round.append(waiting)

    numbers = count()
    rounds = []
    for pieces in pieces_by_round:
        rounds.append([Step(next(numbers), group) for group in plan.steps(step_size, pieces)])
    return rounds
