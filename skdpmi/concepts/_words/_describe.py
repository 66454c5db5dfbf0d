"""Put each concept into words: what its token is, and then where that stands."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from .._records._passages import Surroundings
from ._clauses import MOST, N_EXAMPLES, Clause, clauses_of, quoted, topics_of
from ._traits import TokenTraits, token_traits

# This many observations stand for the corpus.
N_BACKGROUND = 10_000
# Tokens that are shorter on average, such as "of", say less than the place where they stand.
TELLING_LENGTH = 4


class _TokenClauses(NamedTuple):
    """One concept's clause about each field of ``TokenTraits``."""

    token: Clause
    before: Clause
    after: Clause
    form: Clause
    broad_form: Clause


def background_of(n_observations: int) -> np.ndarray:
    """Return the ascending observations that stand for a corpus, spread evenly over it."""
    return np.unique(np.linspace(0, n_observations - 1, N_BACKGROUND).astype(np.int64))


def descriptions_of(
    members: np.ndarray, neurons: np.ndarray, inputs: Surroundings, background: np.ndarray
) -> list[str]:
    """Return a description of each concept, which is empty where nothing can be said.

    ``members`` has a row for each concept, with -1 for none. It and ``background`` point into
    ``inputs``.
    """
    members = members.reshape(len(members), 2 * members.shape[2])
    settings = _settings(members, inputs, background)
    if not (inputs.texts and len(members)):
        return settings
    topics = topics_of(members, inputs, background)
    if not inputs.spans.any():  # pooled texts have no tokens
        return [setting or topic for setting, topic in zip(settings, topics)]
    by_concept = _token_clauses(members, inputs, background)
    return [_phrase(*parts) for parts in zip(by_concept, settings, topics)]


def _settings(members: np.ndarray, inputs: Surroundings, background: np.ndarray) -> list[str]:
    """Return, for each concept, its most telling kept column as in "in source wine", or ""."""
    settings = [""] * len(members)
    best_information = [0.0] * len(members)
    for name, values in inputs.labels.items():
        as_text = pd.Series(values, dtype=object).map(str, na_action="ignore").astype(object)
        for concept, clause in enumerate(clauses_of(as_text, members, background)):
            if clause.information > best_information[concept]:
                settings[concept] = f"in {name} {' or '.join(clause.named)}"
                best_information[concept] = clause.information
    return settings


def _token_clauses(
    members: np.ndarray, inputs: Surroundings, background: np.ndarray
) -> list[_TokenClauses]:
    """Return each concept's clauses about its tokens, their neighbours and their forms."""
    traits = []
    for owner, (start, stop) in zip(inputs.owners.tolist(), inputs.spans.tolist()):
        traits.append(token_traits(inputs.texts[owner], start, stop))
    table = pd.DataFrame(traits, columns=TokenTraits._fields, dtype=object)
    by_trait = [clauses_of(table[trait], members, background) for trait in _TokenClauses._fields]
    return [_TokenClauses._make(clauses) for clauses in zip(*by_trait)]


def _phrase(clauses: _TokenClauses, setting: str, topic: str) -> str:
    """Return one concept's description. Its ``setting`` and its ``topic`` may be empty."""
    token = clauses.token
    place = setting or topic
    is_one_token = token.holds and token.n_named == 1
    neighbour = _neighbour(clauses, is_one_token)
    form = _form(clauses)
    are_words = _are_telling_words(clauses)

    if is_one_token:
        subject = quoted(token.named)
        place = setting  # its passages share its own word, which is no topic
    elif token.holds and (are_words or not place):
        subject = quoted(token.values[:N_EXAMPLES])
        place = setting
    elif neighbour:
        subject = form
    elif place and not are_words:
        subject = form or "any token"
    else:
        noun = form or ("words" if are_words else "tokens")
        subject = f"{noun} such as {quoted(token.values[:N_EXAMPLES])}"
    return ", ".join(part for part in (subject, neighbour or place) if part)


def _neighbour(clauses: _TokenClauses, is_one_token: bool) -> str:
    """Return the more telling side of a concept's tokens, as in "after 'such'", or ""."""
    word, clause = "after", clauses.before
    if clauses.after.information > clause.information:
        word, clause = "before", clauses.after
    # Beside a single token, a list of its usual neighbours adds nothing.
    if not clause.holds or (is_one_token and clause.n_named > 1):
        return ""
    return f"{word} {quoted(clause.named)}"


def _form(clauses: _TokenClauses) -> str:
    """Return the more telling of a concept's two forms, as in "numbers", or "" if neither holds."""
    clause = max(clauses.form, clauses.broad_form, key=lambda clause: clause.information)
    return " or ".join(clause.named) if clause.holds else ""


def _are_telling_words(clauses: _TokenClauses) -> bool:
    """Return whether a concept's tokens are mostly whole words, and long enough to mean much."""
    form, tokens = clauses.form, clauses.token.values
    are_whole_words = form.values[:1] in (["words"], ["capitalised words"]) and form.share >= MOST
    return are_whole_words and len("".join(tokens)) >= TELLING_LENGTH * len(tokens)
