"""Step 6: put each concept into words, by what most of its inputs share and few others do."""

import math
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils import gen_batches

from ._observed import Surroundings
from ._traits import passage_words, token_traits

N_BACKGROUND = 10_000  # observations that stand for the corpus
# A clause names at most this many values. It must hold for this share of the concept's inputs,
# and this many times as often as in the corpus.
N_NAMED, MOST, MIN_LIFT = 3, 0.6, 2.5
N_EXAMPLES = 4


class Clause(NamedTuple):
    values: list[str]  # the commonest first, also where they say too little
    share: float  # of the concept's inputs that have one of the first ``n_named``
    n_named: int
    information: float  # in nats for each input; 0 if the clause does not hold

    def listed(self, limit: int | None = None) -> str:
        return ", ".join(map(repr, self.values[: limit or self.n_named]))


def background_of(n_observations: int) -> np.ndarray:
    return np.unique(np.linspace(0, n_observations - 1, N_BACKGROUND).astype(np.int64))


def descriptions_of(members: np.ndarray, inputs: Surroundings, background: np.ndarray) -> list[str]:
    """``members`` has a row for each concept, with -1 for none. Both point into ``inputs``."""
    n_concepts = len(members)
    settings = [[("", 0.0)] * n_concepts]
    for name, values in inputs.labels.items():
        clauses = _clauses(
            pd.Series(values, dtype=object).map(str, "ignore").astype(object), members, background
        )
        settings.append(
            [(f"in {name} {' or '.join(c.values[: c.n_named])}", c.information) for c in clauses]
        )
    places = [max(own, key=lambda setting: setting[1])[0] for own in zip(*settings)]
    if not (inputs.texts and n_concepts):
        return places
    topics = _topics(members, inputs, background)
    if not inputs.spans.any():
        return [place or topic for place, topic in zip(places, topics)]
    rows = zip(inputs.owners.tolist(), inputs.spans.tolist())
    traits = zip(*(token_traits(inputs.texts[owner], *span) for owner, span in rows))
    by_trait = [_clauses(pd.Series(own, dtype=object), members, background) for own in traits]
    return list(map(_phrase, places, topics, zip(*by_trait)))


def _phrase(setting: str, topic: str, clauses: tuple[Clause, ...]) -> str:
    """What the token is, and then where it stands."""
    (token, before, after, form, broad_form), place = clauses, setting or topic
    is_one_token = token.information and token.n_named == 1
    side, beside = max(("after", before), ("before", after), key=lambda own: own[1].information)
    is_told = beside.information and (beside.n_named == 1 or not is_one_token)
    neighbour = f"{side} {beside.listed()}" if is_told else ""
    kind = max(form, broad_form, key=lambda clause: clause.information)
    kinds = " or ".join(kind.values[: kind.n_named]) if kind.information else ""
    are_words = form.values[:1] in (["words"], ["capitalised words"]) and form.share >= MOST
    are_words = are_words and len("".join(token.values)) >= 4 * len(token.values)
    if is_one_token or (token.information and (are_words or not place)):
        subject = token.listed(N_EXAMPLES if token.n_named > 1 else 1)
        place = setting  # its passages share its own word, which is no topic
    elif neighbour or (place and not are_words):
        subject = kinds or "any token" * (not neighbour)
    else:
        noun = kinds or ("words" if are_words else "tokens")
        subject = f"{noun} such as {token.listed(N_EXAMPLES)}"
    where = neighbour or place
    return f"{subject}, {where}" if subject and where else subject or where


def _clauses(values: pd.Series, members: np.ndarray, background: np.ndarray) -> Iterator[Clause]:
    """For each concept, its commonest values of one trait. Of two cases, the lower is shown."""
    exact, distinct = pd.factorize(values.where(values != ""), sort=True)
    folded, _ = pd.factorize(distinct.map(str.casefold), sort=True)
    codes = np.append(folded, -1)[exact]
    spellings = distinct.to_numpy()[pd.Series(np.arange(len(folded))).groupby(folded).max()]
    seen = np.bincount(codes[background] + 1, minlength=len(spellings) + 1)[1:]
    usual = (seen + 1) / len(background)
    concepts, places = np.nonzero((members >= 0) & (codes[members] >= 0))
    pairs, counts = np.unique(
        concepts * len(usual) + codes[members[concepts, places]], return_counts=True
    )
    owners, found = np.divmod(pairs, max(len(usual), 1))
    shares = counts / np.count_nonzero(members >= 0, axis=1)[owners]
    # Among values that are about equally common in the concept, the rarer elsewhere leads.
    order = np.lexsort((-shares * np.log(1 + 1 / usual[found]), owners))
    starts = owners.searchsorted(np.arange(len(members) + 1)).tolist()
    names, own_shares = spellings[found[order]].tolist(), shares[order].tolist()
    elsewhere = np.where(counts > 1, usual[found], 1)[order].tolist()  # once may be chance
    for start, stop in pairwise(starts):
        stop = min(stop, start + N_EXAMPLES)
        yield _clause(names[start:stop], own_shares[start:stop], elsewhere[start:stop])


def _clause(values: list[str], shares: list[float], elsewhere: list[float]) -> Clause:
    """Values are named until they cover most of the concept."""
    n_named = next((n for n in range(1, N_NAMED) if sum(shares[:n]) >= MOST), N_NAMED)
    share, usual = sum(shares[:n_named]), sum(elsewhere[:n_named])
    holds = share >= MOST and share >= MIN_LIFT * usual
    return Clause(values, share, n_named, share * math.log(share / usual) if holds else 0.0)


def _topics(members: np.ndarray, inputs: Surroundings, background: np.ndarray) -> list[str]:
    """By the words that many of a concept's passages have, and few others."""
    has_word, words = passage_words(inputs.texts)
    usual = has_word[np.unique(inputs.owners[background])].mean(axis=0) + 1 / len(background)
    telling = np.flatnonzero((usual < 1 / MIN_LIFT**2) & (has_word.sum(axis=0) >= N_NAMED))
    has_word, topics = has_word[:, telling], []
    for rows in gen_batches(len(members), 2000):
        is_member = members[rows] >= 0
        concepts = np.nonzero(is_member)[0]
        weights = 1 / is_member.sum(axis=1)[concepts]
        at = concepts, inputs.owners[members[rows][is_member]]
        shares = sparse.csr_array((weights, at), (len(is_member), len(inputs.texts))) @ has_word
        least = np.maximum(MOST / 2, MIN_LIFT**2 * usual[telling][shares.indices])
        shares.data[shares.data < least] = 0
        shares.eliminate_zeros()
        for start, stop in pairwise(shares.indptr):
            own, found = shares.data[start:stop], telling[shares.indices[start:stop]]
            best = np.lexsort((found, -own * np.log(own / usual[found])))[:N_NAMED]
            is_topic = bool(own[best].sum() >= 2 * MOST)
            topics.append(f"in passages with {', '.join(map(repr, words[found[best]]))}" * is_topic)
    return topics
