"""From words, a kept column or one concept to the concepts that match. search.js does the same."""

import re
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from .._utils import nearest_names
from ..concepts import unit_rows
from ._catalogue import Catalogue
from ._evidence import Evidence
from ._stored._excerpts import StoredExcerpts

MAX_TERMS = 10
LEAST_LIKENESS = 0.2
# A layer that knows few of a concept's examples counts as if it knew this many unlike ones too.
DOUBT = 2
_TERM = re.compile(r'["“]([^"”]*[^"”\s][^"”]*)["”]|[^\s,;]+')


class Found(NamedTuple):
    """Positions in the catalogue, best first."""

    concepts: np.ndarray
    matches: np.ndarray
    places: np.ndarray  # for each, an example that matches; -1 if the match is by likeness
    counts: np.ndarray  # of the examples that match; likewise


def by_examples(catalogue: Catalogue, is_hit: np.ndarray) -> Found:
    """``is_hit`` has an entry for each place. Of equal shares, that of more examples leads."""
    hits = np.flatnonzero(is_hit[catalogue.places])
    concepts, first, counts = np.unique(
        catalogue.owners[hits], return_index=True, return_counts=True
    )
    matches = counts / catalogue.sizes[concepts].clip(min=catalogue.least_size)
    order = np.lexsort((-counts, -matches))
    places = catalogue.places[hits[first[order]]]
    return Found(concepts[order], matches[order], places, counts[order])


def on_words(excerpts: StoredExcerpts, query: str) -> np.ndarray:
    """Whether each place is on one of the words or, without tokens, has one."""
    terms = [(found[1] or found[0]).strip() for found in _TERM.finditer(query)] or [query.strip()]
    if not terms[0] or len(terms) > MAX_TERMS:
        raise ValueError(f"Give from 1 to {MAX_TERMS} words to find; got {query!r}.")
    is_hit = np.zeros(len(excerpts.places), bool)
    for term in terms:
        spelled = re.sub("['’]", "['’]", r"\s+".join(map(re.escape, term.split())))
        pattern = re.compile(spelled, re.IGNORECASE)
        if excerpts.kind == "text":
            is_hit |= _on_term(excerpts, pattern)
            continue
        for values in excerpts.labels(excerpts.places.index.to_numpy()).values():
            codes, distinct = pd.factorize(values, use_na_sentinel=False)
            has_term = [any(map(_is_whole, pattern.finditer(str(own)))) for own in distinct]
            is_hit |= np.array(has_term)[codes]
    return is_hit


def _on_term(excerpts: StoredExcerpts, pattern: re.Pattern[str]) -> np.ndarray:
    """A token counts if it overlaps the term as a whole word, or if it is the term."""
    text, starts, stops = excerpts.joined
    found = [(*own.span(), _is_whole(own)) for own in pattern.finditer(text)]
    begins, ends, is_whole = np.array([*found, (len(text) + 1, len(text) + 1, True)]).T
    following = ends[is_whole > 0].searchsorted(starts, "right")
    overlaps = begins[is_whole > 0][following] < stops
    same = ends.searchsorted(stops)
    return overlaps | ((ends[same] == stops) & (begins[same] == starts))


def _is_whole(found: re.Match[str]) -> bool:
    """Scripts without letter case often have no spaces between their words either."""

    def joins(pair: str) -> bool:
        return len(pair) == 2 and all(c.isdecimal() or c.lower() != c.upper() for c in pair)

    text, (start, end) = found.string, found.span()
    return not (joins(text[max(start - 1, 0) : start + 1]) or joins(text[end - 1 : end + 1]))


def with_values(excerpts: StoredExcerpts, where: Mapping[str, object]) -> np.ndarray:
    """Whether each place has, in every column, the value or one of the values that is given."""
    labels = excerpts.labels(excerpts.places.index.to_numpy())
    is_hit = np.ones(len(excerpts.places), bool)
    for name, wanted in where.items():
        column = name if name in labels else f"corpus_{name}"
        if column not in labels:
            kept = [own.removeprefix("corpus_") for own in labels]
            raise ValueError(
                f"This profile kept no column {name!r}. It has: {nearest_names(name, kept)}. "
                "Profile with keep=, or --keep, for others."
            )
        codes, distinct = pd.factorize(labels[column], use_na_sentinel=False)
        spellings, chosen = np.array([str(own).casefold() for own in distinct]), []
        for value in wanted if pd.api.types.is_list_like(wanted) else [wanted]:  # type: ignore[attr-defined]
            same = [number for number, own in enumerate(distinct) if own == value]
            same = same or np.flatnonzero(spellings == str(value).casefold()).tolist()
            if not same:
                raise ValueError(
                    f"No example has the {name} {value!r}. The nearest values are: "
                    f"{nearest_names(value, distinct.tolist())}."
                )
            chosen += same
        is_hit &= np.isin(codes, chosen)
    return is_hit


