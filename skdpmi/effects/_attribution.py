"""From one prediction to the concepts that raised or lowered it, in one backward pass."""

from __future__ import annotations

import os
from contextlib import ExitStack
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from .._utils import NEURON, Model, SiteRecord, check_integer, like, require, to_numpy
from ..extraction import Plan, Reader, Runner, answers_of
from ..models import after_nonlinearity, logits_of, site_of, watching
from ..results import Profile, evidence_of
from ..scorers import REST
from ._scaling import assigning, scaling
from ._targets import Concepts, Group, Known, Targets, open_one

if TYPE_CHECKING:
    from PIL.Image import Image
    from torch import Tensor

MAX_VALUES = 200_000_000  # of neurons times tokens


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
        Where the neurons' concepts were found. All of its neurons are listed.
    check : int, default=0
        Really remove each of this many leading parts, for one forward pass each.
    **options
        For the extractor, such as ``tokenizer`` or ``device``.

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
    known = Known.of(concepts, None)
    groups = list(known.groups(known.all_neurons()))
    question = Question.of(model, groups, prompt, **options)
    table = question.attributions(groups, target, concepts)
    if check:
        answer, before = table.attrs["id"], np.log(table.attrs["probability"])
        removals = [Targets.of(model, part, concepts) for part in table["part"][:check]]
        measured = [before - question.without(removed)[answer] for removed in removals]
        table["measured"] = pd.Series(measured)
    return table


@dataclass(frozen=True)
class Question:
    """One prompt or image, and the position whose prediction is asked for."""

    reader: Reader
    plan: Plan
    position: int = -1

    @classmethod
    def of(cls, model: Model, groups: list[Group], item: object, **options: object) -> Question:
        reader, plan = open_one(model, groups, item, **options)
        answers_of(reader.runner).check_has_logits()
        if len(plan.pieces) > 1:
            raise ValueError(
                f"The prompt has over {plan.pieces[0].length:,} tokens. Shorten it or, if the "
                "model takes more, raise max_length."
            )
        return cls(reader, plan)

    def log_probabilities(self, *, with_gradient: bool = False) -> Tensor:
        torch = require("torch")
        forward = torch.set_grad_enabled(with_gradient)(
            lambda: self.reader.runner.forward(self.plan.pieces)
        )
        logits = logits_of(self.reader.runner.model, forward)
        with torch.set_grad_enabled(with_gradient):
            return (logits[0, self.position] if logits.ndim == 3 else logits[0]).log_softmax(0)

    def without(self, removed: Targets) -> np.ndarray:
        with scaling(self.reader.runner.model, removed, 0.0):
            return to_numpy(self.log_probabilities())

    def attributions(
        self, groups: list[Group], target: str | int | None, concepts: Concepts
    ) -> pd.DataFrame:
        torch, runner = require("torch"), self.reader.runner
        if sum(len(group.labels) for group in groups) * self.plan.pieces[0].length > MAX_VALUES:
            raise ValueError(
                f"The neurons times the tokens may come to {MAX_VALUES:,}. Shorten the prompt, or "
                "pass profile.splitter(neurons) as concepts."
            )
        probes = [_Probe(group) for group in groups]
        with ExitStack() as stack, torch.inference_mode(False), torch.enable_grad():
            for probe in probes:
                stack.enter_context(assigning(runner.model, probe.group, probe.see_concepts))
                output = _output_of(runner, probe.group.neurons.record)
                stack.enter_context(watching(runner.model, output, probe.tap))
            answers = self.log_probabilities(with_gradient=True)
            answer = (
                int(answers.argmax())
                if target is None
                else answers_of(runner).id_of(target, len(answers))
            )
            gradients = torch.autograd.grad(
                answers[answer], [probe.factors for probe in probes], materialize_grads=True
            )
        table = pd.concat(map(_Probe.parts, probes, gradients), ignore_index=True)
        table = _named(table.iloc[np.argsort(-table["effect"].abs(), kind="stable")], concepts)
        if runner.kind == "text":
            tokens = answers_of(runner).names(self.plan.pieces[0].data.tokens)
            table["token"] = np.array(tokens, object)[table["position"].clip(upper=len(tokens) - 1)]
        (name,) = answers_of(runner).names(np.array([answer]))
        table.attrs = {"target": name, "id": answer, "probability": answers[answer].exp().item()}
        return table


class _Probe:
    """The gradient by a factor of 1 on each value is that value times its own gradient."""

    factors: Tensor
    assigned: np.ndarray

    def __init__(self, group: Group) -> None:
        self.group = group

    def see_concepts(self, values: Tensor, assigned: np.ndarray) -> None:
        self.assigned = assigned

    def tap(self, values: Tensor) -> Tensor:
        self.factors = values.new_ones(values.shape, requires_grad=True)
        return values * self.factors

    def parts(self, gradient: Tensor) -> pd.DataFrame:
        own, tables = self.group.neurons, []
        effects = to_numpy(gradient[:, like(own.indices, gradient)])
        for concept in range(-1, self.group.n_concepts().max()):
            shares = np.where(self.assigned == concept, effects, 0)
            active = np.flatnonzero(shares.any(axis=0))
            columns = {
                "position": abs(shares).argmax(axis=0)[active],
                "effect": shares.sum(axis=0, dtype=float)[active],
                NEURON: np.array(self.group.labels, object)[active],
            }
            tables.append(
                pd.DataFrame(columns | {"layer": own.record["layer"], "concept": concept})
            )
        return pd.concat(tables)


def _output_of(runner: Runner, record: SiteRecord) -> SiteRecord:
    """To remove a neuron is to remove its output, from where on the model is more linear."""
    later = after_nonlinearity(runner.anatomy, site_of(record))
    if later is None or runner.tap(later).width != record["width"]:
        return record
    return runner.record(runner.tap(later))


def _named(table: pd.DataFrame, concepts: Concepts) -> pd.DataFrame:
    table = table.reset_index(drop=True)
    neurons, suffixes = table[NEURON], table["concept"].astype(str).replace("-1", REST)
    descriptions = pd.Series(dtype=str)
    if isinstance(concepts, Profile):
        evidence = evidence_of(concepts)
        neurons = evidence.short_names(evidence.neurons.index.get_indexer(neurons))
        descriptions = concepts.concepts().set_index("part")["description"]
    table["part"] = neurons + "/" + suffixes
    table["description"] = descriptions.reindex(table["part"], fill_value="").array
    return table[["part", "position", "effect", "description", NEURON, "layer"]].copy()
