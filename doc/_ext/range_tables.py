"""Tables of the concepts of the whole strong range, on unseen documents."""

import pandas as pd
from result_files import fixed, frame


def _layers():
    """Return the benchmark's row for each layer, and the columns that name those rows."""
    table = frame("ranges", "layers")
    return table, {"Model": table["model"].str.rpartition("/")[2], "Layer": table["layer"]}


def range_f1():
    table, columns = _layers()
    titles = {
        "f1": "All concepts",
        "f1_of_peak_concepts": "Those of the peak",
        "f1_of_tokens": "A table of tokens",
        "f1_of_directions": "Random directions",
    }
    columns["Concepts to a neuron"] = fixed(table["n_concepts"], 0)
    return pd.DataFrame(columns | {title: fixed(table[name]) for name, title in titles.items()})


def range_errors():
    table, columns = _layers()
    for name in ("precision", "explained"):
        columns[f"Mean {name}"] = fixed(table[name])
        bias = " (" + fixed(table[f"{name}_bias"], 3) + ")"
        columns[f"Error of {name}"] = fixed(table[f"{name}_error"], 3) + bias
    return pd.DataFrame(columns | {"Rho of spread": fixed(table["spread_rho"])})
