"""Measure what a model loses on held-out inputs without some neurons or concepts."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy import stats

from .._utils import Columns, Model, check_integer, concatenate, like, to_numpy
from ..extraction import Inputs, Piece, Plan, Reader, answers_of
from ._editing import check_multiple, scaling
from ._firing import KINDS, kinds_of
from ._groups import Concepts
from ._observing import open_at
from ._targets import Targets, as_names
from ._weights import check_weights, with_recorded

if TYPE_CHECKING:
    from torch import Tensor

# The number of rows of ``Ablation.moved``.
N_MOVED = 10
# So many characters of the text before a prediction are shown, which fit on a line of that table.
N_CONTEXT_CHARACTERS = 60
# A batch has about this many tokens, since logits take far more room than activations do.
BATCH_TOKENS = 512
# It has at most this many texts or images.
BATCH_INPUTS = 16


@dataclass(frozen=True)
class Ablation:
    """Holds what :func:`ablate` measured.

    Attributes
    ----------
    losses : DataFrame
        Three rows: the tokens on which any ``target`` fires, the ``other`` tokens that fire a
        target's neuron, and those on which all of these neurons are ``silent``. A whole neuron has
        no other tokens. With ``by``, there is a row for each value of that column in their place.
        Each has its ``count``; the mean ``loss_change`` in nats, with a 95% interval over documents
        from ``low`` to ``high``; and the mean ``divergence`` (Kullback-Leibler) of the new
        predictions from the old.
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
    the class which the intact model chooses, and an image is the target's if any position is.

    A neuron fires where it reaches a quarter of its 99.9th percentile, and lies 2.5 standard
    deviations of its ordinary values from their median. On a token of one of its concepts, it is
    enough to reach that quarter, or to be in its top 3%. Those figures are a profile's, or else
    those of ``inputs``. Negative values fire only where the model reads both signs, as in a gated
    MLP. A concept is removed from all its tokens, though the weakest of them count as ``silent``.

    Parameters
    ----------
    model : str, path or torch.nn.Module
        A causal language model or a classifier, with its output head. It is left as found.
    inputs : path or iterable
        Texts or images, as for :func:`~skdpmi.profile`. Use others than the concepts came from.
    target : str or list of str
        Parts, as in ``"6:120/1"``, or whole neurons. They are removed together.
    concepts : Profile or NeuronSplitter, default=None
        Where the neurons' concepts were found. Parts need it. A model with other weights is
        refused.
    by : str, default=None
        A column of the inputs, such as their language, to give the losses by.
    factor : float, default=0.0
        Multiply the target by this, rather than removing it.
    max_observations : int or None, default=20000
        The most tokens to read. Images are all read.
    **options
        For the extractor, such as ``column``, ``max_length`` or ``device``. ``tokenizer`` and
        ``revision`` are by default those that the profile records. Without ``concepts``, ``site``
        says where the neurons lie, as for :func:`~skdpmi.profile`.

    Returns
    -------
    Ablation
        Its table ``losses`` has the mean rise of the loss, in nats, on the ``target``, ``other``
        and ``silent`` tokens, or for each value of ``by``. ``moved`` lists the ten predictions that
        changed most.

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
    check_multiple("factor", factor)
    check_integer("max_observations", max_observations, 2, optional=True)
    options = with_recorded(model, concepts, options)
    targets = Targets.of(model, as_names("target", target), concepts, **options)
    if not targets.groups:
        raise ValueError("There is no target. Name at least one neuron or part.")
    if concepts is not None:
        check_weights(model, concepts, options)

    if by is not None:
        options["keep"] = by
    is_text = targets.groups[0].neurons.record["kind"] == "text"
    limit = max_observations if is_text else None
    reader, plan = open_at(model, targets.groups, inputs, options, limit=limit)
    answers_of(reader.runner).check_has_logits()
    if plan.pooled and is_text:
        raise ValueError("These concepts were found in pooled texts, so no token belongs to one.")

    kinds = kinds_of(reader, plan, targets, concepts)
    changes = _measure(reader, plan, targets, factor=factor, kinds=kinds)
    if by is None:
        categories = pd.Categorical(changes["where"], KINDS)
    else:
        column = plan.kept_columns().iloc[:, 0]
        categories = pd.Categorical(column.loc[changes["source"]])
    losses = _losses(changes, categories).rename_axis(by or "where")
    return Ablation(losses=losses, moved=_most_moved(reader, plan, changes))


def _measure(
    reader: Reader, plan: Plan, targets: Targets, *, factor: float, kinds: np.ndarray
) -> pd.DataFrame:
    """Run a plan intact and with the targets times ``factor``; return a row for each prediction.

    ``kinds`` holds each observation's index into ``KINDS``. The columns are the ``observation``'s
    index, its input's index ``source``, its kind ``where``, the ``loss_change`` (scaled less
    intact) and the ``divergence`` in nats, and the id of the ``answer`` that moved most, with its
    probability ``before`` and ``after``.
    """
    answers = answers_of(reader.runner)
    by_piece = []
    for batch in _batches(reader, plan):
        before = answers.logits(batch)
        with scaling(reader.runner.model, targets, factor):
            after = answers.logits(batch)
        for number, piece in enumerate(batch):
            by_piece.append(_changes(piece, before[number], after[number], kinds))
    return pd.DataFrame(concatenate(by_piece))


