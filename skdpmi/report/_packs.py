"""Some neurons of a profile, as the packs that the page loads when it needs them."""

import base64
import math
import re
from functools import cached_property

import numpy as np
import pandas as pd
from joblib import delayed

from .._utils import rounded, threads
from ..results import Catalogue, Evidence, Found
from ._examples import UNSORTED, firings_of, level_examples
from ._packing import narrow, pack, runs, starts

N_BINS = 48
MIN_CHUNK, MAX_CHUNKS, IMAGES_PER_PACK = 256, 512, 16
STEPS = 4096  # of an activation, between 0 and a neuron's peak
SHOWN_BITS = 15  # of a mantissa, which is more than a page shows
NEGATIVE_END = 64  # added to an example's code


class Packs:
    """``rows`` ascend. Within the page, a neuron is known by its position among them."""

    def __init__(self, evidence: Evidence, rows: np.ndarray) -> None:
        self.evidence, self.rows = evidence, rows
        self.chunk = max(MIN_CHUNK, math.ceil(len(rows) / MAX_CHUNKS))

    def names(self) -> list[str]:
        n_chunks = math.ceil(len(self.rows) / self.chunk)
        kinds = ["examples", "details", *["centres"] * (self.evidence.concepts is not None)]
        names = [f"{kind}-{n}" for kind in kinds for n in range(n_chunks)]
        if self.evidence.run.kind == "image":
            names += [f"images-{n}" for n in range(math.ceil(len(self._blobs) / IMAGES_PER_PACK))]
        return ["neurons", "places", "vocabulary", *names]

    def get(self, name: str) -> bytes:
        """One of ``names``."""
        kind, _, number = name.partition("-")
        if kind == "neurons":
            return pack(self._neurons())
        if kind == "places":
            return pack(self._places())
        if kind == "vocabulary":
            return pack({"tokens": self._vocabulary.tolist()})
        if kind == "images":
            blobs = self._blobs[int(number) * IMAGES_PER_PACK :][:IMAGES_PER_PACK]
            images = self.evidence.excerpts.blobs[blobs]
            data = np.frombuffer(b"".join(images), np.uint8)
            return pack({"data": data, "starts": starts(np.array(list(map(len, images))))})
        rows = self.rows[int(number) * self.chunk :][: self.chunk]
        makers = {"examples": self._examples, "details": self._details, "centres": self._centres}
        return pack(makers[kind](rows))

    def found(self, catalogue: Catalogue, found: Found) -> bytes:
        """As search.js gives it. It needs every row."""
        observations = self.evidence.excerpts.places.index[found.places]
        content = {
            "row": narrow(catalogue.rows[found.concepts]),
            "concept": narrow(catalogue.table["concept"].to_numpy()[found.concepts]),
            "match": found.matches.astype(np.float32),
            "count": found.counts.astype(np.int16),
            "size": narrow(catalogue.sizes[found.concepts]),
            "place": np.where(found.places < 0, -1, self._shown.searchsorted(observations)).astype(
                np.int32
            ),
        }
        return pack(content)

    def encoded(self) -> dict[str, str]:
        packs = threads(-1)(map(delayed(self.get), self.names()))
        return {name: base64.b64encode(own).decode() for name, own in zip(self.names(), packs)}

    @cached_property
    def _shown(self) -> np.ndarray:
        """The observations that some neuron here shows, ascending."""
        everything = self.evidence.excerpts.places.index.to_numpy()
        if len(self.rows) > MIN_CHUNK:
            return everything
        own = firings_of(self.evidence, self.rows), level_examples(self.evidence, self.rows)
        return np.intersect1d(everything, np.concatenate([a.observations.ravel() for a in own]))

    @cached_property
    def _blobs(self) -> np.ndarray:
        return np.unique(self.evidence.excerpts.places.loc[self._shown, "blob"])

    @cached_property
    def _vocabulary(self) -> pd.Series:
        """The tokens that some neuron here promotes or suppresses, by id. That of -1 is None."""
        promotions = self.evidence.promotions
        if promotions is None:
            return pd.Series()
        tokens = promotions.vocabulary.reindex(np.unique(promotions.ids[self.rows]))
        return tokens.astype(object).where(tokens.notna(), None)

    def _neurons(self) -> dict[str, object]:
        table = self.evidence.neurons.iloc[self.rows]
        indices = table.index.str.replace(r"^.*:", "", regex=True).astype(np.int64).to_numpy()
        columns, categories = {}, {}
        for name, column in table.items():
            if column.dtype.kind in "fiu":
                columns[name] = column.to_numpy(np.float32, na_value=np.nan)
            else:
                codes, values = pd.factorize(column.astype(object).where(column.notna(), ""))
                columns[name], categories[name] = narrow(codes), list(map(str, values))
        return {
            "columnNames": list(columns),
            "categories": categories,
            "site": narrow(self.evidence.site_of_rows()[self.rows]),
            "index": narrow(indices),
            **{f"column:{name}": column for name, column in columns.items()},
        }

    def _places(self) -> dict[str, object]:
        """Where each shown observation lies. Every passage stands here once."""
        excerpts = self.evidence.excerpts
        places = excerpts.places.loc[self._shown]
        marks = places.filter(like="mark").to_numpy(copy=True)
        owners = self._blobs.searchsorted(places["blob"])
        content: dict[str, object] = {
            "observation": narrow(self._shown),
            "blob": narrow(owners),
            "source": narrow(places["source"].to_numpy()),
        }
        if "position" in places:
            content["position"] = places["position"].to_numpy(np.int32)
        if excerpts.kind == "text":
            texts = [blob.decode() for blob in excerpts.blobs[self._blobs]]
            _count_in_utf16(marks, owners, texts)
            content |= {"texts": texts, "marks": narrow(marks[:, :2])}
        elif excerpts.kind == "image":
            content["marks"] = marks.astype(np.float32)
        labels = {}
        for name, values in excerpts.labels(self._shown).items():
            codes, distinct = pd.factorize(values, use_na_sentinel=False)
            labels[name], content[f"label:{name}"] = list(map(str, distinct)), narrow(codes)
        return content | {"labels": labels}

    def _examples(self, rows: np.ndarray) -> dict[str, object]:
        firings = firings_of(self.evidence, rows)
        is_kept = firings.observations >= 0
        peaks = abs(firings.values).max(axis=1, where=is_kept, initial=1e-30)
        steps = np.rint(firings.values * is_kept / peaks[:, None] * STEPS).astype(np.int16)
        codes = firings.concepts - UNSORTED + NEGATIVE_END * firings.is_negative
        content: dict[str, object] = {
            "starts": starts(is_kept.sum(axis=1)),
            "place": narrow(self._shown.searchsorted(firings.observations[is_kept])),
            "step": peaks.astype(np.float32) / STEPS,
            # Neighbours differ little, so their differences compress well.
            "drop": -np.diff(steps, prepend=np.int16(0))[is_kept],
            "code": codes[is_kept].astype(np.uint8),
        }
        if (concepts := self.evidence.concepts) is not None:
            first, last = concepts.starts[rows], concepts.starts[rows + 1]
            table = concepts.table.iloc[runs(first, last)]
            content["conceptStarts"] = starts(last - first)
            content["share"] = table["share"].to_numpy(np.float32)
            content["descriptions"] = list(table.get("description", []))
            content["nDocuments"] = narrow(table["n_documents"].to_numpy())
        return content

    def _centres(self, rows: np.ndarray) -> dict[str, object]:
        """Of the neurons' concepts, filled up with zeros to one width."""
        concepts, sites = self.evidence.stored_concepts(), self.evidence.site_of_rows()[rows]
        blocks = []
        for site in np.unique(sites):
            own, first = rows[sites == site], concepts.starts[self.evidence.rows_of(site).start]
            blocks.append(
                concepts.centres(site)[runs(concepts.starts[own], concepts.starts[own + 1]) - first]
            )
        width = max(block.shape[1] for block in blocks)
        filled = [np.pad(block, ((0, 0), (0, width - block.shape[1]))) for block in blocks]
        return {"values": np.concatenate(filled), "width": width}

    def _details(self, rows: np.ndarray) -> dict[str, object]:
        return self._mixtures(rows) | self._promotions(rows)

    def _mixtures(self, rows: np.ndarray) -> dict[str, object]:
        mixtures, examples = self.evidence.mixtures, level_examples(self.evidence, rows)
        counts, low, high = mixtures.fitted_values(rows).histograms(N_BINS)
        peaks = counts.max(axis=1).clip(min=1e-9)
        components = mixtures.components.iloc[examples.components]
        places = self._shown.searchsorted(examples.observations) + 1
        return {
            # A square root in one byte keeps the thin tail that a logarithmic axis shows.
            "heights": np.rint(255 * np.sqrt(counts / peaks[:, None])).astype(np.uint8),
            "range": np.column_stack([low, high - low]).astype(np.float32),
            "peak": (peaks / counts.sum(axis=1).clip(min=1e-9)).astype(np.float32),
            "levelStarts": starts(mixtures.starts[rows + 1] - mixtures.starts[rows]),
            "levels": rounded(components[["weight", "mean", "deviation"]].to_numpy(), SHOWN_BITS),
            "counts": components["active"].to_numpy(np.uint8),
            "levelPlace": narrow(places * (examples.observations >= 0)),  # 0 is none
            "levelValue": rounded(examples.values, SHOWN_BITS),
        }

    def _promotions(self, rows: np.ndarray) -> dict[str, object]:
        if self.evidence.promotions is None:
            return {}
        ids = self.evidence.promotions.ids[rows]
        return {"promoted": narrow(self._vocabulary.index.searchsorted(ids.ravel()))}


def _count_in_utf16(marks: np.ndarray, owners: np.ndarray, texts: list[str]) -> None:
    """JavaScript counts a character beyond the basic plane, such as an emoji, as two."""
    for number, text in enumerate(texts):
        wide = [found.start() for found in re.finditer("[\U00010000-\U0010ffff]", text)]
        if wide:
            own = owners == number
            marks[own, :2] += np.searchsorted(wide, marks[own, :2])
