"""A profile, reduced to what its pages show."""

import base64
import math

import numpy as np
import pandas as pd

from ..profiling import Evidence, summary_of
from ._examples import NeuronExamples

N_BINS = 48
# Beyond this many neurons, only those with examples get a histogram.
MAX_HISTOGRAMS = 100_000
N_STRONGEST_TOKENS = 4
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


def featured_rows(evidence: Evidence) -> np.ndarray:
    """In each site: the highest and lowest living neurons by each score, and a random sample."""
    table = evidence.neurons.reset_index(drop=True)
    n, rows = int(np.clip(120 // len(evidence.sites), 3, 25)), []
    for _, site in table.groupby(evidence.site_of_rows()):
        living = site[~site["flags"].str.contains("dead")]
        rows += [site.sample(min(n, len(site)), random_state=0).index]
        for score in living.columns.intersection(["dpmi", "context"]):
            rows += [living[score].nlargest(n).index, living[score].nsmallest(n).index]
    return np.unique(np.concatenate(rows))


def page_data(evidence: Evidence, rows: np.ndarray, featured: np.ndarray) -> dict[str, object]:
    """The table's ``rows``, with examples for those that are ``featured``; both ascend."""
    table = evidence.neurons.iloc[rows]
    columns = {name: table[name].round(3).tolist() for name in _NUMBERS if name in table}
    columns |= {"flags": table["flags"].tolist(), "q_value": _short(table["q_value"], 2)}
    if evidence.run.kind == "text" and evidence.run.pooling is None:
        tokens = evidence.excerpts.tokens(evidence.examples.strongest.observations[rows])
        columns["tokens"] = [list(dict.fromkeys(own))[:N_STRONGEST_TOKENS] for own in tokens]
    paths, _, indices = zip(*(label.rpartition(":") for label in table.index))
    site_of, site_paths = pd.factorize(np.array(paths, object))
    if len(rows) <= MAX_HISTOGRAMS:
        fits = _fits(evidence, rows) | {"rows": None}
    else:
        fits = _fits(evidence, featured) | {"rows": rows.searchsorted(featured).tolist()}
    images: dict[bytes, int] = {}
    examples = {
        int(rows.searchsorted(row)): NeuronExamples(evidence, row, images).sections()
        for row in featured
    }
    return {
        "paths": site_paths.tolist(),
        "columns": columns | {"site": site_of.tolist(), "index": list(map(int, indices))},
        "fits": fits,
        "examples": examples,
        "images": [base64.b64encode(image).decode() for image in images],
    }


def _fits(evidence: Evidence, rows: np.ndarray) -> dict[str, object]:
    """Histograms, and the components on a scale on which each histogram spans 0 to 1."""
    parts = [
        evidence.mixtures.fitted_values(own).histograms(N_BINS)
        for own in np.array_split(rows, math.ceil(len(rows) / 512))
    ]
    counts, low, high = map(np.concatenate, zip(*parts))
    peaks = counts.max(axis=1).clip(min=1e-9)
    # A square root in one byte keeps the thin tail that a logarithmic axis shows.
    heights = np.rint(255 * np.sqrt(counts / peaks[:, None])).astype(np.uint8)
    starts, stops = evidence.mixtures.starts[rows], evidence.mixtures.starts[rows + 1]
    components = evidence.mixtures.components.iloc[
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


def _short(values: np.ndarray | pd.Series, digits: int) -> list[float]:
    return [float(f"{value:.{digits}g}") for value in values.tolist()]


def layer_rows(evidence: Evidence) -> list[dict[str, object]]:
    """The summary of each site, with each score's 5, 25, 50, 75 and 95% quantiles."""
    summary, table = summary_of(evidence), evidence.neurons
    scores = table[[name for name in ("context", "dpmi") if name in table]]
    by_site = scores.groupby(summary.index.repeat(summary["n_neurons"]))
    quantiles = by_site.quantile(np.array([0.05, 0.25, 0.5, 0.75, 0.95]))
    return [
        row | {"quantiles": quantiles.loc[row["site"]].to_dict("list")}
        for row in summary.reset_index().to_dict("records")
    ]
