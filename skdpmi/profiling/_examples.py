"""The inputs behind a neuron's scores: storing them, and looking them up."""

import numpy as np
import pandas as pd
from scipy import stats

from ..extraction._plan import Plan
from ..extraction._reader import Reader
from ._storage import Contents

MARK = ["mark0", "mark1", "mark2", "mark3"]
# Characters shown on either side of a token. What comes before matters more to a causal model.
BEFORE, AFTER = 120, 50


def example_tables(
    reader: Reader, plan: Plan, arrays: dict[str, np.ndarray]
) -> dict[str, pd.DataFrame]:
    """Where each observation that ``arrays`` mention lies, and the texts or thumbnails."""
    mentioned = np.zeros(len(plan) + 1, bool)  # -1, for none, lands on the extra entry
    for name, array in arrays.items():
        if name.endswith("_observations"):
            mentioned[array] = True
    numbers = np.flatnonzero(mentioned[:-1])
    located = list(plan.locate(numbers))
    blobs, index, marks = reader.sources(located)
    columns = {"source": plan.inputs[numbers], **reader.origins(located), "blob": index}
    columns.pop("token", None)  # the mark gives it
    if plan.pooled or not reader.taps[0].grid:
        del columns["position"]
    table = pd.DataFrame(columns | dict(zip(MARK, marks.T)), pd.Index(numbers, name="observation"))
    return {"observations": table, "sources": pd.DataFrame({"blob": blobs})}


def neuron_examples(contents: Contents, row: int, components: pd.DataFrame) -> pd.DataFrame:
    arrays = contents.arrays
    kept = {
        "context": (arrays["context_observations"][row], arrays["context_values"][row])
        if "context_groups" in arrays
        else (np.empty(0, int), np.empty(0)),
        "strongest": (arrays["strongest_observations"][row], arrays["strongest_values"][row]),
        "sample": (arrays["sample_observations"], arrays["sample_values"][row]),
    }
    observations, values = map(np.concatenate, zip(*kept.values()))
    groups = np.full(len(values), -1)
    if "context_groups" in arrays:
        groups[: arrays["context_groups"].shape[1]] = arrays["context_groups"][row]
    _, first = np.unique(observations, return_index=True)
    first = first[observations[first] >= 0]
    first = first[np.argsort(-values[first], kind="stable")]
    observations, values = observations[first], values[first]

    places = contents.tables["observations"].loc[observations]
    columns = {
        "activation": values,
        "component": _likeliest(values, components),
        "group": groups[first],
        "sampled": np.isin(observations, arrays["sample_observations"]),
    }
    columns |= {name: places[name].to_numpy() for name in places if name not in ("blob", *MARK)}
    blobs = contents.tables["sources"]["blob"].to_numpy()[places["blob"]]
    marks = places[MARK].to_numpy()
    if contents.manifest["kind"] == "text":
        snippets = np.array(list(map(_snippet, blobs, marks)), object)
        columns |= dict(zip(("before", "token", "after"), snippets.T))
    elif contents.manifest["kind"] == "image":
        columns |= {"thumbnail": blobs} | dict(zip(("left", "top", "width", "height"), marks.T))
    return pd.DataFrame(columns, places.index)


def strongest_tokens(contents: Contents, rows: np.ndarray) -> list[list[str]]:
    """For each neuron, the first few distinct tokens among its strongest inputs."""
    places = contents.tables["observations"]
    texts = [blob.decode() for blob in contents.tables["sources"]["blob"]]
    spans = places[["blob", *MARK[:2]]].to_numpy(int).tolist()
    tokens = np.array([texts[i][start:stop].strip(" ") or "␣" for i, start, stop in spans], object)
    strongest = tokens[places.index.searchsorted(contents.arrays["strongest_observations"][rows])]
    return [list(dict.fromkeys(own))[:4] for own in strongest]


def _likeliest(values: np.ndarray, components: pd.DataFrame) -> np.ndarray:
    if len(components) == 1:
        return np.zeros(len(values), int)
    weight, mean, deviation = (
        components[name].to_numpy() for name in ("weight", "mean", "deviation")
    )
    return (np.log(weight) + stats.norm.logpdf(values[:, None], mean, deviation)).argmax(axis=1)


def _snippet(blob: bytes, mark: np.ndarray) -> tuple[str, str, str]:
    text, start, stop = blob.decode(), int(mark[0]), int(mark[1])
    if stop == 0:  # a pooled text, or a special token
        return "", "", text[: BEFORE + AFTER]
    return text[max(0, start - BEFORE) : start], text[start:stop], text[stop : stop + AFTER]