def by_likeness(evidence: Evidence, catalogue: Catalogue, concept: int) -> Found:
    """The mean cosine of one concept's examples with the centre of each other concept.

    Every layer embeds inputs in its own way, and a profile does not store the embeddings. So in
    each layer an example stands for the centres of the concepts that it belongs to there.
    """
    stored, keys = evidence.stored_concepts(), catalogue.places
    if evidence.run.kind == "image":  # layers have grids of their own, so the image must do
        keys = evidence.excerpts.places["blob"].to_numpy()[keys]
    is_own = catalogue.owners == concept
    shared = np.flatnonzero(np.isin(keys, keys[is_own], kind="table") & ~is_own)
    matches = np.zeros(len(catalogue.table))
    for site in range(len(evidence.sites)):
        rows = evidence.rows_of(site)
        first, stop = stored.starts[[rows.start, rows.stop]]
        here = shared[(catalogue.owners[shared] >= first) & (catalogue.owners[shared] < stop)]
        if not len(here):
            continue
        centres = unit_rows(stored.centres(site).astype(np.float32))
        known, examples = np.unique(keys[here], return_inverse=True)
        sums = np.zeros((len(known), centres.shape[1]), np.float32)
        np.add.at(sums, examples, centres[catalogue.owners[here] - first])
        matches[first:stop] = centres @ unit_rows(sums).sum(axis=0) / (len(known) + DOUBT)
    matches[concept] = 0
    matches = matches.round(3)
    found = np.argsort(-matches, kind="stable")[: np.count_nonzero(matches >= LEAST_LIKENESS)]
    return Found(found, matches[found], *np.full((2, len(found)), -1))


def concept_named(evidence: Evidence, part: str) -> int:
    """Its position in the catalogue. A neuron with one concept may stand for it."""
    neuron, _, number = str(part).rpartition("/")
    if not number.isdecimal():
        neuron, number = part, ""
    row, starts = evidence.row(neuron), evidence.stored_concepts().starts
    known = [f"{neuron}/{own}" for own in range(starts[row + 1] - starts[row])]
    if part not in known and (number or len(known) != 1):
        raise ValueError(f"{part!r} is no concept. {neuron} has: {', '.join(known) or 'none'}.")
    return int(starts[row]) + int(number or 0)


def find(
    evidence: Evidence,
    catalogue: Catalogue,
    words: str | None,
    where: Mapping[str, object] | None,
    like: str | None,
) -> Found:
    if (like is None) == (words is None and not where):
        raise ValueError("Give words, where, or both; or else give like alone.")
    if like is not None:
        return by_likeness(evidence, catalogue, concept_named(evidence, like))
    if not (isinstance(words, str | None) and isinstance(where, Mapping | None)):
        raise ValueError('Give words as one string, and where as in {"source": "german"}.')
    is_hit = with_values(evidence.excerpts, where or {})
    if words is not None:
        is_hit &= on_words(evidence.excerpts, words)
    return by_examples(catalogue, is_hit)


def why_none(evidence: Evidence, words: str | None, where: Mapping[str, object] | None) -> str:
    excerpts = evidence.excerpts
    if words is None and not where:
        return "No other concept is like this one."
    for column in excerpts.groupings() if words is not None else []:
        if words and words.strip().casefold() in excerpts.spellings(column):
            name = column.removeprefix("corpus_")
            return (
                f"No concept is on {words!r}, but that is a value of the column {name!r}. Find it "
                f"with where={{{name!r}: {words!r}}}, or --where."
            )
    is_hit = with_values(excerpts, where or {}) & (words is None or on_words(excerpts, words))
    n_inputs = excerpts.places["source"][is_hit].nunique()
    return (
        f"No concept matches. Of the {evidence.run.n_inputs:,} documents that were sampled, "
        f"{n_inputs:,} have such an example, and a concept must recur in several. Profile more "
        "of such inputs."
    )