def _batches(reader: Reader, plan: Plan) -> Iterator[Sequence[Piece]]:
    """Yield a plan's pieces, longest first, in batches small enough to keep their logits."""
    pieces = sorted(plan.pieces, key=lambda piece: -piece.length)
    size = int(np.clip(BATCH_TOKENS // pieces[0].length, 1, BATCH_INPUTS))
    for start in range(0, len(pieces), size):
        yield from reader.batches(pieces[start : start + size])


def _changes(piece: Piece, before: Tensor, after: Tensor, kinds: np.ndarray) -> Columns:
    """Return columns with a row for each prediction that the model made of one passage or image.

    ``before`` and ``after`` are the piece's logits, intact and with the targets scaled:
    (n_tokens, vocabulary) or (n_classes,). ``kinds`` holds the index into ``KINDS`` of every
    observation of the plan.

    The columns are the ``observation``'s index, its input's index ``source``, its kind ``where``,
    and those of ``_compare``: ``loss_change``, ``divergence``, ``answer``, ``before`` and
    ``after``. The loss is that of the next token, or of the class that the intact model chooses.
    """
    observations = piece.observation + np.arange(len(piece.positions))
    if before.ndim == 1:
        # A classifier makes one prediction, which takes the first kind that any position has.
        observations = observations[[kinds[observations].argmin()]]
        before = before[None]
        after = after[None]
        right_answers = before.argmax(1)
    else:
        has_next = piece.positions < piece.length - 1
        observations = observations[has_next]
        positions = piece.positions[has_next].astype(np.int64)
        before = before[like(positions, before)]
        after = after[like(positions, after)]
        right_answers = like(piece.data.tokens[positions + 1].astype(np.int64), before)
    return {
        "observation": observations,
        "source": np.full(len(observations), piece.input),
        "where": np.array(KINDS, object)[kinds[observations]],
        **_compare(before, after, right_answers),
    }


def _compare(before: Tensor, after: Tensor, right_answers: Tensor) -> Columns:
    """Return how predictions changed between two sets of logits, each (n_predictions, n_answers).

    ``right_answers`` (n_predictions,) holds the ids on which the loss is taken. Each column has
    that shape: the ``loss_change``, after less before, in nats; the Kullback-Leibler ``divergence``
    of after from before; and the id of the ``answer`` that moved most, with its probability
    ``before`` and ``after``.
    """
    log_before = before.log_softmax(1)
    log_after = after.log_softmax(1)
    log_ratios = log_before - log_after
    chances_before = log_before.exp()
    chances_after = log_after.exp()
    # A banned answer gives 0 times NaN, and rounding can take a tiny sum below 0.
    divergences = (chances_before * log_ratios).nansum(1).clamp(min=0)
    most_moved = (chances_after - chances_before).abs().argmax(1, keepdim=True)
    return {
        "loss_change": to_numpy(log_ratios.gather(1, right_answers[:, None]))[:, 0],
        "divergence": to_numpy(divergences),
        "answer": to_numpy(most_moved)[:, 0],
        "before": to_numpy(chances_before.gather(1, most_moved))[:, 0],
        "after": to_numpy(chances_after.gather(1, most_moved))[:, 0],
    }


def _losses(changes: pd.DataFrame, categories: pd.Categorical) -> pd.DataFrame:
    """Return the mean change of the predictions in each category, with a row for each category.

    ``changes`` has a row for each prediction, with its ``loss_change``, ``divergence`` and input
    ``source``, and ``categories`` has the category of each. The columns are the ``count``, the mean
    ``loss_change`` with its 95% interval from ``low`` to ``high``, and the mean ``divergence``.
    """
    names = []
    rows = []
    for name, members in changes.groupby(categories, observed=False, dropna=False):
        mean = members["loss_change"].mean()
        margin = _margin(members["loss_change"], members["source"])
        row = {
            "count": len(members),
            "loss_change": mean,
            "low": mean - margin,
            "high": mean + margin,
            "divergence": members["divergence"].mean(),
        }
        names.append(name)
        rows.append(row)
    return pd.DataFrame(rows, index=names)


def _margin(values: pd.Series, documents: pd.Series) -> float:
    """Return half the width of a 95% interval for the mean of ``values``; NaN for one document.

    ``documents`` has each value's document, under the same index. The values of one document are
    not independent, so the error is taken over documents.
    """
    residuals = (values - values.mean()).groupby(documents).sum()
    n_documents = len(residuals)
    if n_documents < 2:
        return np.nan
    variance_of_sum = n_documents / (n_documents - 1) * (residuals**2).sum()
    standard_error = np.sqrt(variance_of_sum) / len(values)
    return float(stats.t.ppf(0.975, n_documents - 1) * standard_error)


def _most_moved(reader: Reader, plan: Plan, changes: pd.DataFrame) -> pd.DataFrame:
    """Return the ``N_MOVED`` predictions that diverge most, largest first, put in words.

    ``changes`` has a row for each prediction of the plan, as from ``_measure``. The result has the
    input's index ``source``; for text, the ``context`` that led up to it; its kind ``where``; and
    the text of the ``answer`` that moved most, with its probability ``before`` and ``after``.
    """
    largest = changes.nlargest(N_MOVED, "divergence").reset_index(drop=True)
    table = largest[["source", "where", "answer", "before", "after"]].copy()
    table["answer"] = answers_of(reader.runner).names(largest["answer"].to_numpy())
    if reader.runner.kind == "text":
        contexts = []
        for located in plan.locate(largest["observation"].to_numpy()):
            passage = located.piece.data
            token_end = passage.spans[located.position, 1]
            contexts.append(passage.text[:token_end][-N_CONTEXT_CHARACTERS:])
        table.insert(1, "context", contexts)
    return table
