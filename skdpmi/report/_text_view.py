"""One neuron as plain text, for a terminal."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from ..concepts import RANGE_SHARE
from ..results import DEVIATIONS, FLAG_MEANINGS, Evidence
from ._examples import drawn_examples, firings_of, level_examples

# These counts keep a neuron to about one screen.
N_PER_CONCEPT = 4
N_OTHER_CONCEPTS = 5
N_PER_OTHER_CONCEPT = 3
N_PER_END = 6
N_PER_LEVEL = 2
N_PROMOTED = 6
# Characters shown before a token. What comes before matters more to a causal model.
BEFORE = 55
# Characters shown after it.
AFTER = 25


class _Section(NamedTuple):
    """Holds a heading, and the lines under it."""

    title: str
    lines: list[str]


def printable(line: str) -> str:
    """Return a line with its control characters spelled out, so that none reaches the terminal."""
    characters = []
    for character in line:
        if character.isprintable():
            characters.append(character)
        else:
            characters.append(repr(character)[1:-1])  # its escape, without the quotes
    return "".join(characters)


def describe(evidence: Evidence, row: int) -> str:
    """Return the scores and examples of the neuron in a profile's ``row``, as lines of text."""
    firings = _firings(evidence, row)
    sections = [
        *_peak_sections(evidence, row, firings),
        *_end_sections(evidence, firings),
        *_range_sections(evidence, row),
        *_promotion_sections(evidence, row),
        *_level_sections(evidence, row),
    ]
    lines = _score_lines(evidence, row)
    for section in sections:
        lines += ["", section.title, *section.lines]
    return "\n".join(printable(line) for line in lines)


def _score_lines(evidence: Evidence, row: int) -> list[str]:
    """Return the lines with a neuron's label, its scores, the user's columns and its flags.

    ``row`` is the neuron's row in the profile.
    """
    scores = evidence.neurons.iloc[row]
    lines = [evidence.neurons.index[row]]
    if evidence.concepts is not None:
        lines.append(_verdict_line(scores))
    if "dpmi" in scores:
        lines.append(f"dpmi {round(scores['dpmi'], 2):g}, n_components {scores['n_components']:g}")
    for name in evidence.added:
        if pd.notna(scores[name]):
            lines.append(f"{name}: {scores[name]}")
    for flag, meaning in FLAG_MEANINGS.items():
        if flag in scores["flags"]:
            lines.append(meaning)
    return lines


def _verdict_line(scores: pd.Series) -> str:
    """Return one line with a neuron's verdict, and its confidence and score if it has them.

    ``scores`` is the neuron's row of the profile's table of scores.
    """
    parts = [f"verdict {scores['verdict']}"]
    if pd.notna(scores["confidence"]):
        parts.append(f"confidence {scores['confidence']:.2f}")
    if pd.notna(scores["polysemanticity"]):
        margin = DEVIATIONS * scores["polysemanticity_error"]
        parts.append(f"polysemanticity {scores['polysemanticity']:.2f} ± {margin:.2f}")
    return ", ".join(parts)


def _firings(evidence: Evidence, row: int) -> pd.DataFrame:
    """Return a table of what fires the neuron in a profile's ``row``, without look-alikes.

    Its columns are the ``observation``'s number, the activation ``value``, ``is_negative`` for the
    end, and the ``concept``'s number, which is negative for none. The positive end comes first, and
    each end's strongest input.
    """
    firings = firings_of(evidence, np.array([row]))
    table = pd.DataFrame(
        {
            "observation": firings.observations[0],
            "value": firings.values[0],
            "is_negative": firings.is_negative[0],
            "concept": firings.concepts[0],
        }
    )
    table = table[table["observation"] >= 0]
    return table[evidence.excerpts.are_distinct(table["observation"].to_numpy())]


