"""Tables of the concepts of the whole strong range, on unseen documents."""

import pandas as pd
from result_files import by_layer, fixed, results


def range_f1():
    table, columns = by_layer("ranges")
    titles = {
        "f1": "All concepts",
        "f1_of_peak_concepts": "Those of the peak",
        "f1_of_tokens": "A table of tokens",
        "f1_of_directions": "Random directions",
    }
    columns["Concepts to a neuron"] = fixed(table["n_concepts"], 0)
    return pd.DataFrame(columns | {title: fixed(table[name]) for name, title in titles.items()})


def range_errors():
    table, columns = by_layer("ranges")
    for name in ("precision", "explained"):
        columns[f"Mean {name}"] = fixed(table[name])
        bias = " (" + fixed(table[f"{name}_bias"], 3) + ")"
        columns[f"Error of {name}"] = fixed(table[f"{name}_error"], 3) + bias
    return pd.DataFrame(columns | {"Rho of spread": fixed(table["spread_rho"])})


def range_images():
    table, columns = by_layer("image_ranges")
    columns |= {
        "Concepts to a neuron": fixed(table["n_concepts"], 0),
        "F1": fixed(table["f1"]),
        "Mean precision": fixed(table["precision"]),
        "Error of precision": fixed(table["precision_error"], 3),
    }
    return pd.DataFrame(columns)


def intruders_of(benchmark):
    """Return the marks of a benchmark's intruder test, which needs a reader's answers."""
    marks = results(benchmark)["intruders"]
    if marks is None:
        raise ValueError(
            f"validity.{benchmark} last ran without its intruder test. Run it with --sheet, have "
            "the sheet read blind, and run it again with --answers."
        )
    return marks


def range_claims():
    intruders, rules = intruders_of("ranges"), results("descriptions")["all"]
    in_images = intruders_of("image_ranges")
    rows = {
        f"Of {intruders['n']} intruders in text, those found": (intruders["found"], 1 / 6),
        "Their concepts that the reader could name": (intruders["named"], None),
        f"Of {in_images['n']} intruders in images, those found": (in_images["found"], 1 / 6),
        "Those concepts that the reader could name": (in_images["named"], None),
        f"Of {rules['n_concepts']:,} concepts, those with a rule": (rules["with_rule"], None),
        "Rules that hold for most unseen inputs": (
            rules["holds_for_most"],
            rules["control_holds_for_most"],
        ),
    }
    table = pd.DataFrame(
        rows, ["Measured", "By chance, or for another concept's rule"], dtype=float
    ).T
    return table.map("{:.0%}".format, na_action="ignore").rename_axis("").reset_index()
