"""A profile, reduced to what its pages show."""

import base64
from collections import Counter
from typing import Any

import numpy as np
import pandas as pd

from ..profiling import Profile
from ..profiling._examples import strongest_tokens

N_BINS = 48
# Beyond this many neurons, only those with examples get a histogram.
MAX_HISTOGRAMS = 100_000
N_STRONGEST, PER_SECTION = 8, 4
_NUMBERS = (
    "layer",
    "context",
    "n_contexts",
    "dpmi",
    "n_components",
    "separation",
    "dpmi_half_a",
    "dpmi_half_b",
)


def featured_rows(profile: Profile) -> np.ndarray:
    """In each site: the highest and lowest living neurons by each score, and a random sample."""
    table = profile._table.reset_index(drop=True)
    counts = [site["n_neurons"] for site in profile._contents.manifest["sites"]]
    n, rows = int(np.clip(120 // len(counts), 3, 25)), []
    for _, site in table.groupby(np.repeat(np.arange(len(counts)), counts)):
        living = site[~site["flags"].str.contains("dead")]
        rows += [site.sample(min(n, len(site)), random_state=0).index]
        for score in living.columns.intersection(["dpmi", "context"]):
            rows += [living[score].nlargest(n).index, living[score].nsmallest(n).index]
    return np.unique(np.concatenate(rows))


def page_data(profile: Profile, rows: np.ndarray, featured: np.ndarray) -> dict[str, Any]:
    """The table's ``rows``, with examples for those that are ``featured``; both ascend."""
    table, run = profile._table.iloc[rows], profile._contents.manifest
    columns = {name: table[name].round(3).tolist() for name in _NUMBERS if name in table}
    columns |= {"flags": table["flags"].tolist(), "q_value": _short(table["q_value"], 2)}
    if run["kind"] == "text" and run["extractor"]["pooling"] is None:
        columns["tokens"] = strongest_tokens(profile._contents, rows)
    paths, _, indices = zip(*(label.rpartition(":") for label in table.index))
    site_of, site_paths = pd.factorize(np.array(paths, object))
    drawn = rows if len(rows) <= MAX_HISTOGRAMS else featured
    images: dict[bytes, int] = {}
    examples = {int(rows.searchsorted(row)): sections(profile, row, images) for row in featured}
    return {
        "paths": site_paths.tolist(),
        "columns": columns | {"site": site_of.tolist(), "index": list(map(int, indices))},
        "fits": _fits(profile, drawn)
        | {"rows": None if drawn is rows else rows.searchsorted(drawn).tolist()},
        "examples": examples,
        "images": [base64.b64encode(image).decode() for image in images],
    }


def _fits(profile: Profile, rows: np.ndarray) -> dict[str, Any]:
    """Histograms, and the components on a scale on which each histogram spans 0 to 1."""
    parts = [
        profile._scored_sketch(own).histograms(N_BINS)
        for own in np.array_split(rows, -(-len(rows) // 512))
    ]
    counts, low, high = map(np.concatenate, zip(*parts))
    peaks = counts.max(axis=1).clip(min=1e-9)
    # A square root in one byte keeps the thin tail that a logarithmic axis shows.
    heights = np.rint(255 * np.sqrt(counts / peaks[:, None])).astype(np.uint8)
    starts, stops = profile._component_starts[rows], profile._component_starts[rows + 1]
    components = profile._contents.tables["components"].iloc[
        np.concatenate(list(map(np.arange, starts, stops)))
    ]
    origin, span = np.repeat(low, stops - starts), np.repeat(high - low, stops - starts)
    return {
        "n_bins": N_BINS,
        "heights": base64.b64encode(heights.tobytes()).decode(),
        "low": _short(low, 5),
        "span": _short(high - low, 4),
        "peak": _short(peaks / counts.sum(axis=1).clip(min=1e-9), 3),
        "starts": np.cumsum([0, *(stops - starts)]).tolist(),
        "weight": _short(components["weight"], 3),
        "mean": _short((components["mean"] - origin) / span, 4),
        "deviation": _short(components["deviation"] / span, 3),
        "active": components["active"].astype(int).tolist(),
    }


def _short(values: Any, digits: int) -> list[float]:
    return [float(f"{value:.{digits}g}") for value in values.tolist()]


def sections(profile: Profile, row: int, images: dict[bytes, int]) -> dict[str, Any]:
    """A neuron's examples: the strongest, by context group and by component."""
    table = profile.examples(profile._table.index[row])
    columns = {name: table[name].tolist() for name in table}

    def show(at: np.ndarray) -> list[dict[str, Any]]:
        return [_example({name: values[i] for name, values in columns.items()}, images) for i in at]

    def spread(at: np.ndarray) -> np.ndarray:
        return at[np.unique(np.linspace(0, len(at) - 1, min(PER_SECTION, len(at))).astype(int))]

    group, component, sampled = (
        table[name].to_numpy() for name in ("group", "component", "sampled")
    )
    groups = []
    for members in (np.flatnonzero(group == number) for number in range(group.max() + 1)):
        tokens = (
            Counter(columns["token"][i].strip(" ") or "␣" for i in members)
            if any(columns.get("token", ()))
            else Counter()
        )
        common = [token for token, _ in tokens.most_common(6)]
        groups.append({"size": len(members), "tokens": common, "examples": show(spread(members))})
    # Inputs on which a rarely firing neuron rests are not among its strongest.
    n_above_minimum = (table["activation"] > profile._sketch.points[row, 0]).sum()
    n_grouped = int((group >= 0).sum())
    compared = profile._contents.arrays.get("context_observations", np.empty(0))
    components = []
    for number in range(len(profile._components_of(row))):
        # Random inputs are typical of a component; the strongest serve only where none fell.
        own = component == number
        components.append(
            show(spread(np.flatnonzero(own & sampled if (own & sampled).any() else own)))
        )
    return {
        "strongest": show(np.arange(min(N_STRONGEST, n_above_minimum))),
        "groups": groups,
        "ungrouped": n_grouped and int((compared[row] >= 0).sum()) - n_grouped,
        "components": components,
    }


def _example(record: dict[str, Any], images: dict[bytes, int]) -> dict[str, Any]:
    place = record.get("file") or f"input {record['source']}"
    place += f", position {record['position']}" if "position" in record else ""
    example = {"value": float(f"{record['activation']:.3g}"), "place": place}
    if "token" in record:
        example["text"] = [record[name] for name in ("before", "token", "after")]
    if "thumbnail" in record:
        example["image"] = images.setdefault(record["thumbnail"], len(images))
        example["box"] = [round(record[name], 3) for name in ("left", "top", "width", "height")]
    return example


def layer_rows(profile: Profile) -> list[dict[str, Any]]:
    """The summary of each site, with each score's 5, 25, 50, 75 and 95% quantiles."""
    summary, table = profile.summary(), profile._table
    scores = table[[name for name in ("context", "dpmi") if name in table]]
    by_site = scores.groupby(summary.index.repeat(summary["n_neurons"]))
    quantiles = by_site.quantile(np.array([0.05, 0.25, 0.5, 0.75, 0.95]))
    return [
        row | {"quantiles": quantiles.loc[row["site"]].to_dict("list")}
        for row in summary.reset_index().to_dict("records")
    ]
