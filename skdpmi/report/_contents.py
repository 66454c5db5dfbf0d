"""What each kind of pack holds. ``templates/neurons.js`` and ``evidence.js`` read these names.

Throughout, ``rows`` are rows of the profile's scores, and ``shown`` holds the numbers of the
observations that the page can show. Both ascend. The page knows an observation by its *place*,
which is its position in ``shown``.
"""

import re

import numpy as np
import pandas as pd

from .._utils import rounded
from ..results import Catalogue, Evidence, Found, n_strong_inputs
from ._examples import UNSORTED, concept_rows, firings_of, level_examples
from ._packing import Content, joined_ranges, narrow, run_starts

# A neuron's histogram has this many bars.
N_BINS = 48
# An example's activation is rounded to one of this many steps between 0 and its neuron's peak.
N_STEPS = 4096
# One that was drawn from a concept's range is rounded to one of this many, which fit in a byte.
N_RANGE_STEPS = 255
# In place of a whole percentage, in one byte: the figure is not known.
UNKNOWN_PERCENT = 255
# Other figures keep this many bits of their mantissa: more than a page shows, and quick to load.
SHOWN_BITS = 15
# An example's concept and its end share one byte. This is added to it at the negative end, and
# lies above the code of a neuron's last concept, of which there are 52 at most.
NEGATIVE_END = 64
# JavaScript counts each of these characters, such as an emoji, as two. Python counts it as one.
_WIDE_CHARACTER = re.compile("[\U00010000-\U0010ffff]")


def neurons_content(evidence: Evidence, rows: np.ndarray) -> Content:
    """Return the table of scores of the neurons in ``rows``, with each one's site and index.

    A column of numbers is float32, with NaN where a neuron has no value. Any other column holds
    positions in its list of ``categories``.
    """
    table = evidence.neurons.iloc[rows]
    columns = {}
    categories = {}
    for name, column in table.items():
        if column.dtype.kind in "fiu":
            columns[f"column:{name}"] = column.to_numpy(np.float32, na_value=np.nan)
        else:
            filled = column.astype(object).where(column.notna(), "")
            codes, values = pd.factorize(filled)
            columns[f"column:{name}"] = narrow(codes)
            categories[name] = [str(value) for value in values]

    indices = table.index.str.replace(r"^.*:", "", regex=True)  # a label is <site>:<index>
    return {
        "columnNames": list(table.columns),
        "categories": categories,
        "site": narrow(evidence.site_of_rows()[rows]),
        "index": narrow(indices.astype(np.int64).to_numpy()),
        **columns,
    }


def places_content(evidence: Evidence, shown: np.ndarray, blobs: np.ndarray) -> Content:
    """Return where each ``shown`` observation lies, and the text of every passage, once.

    ``blobs`` holds the ascending numbers of the passages or thumbnails that they lie in.
    """
    excerpts = evidence.excerpts
    places = excerpts.places.loc[shown]
    marks = places.filter(like="mark").to_numpy()
    blob_of_place = blobs.searchsorted(places["blob"])
    content: Content = {
        "observation": narrow(shown),
        "blob": narrow(blob_of_place),
        "source": narrow(places["source"].to_numpy()),
    }
    if "position" in places:
        content["position"] = places["position"].to_numpy(np.int32)

    if excerpts.kind == "text":
        texts = [blob.decode() for blob in excerpts.blobs[blobs]]
        content["texts"] = texts
        content["marks"] = narrow(_spans_in_utf16(marks[:, :2], blob_of_place, texts))
    elif excerpts.kind == "image":
        content["marks"] = marks.astype(np.float32)

    labels = {}
    for name, values in excerpts.labels(shown).items():
        codes, distinct = pd.factorize(values, use_na_sentinel=False)
        content[f"label:{name}"] = narrow(codes)
        labels[name] = [str(value) for value in distinct]
    content["labels"] = labels
    return content


