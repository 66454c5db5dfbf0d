"""What most of a concept's inputs share in one trait, and few other inputs do.

``members`` has a row for each concept, with its observations and -1 for none. ``background`` lists
the observations that stand for the corpus.
"""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils import gen_batches

from .._records._passages import Surroundings
from ._traits import passage_words

# A clause names at most this many values,
N_NAMED = 3
# holds for this share of the concept's inputs,
MOST = 0.6
# and holds this many times as often there as in the corpus.
MIN_LIFT = 2.5
# A description lists this many tokens after "such as".
N_EXAMPLES = 4
# A passage has many words, of which some stand out by luck. So a topic's word needs more lift,
MIN_TOPIC_LIFT = MIN_LIFT**2
# must be in this share of the concept's passages,
MIN_WORD_SHARE = MOST / 2
# and the shares of the words that are named must add up to this.
MIN_TOPIC_SHARES = 2 * MOST
# The matrix of concepts by words is held for this many concepts at a time.
CONCEPTS_AT_ONCE = 2000


class Clause(NamedTuple):
    """One trait of one concept."""

    values: list[str]  # the commonest first, also where they say too little
    share: float  # of the concept's inputs that have one of the first ``n_named``
    n_named: int
    information: float  # in nats for each input; 0 if the clause does not hold

    @property
    def holds(self) -> bool:
        """Whether the named values set the concept apart."""
        return self.information > 0

    @property
    def named(self) -> list[str]:
        """The values that the clause claims."""
        return self.values[: self.n_named]


def quoted(values: list[str]) -> str:
    """Return ``values`` in quotes, with commas between them."""
    return ", ".join(map(repr, values))


def clauses_of(values: pd.Series, members: np.ndarray, background: np.ndarray) -> list[Clause]:
    """Return each concept's clause about one trait, of which ``values`` has each observation's."""
    codes, spellings = _without_case(values)
    n_in_background = np.bincount(codes[background] + 1, minlength=len(spellings) + 1)[1:]
    usual = (n_in_background + 1) / len(background)

    # One entry for each concept and each value that it has.
    concepts, places = np.nonzero((members >= 0) & (codes[members] >= 0))
    keys = concepts * len(spellings) + codes[members[concepts, places]]
    distinct_keys, counts = np.unique(keys, return_counts=True)
    owners, found = np.divmod(distinct_keys, max(len(spellings), 1))
    shares = counts / np.count_nonzero(members >= 0, axis=1)[owners]
    elsewhere = np.where(counts > 1, usual[found], 1)  # once may be chance

    # Among values that are about equally common in the concept, the rarer elsewhere leads.
    order = np.lexsort((-shares * np.log(1 + 1 / usual[found]), owners))
    ordered_values = spellings[found[order]].tolist()
    ordered_shares = shares[order].tolist()
    ordered_elsewhere = elsewhere[order].tolist()

    clauses = []
    starts = owners.searchsorted(np.arange(len(members) + 1)).tolist()
    for start, stop in pairwise(starts):
        leading = slice(start, min(stop, start + N_EXAMPLES))
        clause = _clause(
            ordered_values[leading], ordered_shares[leading], ordered_elsewhere[leading]
        )
        clauses.append(clause)
    return clauses


def _without_case(values: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """Return a code for each string, which its other letter cases share, and each code's spelling.

    An empty or missing string has the code -1. Of two cases, the lower is the spelling.
    """
    exact_codes, distinct = pd.factorize(values.where(values != ""), sort=True)
    folded_codes, _ = pd.factorize(distinct.map(str.casefold), sort=True)
    # Lower case sorts last.
    last_of_each = pd.Series(np.arange(len(folded_codes))).groupby(folded_codes).max()
    return np.append(folded_codes, -1)[exact_codes], distinct.to_numpy()[last_of_each]


def _clause(values: list[str], shares: list[float], elsewhere: list[float]) -> Clause:
    """Return the clause that names ``values`` until they cover most of the concept.

    ``shares`` are theirs in the concept, and ``elsewhere`` in the corpus.
    """
    n_named = 1
    while n_named < N_NAMED and sum(shares[:n_named]) < MOST:
        n_named += 1
    share = sum(shares[:n_named])
    usual = sum(elsewhere[:n_named])
    information = 0.0
    if share >= MOST and share >= MIN_LIFT * usual:
        information = share * math.log(share / usual)
    return Clause(values, share, n_named, information)


def topics_of(members: np.ndarray, inputs: Surroundings, background: np.ndarray) -> list[str]:
    """Return, for each concept, the words that many of its passages have and few others, or ""."""
    has_word, words = passage_words(inputs.texts)
    background_passages = np.unique(inputs.owners[background])
    usual = has_word[background_passages].mean(axis=0) + 1 / len(background)
    may_tell = np.flatnonzero((usual < 1 / MIN_TOPIC_LIFT) & (has_word.sum(axis=0) >= N_NAMED))
    has_word, words, usual = has_word[:, may_tell], words[may_tell], usual[may_tell]

    topics = []
    for rows in gen_batches(len(members), CONCEPTS_AT_ONCE):
        shares = _passage_weights(members[rows], inputs) @ has_word
        least = np.maximum(MIN_WORD_SHARE, MIN_TOPIC_LIFT * usual[shares.indices])
        shares.data[shares.data < least] = 0
        shares.eliminate_zeros()
        for start, stop in pairwise(shares.indptr):
            found = shares.indices[start:stop]
            topics.append(_topic(found, shares.data[start:stop], usual, words))
    return topics


def _passage_weights(members: np.ndarray, inputs: Surroundings) -> sparse.csr_array:
    """Return the share of each concept's inputs in each passage: (n_concepts, n_passages)."""
    is_member = members >= 0
    concepts = np.nonzero(is_member)[0]
    passages = inputs.owners[members[is_member]]
    weights = 1 / is_member.sum(axis=1)[concepts]
    return sparse.csr_array((weights, (concepts, passages)), (len(members), len(inputs.texts)))


def _topic(found: np.ndarray, shares: np.ndarray, usual: np.ndarray, words: np.ndarray) -> str:
    """Return a phrase with the most telling words at ``found``, or "" if they say too little.

    ``shares`` are those of the concept's passages that have each. ``usual`` is of all ``words``.
    """
    information = shares * np.log(shares / usual[found])
    best = np.lexsort((found, -information))[:N_NAMED]
    if shares[best].sum() < MIN_TOPIC_SHARES:
        return ""
    return f"in passages with {quoted(words[found[best]].tolist())}"
