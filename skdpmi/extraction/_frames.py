"""Build an extractor's frame: its values, its labels, and what it carries for a scorer."""

from collections.abc import Callable, Mapping
from typing import cast

import numpy as np
import pandas as pd
from tqdm.auto import tqdm

from .._utils import INPUT, require, to_numpy
from ..concepts import FrameInputs, FrameNote, note_of
from ..models import weights_signature
from ._core import Choice, Plan, Reader
from ._kinds import places_of

# The name of the activations among the arrays of an extraction.
VALUES = "values"
# The most activations in one frame: 32 GiB.
MAX_VALUES = 2**33


def bytes_per_observation(choice: Choice) -> int:
    """Return the bytes that one observation takes in a frame and in the inputs that it carries."""
    n_carried = sum(choice.taps[site].width for site in _carried_sites(choice))
    return (len(choice.labels()) + n_carried) * np.dtype(np.float32).itemsize


def check_frame_size(choice: Choice, plan: Plan) -> None:
    """Refuse a frame of more than ``MAX_VALUES`` activations."""
    n_neurons = len(choice.labels())
    if n_neurons * len(plan) > MAX_VALUES:
        raise ValueError(
            f"{n_neurons:,} neurons by {len(plan):,} observations would take over 32 GiB. "
            "Choose fewer layers or observations, or stream them with skdpmi.profile."
        )


def array_names(choice: Choice) -> set[str]:
    """Return the names of the arrays that a frame is built from, which a cache must all hold."""
    return {VALUES} | {_units_name(site) for site in _carried_sites(choice)}


def read_arrays(reader: Reader, plan: Plan, *, verbose: bool) -> dict[str, np.ndarray]:
    """Run the whole plan, and return the arrays that a frame is built from, by their names.

    ``VALUES`` is (n_neurons, n_observations). Each other one holds the units of a site that
    describes a layer's inputs, as (n_observations, width).
    """
    choice = reader.choice
    values = np.empty((len(choice.labels()), len(plan)), np.float32)
    units_by_site = {}
    for site in _carried_sites(choice):
        units_by_site[site] = np.empty((len(plan), choice.taps[site].width), np.float32)
    site_rows = _site_rows(choice)
    with tqdm(total=len(plan), unit=" observations", disable=not verbose) as progress:
        for step in plan.steps(reader.step_size(plan)):
            observations, tensors = reader.observe(step)
            for site, rows in enumerate(site_rows):
                values[rows, observations] = to_numpy(choice.keep_neurons(site, tensors[site])).T
            for site, units in units_by_site.items():
                units[observations] = to_numpy(tensors[site])
            progress.update(len(observations))
    arrays = {VALUES: values}
    for site, units in units_by_site.items():
        arrays[_units_name(site)] = units
    return arrays


def activation_frame(
    reader: Reader, plan: Plan, arrays: Mapping[str, np.ndarray], digest: str
) -> pd.DataFrame:
    """Return the frame of (n_neurons, n_observations), with its ``attrs``.

    ``arrays`` holds the activations under ``VALUES``, and the layers' inputs, as ``read_arrays``
    gives them. ``digest`` is that of the observations. The ``attrs`` hold a note with that digest,
    the sites, and the layers' inputs and passages from which a scorer finds concepts.
    """
    choice = reader.choice
    columns = origins_frame(reader, plan).index
    frame = pd.DataFrame(arrays[VALUES], choice.labels(), columns, copy=False)

    places = places_of(reader, plan)
    describing = list(dict.fromkeys(choice.describing))
    labels = [tap.site.label for tap in choice.chosen_taps]
    inputs = FrameInputs(
        labels=frame.columns,
        passages=places.passages(choice.taps[0]),
        surroundings=places.surroundings(plan.locate_all()),
        units=[_units_at(site, choice, arrays) for site in describing],
        units_of_site=dict(zip(labels, map(describing.index, choice.describing))),
    )
    facts = {
        "digest": digest,
        "sites": choice.records()[: choice.n_chosen],
        "two_ended": [label for label, both in zip(labels, choice.takes_both_signs()) if both],
        "weights": weights_signature(choice.runner.model),
    }
    return _extracted(frame, facts, inputs)


