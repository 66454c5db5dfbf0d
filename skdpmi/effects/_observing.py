"""Run inputs through a model, and follow some of its neurons and their concepts."""

import reprlib
from collections.abc import Mapping

import numpy as np

from .._utils import Model, to_numpy
from ..corpus import DEFAULT_COLUMN, Corpus
from ..extraction import Choice, Inputs, Plan, Reader, open_source
from ..models import site_of
from ._groups import Group, Observed


def open_at(
    model: Model,
    groups: list[Group],
    inputs: Inputs | Corpus,
    options: Mapping[str, object],
    *,
    limit: int | None = None,
) -> tuple[Reader, Plan]:
    """Return a reader of just the sites that ``groups`` need, and its plan for ``inputs``.

    ``options`` are the extractor's, and ``limit`` is the most observations to plan.
    """
    records_by_label = {}
    for group in groups:
        for record in group.records():
            records_by_label[record["label"]] = record
    records = list(records_by_label.values())
    first = records[0]

    given = {name: value for name, value in options.items() if value is not None}
    column = str(given.pop("column", DEFAULT_COLUMN))
    # A source needs some site to open with. All that are needed take its place below.
    given["site"] = first["path"]
    given["pooling"] = first["pooling"]
    source = open_source(model, inputs, column, given)
    runner = source.choice.runner
    if runner.kind != first["kind"]:
        raise ValueError(f"The concepts were found in {first['kind']}s; got {runner.kind}s.")

    choice = Choice.at(runner, [site_of(record) for record in records])
    reader, plan = source.with_choice(choice).plan(limit)
    for tap, record in zip(reader.taps, records):
        if tap.width != record["width"]:
            raise ValueError(
                f"{record['label']} had {record['width']} neurons, and in this model {tap.width}."
            )
    return reader, plan


def open_one(
    model: Model, groups: list[Group], item: object, options: Mapping[str, object]
) -> tuple[Reader, Plan]:
    """Return a reader of the sites that ``groups`` need, and its plan for one prompt or image.

    ``item`` is that input. A string is a text, and never the name of a file. ``options`` are the
    extractor's.
    """
    if isinstance(item, str):
        if not item.strip():
            raise ValueError(f"The prompt must not be blank; got {item!r}.")
        every_token = {"keep_special": True, "sampling": "uniform"}
        return open_at(model, groups, Corpus.of_one(item, "text"), {**every_token, **options})
    kind = groups[0].neurons.record["kind"]
    if item is None or kind == "text":
        raise ValueError(f"The prompt must be one {kind}; got {reprlib.repr(item)}.")
    return open_at(model, groups, Corpus.of_one(item, "image"), options)


def observe(reader: Reader, plan: Plan, groups: list[Group]) -> Observed:
    """Run a plan, and return the groups' activations and concepts, a row for each observation.

    ``reader`` must read the sites that ``groups`` need. The result has the neurons' ``labels``,
    group after group, and ``values`` and ``concepts`` of shape (n_observations, n_neurons). A
    concept is its number within its neuron, or -1 for none.
    """
    labels = []
    for group in groups:
        labels += group.labels
    values = np.empty((len(plan), len(labels)), np.float32)
    concepts = np.empty(values.shape, np.int8)
    for step in plan.steps(reader.step_size(plan)):
        rows, tensors = reader.observe(step)
        by_site = {}
        for site, tensor in zip(reader.choice.sites, tensors):
            by_site[site.label] = to_numpy(tensor)
        by_group = [group.observed(by_site) for group in groups]
        values[rows] = np.hstack([observed.values for observed in by_group])
        concepts[rows] = np.hstack([observed.concepts for observed in by_group])
    return Observed(labels, values, concepts)
