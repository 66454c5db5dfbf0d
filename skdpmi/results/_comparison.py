"""Compare two profiles neuron by neuron, once it is clear that they measured the same thing."""

import warnings

import numpy as np
import pandas as pd

from ..concepts import RARE, VERDICTS
from ._evidence import Evidence
from ._stored._concepts import StoredConcepts
from ._stored._encoders import same_encoder
from ._summary import DEVIATIONS, effective_count

COMPARED = ("dpmi", "n_components", "context", "n_contexts")
ROUNDING = 1e-5


def compare(ours: Evidence, theirs: Evidence) -> pd.DataFrame:
    if ours.concepts is not None and theirs.concepts is not None:
        _check_concepts(ours.concepts, theirs.concepts)
    _check_runs(ours, theirs)
    their_rows = theirs.neurons.index.get_indexer(ours.neurons.index)
    our_rows = np.flatnonzero(their_rows >= 0)
    their_rows = their_rows[our_rows]
    if not len(our_rows):
        names = ours.neurons.index[0], theirs.neurons.index[0]
        raise ValueError(f"These profiles share no neuron: their labels are like {names}.")
    _check_sites(ours, theirs)

    first, second = ours.neurons.iloc[our_rows], theirs.neurons.iloc[their_rows]
    table = first[["layer"]].join(_changes(first, second, COMPARED))
    a = ours.examples.strongest.observations[our_rows]
    b = theirs.examples.strongest.observations[their_rows]
    table["shared_strongest"] = (a[:, :, None] == b[:, None]).any(axis=2).mean(axis=1)
    if ours.concepts is None or theirs.concepts is None:
        return table
    return table.join(_concept_changes(first, second))


def changes_by_layer(table: pd.DataFrame, ours: Evidence) -> pd.DataFrame:
    """From the table of ``compare``. Each neuron is paired with itself."""
    scores = [name for name in ("polysemanticity", "context", "dpmi") if name in table]
    pairs = {name: table[[name, f"{name}_other"]] for name in scores}
    if "verdict" in table:
        pairs |= {name: table[["verdict", "verdict_other"]].eq(name) for name in VERDICTS}
    measures = []
    for name, pair in pairs.items():
        pair = pair.astype(float).set_axis(["value", "other"], axis=1)
        by_layer = pair.assign(change=pair["other"] - pair["value"]).groupby(table["layer"])
        means, counts = by_layer.mean(), by_layer.size()
        counts = effective_count(counts, ours.concepts) if ours.concepts else counts
        reach = DEVIATIONS * by_layer["change"].std() / np.sqrt(counts)
        means.insert(0, "measure", name)
        measures.append(means.assign(low=means["change"] - reach, high=means["change"] + reach))
    if not measures:
        raise ValueError("These profiles have no score in common. Take the same measurements.")
    return pd.concat(measures).sort_index(kind="stable").reset_index()


def _changes(first: pd.DataFrame, second: pd.DataFrame, names: tuple[str, ...]) -> pd.DataFrame:
    table = pd.DataFrame(index=first.index)
    for name in names:
        if name in first and name in second:
            table[name] = first[name]
            table[f"{name}_other"] = second[name]
            table[f"{name}_change"] = second[name] - first[name]
    return table


def _concept_changes(first: pd.DataFrame, second: pd.DataFrame) -> pd.DataFrame:
    table = _changes(first, second, ("polysemanticity", "n_concepts"))
    table["verdict"], table["verdict_other"] = first["verdict"], second["verdict"]
    error = np.hypot(first["polysemanticity_error"], second["polysemanticity_error"])
    table["polysemanticity_change_error"] = error
    # A rare neuron's 0 is no estimate, and the scores of two different ends are not one quantity.
    is_rare = (first["verdict"] == RARE) | (second["verdict"] == RARE)
    is_comparable = ~is_rare & (first["end"] == second["end"])
    is_large = table["polysemanticity_change"].abs() > DEVIATIONS * error + ROUNDING
    table["beyond_noise"] = is_comparable & is_large
    return table


def _check_concepts(ours: StoredConcepts, theirs: StoredConcepts) -> None:
    if ours.fitted != theirs.fitted:
        raise ValueError(
            "The verdicts of these profiles come from different methods, since one was made by an "
            "earlier release of skdpmi. Profile that model again."
        )
    for name in ours.scorer.keys() - {"random_state"}:
        if ours.scorer[name] != theirs.scorer.get(name):
            raise _differ(f"ConceptScorer's {name}", ours.scorer[name], theirs.scorer.get(name))


def _differ(option: str, ours: object, theirs: object) -> ValueError:
    return ValueError(
        f"These profiles measured different things: {option} is {ours!r} in one and {theirs!r} "
        "in the other."
    )


def _check_runs(ours: Evidence, theirs: Evidence) -> None:
    a, b = ours.run, theirs.run
    if a.pooling != b.pooling:
        raise _differ("pooling", a.pooling, b.pooling)
    if a.observed != b.observed:
        raise ValueError(
            f"These profiles saw different observations ({a.n_observations:,} and "
            f"{b.n_observations:,}). Use the same corpus, tokenizer, max_observations, "
            "max_length, sampling and random_state for both. Text in format 1 has "
            "sampling='uniform'."
        )
    if a.scorer != b.scorer:
        names = ", ".join(name for name in a.scorer if a.scorer[name] != b.scorer.get(name))
        raise ValueError(
            f"These profiles were scored with different parameters ({names}). Rescore one."
        )
    if (a.call or 0) != (b.call or 0):
        raise _differ("call", a.call, b.call)
    if a.preprocessing and b.preprocessing and a.preprocessing != b.preprocessing:
        _warn("These profiles differ in the preprocessing of their images.")


def _check_sites(ours: Evidence, theirs: Evidence) -> None:
    """Two sides of one module, and two encoders of one site, give their neurons the same labels."""
    captures = {site.path: site.capture for site in theirs.sites}
    for site in ours.sites:
        if captures.get(site.path, site.capture) != site.capture:
            raise _differ(f"the site's capture at {site.path}", site.capture, captures[site.path])
    a, b = ours.run.encoders, theirs.run.encoders
    if ours.run.encoded and not (a and b):
        _warn(
            "A profile in format 1 does not record its encode function. Check that it is the same."
        )
    for path in a.keys() & b.keys():
        if not same_encoder(a[path], b[path]):
            raise ValueError(
                f"These profiles used different encode functions at {path}, so latents with one "
                "label are not the same feature."
            )


def _warn(message: str) -> None:
    warnings.warn(message, stacklevel=5)
