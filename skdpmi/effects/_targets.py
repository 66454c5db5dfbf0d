"""Find the neurons and parts that a user names, and the sites of a model where they lie."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self, TypeAlias

import numpy as np
import pandas as pd

from .._utils import Model, SiteRecord, nearest_names, to_numpy
from ..concepts import Split
from ..corpus import DEFAULT_COLUMN, Corpus
from ..extraction import Choice, Inputs, Plan, Reader, locate_neurons, open_source
from ..models import site_of
from ..results import Profile
from ..scorers import REST, NeuronSplitter, Splitting, splitting_of

Concepts: TypeAlias = NeuronSplitter | Profile
"""Either knows some neurons' concepts, and where in the model they were found."""


class Name(NamedTuple):
    """A neuron or, with a ``concept``, one of its parts. The rest is the concept -1."""

    neuron: str
    concept: int | None

    @classmethod
    def parse(cls, name: str) -> "Name":
        neuron, slash, part = str(name).rpartition("/")
        if slash and (part == REST or part.isdecimal()):
            return cls(neuron, -1 if part == REST else int(part))
        return cls(str(name), None)


def as_list(names: str | Iterable[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


class SiteColumns(NamedTuple):
    """Some of a splitter's columns, which all lie at one site."""

    record: SiteRecord
    indices: np.ndarray  # among the site's units
    positions: np.ndarray  # among the columns that were asked for


@dataclass(frozen=True)
class Group:
    """Neurons of one site whose inputs are described alike."""

    split: Split | None  # of these neurons alone; None if their concepts are not known
    labels: list[str]
    neurons: SiteColumns
    context: list[SiteColumns]

    def records(self) -> list[SiteRecord]:
        return [columns.record for columns in (*self.context, self.neurons)]

    def n_concepts(self) -> np.ndarray:
        return np.zeros(len(self.labels), int) if self.split is None else self.split.n_concepts()

    def parts(self, names: list[Name]) -> np.ndarray:
        """A mask with a row for each neuron and a column for each concept; the last is the rest.

        ``names`` have whole labels. Those of other groups are passed over.
        """
        n_concepts = self.n_concepts()
        is_named = np.zeros((len(self.labels), n_concepts.max() + 1), bool)
        rows = {label: row for row, label in enumerate(self.labels)}
        for neuron, concept in names:
            if neuron not in rows:
                continue
            if concept is not None and concept >= n_concepts[rows[neuron]]:
                raise ValueError(
                    f"{neuron} has {n_concepts[rows[neuron]]} concepts, which count from 0, so it "
                    f"has no concept {concept}."
                )
            is_named[rows[neuron], slice(None) if concept is None else concept] = True
        return is_named

    def assign(self, by_site: Mapping[str, np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        """Activations and concepts, from each site's values with a row for each position."""
        values = by_site[self.neurons.record["label"]][:, self.neurons.indices]
        if self.split is None:
            return values, np.full(values.shape, -1, np.int8)
        units = np.empty((len(values), len(self.split.context)), np.float32)
        for record, indices, positions in self.context:
            described = by_site.get(record["label"])
            if described is None or len(described) != len(values):
                raise ValueError(
                    f"The concepts of {self.labels[0]} are told apart at {record['label']}, which "
                    "does not come before it with the same positions. Fit the splitter with the "
                    "MLP's input as its context."
                )
            units[:, positions] = described[:, indices]
        return values, self.split.assign(units, values)


@dataclass(frozen=True)
class Known:
    """A splitter's neurons, by name."""

    splitting: Splitting
    columns: pd.Index

    @classmethod
    def of(cls, concepts: Concepts, neurons: list[str] | None) -> Self:
        """A profile is asked for the ``neurons`` alone, since it may hold a whole model."""
        if not isinstance(concepts, NeuronSplitter | Profile):
            raise ValueError(
                f"Expected a Profile or a fitted NeuronSplitter; got a {type(concepts).__name__}."
            )
        splitter = concepts.splitter(neurons) if isinstance(concepts, Profile) else concepts
        splitting = splitting_of(splitter)
        if not (splitting.sites and splitting.columns):
            raise ValueError(
                "This splitter does not know where in a model its columns were read. Fit it on an "
                "extractor's frame, or take it from a profile."
            )
        return cls(splitting, pd.Index(splitting.columns))

    def all_neurons(self) -> list[str]:
        return [label for split in self.splitting.splits for label in self.columns[split.neurons]]

    @cached_property
    def _neurons(self) -> set[str]:
        return set(self.all_neurons())

    def label(self, neuron: str) -> str:
        """Of a neuron that is named by its label, or as ``<layer>:<index>``."""
        layer, _, index = neuron.rpartition(":")
        sites = [record for record in self.splitting.sites if str(record["layer"]) == layer]
        found = {neuron, *(f"{record['label']}:{index}" for record in sites)} & self._neurons
        if len(found) != 1:
            raise ValueError(
                f"No single neuron of this splitter is called {neuron!r}. The nearest labels are: "
                f"{nearest_names(neuron, found or self.all_neurons()[:1000])}."
            )
        return found.pop()

    def groups(self, labels: list[str]) -> Iterator[Group]:
        for split in self.splitting.splits:
            chosen = np.flatnonzero(self.columns[split.neurons].isin(labels))
            for neurons in self._by_site(split.neurons[chosen]):
                own = split.of_neurons(chosen[neurons.positions])
                context = self._by_site(split.context)
                yield Group(own, self.columns[own.neurons].tolist(), neurons, context)

    def _by_site(self, columns: np.ndarray) -> list[SiteColumns]:
        parsed = [label.rpartition(":") for label in self.columns[columns]]
        sites = np.array([site for site, _, _ in parsed], object)
        records = {record["label"]: record for record in self.splitting.sites}
        found = []
        for site in pd.unique(sites):
            if site not in records:
                raise ValueError(f"The splitter has columns of {site!r}, which is no known site.")
            positions = np.flatnonzero(sites == site)
            indices = np.array([int(parsed[position][2]) for position in positions])
            found.append(SiteColumns(records[site], indices, positions))
        return found


class Targets(NamedTuple):
    groups: list[Group]
    names: list[Name]  # with whole labels

    @classmethod
    def of(
        cls,
        model: Model,
        targets: str | Iterable[str],
        concepts: Concepts | None,
        **options: object,
    ) -> "Targets":
        """Without ``concepts``, the neurons are sought in the model, at the options' ``site``."""
        names = list(dict.fromkeys(map(Name.parse, as_list(targets))))
        neurons = [name.neuron for name in names]
        if not names:
            return cls([], [])
        if concepts is not None:
            if options.get("site") is not None:
                raise ValueError("concepts says where its neurons lie. Leave site out.")
            known = Known.of(concepts, neurons)
            names = [name._replace(neuron=known.label(name.neuron)) for name in names]
            return cls(list(known.groups([name.neuron for name in names])), names)
        if any(name.concept is not None for name in names):
            raise ValueError("For one concept, pass concepts=: a Profile or a NeuronSplitter.")
        choice, groups = locate_neurons(model, neurons, **options), []
        for record, indices in zip(choice.records(), choice.named):
            labels = [f"{record['label']}:{index}" for index in indices]
            groups.append(Group(None, labels, SiteColumns(record, indices, indices), []))
        return cls(groups, [Name(label, None) for group in groups for label in group.labels])


def open_at(
    model: Model, groups: list[Group], inputs: Inputs | Corpus, limit: int | None, **options: object
) -> tuple[Reader, Plan]:
    """A reader of just the sites that ``groups`` need, and its plan for ``inputs``."""
    records = {record["label"]: record for group in groups for record in group.records()}
    first = next(iter(records.values()))
    given = {name: value for name, value in options.items() if value is not None}
    given |= {"site": first["path"], "pooling": first["pooling"]}
    source = open_source(model, inputs, str(given.pop("column", DEFAULT_COLUMN)), given)
    runner = source.choice.runner
    if runner.kind != first["kind"]:
        raise ValueError(f"The concepts were found in {first['kind']}s; got {runner.kind}s.")
    choice = Choice.at(runner, [site_of(record) for record in records.values()])
    reader, plan = source.with_choice(choice).plan(limit)
    for tap, record in zip(reader.taps, records.values()):
        if tap.width != record["width"]:
            raise ValueError(
                f"{record['label']} had {record['width']} neurons, and in this model {tap.width}."
            )
    return reader, plan


def open_one(
    model: Model, groups: list[Group], item: object, **options: object
) -> tuple[Reader, Plan]:
    """For one prompt or image. A string is a text, and never the name of a file."""
    if isinstance(item, str) and not item.strip():
        raise ValueError(f"The prompt must not be blank; got {item!r}.")
    corpus = Corpus.of_one(item, "text" if isinstance(item, str) else "image")
    if isinstance(item, str):
        options = {"keep_special": True, "sampling": "uniform", **options}
    return open_at(model, groups, corpus, None, **options)


class Followed(NamedTuple):
    """Both matrices have a row for each observation of the plan, and a column for each label."""

    labels: list[str]
    values: np.ndarray
    concepts: np.ndarray  # -1 is the rest


def observe_groups(reader: Reader, plan: Plan, groups: list[Group]) -> Followed:
    labels = [label for group in groups for label in group.labels]
    values = np.empty((len(plan), len(labels)), np.float32)
    concepts = np.empty(values.shape, np.int8)
    for step in plan.steps(reader.step_size(plan)):
        rows, tensors = reader.observe(step)
        by_site = {
            site.label: to_numpy(tensor) for site, tensor in zip(reader.choice.sites, tensors)
        }
        own_values, own_concepts = zip(*(group.assign(by_site) for group in groups))
        values[rows], concepts[rows] = np.hstack(own_values), np.hstack(own_concepts)
    return Followed(labels, values, concepts)


def observe(
    model: Model, concepts: Concepts, neurons: list[str] | None, item: object, **options: object
) -> tuple[Reader, Plan, Followed]:
    """Follow some neurons, or all, through one text or image."""
    known = Known.of(concepts, neurons)
    labels = known.all_neurons() if neurons is None else list(map(known.label, neurons))
    groups = list(known.groups(labels))
    reader, plan = open_one(model, groups, item, **options)
    return reader, plan, observe_groups(reader, plan, groups)
