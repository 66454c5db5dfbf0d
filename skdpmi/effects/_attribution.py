"""From one prediction to the concepts that raised or lowered it, in one backward pass."""

from __future__ import annotations

import os
from contextlib import ExitStack
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from .._utils import NEURON, Model, SiteRecord, check_integer, like, require, to_numpy
from ..extraction import Runner, answers_of
from ..models import after_nonlinearity, site_of, watching
from ..results import Profile, evidence_of
from ..scorers import REST
from ._editing import scaling, watching_concepts
from ._groups import NO_CONCEPT, Concepts, Group, Known
from ._predictions import Question
from ._targets import Targets
from ._weights import check_weights, with_recorded

if TYPE_CHECKING:
    from PIL.Image import Image
    from torch import Tensor

# The most neurons times tokens, for each of which a few floats are held at once.
MAX_VALUES = 200_000_000


def attribute(
    model: Model,
    prompt: str | Image | os.PathLike,
    target: str | int | None = None,
    *,
    concepts: Concepts,
    check: int = 0,
    **options: object,
) -> pd.DataFrame:
    """Estimate how much each concept raised the log-probability of an answer.

    A neuron's effect is its output times the gradient there, which estimates what removing it
    would cost. Each position gives its share to the concept that it belongs to, or to the rest, so
    a neuron's parts add up to its own effect. The estimate is linear, and so is least exact for the
    largest effects: ``check`` measures them.

    Parameters
    ----------
    model : str, path or torch.nn.Module
        A causal language model or a classifier, with its output head. It is left as found.
    prompt : str, PIL image or pathlib.Path
        The text whose next token is explained, or an image. A string is always a text.
    target : str or int, default=None
        One token, usually with a space before it, or a class; or its id. By default the model's
        likeliest answer.
    concepts : Profile or NeuronSplitter
        Where the neurons' concepts were found. All of its neurons are listed. A model with other
        weights is refused.
    check : int, default=0
        Really remove each of this many leading parts, for one forward pass each.
    **options
        For the extractor, such as ``device``. ``tokenizer`` and ``revision`` are by default those
        that the profile records.

    Returns
    -------
    DataFrame
        One row for each ``part`` that was active, largest first, whatever the sign: the
        ``position`` where it acted most; its ``effect`` over all positions, in nats; its
        ``description``, ``neuron`` and ``layer``; and for text the ``token`` at that position. An
        image's positions count row by row on the layer's own grid. With ``check``, ``measured`` is
        what the real removal cost. ``attrs`` holds the ``target`` and its ``probability``.

    Examples
    --------
    >>> from skdpmi import profile
    >>> from skdpmi.effects import attribute
    >>> model = "distilbert/distilgpt2"
    >>> result = profile(model, layers=[0], max_observations=500, neurons_per_layer=4)
    >>> attribute(model, "The river", " bank", concepts=result).columns.tolist()
    ['part', 'position', 'effect', 'description', 'neuron', 'layer', 'token']
    """
    check_integer("check", check, 0)
    groups = Known.of(concepts).groups()
    options = with_recorded(model, concepts, options)
    check_weights(model, concepts, options)
    question = Question.of(model, groups, prompt, options)
    table = attributions(question, groups, target, concepts)
    if check:
        answer = table.attrs["id"]
        intact = np.log(table.attrs["probability"])
        costs = []
        for part in table["part"][:check]:
            with scaling(question.runner.model, Targets.among(concepts, [part]), factor=0.0):
                without = to_numpy(question.log_probabilities())[answer]
            costs.append(intact - without)
        table["measured"] = pd.Series(costs)
    return table


def attributions(
    question: Question, groups: list[Group], target: str | int | None, concepts: Concepts
) -> pd.DataFrame:
    """Return how much each part of the neurons of ``groups`` raised an answer's log-probability.

    ``question`` holds the model, the input and the position. ``target`` is the token or class to
    explain, or its id, or None for the likeliest. ``concepts``, a profile or splitter, names the
    parts.

    The table has a row for each active ``part``, largest first: the ``position`` where it acted
    most, its estimated ``effect`` in nats, its ``description``, ``neuron`` and ``layer``, and for
    text the ``token``. ``attrs`` has the answer's text ``target``, its ``id`` and ``probability``.
    """
    torch = require("torch")
    runner = question.runner
    answers = answers_of(runner)
    n_neurons = sum(len(group.labels) for group in groups)
    if n_neurons * question.piece.length > MAX_VALUES:
        raise ValueError(
            f"The neurons times the tokens may come to {MAX_VALUES:,}. Shorten the prompt, or "
            "pass profile.splitter(neurons) as concepts."
        )

    probes = [_Probe(group) for group in groups]
    with ExitStack() as stack, torch.inference_mode(False), torch.enable_grad():
        for probe in probes:
            output_site = _output_site(runner, probe.group.neurons.record)
            stack.enter_context(watching_concepts(runner.model, probe.group, probe.keep_concepts))
            stack.enter_context(watching(runner.model, output_site, probe.insert_factors))
        log_probabilities = question.log_probabilities(with_gradient=True)
        if target is None:
            answer = int(log_probabilities.argmax())
        else:
            answer = answers.id_of(target, len(log_probabilities))
        factors = [probe.factors for probe in probes]
        # A site that the answer does not depend on gets zeros.
        gradients = torch.autograd.grad(log_probabilities[answer], factors, materialize_grads=True)

    by_group = [probe.parts(gradient) for probe, gradient in zip(probes, gradients)]
    table = _ranked_and_named(pd.concat(by_group, ignore_index=True), concepts)
    if runner.kind == "text":
        tokens = np.array(answers.names(question.piece.data.tokens), object)
        # A model may pad its input, and so have positions past the last token.
        table["token"] = tokens[table["position"].clip(upper=len(tokens) - 1)]
    table.attrs = {
        "target": answers.names(np.array([answer]))[0],
        "id": answer,
        "probability": log_probabilities[answer].exp().item(),
    }
    return table


