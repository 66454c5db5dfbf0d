"""Find each concept's rule: a few clauses, each of which names some values of one trait."""

from typing import NamedTuple

import numpy as np

from ..._utils import kernel
from ._features import NOTHING, Features, pop_largest
from ._trial import ENOUGH, PROPOSING, Trial

MAX_CLAUSES = 3
# No trait's clause names more values.
MAX_NAMED = 4
# A clause holds for at most this share of the corpus's inputs that meet the clauses before it.
MAX_KEPT = 0.35
# This many inputs that meet it are added to those, so that a handful proves nothing.
N_DOUBTS = 2
# A list of values has only those that the concept has this many times as often as the corpus.
MIN_LIFT = 2.5


class _Proposal(NamedTuple):
    """The clauses about one trait that are proposed for some of a trial's concepts."""

    concepts: np.ndarray  # (n_proposed,)
    named: np.ndarray  # (n_proposed, MAX_NAMED): features
    holds: np.ndarray  # (n_proposed, 2, n_members): for which members


class _Rules(NamedTuple):
    """The clauses that each concept of a trial has so far."""

    named: np.ndarray  # (n_concepts, MAX_CLAUSES, MAX_NAMED): features
    holds: np.ndarray  # (n_concepts, 2, n_members): for which members all of them hold
    n_usual: np.ndarray  # (n_concepts,): for how many inputs of the background
    names_token: np.ndarray  # (n_concepts,): whether one of them is about the token


def rules_of(trial: Trial, features: Features, max_usual: float) -> np.ndarray:
    """Return the features that each rule names, of shape (n_concepts, MAX_CLAUSES, MAX_NAMED).

    ``trial`` has each concept's members, in a half that proposes and a half that tests. A feature
    is one value of one trait, as ``features`` numbers them, and ``NOTHING`` fills the rest. An
    input meets a rule if it has one feature of each clause that names any.

    A concept has only ``NOTHING`` if no rule passed, or if its rule holds for more than the share
    ``max_usual`` of the corpus. Equal rules have equal rows.
    """
    n_concepts = len(trial.members)
    proposals = [_proposal(trial, features, trait) for trait in range(len(features.traits))]
    rules = _Rules(
        named=np.full((n_concepts, MAX_CLAUSES, MAX_NAMED), NOTHING, np.int32),
        holds=trial.members >= 0,
        n_usual=np.full(n_concepts, features.n_background),
        names_token=np.zeros(n_concepts, bool),
    )
    is_growing = trial.is_possible()
    for slot in range(MAX_CLAUSES):
        rules, is_growing = _with_clause(rules, slot, is_growing, proposals, trial, features)

    named = np.sort(rules.named, axis=2)
    named[rules.n_usual > max_usual * features.n_background] = NOTHING
    by_trait = np.argsort(named[:, :, -1], axis=1)
    return np.take_along_axis(named, by_trait[:, :, None], axis=1)


def _proposal(trial: Trial, features: Features, trait: int) -> _Proposal:
    """Return the clauses about one ``trait`` that hold for enough members, each taken alone.

    ``trait`` is an index into ``features.traits``, and ``trial`` has the concepts' members. The
    result has the indices of the ``concepts`` that got a clause, the features that each one
    ``named``, (n_proposed, MAX_NAMED), and a mask of the members for which it ``holds``,
    (n_proposed, 2, n_members).
    """
    codes = features.codes[trait]
    named = np.full((len(trial.members), MAX_NAMED), NOTHING, np.int32)
    holds = np.zeros(trial.members.shape, bool)
    counts = np.zeros(len(features.usual))
    max_named = features.traits[trait].max_named
    _propose(trial.members, trial.sizes, codes, features.usual, max_named, counts, named)
    _mark_holding(trial.members, codes, named, holds)
    concepts = np.flatnonzero((holds.sum(axis=2) >= trial.needed).all(axis=1))
    return _Proposal(concepts, named[concepts], holds[concepts])


