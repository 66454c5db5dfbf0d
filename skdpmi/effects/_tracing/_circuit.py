"""From a behaviour, shown by many prompts, to the neurons that carry it."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import stats
from tqdm.auto import tqdm

from ..._utils import NEURON, Model, check_integer
from ...extraction import Answers, Piece
from ...results import Profile, evidence_of
from .._asking._prompts import as_prompts, corpus_of, open_prompts
from .._asking._questions import Answer, as_answers, questions_of
from .._asking._scores import Question
from .._groups import Concepts, Group, all_groups
from .._weights import check_weights, with_recorded
from ._attribution import Prompt
from ._gradients import Traced
from ._parts import Parts, labels_of, layers_of, parts_of
from ._removals import MAX_RANDOM, checked_sizes, removal_curve
from ._tracer import explained

# So many neurons stand for a circuit when it is printed.
N_SHOWN = 10


@dataclass(frozen=True, repr=False, eq=False)
class Circuit:
    """Holds what :func:`circuit` found, with the model on which to test it.

    Attributes
    ----------
    neurons : DataFrame
        A row for each neuron, by its label, with the one that raises the score most first: its
        ``layer``, and its mean ``effect`` in nats, with a 95% interval over the prompts from
        ``low`` to ``high``. With ``concepts``, it also has the ``part`` that gives most of that
        effect, and that part's ``description``. With a profile, it has its ``verdict``.
    parts : DataFrame or None
        With ``concepts``, the same for each ``part`` that had any effect, with its ``description``
        and ``neuron``. A neuron's parts add up to its effect.

    Examples
    --------
    >>> from skdpmi.effects import circuit
    >>> found = circuit("distilbert/distilgpt2", ["The keys", "The doors"], "are", against="is")
    >>> found.test(["The cars near the house"], "are", against="is", sizes=[30], n_random=1).shape
    (2, 4)
    """

    neurons: pd.DataFrame
    parts: pd.DataFrame | None
    _answers: Answers
    _groups: list[Group]
    _ranked: np.ndarray  # the neurons, best first, by their numbers through all groups

    def __repr__(self) -> str:
        """Return the leading neurons as text."""
        return repr(self.neurons.head(N_SHOWN))

    def test(
        self,
        prompts: Iterable[Prompt],
        answers: Answer | Iterable[Answer],
        *,
        against: Answer | Iterable[Answer] | None = None,
        sizes: Iterable[int] | None = None,
        n_random: int = 3,
        random_state: int = 0,
        verbose: bool = True,
    ) -> pd.DataFrame:
        """Remove the leading neurons for real, and as many random ones from the same layers.

        Parameters
        ----------
        prompts : iterable
            As for :func:`circuit`. Use others than the circuit was found on.
        answers : str, int or iterable
            As for :func:`circuit`.
        against : str, int or iterable, default=None
            As for :func:`circuit`.
        sizes : list of int, default=None
            The numbers of neurons to remove. By default 1, 3, 10 and so on, up to 1,000.
        n_random : int, default=3
            The sets of random neurons to average over. Each size and set is a pass over the
            prompts.
        random_state : int, default=0
            Seeds the random neurons.
        verbose : bool, default=True
            Show a progress bar, once it has taken a second.

        Returns
        -------
        DataFrame
            A row for each number ``removed``, from 0: the mean ``score`` in nats, and the
            ``accuracy``. That is the share of prompts whose answer beats ``against`` or, without
            that, is the model's likeliest. ``random_score`` and ``random_accuracy`` are the same
            with random neurons removed instead.
        """
        checked = checked_sizes(sizes, len(self._ranked))
        check_integer("n_random", n_random, 1, MAX_RANDOM)
        check_integer("random_state", random_state, 0)
        task = _Task.of(prompts, answers, against)
        corpus = corpus_of(task.prompts, self._answers.runner.kind)
        questions = task.questions(self._answers, self._answers.prompts(corpus.items))
        return removal_curve(
            self._answers,
            self._groups,
            self._ranked,
            questions,
            sizes=checked,
            n_random=n_random,
            random_state=random_state,
            verbose=verbose,
        )


def circuit(
    model: Model,
    prompts: Iterable[Prompt],
    answers: Answer | Iterable[Answer],
    *,
    against: Answer | Iterable[Answer] | None = None,
    concepts: Concepts | None = None,
    verbose: bool = True,
    **options: object,
) -> Circuit:
    """Find the neurons that carry a behaviour, which many prompts and their answers show.

    A prompt's score is the log-odds of its answer or, with ``against``, the difference of two
    logits. A neuron's effect is its output times the gradient of that score, summed over positions
    and averaged over prompts. That is an estimate, which :meth:`Circuit.test` checks. A model
    that blocks its gradients is refused.

    Parameters
    ----------
    model : str, path or torch.nn.Module
        A causal language model or a classifier, with its output head. It is left as found.
    prompts : iterable
        Up to 100,000 texts, chats, images or arrays, each as for :func:`attribute`.
    answers : str, int or iterable
        The right answer to each prompt, or one for all: a text of one or more tokens, with or
        without its space, or a class; or the id of one token or class.
    against : str, int or iterable, default=None
        The wrong answer to each prompt, or one for all. It leaves out the neurons that raise both.
    concepts : Profile or NeuronSplitter, default=None
        Says what the neurons mean. Only its neurons are then ranked. A model with other weights is
        refused.
    verbose : bool, default=True
        Show a progress bar, once it has taken a second.
    **options
        For the extractor, such as ``tokenizer``, ``device`` or ``batch_size``. Without
        ``concepts``, ``site`` and ``layers`` choose the neurons, as for :func:`~skdpmi.profile`.

    Returns
    -------
    Circuit
        Its table ``neurons`` ranks them, and ``parts`` ranks their concepts. Its ``test`` removes
        the leading neurons on other prompts.

    Examples
    --------
    >>> from skdpmi.effects import circuit
    >>> prompts = ["The keys on the table", "The key on the tables"]
    >>> found = circuit("distilbert/distilgpt2", prompts, ["are", "is"], against=["is", "are"])
    >>> found.neurons.columns.tolist()
    ['layer', 'effect', 'low', 'high']
    """
    task = _Task.of(prompts, answers, against)
    options = with_recorded(model, concepts, options)
    known_groups = None
    if concepts is not None:
        known_groups = all_groups(concepts)
        check_weights(model, concepts, options)
    opened = open_prompts(model, task.prompts, known_groups, options)
    groups = opened.groups
    questions = task.questions(opened.answers, opened.prompts)
    parts = None if concepts is None else parts_of(groups, concepts)

    by_neuron = _Mean()
    by_part = _Mean()
    traced = [Traced.of(opened.answers.runner, group) for group in groups]
    found = explained(opened.answers, traced, questions)
    shown = {"desc": "circuit", "unit": " prompts", "delay": 1, "disable": not verbose}
    for one in tqdm(found, total=len(questions), **shown):
        by_neuron.add(np.concatenate([trace.effects.sum(0, float) for trace in one.traces]))
        if parts is not None:
            by_part.add(parts.effects(one.traces))

    neurons = by_neuron.table(pd.Index(labels_of(groups), name=NEURON))
    neurons.insert(0, "layer", layers_of(groups))
    if isinstance(concepts, Profile):
        neurons["verdict"] = evidence_of(concepts).neurons["verdict"]
    part_table = None
    if parts is not None:
        part_table = _part_table(by_part, parts)
        neurons = neurons.join(_leading_parts(part_table, neurons["effect"]))
    ranked = np.argsort(-neurons["effect"].to_numpy(), kind="stable")
    return Circuit(neurons.iloc[ranked], part_table, opened.answers, groups, ranked)


@dataclass(frozen=True)
class _Task:
    """Holds a user's prompts, with an answer and perhaps a foil for each."""

    prompts: list[object]
    wanted: list[Answer]
    foils: list[Answer] | None

    @classmethod
    def of(cls, prompts: object, answers: object, against: object) -> "_Task":
        """Return the task that the arguments of these names give, or refuse them."""
        listed = as_prompts(prompts)
        foils = None if against is None else as_answers("against", against, len(listed))
        return cls(listed, as_answers("answers", answers, len(listed)), foils)

    def questions(self, answers: Answers, pieces: list[Piece]) -> list[Question]:
        """Return a question for each of ``pieces``, which are the prompts as a model runs them."""
        return questions_of(answers, pieces, self.wanted, self.foils)


