"""Describe each concept by a rule that passed a test, or else by examples that claim nothing."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from joblib import delayed

from ..._utils import threads
from .._peak._selection import Selection
from .._records._passages import Surroundings
from ._clauses import rules_of
from ._features import NOTHING, Features
from ._phrases import Clause, Rule, in_words
from ._topics import Topics
from ._traits import traits_of
from ._trial import Trial

# This many observations stand for the corpus.
N_BACKGROUND = 10_000
# A rule about tokens holds for at most this share of the corpus: examples beat a wider one.
MAX_USUAL_TOKENS = 0.1
# Images and pooled texts have no such examples, and often come in only a few kinds.
MAX_USUAL_OTHERS = 0.35
# A description lists this many tokens after "such as", and this many neighbours on one side.
N_TOKENS_LISTED = 4
N_NEIGHBOURS_LISTED = 3
# The members of this many concepts are worked on at a time, which keeps them in the cache.
CONCEPTS_AT_ONCE = 4096


class Claims(NamedTuple):
    """What is said of each of some concepts."""

    descriptions: list[str]
    rules: list[Rule]  # what each description claims; empty for a blank, and for one with "such as"


def background_of(selection: Selection) -> np.ndarray:
    """Return the ascending indices of some observations that stand for a ``selection``'s corpus.

    At most ``N_BACKGROUND`` are drawn at random, by their numbers, which do not depend on the order
    of the documents.
    """
    n_observations = int(selection.passages.starts[-1])
    n_drawn = min(n_observations, N_BACKGROUND)
    numbers = np.random.default_rng(0).choice(n_observations, n_drawn, replace=False)
    return np.sort(selection.observations(numbers))


def claims_of(
    members: np.ndarray,
    neurons: np.ndarray,
    inputs: Surroundings,
    background: np.ndarray,
    leaders: np.ndarray | None = None,
    n_jobs: int | None = 1,
) -> Claims:
    """Return a description of each concept, and the rule that it states.

    ``inputs`` has the text and labels around some observations. ``members``,
    (n_concepts, 2, n_members), are indices into it: strong inputs from two halves of the documents,
    at most 64 from each, with -1 for none. ``background`` are the indices of those that stand for
    the corpus. ``neurons`` has each concept's neuron. Where two concepts of a neuron would be
    described alike, the later one gets the next kind of description: a topic, tokens, their
    neighbours, or a blank.

    ``leaders``, (n_concepts,) or (n_concepts, n_leaders), are the inputs that a reader sees first,
    strongest first, with -1 for none. A concept's strongest inputs may differ from its others, so a
    description must fit most of its leaders too. A list of tokens opens with the first one's.
    ``n_jobs`` is the number of threads.

    The result has the lists ``descriptions`` and ``rules``. A rule is a tuple of clauses, and is
    empty for a blank and for a description that only gives examples.
    """
    if not len(members):
        return Claims([], [])
    if leaders is None:
        leaders = np.full(len(members), -1)
    leaders = leaders.reshape(len(members), -1)
    sheet = _Sheet(members, neurons, inputs.owners)
    rows = _rows_in_use([members, leaders, background], len(inputs.owners))
    features = Features.of(traits_of(inputs.take(rows)), rows, background)
    max_usual = MAX_USUAL_TOKENS if inputs.are_tokens() else MAX_USUAL_OTHERS

    concepts = np.arange(len(members))
    find_rules = partial(rules_of, features=features, max_usual=max_usual)
    named = sheet.tried(concepts, find_rules, n_jobs)
    misfits = _misfits(named, leaders, features.n_holding)
    named[misfits] = NOTHING
    rules = _decoded(named, lambda row: _rule(row, features))
    sheet.offer_rules(concepts, rules)

    # If an earlier concept took such a rule, the two differ only in where their tokens stand.
    has_token_rule = np.array([bool(rule) and rule[0].trait == "token" for rule in rules])
    concepts = np.flatnonzero(sheet.is_blank & ~has_token_rule)
    if inputs.are_tokens():
        # A topic would only repeat the tokens of the rule that failed, and claim less of them.
        concepts = np.setdiff1d(concepts, misfits)
    if inputs.texts and len(concepts):
        topics = Topics.of(inputs, background, max_usual)
        named = sheet.tried(concepts, topics.words_of, n_jobs)
        named[_misfits(named, leaders[concepts], topics.n_holding)] = -1
        rules = _decoded(named, lambda row: _topic_rule(row, topics))
        sheet.offer_rules(concepts, rules)

    if inputs.are_tokens():
        _offer_examples(sheet, features, leaders, needs_neighbours=has_token_rule)
    return Claims(sheet.descriptions.tolist(), sheet.rules)


class _Sheet:
    """The descriptions that are settled so far.

    Each round offers another kind of description, so only those of one round can be alike.
    """

    def __init__(self, members: np.ndarray, neurons: np.ndarray, owners: np.ndarray) -> None:
        """Start with a blank for each concept. ``owners`` has each observation's passage.

        ``members``, (n_concepts, 2, n_members), are indices of observations from two halves of the
        documents, with -1 for none. ``neurons`` has the number of each concept's neuron.
        """
        self.members = members
        self.neurons = neurons
        self.owners = owners
        self.descriptions = np.full(len(members), "", object)
        self.rules: list[Rule] = [()] * len(members)
        self.is_blank = np.ones(len(members), bool)

    def blocks(self, concepts: np.ndarray) -> Iterator[np.ndarray]:
        """Yield the members of some ``concepts``, for a few of them at a time.

        ``concepts`` are indices. A block, (n_block, 2, n_members), has indices of observations from
        two halves of the documents, with -1 for none.
        """
        for start in range(0, len(concepts), CONCEPTS_AT_ONCE):
            yield self.members[concepts[start : start + CONCEPTS_AT_ONCE]]

    def tried(
        self, concepts: np.ndarray, find: Callable[[Trial], np.ndarray], n_jobs: int | None
    ) -> np.ndarray:
        """Return a row for each of some ``concepts``, which are indices, from ``n_jobs`` threads.

        ``find`` gives the rows for the trial of a few concepts, which has their members in a
        proposing and a testing half, and on how many of each a claim must hold.
        """
        trials = (Trial.of(members, self.owners) for members in self.blocks(concepts))
        return np.concatenate(threads(n_jobs)(delayed(find)(trial) for trial in trials))

    def offer(self, concepts: np.ndarray, descriptions: list[str]) -> np.ndarray:
        """Settle the ``descriptions`` that are new to their neurons, and return a mask of those.

        ``concepts`` are indices, with a description and an entry of the mask for each. An empty
        description is never taken, and of a neuron's equal ones in this call only the first is.
        """
        offered = np.array(descriptions, object)
        pairs = pd.DataFrame({"neuron": self.neurons[concepts], "text": pd.factorize(offered)[0]})
        is_taken = (offered != "") & ~pairs.duplicated().to_numpy()
        self.descriptions[concepts[is_taken]] = offered[is_taken]
        self.is_blank[concepts[is_taken]] = False
        return is_taken

    def offer_rules(self, concepts: np.ndarray, rules: list[Rule]) -> None:
        """Settle the ``rules`` of some ``concepts`` that are new to their neurons.

        ``concepts`` are indices, with a rule for each. A concept whose rule is taken gets it in
        words as its description. An empty rule is never taken.
        """
        words = {rule: in_words(rule) for rule in set(rules)}
        is_taken = self.offer(concepts, [words[rule] for rule in rules])
        for concept, place in zip(concepts[is_taken].tolist(), np.flatnonzero(is_taken).tolist()):
            self.rules[concept] = rules[place]


def _rows_in_use(arrays: list[np.ndarray], n_observations: int) -> np.ndarray:
    """Return the ascending observations that are in any of the ``arrays``.

    They and the result hold indices below ``n_observations``. In an array, -1 is none.
    """
    is_used = np.zeros(n_observations + 1, bool)  # -1, for none, lands on the extra entry
    for observations in arrays:
        is_used[observations] = True
    return np.flatnonzero(is_used[:-1])


def _misfits(
    named: np.ndarray,
    leaders: np.ndarray,
    n_holding: Callable[[np.ndarray, np.ndarray], np.ndarray],
) -> np.ndarray:
    """Return the indices of the concepts that have ``leaders``, and whose rule fails most of them.

    ``named`` encodes a rule for each concept, and ``leaders`` has a row of observations for each,
    with -1 for none. From rows of those two, ``n_holding`` counts the leaders that meet each rule.
    """
    led = np.flatnonzero(leaders[:, 0] >= 0)
    n_leaders = np.count_nonzero(leaders[led] >= 0, axis=1)
    return led[2 * n_holding(named[led], leaders[led]) <= n_leaders]


def _decoded(named: np.ndarray, decode: Callable[[list], Rule]) -> list[Rule]:
    """Return the rule of each row of ``named``. Many are equal, and are decoded only once.

    ``named`` has the integers that encode a rule for each concept. ``decode`` turns one row, given
    as a list, into its rule.
    """
    known: dict[bytes, Rule] = {}
    rules = []
    for row in named:
        key = row.tobytes()
        if key not in known:
            known[key] = decode(row.tolist())
        rules.append(known[key])
    return rules


def _rule(named: list[list[int]], features: Features) -> Rule:
    """Return the rule that names these features, of which it has an ascending list to a clause.

    The numbers are those of ``features``, padded with ``NOTHING``. The rule is a tuple of clauses,
    each with a trait's name and the spellings of its values, and is empty if none is named.
    """
    clauses = []
    for of_clause in named:
        values = [features.spellings[feature] for feature in of_clause if feature != NOTHING]
        if values:
            trait = features.traits[features.trait_of[of_clause[-1]]]
            clauses.append(Clause(trait.name, tuple(values), trait.column))
    return tuple(clauses)


def _topic_rule(named: list[int], topics: Topics) -> Rule:
    """Return the rule that a passage has one of the ``named`` words, among which -1 is none.

    The words are indices into ``topics.vocabulary``. Without any, the rule is an empty tuple.
    """
    words = [topics.vocabulary[word] for word in named if word >= 0]
    return (Clause("passage_word", tuple(words)),) if words else ()


def _offer_examples(
    sheet: _Sheet, features: Features, leaders: np.ndarray, needs_neighbours: np.ndarray
) -> None:
    """Describe the blank concepts by their tokens, and by neighbours where those are not enough.

    The descriptions, such as "tokens such as 'a', 'b'", are written to ``sheet``. ``features`` has
    each observation's token and neighbours. The mask ``needs_neighbours``, (n_concepts,), marks the
    concepts for which tokens alone will not do. ``leaders`` has, for each concept, the observations
    whose tokens are listed first, with -1 for none.
    """
    concepts = np.flatnonzero(sheet.is_blank)
    tokens = _listed(sheet, concepts, features, "token", N_TOKENS_LISTED, leaders)
    has_tokens = tokens != ""
    concepts = concepts[has_tokens]
    descriptions = "tokens such as " + tokens[has_tokens]
    is_enough = ~needs_neighbours[concepts]
    sheet.offer(concepts[is_enough], descriptions[is_enough].tolist())

    for trait, lead in (("before", ", after text such as "), ("after", ", before text such as ")):
        is_left = sheet.is_blank[concepts]
        concepts, descriptions = concepts[is_left], descriptions[is_left]
        neighbours = _listed(sheet, concepts, features, trait, N_NEIGHBOURS_LISTED)
        has_any = neighbours != ""
        descriptions[has_any] += lead + neighbours[has_any]
        sheet.offer(concepts[has_any], descriptions[has_any].tolist())


def _listed(
    sheet: _Sheet,
    concepts: np.ndarray,
    features: Features,
    trait: str,
    n_listed: int,
    leaders: np.ndarray | None = None,
) -> np.ndarray:
    """Return a string for each of some ``concepts``, with its commonest values of a ``trait``.

    ``concepts`` are indices into ``sheet``, which has their members, and ``trait`` is the name of
    one in ``features``. A string has at most ``n_listed`` values in quotes, with commas between
    them, and is empty if there are none. ``leaders`` has, for each concept of the sheet, a
    row of observations, with -1 for none. The values of most of those come first.
    """
    number = [each.name for each in features.traits].index(trait)
    quoted = [repr(spelling) for spelling in features.spellings]
    firsts = {}
    if leaders is not None:
        led = np.flatnonzero(leaders[concepts, 0] >= 0)
        leading = leaders[concepts[led]]
        sizes = np.count_nonzero(leading >= 0, axis=1).tolist()
        leading_values = features.codes[number, leading].tolist()
        for position, of_leaders, size in zip(led.tolist(), leading_values, sizes):
            firsts[position] = _majority(of_leaders[:size])
    lists: list[str] = []
    for members in sheet.blocks(concepts):
        commonest = features.commonest(members.reshape(len(members), -1), number, n_listed)
        for row in commonest.tolist():
            distinct = dict.fromkeys([*firsts.get(len(lists), ()), *row])
            values = [quoted[feature] for feature in distinct if feature != NOTHING]
            lists.append(", ".join(values[:n_listed]))
    return np.array(lists, object)


def _majority(values: list[int]) -> list[int]:
    """Return the first of some ``values``, and as few others as it takes to cover most of them."""
    chosen = [values[0]]
    others = [value for value in values if value != values[0]]
    while 2 * len(others) >= len(values):
        commonest = max(others, key=others.count)
        chosen.append(commonest)
        others = [value for value in others if value != commonest]
    return chosen
