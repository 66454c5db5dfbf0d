"""Measure what a model loses on held-out inputs without some neurons or concepts."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy import stats

from .._utils import Columns, Model, check_integer, check_real, concatenate, like, to_numpy
from ..extraction import Inputs, Piece, Plan, Reader, answers_of
from ..models import site_of
from ._scaling import scaling
from ._targets import Concepts, Targets, observe_groups, open_at

if TYPE_CHECKING:
    from torch import Tensor

WHERE = TARGET, OTHER, SILENT = "target", "other", "silent"
# A neuron fires where it reaches this share of its peak, which a few outliers do not set.
FIRING, PEAK = 0.25, 0.999
N_MOVED, BATCH_TOKENS, BATCH_INPUTS, CHARACTERS_SHOWN = 10, 512, 16, 60


@dataclass(frozen=True)
class Ablation:
    """What :func:`ablate` measured.

    Attributes
    ----------
    losses : DataFrame
        Three rows: the ``target``'s tokens, the ``other`` tokens that fire its neuron, and those
        on which the neuron is ``silent``. With ``by``, there is a row for each value of that
        column in their place. Each has its ``count``; the mean ``loss_change`` in nats, with a 95%
        interval over documents from ``low`` to ``high``; and the mean ``divergence``
        (Kullback-Leibler) of the new predictions from the old.
    moved : DataFrame
        The ten predictions that moved most: the input's index, ``source``; for text, the
        ``context`` that led up to it; ``where`` it belongs; and the ``answer`` whose probability
        changed most, with that probability ``before`` and ``after``.

    Examples
    --------
    >>> from skdpmi import profile
    >>> from skdpmi.effects import ablate
    >>> model = "distilbert/distilgpt2"
    >>> result = profile(model, layers=[0], max_observations=500, neurons_per_layer=4)
    >>> neuron = result.scores.index[0]
    >>> ablation = ablate(model, ["A river bank."], neuron, concepts=result)
    >>> ablation.losses.index.tolist()
    ['target', 'other', 'silent']
    """

    losses: pd.DataFrame
    moved: pd.DataFrame


def ablate(
    model: Model,
    inputs: Inputs,
    target: str | Iterable[str],
    *,
    concepts: Concepts | None = None,
    by: str | None = None,
    factor: float = 0.0,
    max_observations: int | None = 20_000,
    **options: object,
) -> Ablation:
    """Remove neurons or single concepts of theirs, and measure the change on held-out inputs.

    For text, the loss at a token is that of predicting the next. For a classifier, it is that of
    the class which the intact model chooses, and an image is the target's if any position is. A
    neuron fires where it reaches a quarter of its 99.9th percentile on these inputs.

    Parameters
    ----------
    model : str, path or torch.nn.Module
        A causal language model or a classifier, with its output head. It is left as found.
    inputs : path or iterable
        Texts or images, as for :func:`~skdpmi.profile`. Use others than the concepts came from.
    target : str or list of str
        Parts, as in ``"6:120/1"``, or whole neurons. They are removed together.
    concepts : Profile or NeuronSplitter, default=None
        Where the neurons' concepts were found. Parts need it.
    by : str, default=None
        A column of the inputs, such as their language, to give the losses by.
    factor : float, default=0.0
        Multiply the target by this, rather than removing it.
    max_observations : int or None, default=20000
        The most tokens to read. Images are all read.
    **options
        For the extractor, such as ``column``, ``tokenizer``, ``max_length`` or ``device``. Without
        ``concepts``, ``site`` says where the neurons lie, as for :func:`~skdpmi.profile`.

    Returns
    -------
    Ablation

    Examples
    --------
    >>> from skdpmi import profile
    >>> from skdpmi.effects import ablate
    >>> model = "distilbert/distilgpt2"
    >>> result = profile(model, layers=[0], max_observations=500, neurons_per_layer=4)
    >>> neuron = result.scores.index[0]
    >>> ablation = ablate(model, ["A river bank."], f"{neuron}/rest", concepts=result)
    >>> ablation.moved.columns.tolist()
    ['source', 'context', 'where', 'answer', 'before', 'after']
    """
    check_real("factor", factor)
    check_integer("max_observations", max_observations, 2, optional=True)
    targets = Targets.of(model, target, concepts, **options)
    if not targets.groups:
        raise ValueError("There is no target. Name at least one neuron or part.")
    if by is not None:
        options["keep"] = by
    limit = max_observations if targets.groups[0].neurons.record["kind"] == "text" else None
    reader, plan = open_at(model, targets.groups, inputs, limit, **options)
    answers = answers_of(reader.runner)
    answers.check_has_logits()
    if plan.pooled and reader.runner.kind == "text":
        raise ValueError("These concepts were found in pooled texts, so no token belongs to one.")

    where = _where(reader, plan, targets)
    measured: list[Columns] = []
    for batch in _batches(reader, plan):
        with scaling(reader.runner.model, targets, factor):
            after = answers.logits(batch)
        for piece, old, new in zip(batch, answers.logits(batch), after):
            measured.append(_changes(piece, old, new, where))
    changes = pd.DataFrame(concatenate(measured))
    kinds = pd.Categorical(changes["where"], WHERE)
    if by is not None:
        kinds = pd.Categorical(plan.kept_columns().iloc[:, 0].loc[changes["source"]])
    return Ablation(
        _losses(changes, kinds).rename_axis(by or "where"), _moved(reader, plan, changes)
    )


def _where(reader: Reader, plan: Plan, targets: Targets) -> np.ndarray:
    """Each observation's index into ``WHERE``: the first that holds for any of the neurons."""
    _, values, assigned = observe_groups(reader, plan, targets.groups)
    two_ends, is_named = [], []
    for group in targets.groups:
        is_named += list(group.parts(targets.names))
        if group.split is None:
            site = reader.choice.sites.index(site_of(group.neurons.record))
            two_ends += [reader.choice.takes_both_signs()[site]] * len(group.labels)
        else:
            table = group.split.concepts
            two_ends += list(np.isin(range(len(group.labels)), table.neuron[table.sign < 0]))
    heights = np.where(two_ends, abs(values), values)
    fires = heights > (FIRING * np.quantile(heights, PEAK, axis=0)).clip(min=0)
    is_target = np.column_stack([own[concepts] for own, concepts in zip(is_named, assigned.T)])
    return np.select([(fires & is_target).any(axis=1), fires.any(axis=1)], [0, 1], 2)