class _Mean:
    """Keeps the mean of some effects over the prompts, and how they vary."""

    def __init__(self) -> None:
        """Begin with no prompt."""
        self.n_prompts = 0
        self.sums = np.zeros(())
        self.squares = np.zeros(())

    def add(self, effects: np.ndarray) -> None:
        """Take in the ``effects`` on one prompt, a vector in float64."""
        self.n_prompts += 1
        self.sums = self.sums + effects
        self.squares = self.squares + effects**2

    def table(self, index: pd.Index) -> pd.DataFrame:
        """Return each mean ``effect``, and its 95% interval from ``low`` to ``high``.

        ``index`` names the effects. One prompt gives no interval.
        """
        n_prompts = self.n_prompts
        means = self.sums / n_prompts
        margins = np.full_like(means, np.nan)
        if n_prompts > 1:
            variances = (self.squares - n_prompts * means**2).clip(min=0) / (n_prompts - 1)
            margins = stats.t.ppf(0.975, n_prompts - 1) * np.sqrt(variances / n_prompts)
        columns = {"effect": means, "low": means - margins, "high": means + margins}
        return pd.DataFrame(columns, index)


def _part_table(by_part: _Mean, parts: Parts) -> pd.DataFrame:
    """Return a row for each of ``parts`` that had an effect, the most helpful first."""
    table = by_part.table(pd.RangeIndex(len(parts)))
    table.insert(0, "part", parts.names)
    table["description"] = parts.descriptions
    table[NEURON] = parts.labels.take(parts.owners)
    table["layer"] = parts.layers[parts.owners]
    active = table[by_part.squares > 0]
    return active.sort_values("effect", ascending=False, kind="stable", ignore_index=True)


def _leading_parts(part_table: pd.DataFrame, neuron_effects: pd.Series) -> pd.DataFrame:
    """Return, by a neuron's label, the ``part`` that adds most to its effect, and a description.

    For a neuron that lowers the score, that is the part which lowers it most. Both columns are
    empty for a neuron without any effect.
    """
    highest = part_table.drop_duplicates(NEURON, keep="first").set_index(NEURON)
    lowest = part_table.drop_duplicates(NEURON, keep="last").set_index(NEURON)
    does_lower = neuron_effects < 0
    leading = pd.concat([highest[~does_lower[highest.index]], lowest[does_lower[lowest.index]]])
    return leading[["part", "description"]].reindex(neuron_effects.index, fill_value="")