def _spans_in_utf16(spans: np.ndarray, text_of_span: np.ndarray, texts: list[str]) -> np.ndarray:
    """Return spans of characters, of shape (n_spans, 2), as JavaScript counts them.

    ``text_of_span``, of shape (n_spans,), says in which of ``texts`` each one lies.
    """
    spans = spans.copy()
    for number, text in enumerate(texts):
        wide_offsets = [match.start() for match in _WIDE_CHARACTER.finditer(text)]
        if wide_offsets:
            is_here = text_of_span == number
            n_wide_before = np.searchsorted(wide_offsets, spans[is_here])
            spans[is_here] += n_wide_before
    return spans


def images_content(evidence: Evidence, blobs: np.ndarray) -> Content:
    """Return the bytes of the thumbnails numbered ``blobs``, and where each one starts."""
    images = evidence.excerpts.blobs[blobs]
    lengths = np.array([len(image) for image in images])
    return {"data": np.frombuffer(b"".join(images), np.uint8), "starts": run_starts(lengths)}


def examples_content(evidence: Evidence, rows: np.ndarray, shown: np.ndarray) -> Content:
    """Return the strongest inputs and the concepts of the neurons in ``rows``, in that order."""
    firings = firings_of(evidence, rows)
    is_example = firings.observations >= 0
    values = np.where(is_example, firings.values, 0)
    peaks = abs(values).max(axis=1, initial=1e-30)  # never 0, since it divides
    heights = np.rint(values / peaks[:, None] * N_STEPS).astype(np.int16)
    # Neighbours differ little, so their differences compress better than they do.
    drops = -np.diff(heights, prepend=np.int16(0))

    codes = firings.concepts - UNSORTED  # which counts from 0
    codes[firings.is_negative] += NEGATIVE_END

    content: Content = {
        "starts": run_starts(is_example.sum(axis=1)),
        "place": narrow(shown.searchsorted(firings.observations[is_example])),
        "step": peaks.astype(np.float32) / N_STEPS,
        "drop": drops[is_example],
        "code": codes[is_example].astype(np.uint8),
    }
    if evidence.concepts is not None:
        content |= _concepts_content(evidence, rows)
    return content


def _concepts_content(evidence: Evidence, rows: np.ndarray) -> Content:
    """Return the figures and the description of each concept of the neurons in ``rows``."""
    stored = evidence.stored_concepts()
    table = stored.table.iloc[concept_rows(evidence, rows)]
    return {
        "conceptStarts": run_starts(stored.starts[rows + 1] - stored.starts[rows]),
        "nStrong": narrow(n_strong_inputs(evidence, rows).ravel()),  # two for each neuron
        "isPeak": table["peak"].to_numpy(np.uint8),
        "isNegative": (table["end"] == "negative").to_numpy(np.uint8),
        "share": _percentages(table["share"].to_numpy()),
        "rangeShare": table["range_share"].to_numpy(
            np.float32
        ),  # in full, since search ranks by it
        "precision": _percentages(table["precision"].to_numpy()),
        "descriptions": table["description"].tolist(),
        "nDocuments": narrow(table["n_documents"].to_numpy()),
    }


def _percentages(shares: np.ndarray) -> np.ndarray:
    """Return shares from 0 to 1 as whole percentages in bytes, with UNKNOWN_PERCENT for NaN."""
    return np.where(np.isnan(shares), UNKNOWN_PERCENT, np.rint(100 * shares)).astype(np.uint8)


def ranges_content(evidence: Evidence, rows: np.ndarray, shown: np.ndarray) -> Content:
    """Return the examples that were drawn from all over each concept of the neurons in ``rows``.

    The concepts are in the order of ``examples_content``, and each one's strongest comes first.
    """
    stored = evidence.stored_concepts()
    concepts = concept_rows(evidence, rows)
    observations = stored.range_observations[concepts]
    is_example = observations >= 0
    values = np.where(is_example, stored.range_values[concepts], 0)

    # Each neuron has a scale of its own, from the lowest of these values to the highest.
    neuron_of_concept = np.repeat(np.arange(len(rows)), np.diff(stored.starts)[rows])
    neuron_of_example = neuron_of_concept.repeat(is_example.sum(axis=1))
    by_neuron = pd.Series(values[is_example]).groupby(neuron_of_example)
    lows = by_neuron.min().reindex(range(len(rows)), fill_value=0).to_numpy(np.float32)
    highs = by_neuron.max().reindex(range(len(rows)), fill_value=0).to_numpy(np.float32)
    steps = ((highs - lows) / N_RANGE_STEPS).clip(min=1e-30)  # never 0, since it divides
    heights = (values[is_example] - lows[neuron_of_example]) / steps[neuron_of_example]
    return {
        "sizes": is_example.sum(axis=1).astype(np.uint8),
        "place": narrow(shown.searchsorted(observations[is_example])),
        "low": lows,
        "step": steps,
        "height": np.rint(heights).astype(np.uint8),
    }