def _peak_sections(evidence: Evidence, row: int, firings: pd.DataFrame) -> list[_Section]:
    """Return a titled section for each concept of the peak of the neuron in a profile's ``row``.

    The examples come from ``firings``, that neuron's inputs, strongest first, with the columns
    ``observation``, ``value`` and ``concept``. A profile without concepts gives an empty list.
    """
    if evidence.concepts is None:
        return []
    concepts = evidence.concepts.of(row)
    sections = []
    for _, concept in concepts[concepts["peak"]].iterrows():
        members = firings[firings["concept"] == concept["concept"]]
        lines = _example_lines(evidence, members, N_PER_CONCEPT)
        sections.append(_concept_section(concept, lines))
    return sections


def _range_sections(evidence: Evidence, row: int) -> list[_Section]:
    """Return headings with lines on the strong inputs of the neuron in a profile's ``row``.

    Each end that was measured gets a section with its figures, and then one for each of its largest
    concepts beyond the peak. A profile without concepts gives an empty list.
    """
    stored = evidence.concepts
    if stored is None:
        return []
    scores = evidence.neurons.iloc[row]
    concepts = stored.of(row)
    sections = []
    for prefix in ("", "other_"):
        if pd.isna(scores.get(f"{prefix}spread")):
            continue
        is_at_end = concepts["end"] == scores["end"]
        title = "What else it does"
        if prefix:
            is_at_end = ~is_at_end
            title += " at its other end"
        others = concepts[is_at_end & ~concepts["peak"]]
        explained = _share_text(scores[f"{prefix}explained"])
        lines = [
            f"Its strong inputs are its top {RANGE_SHARE:.0%}, or all that fire it if fewer.",
            f"In unseen documents, its concepts explain {explained} of them.",
            f"Their spread is {scores[f'{prefix}spread']:.2f}, from 0 for all alike to 1.",
            _count_line(len(others)),
        ]
        sections.append(_Section(title, lines))
        for _, concept in others.nlargest(N_OTHER_CONCEPTS, "range_share").iterrows():
            sections.append(_concept_section(concept, _drawn_lines(evidence, row, concept)))
    return sections


def _count_line(n_concepts: int) -> str:
    """Return a line that says that an end has ``n_concepts`` beyond its peak, and which follow."""
    line = f"Concepts beyond its strongest inputs: {n_concepts}."
    if n_concepts > N_OTHER_CONCEPTS:
        line += f" The largest {N_OTHER_CONCEPTS} follow, and its page shows them all."
    return line


def _drawn_lines(evidence: Evidence, row: int, concept: pd.Series) -> list[str]:
    """Return lines with a few examples from all over a concept, from its strongest to its weakest.

    ``row`` is the neuron's row in the profile, and ``concept`` is a row of the table of concepts.
    """
    observations, values = drawn_examples(evidence, row, concept["concept"])
    examples = pd.DataFrame({"observation": observations, "value": values})
    # They come strongest first, so the first few alone would flatter the concept.
    ranks = np.linspace(0, len(examples) - 1, min(N_PER_OTHER_CONCEPT, len(examples)))
    return _example_lines(evidence, examples.iloc[ranks.round().astype(int)], N_PER_OTHER_CONCEPT)


def _concept_section(concept: pd.Series, example_lines: list[str]) -> _Section:
    """Return the section for a row of the table of concepts: its figures, and then these lines."""
    title = f"Concept {concept['concept']}"
    if concept["end"] == "negative":
        title += ", at the negative end"
    if concept["description"]:
        title += f": {concept['description']}"

    shares = []
    if concept["peak"]:
        shares.append(f"{concept['share']:.0%} of its strongest inputs")
    if pd.notna(concept["range_share"]):
        shares.append(f"{_share_text(concept['range_share'])} of its strong inputs")
    shares[0] += f" ({concept['n_documents']} documents)"
    lines = [f"  Holds {' and '.join(shares)}."]
    if pd.notna(concept["precision"]):
        precision = f"{concept['precision']:.0%}"
        lines.append(f"  In unseen documents, the neuron is strong on {precision} of such inputs.")
    return _Section(title, lines + example_lines)


