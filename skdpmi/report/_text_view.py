"""One neuron as plain text, for a terminal."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from ..results import DEVIATIONS, Evidence
from ._caveats import FLAGS
from ._examples import firings_of, level_examples

PER_SECTION, N_STRONGEST, N_PROMOTED = 4, 6, 6
BEFORE, AFTER = 55, 25
_NUMBERS = ("context", "n_contexts", "dpmi", "n_components")


def printable(line: str) -> str:
    """Control characters in a corpus must not reach the terminal."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in line)


def describe(evidence: Evidence, row: int) -> str:
    scores = evidence.neurons.iloc[row]
    lines = [evidence.neurons.index[row]]
    if evidence.concepts is not None:
        sureness = "confidence" if "confidence" in scores else "clarity"
        lines.append(
            f"verdict {scores['verdict']}, {sureness} {scores[sureness]:.2f}, polysemanticity "
            f"{scores['polysemanticity']:.2f} ± {DEVIATIONS * scores['polysemanticity_error']:.2f}"
        )
    lines.append(
        ", ".join(f"{name} {round(scores[name], 2):g}" for name in _NUMBERS if name in scores)
    )
    lines += [f"{name}: {scores[name]}" for name in evidence.added if pd.notna(scores[name])]
    lines += [FLAGS[flag] for flag in FLAGS if flag in scores["flags"]]
    for title, section in _sections(evidence, row):
        lines += ["", title, *section]
    return "\n".join(map(printable, lines))


def _sections(evidence: Evidence, row: int) -> Iterator[tuple[str, list[str]]]:
    rows = np.array([row])
    firings = pd.DataFrame({k: a[0] for k, a in firings_of(evidence, rows)._asdict().items()})
    firings = firings[firings["observations"] >= 0]
    firings = firings[evidence.excerpts.are_distinct(firings["observations"].to_numpy())]

    def lines(own: pd.DataFrame, count: int) -> list[str]:
        """From different documents, as far as there are enough."""
        places = pd.DataFrame(evidence.excerpts.describe(own["observations"].to_numpy()))
        places["value"] = own["values"].to_numpy()
        chosen = places.iloc[np.argsort(places["source"].duplicated(), kind="stable")[:count]]
        return [_line(place, evidence.excerpts.groupings()) for _, place in chosen.iterrows()]

    for number, own in firings[firings["concepts"] >= 0].groupby("concepts"):
        title = f"Context group {number} ({len(own)} inputs)"
        if evidence.concepts is not None:
            title = _concept_title(int(number), evidence.concepts_of(row).loc[number])
        yield title, lines(own, PER_SECTION)
    for is_negative, own in firings.groupby("is_negative"):
        yield "Most negative inputs" if is_negative else "Strongest inputs", lines(own, N_STRONGEST)

    tokens = evidence.promotions.of(row) if evidence.promotions else None
    if tokens is not None:
        effects = {"Promotes": tokens["promoted"], "Suppresses": tokens["suppressed"]}
        listed = [f"{k:>11}  {' '.join(map(repr, own[:N_PROMOTED]))}" for k, own in effects.items()]
        yield "Next tokens", listed
    levels = level_examples(evidence, rows)
    for number, level in enumerate(evidence.mixtures.components_of(row).itertuples()):
        own = pd.DataFrame(
            {"observations": levels.observations[number], "values": levels.values[number]}
        )
        title = f"Level {number} (weight {level.weight:.1%}, mean {level.mean:.3g})"
        title += "" if level.active else ", too light to count"
        yield title, lines(own[own["observations"] >= 0], 2)


def _concept_title(number: int, concept: pd.Series) -> str:
    end = ", at the negative end" if concept["end"] == "negative" else ""
    title = f"Concept {number} ({concept['share']:.0%}, {concept['n_documents']} documents{end})"
    return f"{title}: {concept['description']}" if concept["description"] else title


def _line(place: pd.Series, kept: list[str]) -> str:
    if place.get("token"):
        shown = f"{place['before'][-BEFORE:]}[{place['token']}]{place['after'][:AFTER]}"
    elif "after" in place:  # a pooled text
        shown = place["after"][: BEFORE + AFTER]
    else:
        shown = place.get("file") or f"input {int(place['source'])}"
        shown += f", position {int(place['position'])}" if "position" in place else ""
    columns = ", ".join(
        f"{name.removeprefix('corpus_')} {place[name]}" for name in kept if name in place
    )
    return f"{place['value']:>9.3g}  {shown}" + (f"  ({columns})" if columns else "")
