"""From words, a kept column or one concept to the concepts that match. search.js does the same."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ..concepts import unit_rows
from ._catalogue import Catalogue
from ._evidence import Evidence
from ._stored._excerpts import StoredExcerpts
from ._stored._matching import on_words, quoted, with_values

# A concept that is less like the given one than this is not listed.
LEAST_LIKENESS = 0.2
# A layer that knows few of a concept's examples counts as if it knew this many unlike ones too.
DOUBT = 2
# The peak is not typical of a concept, so one of its inputs tells less about the others than a draw
# does. At this weight a usual peak counts as much as six draws, which alone are too few.
PEAK_WEIGHT = 0.2
# Matches are rounded, here and in the page, so that both give the same order.
MATCH_DECIMALS = 6
LIKENESS_DECIMALS = 3


class Found(NamedTuple):
    """Holds the concepts that a search found, best first, in arrays of (n_found,)."""

    concepts: np.ndarray  # positions in the catalogue
    matches: np.ndarray  # how well each matches, up to 1
    places: np.ndarray  # an example that matches; -1 if the match is by likeness
    counts: np.ndarray  # of the examples that match; likewise


def find(
    evidence: Evidence,
    catalogue: Catalogue,
    words: str | None,
    where: Mapping[str, object] | None,
    like: str | Sequence[str] | None,
) -> Found:
    """Return the concepts that match a query, best first, as ``Profile.find`` documents it.

    ``words`` are sought in the examples, and ``where`` gives the wanted values by a kept column's
    name. In place of both, ``like`` names one concept, such as "3:669/0".

    The result has the ``concepts``' positions in ``catalogue.table`` and their ``matches``, up to
    1. ``places`` has the row in the excerpts of one matching example of each, and ``counts`` how
    many match. With ``like``, those two are -1.
    """
    if not (isinstance(words, str | None) and isinstance(where, Mapping | None)):
        raise ValueError('Give words as one string, and where as in {"source": "german"}.')
    asks_for_examples = words is not None or bool(where)
    if like is not None and not asks_for_examples:
        return by_likeness(evidence, catalogue, _concept_named(evidence, _only_part(like)))
    if like is None and asks_for_examples:
        is_hit = _hits(evidence.excerpts, words, where)
        return by_examples(catalogue, is_hit, evidence.run.n_observations)
    raise ValueError("Give words, where, or both; or else give like alone.")


def why_none(evidence: Evidence, words: str | None, where: Mapping[str, object] | None) -> str:
    """Return a sentence or two on why ``find`` gave no concept for a query.

    ``words`` and ``where`` are the text and the kept columns' values that were sought. Without
    either, the search was for concepts like a given one.
    """
    if words is None and not where:
        return "No other concept is like this one."
    excerpts = evidence.excerpts
    for column in excerpts.groupings():
        if words and words.strip().casefold() in excerpts.spellings(column):
            name = column.removeprefix("corpus_")
            return (
                f"No concept is on {quoted(words)}, but that is a value of the column {name!r}. "
                f"Find it with where={{{name!r}: {quoted(words)}}}, or --where."
            )
    n_inputs = excerpts.places["source"][_hits(excerpts, words, where)].nunique()
    return (
        f"No concept matches. Of the {evidence.run.n_inputs:,} documents that were sampled, "
        f"{n_inputs:,} have such an example, and a concept must recur in several. Profile more "
        "of such inputs."
    )


def _hits(
    excerpts: StoredExcerpts, words: str | None, where: Mapping[str, object] | None
) -> np.ndarray:
    """Return whether each place matches both the words and the values, if given: (n_places,).

    A place is an example's row in ``excerpts.places``. ``where`` gives a value, or a list of
    values, by the name of a kept column.
    """
    is_hit = with_values(excerpts, where or {})
    if words is not None:
        is_hit &= on_words(excerpts, words)
    return is_hit


def by_examples(catalogue: Catalogue, is_hit: np.ndarray, n_observations: int) -> Found:
    """Return the concepts with an example among the hits, best first.

    ``is_hit`` is a mask of (n_places,) over the stored examples, and ``n_observations`` is the size
    of the profile's whole sample. The result has the ``concepts``' positions in
    ``catalogue.table``, their ``matches``, the ``places`` of one hit of each, and the ``counts`` of
    their hits.

    The match is the F1 of a concept's purity, and of the share of all matching observations that it
    holds. Where its size is not known, it is the purity. Of equal matches, more examples lead.
    """
    memberships = np.flatnonzero(is_hit[catalogue.places])
    concepts, first_hits, positions, counts = np.unique(
        catalogue.owners[memberships], return_index=True, return_inverse=True, return_counts=True
    )
    sizes = catalogue.sizes[concepts]
    n_inputs = np.maximum(catalogue.n_inputs[concepts], sizes)
    n_drawn = catalogue.n_drawn[concepts]
    drawn_hits = np.bincount(positions, catalogue.is_drawn[memberships])
    n_peak = sizes - n_drawn
    peak_hits = counts - drawn_hits

    # The inputs of the peak are known, and the purity of the concept's others is estimated. A few
    # examples can match by luck, so one more is counted, which does not.
    others_purity = (drawn_hits + PEAK_WEIGHT * peak_hits) / (n_drawn + PEAK_WEIGHT * n_peak + 1)
    n_matching = _n_matching(catalogue, is_hit, n_observations)
    n_held = np.minimum(peak_hits + others_purity * (n_inputs - n_peak), n_matching)
    f1_scores = 2 * n_held / (n_inputs + n_matching)
    purities = counts / sizes.clip(min=catalogue.least_size)
    matches = np.where(np.isnan(n_inputs), purities, f1_scores)
    # Halves go up, as in JavaScript.
    matches = np.floor(matches * 10**MATCH_DECIMALS + 0.5) / 10**MATCH_DECIMALS

    places = catalogue.places[memberships[first_hits]]
    order = np.lexsort((-counts, -matches))
    return Found(
        concepts=concepts[order], matches=matches[order], places=places[order], counts=counts[order]
    )


def _n_matching(catalogue: Catalogue, is_hit: np.ndarray, n_observations: int) -> float:
    """Return about how many of a profile's ``n_observations`` match a query.

    ``is_hit`` is a mask of (n_places,) of the stored examples that do. The draws of all concepts
    together are close to a random sample. It can miss a rare word, so the result is at least the
    number of examples that are hits.
    """
    is_example = np.zeros(len(is_hit), bool)
    is_example[catalogue.places] = True
    sampled_hits = is_hit[catalogue.is_in_sample]
    share = np.count_nonzero(sampled_hits) / max(len(sampled_hits), 1)
    return max(float(share * n_observations), int(np.count_nonzero(is_hit & is_example)))


def by_likeness(
    evidence: Evidence, catalogue: Catalogue, concept: int, *, only_peak: bool = False
) -> Found:
    """Return the concepts that are like the one at a position in the catalogue.

    The match is the mean cosine of that concept's examples with the other's centre. Every layer
    embeds inputs in its own way, and a profile does not store the embeddings. So in each layer an
    example stands for the centres of the concepts that it belongs to there.

    With ``only_peak``, just the concepts of the peaks are found, as in a report's file.

    ``concept`` and the result's ``concepts`` are positions in ``catalogue.table``. Those are the
    others whose ``matches`` reach ``LEAST_LIKENESS``, best first. ``places`` and ``counts`` are -1.
    """
    examples = catalogue.places
    if evidence.run.kind == "image":  # layers have grids of their own, so the image must do
        examples = evidence.excerpts.places["blob"].to_numpy()[examples]
    is_of_concept = catalogue.owners == concept
    # The memberships of this concept's examples in other concepts.
    is_shared = np.isin(examples, examples[is_of_concept], kind="table") & ~is_of_concept
    distinct, positions = np.unique(examples[is_shared], return_inverse=True)
    belongs = sparse.csc_array(
        (np.ones(len(positions), np.float32), (positions, catalogue.owners[is_shared])),
        shape=(len(distinct), len(catalogue.table)),
    )

    stored = evidence.stored_concepts()
    is_peak = catalogue.table["peak"].to_numpy()
    matches = np.zeros(len(catalogue.table))
    for site in range(len(evidence.sites)):
        rows = evidence.rows_of(site)
        first, stop = stored.starts[[rows.start, rows.stop]]
        of_peaks = first + np.flatnonzero(is_peak[first:stop])
        centres = unit_rows(stored.centres(site).astype(np.float32))
        # A report's file has only these centres, so their matches must rest on no others.
        by_peaks = belongs[:, of_peaks] @ centres
        matches[of_peaks] = centres @ _mean_direction(by_peaks)

        is_beyond = ~is_peak[first:stop]
        if only_peak or not is_beyond.any():
            continue
        beyond = first + np.flatnonzero(is_beyond)
        weights, cells = stored.centres_beyond_peak(site, rows)
        by_all = by_peaks + (belongs[:, beyond] @ weights) @ cells
        matches[beyond] = weights @ (cells @ _mean_direction(by_all))
    matches[concept] = 0
    matches = matches.round(LIKENESS_DECIMALS)
    n_found = np.count_nonzero(matches >= LEAST_LIKENESS)
    found = np.argsort(-matches, kind="stable")[:n_found]
    return Found(
        concepts=found,
        matches=matches[found],
        places=np.full(n_found, -1),
        counts=np.full(n_found, -1),
    )


def _mean_direction(vectors: np.ndarray) -> np.ndarray:
    """Return the mean of some examples' directions, shortened by doubt: (n_dimensions,).

    ``vectors`` is (n_examples, n_dimensions), with zeros for an example that is not known. The
    known rows are summed at unit length, and divided by their number plus ``DOUBT``.
    """
    known = vectors[vectors.any(axis=1)]
    return unit_rows(known).sum(axis=0) / (len(known) + DOUBT)


def _only_part(like: object) -> str:
    """Return the name of the concept that ``like`` gives, alone or in a list of one."""
    parts = np.asarray(like, dtype=object).ravel()
    if len(parts) != 1 or not isinstance(parts[0], str):
        raise ValueError(f'like takes one concept, such as "3:669/0"; got {quoted(like)}.')
    return parts[0]


def _concept_named(evidence: Evidence, part: str) -> int:
    """Return the catalogue's position for ``<neuron>/<number>``, or a neuron's only concept.

    ``part`` is such a name, as in "3:669/0" or "3:669". The position is a row of the table of all
    concepts. Any other name raises a ValueError.
    """
    neuron, _, number = part.rpartition("/")
    has_number = number.isdecimal()
    if not has_number:
        neuron = part
    row = evidence.row(neuron)
    first, stop = evidence.stored_concepts().starts[[row, row + 1]].tolist()
    known = [f"{neuron}/{concept}" for concept in range(stop - first)]
    if part in known:
        return first + known.index(part)
    if not has_number and len(known) == 1:
        return first
    raise ValueError(f"{quoted(part)} is no concept. {neuron} has: {', '.join(known) or 'none'}.")