def _share_text(share: float) -> str:
    """Return a share as a whole percentage, but "under 1%" for one that would be rounded to 0."""
    if 0 < share < 0.005:
        return "under 1%"
    return f"{share:.0%}"


def _end_sections(evidence: Evidence, firings: pd.DataFrame) -> list[_Section]:
    """Return a heading with the strongest of one neuron's ``firings`` for each end that has any.

    ``firings`` has the columns ``observation``, ``value`` and ``is_negative``, strongest first.
    """
    sections = []
    for is_negative, members in firings.groupby("is_negative"):
        title = "Most negative inputs" if is_negative else "Strongest inputs"
        sections.append(_Section(title, _example_lines(evidence, members, N_PER_END)))
    return sections


def _promotion_sections(evidence: Evidence, row: int) -> list[_Section]:
    """Return a list of one section, with the tokens that a neuron promotes and suppresses.

    ``row`` is the neuron's row in the profile. The list is empty if its tokens are not known.
    """
    if evidence.promotions is None:
        return []
    tokens = evidence.promotions.of(row)
    if tokens is None:
        return []
    lines = []
    for heading, column in (("Promotes", "promoted"), ("Suppresses", "suppressed")):
        listed = " ".join(repr(token) for token in tokens[column].head(N_PROMOTED))
        lines.append(f"{heading:>11}  {listed}")
    return [_Section("Next tokens", lines)]


def _level_sections(evidence: Evidence, row: int) -> list[_Section]:
    """Return a section of examples for each mixture level of the neuron in a profile's ``row``."""
    examples = level_examples(evidence, np.array([row]))
    sections = []
    for number, level in enumerate(evidence.mixtures.components_of(row).itertuples()):
        title = f"Level {number} (weight {level.weight:.1%}, mean {level.mean:.3g})"
        if not level.active:
            title += ", too light to count"
        members = pd.DataFrame(
            {"observation": examples.observations[number], "value": examples.values[number]}
        )
        members = members[members["observation"] >= 0]
        sections.append(_Section(title, _example_lines(evidence, members, N_PER_LEVEL)))
    return sections


def _example_lines(evidence: Evidence, examples: pd.DataFrame, count: int) -> list[str]:
    """Return a line each for up to ``count`` examples, from different documents if possible.

    ``examples`` has the ``observation``'s number and the activation ``value``, the best first.
    """
    if examples.empty:
        return []
    places = pd.DataFrame(evidence.excerpts.describe(examples["observation"].to_numpy()))
    places["value"] = examples["value"].to_numpy()
    # The first of each document comes before the second of any.
    order = np.argsort(places["source"].duplicated(), kind="stable")
    chosen = places.iloc[order[:count]]
    kept_columns = evidence.excerpts.groupings()
    return [_example_line(place, kept_columns) for _, place in chosen.iterrows()]


def _example_line(place: pd.Series, kept_columns: list[str]) -> str:
    """Return one line with an example's activation, its input, and its ``kept_columns``.

    ``place`` is the example's row of ``StoredExcerpts.describe``, with its activation as ``value``.
    ``kept_columns`` names those of its entries, such as a language, to add in brackets.
    """
    line = f"{place['value']:>9.3g}  {_excerpt(place)}"
    origins = []
    for name in kept_columns:
        if name in place:
            origins.append(f"{name.removeprefix('corpus_')} {place[name]}")
    if origins:
        line += f"  ({', '.join(origins)})"
    return line


def _excerpt(place: pd.Series) -> str:
    """Return an example's token within its text or, if it has no text, the name of its input.

    ``place`` is the example's row of ``StoredExcerpts.describe``. The token is put in square
    brackets. A pooled text gives its beginning.
    """
    if place.get("token"):
        return f"{place['before'][-BEFORE:]}[{place['token']}]{place['after'][:AFTER]}"
    if "after" in place:  # a pooled text, which has no token
        return place["after"][: BEFORE + AFTER]
    name = place.get("file") or f"input {int(place['source'])}"
    if "position" in place:
        name += f", position {int(place['position'])}"
    return name
