"""From one prediction to the concepts that raised or lowered it."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, TypeAlias, Union

import numpy as np
import pandas as pd

from ..._utils import NEURON, Array, Model, check_choice, check_integer
from ...extraction import Answers, TokenAnswers
from .._asking._prompts import open_prompts
from .._asking._questions import as_answer, likeliest_question, questions_of, text_of
from .._asking._scores import Question, outcomes_of
from .._editing import scaling
from .._extremes import strengths_of
from .._groups import Concepts, all_groups
from .._targets import Targets
from .._weights import check_weights, with_recorded
from ._gradients import Traced
from ._midpoints import with_midpoints
from ._parts import Parts, parts_of
from ._tracer import Explained, explained

if TYPE_CHECKING:
    from PIL.Image import Image

METHODS = ("auto", "gradient", "midpoint")
# In an image, this many leading parts are really removed unless the user says otherwise.
N_CHECKED_ON_GRIDS = 16

Prompt: TypeAlias = Union[str, Sequence[Mapping[str, object]], "Image", os.PathLike, Array]
"""A text, the messages of a chat, an image or its file, or one input of a module."""


def attribute(
    model: Model,
    prompt: Prompt,
    target: str | int | None = None,
    *,
    concepts: Concepts,
    against: str | int | None = None,
    method: str = "auto",
    check: int | None = None,
    **options: object,
) -> pd.DataFrame:
    """Estimate how much each concept raised the log-odds of an answer.

    A neuron's effect is its output times the gradient there, which estimates what removing it
    would cost. Each position gives its share to the concept that it belongs to, or to the rest, so
    a neuron's parts add up to its own effect. The estimate is linear, and so is least exact for the
    largest effects: ``check`` measures them. A model that blocks its gradients is refused.

    Parameters
    ----------
    model : str, path or torch.nn.Module
        A causal language model or a classifier, with its output head. It is left as found.
    prompt : str, list of messages, PIL image, pathlib.Path or array
        One input. A string is always a text. A language model answers after the text's last word,
        or as the assistant of a chat. For many prompts, use :func:`circuit`.
    target : str or int, default=None
        A text of one or more tokens, with or without its space, or a class; or the id of one token
        or class. By default the model's likeliest answer.
    concepts : Profile or NeuronSplitter
        Where the neurons' concepts were found. All of its neurons are listed. A model with other
        weights is refused.
    against : str or int, default=None
        Another answer. The effects are then on the difference of the two answers' logits or, for
        several tokens, of their log-probabilities.
    method : {"auto", "gradient", "midpoint"}, default="auto"
        ``"gradient"`` is the plain gradient, from one backward pass. It is least reliable in a
        language model's first layer. ``"midpoint"`` takes a second pass for the leading parts of
        the first layer, and gives them the gradient halfway to their removal. ``"auto"`` is that
        for a language model, and the plain gradient for a classifier.
    check : int, default=None
        Really remove each of this many leading parts, for one forward pass each. By default that is
        done for 16 where positions form a grid, as in an image, and else for none. Removing a
        channel all over an image can do the opposite of what its gradient says.
    **options
        For the extractor, such as ``device``. ``tokenizer`` and ``revision`` are by default those
        that the profile records.

    Returns
    -------
    DataFrame
        One row for each ``part`` that was active, largest first, whatever the sign: the
        ``position`` that gave the most to its total; its ``effect`` over all positions, in
        nats; its ``description``, ``neuron`` and ``layer``; and for text the ``token`` at that
        position. An image's positions count row by row on the site's own grid, whose rows and
        columns ``attrs["grids"]`` has by the site's label. A class token's position is -1.

        At that position, the neuron had its ``activation``. With a profile, ``strength`` is that
        as a share of the neuron's most extreme of the same sign, and ``promotes`` lists the tokens
        that its output there pushes most. For the parts that were checked, ``measured`` is what
        the real removal cost. ``attrs`` holds the ``target`` and any ``against`` as they were
        read, the target's ``probability``, and the ``score`` that the effects are on.

    Examples
    --------
    >>> from skdpmi import profile
    >>> from skdpmi.effects import attribute
    >>> model = "distilbert/distilgpt2"
    >>> result = profile(model, layers=[0], max_observations=500, neurons_per_layer=4)
    >>> table = attribute(model, "They sat on the river's", "bank", concepts=result)
    >>> table.attrs["target"], table.columns[:4].tolist()
    (' bank', ['part', 'position', 'effect', 'description'])
    """
    check_choice("method", method, METHODS)
    if check is not None:
        check_integer("check", check, 0)
    foil = None if against is None else as_answer("against", against)
    groups = all_groups(concepts)
    options = with_recorded(model, concepts, options)
    check_weights(model, concepts, options)
    answers, _, prompts = open_prompts(model, [prompt], groups, options)
    if target is None:
        question = likeliest_question(answers, prompts[0], foil)
    else:
        foils = None if foil is None else [foil]
        (question,) = questions_of(answers, prompts, [as_answer("target", target)], foils)

    table = attributions(answers, question, concepts, method)
    if check is None and any(len(grid) > 1 for grid in table.attrs["grids"].values()):
        check = N_CHECKED_ON_GRIDS
    if check:
        costs = removal_costs(answers, question, concepts, table["part"][:check].tolist())
        table["measured"] = pd.Series(costs, dtype=float)
    return table


def attributions(
    answers: Answers, question: Question, concepts: Concepts, method: str = "auto"
) -> pd.DataFrame:
    """Return ``attribute``'s table for a ``question`` to the model that gives ``answers``.

    ``concepts``, a profile or a splitter, knows the neurons and names their parts. ``method`` is
    one of ``METHODS``.
    """
    groups = all_groups(concepts)
    parts = parts_of(groups, concepts)
    traced = [Traced.of(answers.runner, group) for group in groups]
    (found,) = explained(answers, traced, [question])
    if method == "midpoint" or (method == "auto" and isinstance(answers, TokenAnswers)):
        found = with_midpoints(answers, question, traced, parts, found)
    table = _table_of(answers, found, parts)
    table.attrs = {
        "target": text_of(answers, question.answer),
        "id": question.answer[0],
        "against": None if question.foil is None else text_of(answers, question.foil),
        "probability": found.probability,
        "score": found.score,
        "grids": {one.group.neurons.record["label"]: one.output_tap.grid for one in traced},
    }
    return table


def _table_of(answers: Answers, found: Explained, parts: Parts) -> pd.DataFrame:
    """Return a row for each of ``parts`` that had an effect in ``found``, the largest first."""
    # A value is one neuron at one position. All lie in one flat list, group after group.
    effects = _flat([trace.effects for trace in found.traces])
    part_of_values = parts.of_positions(found.traces)
    totals = np.bincount(part_of_values, effects, minlength=len(parts))
    # A part may raise the score at one position and lower it at another. The place that is given
    # must be one where it does what it does in all.
    directions = np.where(totals < 0, -1, 1).astype(effects.dtype)
    pushes = effects * directions[part_of_values]
    leading_values = _leading_values(pushes, part_of_values, len(parts))
    active = np.flatnonzero(leading_values >= 0)
    ranked = active[np.argsort(-abs(totals[active]), kind="stable")]
    values = leading_values[ranked]

    # A row is one position of one group, likewise.
    row_widths = _flat([np.full(*trace.effects.shape) for trace in found.traces])
    rows = row_widths.cumsum().searchsorted(values, side="right")
    neurons = parts.owners[ranked]
    columns = {
        "part": parts.names.take(ranked),
        "position": _flat(found.positions)[rows],
        "effect": totals[ranked],
        "description": parts.descriptions.take(ranked),
        NEURON: parts.labels.take(neurons),
        "layer": parts.layers[neurons],
    }
    if found.tokens is not None:
        ids, id_of_rows = np.unique(_flat(found.tokens), return_inverse=True)
        columns["token"] = pd.array(answers.names(ids), "str").take(id_of_rows[rows])

    activations = _flat([trace.activations for trace in found.traces])[values]
    is_output_negative = _flat([trace.outputs for trace in found.traces])[values] < 0
    columns["activation"] = activations
    columns["strength"] = strengths_of(activations, parts.extremes[neurons])
    columns["promotes"] = parts.promoted.take(2 * neurons + is_output_negative)
    return pd.DataFrame(columns)


def _flat(arrays: Sequence[np.ndarray | None]) -> np.ndarray:
    """Return the entries of all ``arrays`` as one vector."""
    return np.concatenate(arrays, axis=None)  # type: ignore[arg-type]


def _leading_values(sizes: np.ndarray, part_of_values: np.ndarray, n_parts: int) -> np.ndarray:
    """Return for each part the index of its largest value, or -1 if none is over 0: (n_parts,).

    ``sizes`` and ``part_of_values`` have an entry for each value.
    """
    largest = np.zeros(n_parts, sizes.dtype)
    np.maximum.at(largest, part_of_values, sizes)
    candidates = np.flatnonzero((sizes == largest[part_of_values]) & (sizes > 0))
    leading = np.full(n_parts, -1)
    leading[part_of_values[candidates]] = candidates
    return leading


def removal_costs(
    answers: Answers, question: Question, concepts: Concepts, names: list[str]
) -> list[float]:
    """Remove each of the parts with these ``names`` alone, and return what the score loses."""
    (intact,) = outcomes_of(answers, [question]).scores
    costs = []
    for name in names:
        with scaling(answers.runner.model, Targets.among(concepts, [name]), factor=0.0):
            (without,) = outcomes_of(answers, [question]).scores
        costs.append(intact - without)
    return costs
