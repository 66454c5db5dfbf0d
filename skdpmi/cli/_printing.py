"""What the commands print."""

import json

import pandas as pd

from ..concepts import VERDICTS
from ..report import printable
from ..results import CLEARLY_SEVERAL, Profile, evidence_of

N_LISTED = 8
MOSTLY = 0.5


def print_table(table: pd.DataFrame) -> None:
    print(table.to_string(index=False, float_format="{:.3f}".format))


def print_summary(result: Profile) -> None:
    summary = result.summary().reset_index()
    if CLEARLY_SEVERAL not in summary:
        print_table(summary.rename(columns={"significant": "not_gaussian"}))
        return
    _print_clearest(result)
    table = summary[["site", "layer", "n_neurons"]].copy()
    for name in (*VERDICTS, CLEARLY_SEVERAL):
        shares = zip(summary[name], summary[f"{name}_random"])
        table[name] = [f"{own:.0%} ({by_chance:.0%})" for own, by_chance in shares]
    print("Share of neurons with each verdict (and of random directions in the same layer):")
    print_table(table)


def _print_clearest(result: Profile) -> None:
    evidence = evidence_of(result)
    rows = evidence.clearest()[:N_LISTED]
    if not len(rows):
        print("No neuron has several concepts.\n")
        return
    print("The neurons that most surely have several concepts:")
    for row, name in zip(rows, evidence.short_names(rows)):
        concepts = evidence.concepts_of(row)
        scores = evidence.neurons.iloc[row]
        concepts = concepts[concepts["end"] == scores["end"]]
        names = [own.description or f"{own.share:.0%}" for own in concepts.itertuples()]
        line = f"  {name:<8} {'  |  '.join(names)}"
        print(printable(line))
    print()


def print_found(found: pd.DataFrame, limit: int | None) -> None:
    """``found`` is from ``Profile.find``."""
    for own in found.iloc[:limit].itertuples():
        print(printable(f"{own.match:.2f}  {own.part:<12} {own.description}"))
    if len(found):
        mostly = found[found["match"] >= MOSTLY].groupby("layer")["neuron"].nunique()
        layers = "".join(f"\n  layer {layer}: {count:,}" for layer, count in mostly.items())
        print(f"\n{len(found):,} concepts match.")
        print(f"Neurons with a match of {MOSTLY} or more: {mostly.sum():,}{layers}")


def print_json(result: Profile, neuron: str) -> None:
    def records(table: pd.DataFrame) -> list[object]:
        return json.loads(table.reset_index().to_json(orient="records", default_handler=str))

    whole = {
        "format_version": 1,
        "neuron": neuron,
        "scores": records(result.scores.loc[[neuron]])[0],
    }
    whole["concepts"] = records(result.concepts(neuron)) if "verdict" in result.scores else []
    whole["examples"] = records(result.examples(neuron).drop(columns="thumbnail", errors="ignore"))
    print(json.dumps(whole, indent=1))


def print_changes(table: pd.DataFrame, by_layer: pd.DataFrame) -> None:
    """Both are from ``Profile.compare``."""
    print_table(by_layer)
    print(f"\nOf a neuron's strongest inputs, {table['shared_strongest'].mean():.0%} stayed.")
    score = next(name for name in ("polysemanticity", "context", "dpmi") if name in table)
    shown = [score, f"{score}_other", "shared_strongest"]
    if "beyond_noise" in table:
        n_changed = table["beyond_noise"].sum()
        print(f"{n_changed:,} of {len(table):,} neurons changed beyond the sampling noise.")
        table, shown = table[table["beyond_noise"]], [*shown, "verdict", "verdict_other"]
    if len(table):
        print(f"\nLargest changes in {score}:")
        largest = table[f"{score}_change"].abs().nlargest(10).index
        print_table(table.loc[largest, shown].reset_index())