def centres_content(evidence: Evidence, rows: np.ndarray) -> Content:
    """Return the centres of the peak's concepts of the neurons in ``rows``: (n_centres, width).

    ``starts`` says where each neuron's begin. Sites may differ in width, so the narrower centres
    are filled up with zeros.
    """
    stored = evidence.stored_concepts()
    # For each neuron, and then for the end, how many concepts of a peak come before.
    centre_starts = run_starts(stored.table["peak"].to_numpy()).astype(int)[stored.starts]
    sites = evidence.site_of_rows()[rows]
    blocks = []
    for site in np.unique(sites):
        rows_here = rows[sites == site]
        in_profile = joined_ranges(centre_starts[rows_here], centre_starts[rows_here + 1])
        first_of_site = centre_starts[evidence.rows_of(site).start]
        blocks.append(stored.centres(site)[in_profile - first_of_site])

    width = max(block.shape[1] for block in blocks)
    filled = [np.pad(block, ((0, 0), (0, width - block.shape[1]))) for block in blocks]
    return {
        "starts": run_starts(np.diff(centre_starts)[rows]),
        "values": np.concatenate(filled),
        "width": width,
    }


def mixtures_content(evidence: Evidence, rows: np.ndarray, shown: np.ndarray) -> Content:
    """Return the histograms of the neurons in ``rows``, and their levels with examples."""
    mixtures = evidence.mixtures
    counts, lows, highs = mixtures.fitted_values(rows).histograms(N_BINS)
    # Both divide, and are 0 for a neuron that is never active.
    peaks = counts.max(axis=1).clip(min=1e-9)
    totals = counts.sum(axis=1).clip(min=1e-9)
    # A square root in one byte keeps the thin tail that a logarithmic axis shows.
    heights = np.rint(255 * np.sqrt(counts / peaks[:, None]))

    examples = level_examples(evidence, rows)
    levels = mixtures.components.iloc[examples.components]
    n_levels = mixtures.starts[rows + 1] - mixtures.starts[rows]
    # These places count from 1, so that 0 can stand for none in an array without a sign.
    places = shown.searchsorted(examples.observations) + 1
    places[examples.observations < 0] = 0
    return {
        "heights": heights.astype(np.uint8),
        "range": np.column_stack([lows, highs - lows]).astype(np.float32),
        "peak": (peaks / totals).astype(np.float32),
        "levelStarts": run_starts(n_levels),
        "levels": rounded(levels[["weight", "mean", "deviation"]].to_numpy(), SHOWN_BITS),
        "counts": levels["active"].to_numpy(np.uint8),
        "levelPlace": narrow(places),
        "levelValue": rounded(examples.values, SHOWN_BITS),
    }


def found_content(
    evidence: Evidence, catalogue: Catalogue, found: Found, shown: np.ndarray
) -> Content:
    """Return what a search found, in the columns that ``templates/search.js`` gives it too.

    The rows are the profile's, so they are right only for a page that holds every neuron.
    """
    observations = evidence.excerpts.places.index[found.places]
    places = np.where(found.places < 0, -1, shown.searchsorted(observations))
    return {
        "row": narrow(catalogue.rows[found.concepts]),
        "concept": narrow(catalogue.table["concept"].to_numpy()[found.concepts]),
        "match": found.matches.astype(np.float32),
        "count": found.counts.astype(np.int16),
        "size": narrow(catalogue.sizes[found.concepts]),
        "place": places.astype(np.int32),
    }