def with_input_rows(frame: pd.DataFrame, *, as_polars: bool) -> pd.DataFrame:
    """Return the transpose of what ``activation_frame`` gave, with its note, also for polars.

    ``frame`` is (n_neurons, n_observations). The result has a column for each neuron, and is a
    frame of polars if ``as_polars``, and else of pandas.
    """
    note = cast(FrameNote, note_of(frame))
    if not as_polars:
        return _extracted(frame.T, dict(note), note.inputs)
    table = require("polars", "dev").from_numpy(frame.to_numpy(), list(frame.index), orient="col")
    note.attach_to(table)
    return table


class ExtractedFrame(pd.DataFrame):
    """The frame that an extractor returns. All that is made from it is a plain DataFrame.

    It alone pickles with its layers' inputs, so a search can send it to other processes, while a
    single neuron's pickle stays as small as its numbers.
    """

    def __reduce__(self) -> tuple[Callable[..., pd.DataFrame], tuple[object, ...]]:
        """Pickle the numbers with the whole note, unless the user has taken that off."""
        note = note_of(self)
        if note is None:
            return pd.DataFrame, (pd.DataFrame(self),)
        return _extracted, (pd.DataFrame(self), dict(note), note.inputs)


def _extracted(
    frame: pd.DataFrame, facts: Mapping[str, object], inputs: FrameInputs | None
) -> ExtractedFrame:
    """Return ``frame`` as an ``ExtractedFrame``, whose note has these ``facts`` and ``inputs``.

    ``facts`` are the note's small entries, such as the digest and the sites. ``inputs`` holds the
    layers' inputs and the passages of the observations, or is None if they are gone.
    """
    extracted = ExtractedFrame(frame, copy=False)
    FrameNote(facts, inputs).attach_to(extracted)
    return extracted


def origins_frame(reader: Reader, plan: Plan) -> pd.DataFrame:
    """Return a row for each observation, under its label, which says where it comes from.

    ``source`` is the index of its input. Where observations are positions, ``position`` follows,
    with any ``token``, ``role`` or ``file``. The corpus's kept columns come last.
    """
    origins = pd.DataFrame({"source": plan.inputs})
    if plan.pooled or not reader.taps[0].grid:
        labels = _input_labels(plan)
    else:
        origins = origins.assign(**places_of(reader, plan).origins(plan.locate_all()))
        pairs = zip(plan.inputs, origins["position"])
        labels = pd.Index([f"{source}:{position}" for source, position in pairs], name=INPUT)
    kept = plan.kept_columns().rename(columns={name: f"{name}_kept" for name in origins})
    return origins.join(kept, on="source").set_axis(labels)


def _input_labels(plan: Plan) -> pd.Index:
    """Return the labels of observations that are whole inputs.

    A frame's index is kept, because scikit-learn joins a transformer's output on it.
    """
    if plan.index is None:
        return pd.Index(plan.inputs, name=INPUT)
    labels = plan.index[plan.inputs]
    if labels.nlevels > 1:
        return labels
    return labels.rename(INPUT)


def _units_at(site: int, choice: Choice, arrays: Mapping[str, np.ndarray]) -> np.ndarray:
    """Return the units of a site that describes inputs, of shape (width, n_observations).

    ``site`` is its index in ``choice``, and ``arrays`` are those of ``read_arrays``. The units are
    the activations of all of that site's neurons.
    """
    if site in _carried_sites(choice):
        return arrays[_units_name(site)].T
    return arrays[VALUES][_site_rows(choice)[site]]


def _site_rows(choice: Choice) -> list[slice]:
    """Return the rows of the frame that each chosen site fills."""
    site_rows = []
    start = 0
    for site, tap in enumerate(choice.chosen_taps):
        stop = start + len(choice.neurons(site, tap.width))
        site_rows.append(slice(start, stop))
        start = stop
    return site_rows


def _carried_sites(choice: Choice) -> list[int]:
    """Return the indices of the describing sites whose units the frame does not hold in full."""
    carried = []
    for site in sorted(set(choice.describing)):
        width = choice.taps[site].width
        if site >= choice.n_chosen or len(choice.neurons(site, width)) < width:
            carried.append(site)
    return carried


def _units_name(site: int) -> str:
    """Return the name of the array of the describing site that has this index in a choice."""
    return f"units{site}"