class _Probe:
    """Collects in one pass what is needed to divide a group's effects among its parts.

    It multiplies each output of the site by a factor of 1. The gradient by that factor is the
    output times the gradient by the output, which is the effect. No weight needs a gradient.
    """

    factors: Tensor  # (n_positions, width), once the model has run
    concepts: np.ndarray  # (n_positions, n_neurons), likewise

    def __init__(self, group: Group) -> None:
        """Keep the group whose effects are sought."""
        self.group = group

    def keep_concepts(self, values: Tensor, concepts: np.ndarray) -> None:
        """Keep each position's ``concepts``, and leave the site's ``values`` as they are.

        ``concepts`` is (n_positions, n_neurons): a concept's number, or -1 for the rest.
        """
        self.concepts = concepts

    def insert_factors(self, values: Tensor) -> Tensor:
        """Return a site's ``values`` (n_positions, width) times ones that take a gradient.

        The ones are kept as ``self.factors``.
        """
        self.factors = values.new_ones(values.shape, requires_grad=True)
        return values * self.factors

    def parts(self, gradient: Tensor) -> pd.DataFrame:
        """Return a table with a row for each active part of the group's neurons.

        ``gradient`` is that of the answer's log-probability by ``factors``: (n_positions, width). A
        row has the ``neuron``'s label, its ``layer``, the ``concept``'s number or -1 for the rest,
        the ``effect`` in nats summed over all positions, and the ``position`` where it acted most.
        """
        neurons = self.group.neurons
        effects = to_numpy(gradient[:, like(neurons.indices, gradient)])
        n_parts = self.group.n_concepts() + 1
        # All parts lie in one list, in which each neuron has its rest and then its concepts.
        first_concepts = n_parts.cumsum() - n_parts + 1
        totals = np.zeros(n_parts.sum())
        largest = np.zeros(n_parts.sum(), effects.dtype)
        positions = np.zeros(n_parts.sum(), int)
        for position, (at_position, concepts) in enumerate(zip(effects, self.concepts)):
            parts = first_concepts + concepts  # NO_CONCEPT leads to the rest
            totals[parts] += at_position
            is_larger = abs(at_position) > largest[parts]
            largest[parts[is_larger]] = abs(at_position[is_larger])
            positions[parts[is_larger]] = position

        active = np.flatnonzero(largest)
        owners = np.repeat(np.arange(len(n_parts)), n_parts)[active]
        columns = {
            "position": positions[active],
            "effect": totals[active],
            NEURON: pd.array(self.group.labels, "str").take(owners),
            "layer": neurons.record["layer"],
            "concept": active - first_concepts[owners],
        }
        return pd.DataFrame(columns)


def _output_site(runner: Runner, record: SiteRecord) -> SiteRecord:
    """Return the record of the same neurons' site after their nonlinearity, or else ``record``.

    ``record`` describes a site in the model of ``runner``. To remove a neuron is to remove its
    output, from where on the model is more nearly linear.
    """
    later_site = after_nonlinearity(runner.anatomy, site_of(record))
    if later_site is None:
        return record
    later_tap = runner.tap(later_site)
    if later_tap.width != record["width"]:
        return record
    return runner.record(later_tap)


def _ranked_and_named(parts: pd.DataFrame, concepts: Concepts) -> pd.DataFrame:
    """Return the table ``parts`` by descending size of ``effect``, with each part's name.

    ``parts`` has a ``position``, an ``effect``, a ``neuron``'s label, a ``layer``, and a
    ``concept``, which is -1 for the rest. In place of the last, the result has the ``part``, such
    as ``"6:120/1"``, and its ``description``. Only if ``concepts`` is a profile, and no splitter,
    are there descriptions, and short names for the neurons.
    """
    order = np.argsort(-parts["effect"].abs(), kind="stable")
    table = parts.iloc[order].reset_index(drop=True)
    numbers = table["concept"].to_numpy()
    # A neuron has many parts, so each distinct one is looked up only once.
    owners, labels = pd.factorize(table[NEURON])
    neuron_names = labels.array
    table["description"] = ""
    if isinstance(concepts, Profile):
        evidence = evidence_of(concepts)
        rows = evidence.neurons.index.get_indexer(labels)
        neuron_names = evidence.short_names(rows).array
        stored = evidence.stored_concepts()
        in_table = np.where(numbers == NO_CONCEPT, -1, stored.starts[rows][owners] + numbers)
        descriptions = stored.table["description"].array
        table["description"] = descriptions.take(in_table, allow_fill=True, fill_value="")
    # The rest comes last, so NO_CONCEPT indexes it.
    endings = [f"/{number}" for number in range(numbers.max(initial=0) + 1)] + [f"/{REST}"]
    table["part"] = neuron_names.take(owners) + pd.array(endings, "str").take(numbers)
    return table[["part", "position", "effect", "description", NEURON, "layer"]].copy()
