"""One neuron as plain text, for a terminal."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from ..results import DEVIATIONS, FLAG_MEANINGS, Evidence
from ._examples import firings_of, level_examples

# These counts keep a neuron to about one screen.
N_PER_CONCEPT = 4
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
        *_concept_sections(evidence, row, firings),
        *_end_sections(evidence, firings),
        *_promotion_sections(evidence, row),
        *_level_sections(evidence, row),
    ]
    lines = _score_lines(evidence, row)
    for section in sections:
        lines += ["", section.title, *section.lines]
    return "\n".join(printable(line) for line in lines)


def _score_lines(evidence: Evidence, row: int) -> list[str]:
    """Return the lines with a neuron's label, its scores, the user's columns and its flags."""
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
    """Return one line with a neuron's verdict, and its confidence and score if it has them."""
    parts = [f"verdict {scores['verdict']}"]
    if pd.notna(scores["confidence"]):
        parts.append(f"confidence {scores['confidence']:.2f}")
    if pd.notna(scores["polysemanticity"]):
        margin = DEVIATIONS * scores["polysemanticity_error"]
        parts.append(f"polysemanticity {scores['polysemanticity']:.2f} ± {margin:.2f}")
    return ", ".join(parts)


def _firings(evidence: Evidence, row: int) -> pd.DataFrame:
    """Return a table of the inputs that fire one neuron, without those that would look alike.

    Its columns are ``observation``, ``value``, ``is_negative`` and ``concept``.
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


def _concept_sections(evidence: Evidence, row: int, firings: pd.DataFrame) -> list[_Section]:
    """Return a section for each of a neuron's concepts, with examples from its ``firings``."""
    if evidence.concepts is None:
        return []
    concepts = evidence.concepts_of(row)
    in_a_concept = firings[firings["concept"] >= 0]
    sections = []
    for number, members in in_a_concept.groupby("concept"):
        title = _concept_title(int(number), concepts.loc[number])
        sections.append(_Section(title, _example_lines(evidence, members, N_PER_CONCEPT)))
    return sections


def _concept_title(number: int, concept: pd.Series) -> str:
    """Return the heading of a concept, from its number and its row of the neuron's concepts."""
    facts = f"{concept['share']:.0%}, {concept['n_documents']} documents"
    if concept["end"] == "negative":
        facts += ", at the negative end"
    title = f"Concept {number} ({facts})"
    if concept["description"]:
        title += f": {concept['description']}"
    return title


def _end_sections(evidence: Evidence, firings: pd.DataFrame) -> list[_Section]:
    """Return a section with the strongest of one neuron's ``firings`` at each end that has any."""
    sections = []
    for is_negative, members in firings.groupby("is_negative"):
        title = "Most negative inputs" if is_negative else "Strongest inputs"
        sections.append(_Section(title, _example_lines(evidence, members, N_PER_END)))
    return sections


def _promotion_sections(evidence: Evidence, row: int) -> list[_Section]:
    """Return one section with the tokens that a neuron promotes and suppresses, or else none."""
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
    """Return a section with examples for each level of a neuron's mixture."""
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
    """Return a line for up to ``count`` examples, from different documents where there are enough.

    ``examples`` has the columns ``observation`` and ``value``, with the best example first.
    """
    places = pd.DataFrame(evidence.excerpts.describe(examples["observation"].to_numpy()))
    places["value"] = examples["value"].to_numpy()
    # The first of each document comes before the second of any.
    order = np.argsort(places["source"].duplicated(), kind="stable")
    chosen = places.iloc[order[:count]]
    kept_columns = evidence.excerpts.groupings()
    return [_example_line(place, kept_columns) for _, place in chosen.iterrows()]


def _example_line(place: pd.Series, kept_columns: list[str]) -> str:
    """Return one line with an example's activation, its input, and its ``kept_columns``."""
    line = f"{place['value']:>9.3g}  {_excerpt(place)}"
    origins = []
    for name in kept_columns:
        if name in place:
            origins.append(f"{name.removeprefix('corpus_')} {place[name]}")
    if origins:
        line += f"  ({', '.join(origins)})"
    return line


def _excerpt(place: pd.Series) -> str:
    """Return an example's token within its text or, if it has no text, the name of its input."""
    if place.get("token"):
        return f"{place['before'][-BEFORE:]}[{place['token']}]{place['after'][:AFTER]}"
    if "after" in place:  # a pooled text, which has no token
        return place["after"][: BEFORE + AFTER]
    name = place.get("file") or f"input {int(place['source'])}"
    if "position" in place:
        name += f", position {int(place['position'])}"
    return name
