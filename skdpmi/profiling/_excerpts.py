"""The passages and thumbnails behind a profile's examples: storing them, and looking them up."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from ..extraction import Plan, Reader
from ._storage import Contents

MARK = ["mark0", "mark1", "mark2", "mark3"]
# Characters shown on either side of a token. What comes before matters more to a causal model.
BEFORE, AFTER = 120, 50


def excerpt_tables(reader: Reader, plan: Plan, shown: list[np.ndarray]) -> dict[str, pd.DataFrame]:
    """Where each of the ``shown`` observations lies, and the texts or thumbnails."""
    is_shown = np.zeros(len(plan) + 1, bool)  # -1, for none, lands on the extra entry
    for observations in shown:
        is_shown[observations] = True
    numbers = np.flatnonzero(is_shown[:-1])
    located = list(plan.locate(numbers))
    blobs, index, marks = reader.sources(located)
    columns = {"source": plan.inputs[numbers], **reader.origins(located), "blob": index}
    columns.pop("token", None)  # the mark gives it
    if plan.pooled or not reader.taps[0].grid:
        del columns["position"]
    table = pd.DataFrame(columns | dict(zip(MARK, marks.T)), pd.Index(numbers, name="observation"))
    return {"observations": table, "sources": pd.DataFrame({"blob": blobs})}


class Snippet(NamedTuple):
    before: str
    token: str
    after: str


@dataclass(frozen=True)
class StoredExcerpts:
    kind: str
    places: pd.DataFrame  # one row for each observation that is shown, by its number
    blobs: np.ndarray  # of bytes

    @classmethod
    def read(cls, contents: Contents) -> Self:
        blobs = contents.tables["sources"]["blob"].to_numpy()
        return cls(contents.manifest["kind"], contents.tables["observations"], blobs)

    def describe(self, observations: np.ndarray) -> dict[str, np.ndarray]:
        """Where the observations lie, with their text or thumbnails."""
        rows = self.places.index.searchsorted(observations)
        columns = {name: column[rows] for name, column in self._columns.items()}
        owners = columns.pop("blob")
        marks = [columns.pop(name) for name in MARK]
        if self.kind == "text":
            texts = [self._texts[owner] for owner in owners]
            snippets = np.array(list(map(_snippet, texts, marks[0], marks[1])), object)
            columns |= dict(zip(Snippet._fields, snippets.reshape(-1, 3).T))
        elif self.kind == "image":
            columns["thumbnail"] = self.blobs[owners]
            columns |= dict(zip(("left", "top", "width", "height"), marks))
        return columns

    def tokens(self, observations: np.ndarray) -> np.ndarray:
        """The observations' tokens, without the spaces around them."""
        return self._tokens[self.places.index.searchsorted(observations)]

    @cached_property
    def _columns(self) -> dict[str, np.ndarray]:
        return {name: self.places[name].to_numpy() for name in self.places}

    @cached_property
    def _texts(self) -> list[str]:
        return [blob.decode() for blob in self.blobs]

    @cached_property
    def _tokens(self) -> np.ndarray:
        spans = self.places[["blob", *MARK[:2]]].to_numpy(int).tolist()
        tokens = [self._texts[owner][start:stop].strip(" ") or "␣" for owner, start, stop in spans]
        return np.array(tokens, object)


def _snippet(text: str, start: float, stop: float) -> Snippet:
    start, stop = int(start), int(stop)
    if stop == 0:  # a pooled text, or a special token
        return Snippet("", "", text[: BEFORE + AFTER])
    return Snippet(text[max(0, start - BEFORE) : start], text[start:stop], text[stop:][:AFTER])