def _batches(reader: Reader, plan: Plan) -> Iterator[Sequence[Piece]]:
    """Small, since a language model's logits take far more room than its activations."""
    pieces = sorted(plan.pieces, key=lambda piece: -piece.length)
    size = int(np.clip(BATCH_TOKENS // pieces[0].length, 1, BATCH_INPUTS))
    for start in range(0, len(pieces), size):
        yield from reader.batches(pieces[start : start + size])


def _changes(piece: Piece, before: Tensor, after: Tensor, where: np.ndarray) -> Columns:
    """A row for each prediction that the model made of one passage or image."""
    observations = piece.observation + np.arange(len(piece.positions))
    if before.ndim == 1:
        before, after = before[None], after[None]
        answers = before.argmax(1)
        observations = observations[[where[observations].argmin()]]
    else:
        has_next = piece.positions < piece.length - 1
        positions = piece.positions[has_next].astype(np.int64)
        before, after = before[like(positions, before)], after[like(positions, after)]
        answers = like(piece.data.tokens[positions + 1].astype(np.int64), before)
        observations = observations[has_next]
    before, after = before.log_softmax(1), after.log_softmax(1)
    old, new, gaps = before.exp(), after.exp(), before - after
    moved = (new - old).abs().argmax(1, keepdim=True)
    return {
        "observation": observations,
        "source": np.full(len(observations), piece.input),
        "where": np.array(WHERE, object)[where[observations]],
        "loss_change": to_numpy(gaps.gather(1, answers[:, None]))[:, 0],
        "divergence": to_numpy((old * gaps).nansum(1).clamp(min=0)),
        "answer": to_numpy(moved)[:, 0],
        "before": to_numpy(old.gather(1, moved))[:, 0],
        "after": to_numpy(new.gather(1, moved))[:, 0],
    }


def _losses(changes: pd.DataFrame, kinds: pd.Categorical) -> pd.DataFrame:
    rows = {}
    for kind, own in changes.groupby(kinds, observed=False, dropna=False):
        mean, reach = own["loss_change"].mean(), _reach(own["loss_change"], own["source"])
        rows[kind] = [len(own), mean, mean - reach, mean + reach, own["divergence"].mean()]
    columns = ["count", "loss_change", "low", "high", "divergence"]
    return pd.DataFrame(list(rows.values()), list(rows), columns)


def _reach(values: pd.Series, documents: pd.Series) -> float:
    """Half of a mean's 95% interval. The tokens of one document are not independent."""
    residuals = (values - values.mean()).groupby(documents).sum()
    n = len(residuals)
    if n < 2:
        return np.nan
    error = np.sqrt(n / (n - 1) * (residuals**2).sum()) / len(values)
    return float(stats.t.ppf(0.975, n - 1) * error)


def _moved(reader: Reader, plan: Plan, changes: pd.DataFrame) -> pd.DataFrame:
    largest = changes.nlargest(N_MOVED, "divergence").reset_index(drop=True)
    table = largest[["source", "where", "answer", "before", "after"]].assign(
        answer=answers_of(reader.runner).names(largest["answer"].to_numpy())
    )
    if reader.runner.kind == "text":
        located = plan.locate(largest["observation"].to_numpy())
        texts = [piece.data.text[: piece.data.spans[at, 1]] for piece, at, _ in located]
        table.insert(1, "context", [text[-CHARACTERS_SHOWN:] for text in texts])
    return table