def _with_clause(
    rules: _Rules,
    slot: int,
    is_growing: np.ndarray,
    proposals: list[_Proposal],
    trial: Trial,
    features: Features,
) -> tuple[_Rules, np.ndarray]:
    """Return the ``rules`` with their best further clauses at ``slot``, and a mask of who got one.

    ``rules`` has each concept's clauses so far, and stays as it is. ``slot`` is the index of the
    clause to add, and ``proposals`` has the candidates for each trait of ``features``. Only
    concepts in the mask ``is_growing`` are tried, and the longer rule must hold for as many members
    as ``trial`` needs. Both masks have the shape (n_concepts,).
    """
    longer = _Rules._make(array.copy() for array in rules)
    best_merit = np.zeros(len(is_growing))
    for trait, proposal in zip(features.traits, proposals):
        is_tried = is_growing[proposal.concepts]
        if trait.name in ("form", "ending"):
            # Beside a list of tokens, these would only strike some of them out again.
            is_tried &= ~rules.names_token[proposal.concepts]
        concepts = proposal.concepts[is_tried]
        named = rules.named[concepts]
        named[:, slot] = proposal.named[is_tried]
        holds = rules.holds[concepts] & proposal.holds[is_tried]

        # The whole rule is tested, since two clauses may each hold for a different majority.
        n_hits = holds.sum(axis=2)
        n_usual = features.n_meeting(named[:, : slot + 1])
        kept = (n_usual + N_DOUBTS) / (rules.n_usual[concepts] + N_DOUBTS)
        passes = (n_hits >= trial.needed[concepts]).all(axis=1) & (kept <= MAX_KEPT)

        # What the clause tells of the proposing half, in nats. But a reader wants the token first.
        merit = -n_hits[:, PROPOSING] * np.log(kept)
        if trait.name == "token":
            merit[:] = np.inf
        is_best = passes & (merit > best_merit[concepts])
        chosen = concepts[is_best]
        best_merit[chosen] = merit[is_best]
        longer.named[chosen] = named[is_best]
        longer.holds[chosen] = holds[is_best]
        longer.n_usual[chosen] = n_usual[is_best]
        longer.names_token[chosen] |= trait.name == "token"
    return longer, best_merit > 0


@kernel
def _propose(
    members: np.ndarray,
    sizes: np.ndarray,
    codes: np.ndarray,
    usual: np.ndarray,
    max_named: int,
    counts: np.ndarray,
    named: np.ndarray,
) -> None:
    """Write into ``named`` the commonest features of each concept's proposing half.

    ``members``, (n_concepts, 2, n_members), are indices of observations, with -1 for none, and
    ``sizes``, (n_concepts, 2), counts them. ``codes`` has each observation's feature of one trait,
    and ``usual`` each feature's share of the corpus. ``named``, (n_concepts, MAX_NAMED), arrives as
    ``NOTHING``, and gets at most ``max_named`` in a row. ``counts`` has a 0 for each feature, and
    is left so.
    """
    for concept in range(len(members)):
        half, size = members[concept, PROPOSING], sizes[concept, PROPOSING]
        for member in half:
            counts[codes[member]] += 1
        counts[NOTHING] = 0

        n_named, n_covered = 0, 0.0
        while n_named < max_named and n_covered < ENOUGH * size:
            feature, count = pop_largest(counts, half, codes)
            if count < 2:  # once may be chance
                break
            # A trait with one value to name is judged later, among the inputs of the other clauses.
            if max_named == 1 or count >= MIN_LIFT * usual[feature] * size:
                named[concept, n_named] = feature
                n_named += 1
                n_covered += count
        for member in half:
            counts[codes[member]] = 0


@kernel
def _mark_holding(
    members: np.ndarray, codes: np.ndarray, named: np.ndarray, holds: np.ndarray
) -> None:
    """Set ``holds`` for the ``members`` that have one of their concept's ``named`` features.

    ``members``, (n_concepts, 2, n_members), are indices of observations, with -1 for none, and
    ``holds`` is a mask of that shape. ``codes`` has each observation's feature of one trait.
    ``named`` has a row of features for each concept, padded with ``NOTHING``.
    """
    for concept in range(len(members)):
        for feature in named[concept]:
            if feature == NOTHING:
                break
            for half in range(2):
                for place in range(members.shape[2]):
                    holds[concept, half, place] |= codes[members[concept, half, place]] == feature
