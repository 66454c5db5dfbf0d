"""The passages and thumbnails behind a profile's examples."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from ._contents import Contents

MARK = ["mark0", "mark1", "mark2", "mark3"]
# Characters shown on either side of a token. What comes before matters more to a causal model.
BEFORE, AFTER = 120, 50
N_VALUES = 5  # that are listed of a kept column


def of_one_type(column: pd.Series) -> pd.Series:
    """Parquet needs that, and a corpus's column may mix numbers and text."""
    is_mixed = pd.api.types.infer_dtype(column).startswith("mixed")
    return column.map(str, na_action="ignore") if is_mixed else column


class Snippet(NamedTuple):
    before: str
    token: str
    after: str


class Joined(NamedTuple):
    """All passages as one text, and where each place lies in it, without a space before it."""

    text: str
    starts: np.ndarray
    stops: np.ndarray


@dataclass(frozen=True)
class StoredExcerpts:
    kind: str
    is_pooled: bool
    places: pd.DataFrame  # one row for each observation that is shown, by its number
    blobs: np.ndarray  # of bytes
    documents: pd.DataFrame  # the corpus's columns that were kept, by input; it may have none

    @classmethod
    def read(cls, contents: Contents) -> Self:
        blobs = contents.tables["sources"]["blob"].to_numpy()
        documents = contents.tables.get("documents", pd.DataFrame())
        is_pooled = contents.manifest["extractor"]["pooling"] is not None
        return cls(
            contents.manifest["kind"], is_pooled, contents.tables["observations"], blobs, documents
        )

    def rows_of(self, observations: np.ndarray) -> np.ndarray:
        return self._rows[observations]

    def spellings(self, column: str) -> set[str]:
        return {str(value).casefold() for value in pd.unique(self._columns[column])}

    @cached_property
    def joined(self) -> Joined:
        lengths = np.array([len(text) + 1 for text in self._texts])
        text, offsets = "\0".join(self._texts), np.cumsum(lengths) - lengths
        owners = self.places["blob"].to_numpy()
        starts, stops = self.places[MARK[:2]].to_numpy(np.int64).T
        stops = np.where(stops == 0, lengths[owners] - 1, stops) if self.is_pooled else stops
        starts, stops = starts + offsets[owners], stops + offsets[owners]
        has_space = [text.startswith(" ", start) for start in starts.tolist()]
        return Joined(text, starts + (has_space & (stops - starts > 1)), stops)

    @cached_property
    def _rows(self) -> np.ndarray:
        rows = np.zeros(self.places.index[-1] + 1, np.int32)
        rows[self.places.index] = np.arange(len(self.places))
        return rows

    def groupings(self) -> list[str]:
        """The columns of ``describe`` that say where an input comes from: a role, or a kept one."""
        kept = [name for name in self.documents if name != "index"]
        return ["role", *kept] if "role" in self.places else kept

    def labels(self, observations: np.ndarray) -> dict[str, np.ndarray]:
        """What else is known of some observations' inputs: a file's name, a role, kept columns."""
        rows = self.rows_of(observations)
        names = dict.fromkeys(["file", "role", *self.documents])
        return {name: self._columns[name][rows] for name in names if name in self._columns}

    def commonest(self, observations: np.ndarray, column: str) -> dict[object, float]:
        """The values that some observations have in one of the ``groupings``, with their shares."""
        values = self._columns[column][self.rows_of(observations)]
        return pd.Series(values).value_counts(normalize=True, dropna=False).head(N_VALUES).to_dict()

    def are_distinct(self, observations: np.ndarray) -> np.ndarray:
        """False for each that shows the same characters of the same text as an earlier one.

        The bytes of one character are several tokens, but would look alike.
        """
        if self.kind != "text":
            return np.ones(len(observations), bool)
        rows = self.rows_of(observations)
        is_first = np.zeros(len(rows), bool)
        is_first[np.unique(self._appearances[rows], return_index=True)[1]] = True
        return is_first

    def describe(self, observations: np.ndarray) -> dict[str, np.ndarray]:
        """Where the observations lie, with their text or thumbnails."""
        rows = self.rows_of(observations)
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

    def commonest_tokens(self, observations: np.ndarray) -> list[str]:
        """Return the few commonest tokens of some observations, without the spaces around them."""
        counts = Counter(self._tokens[self.rows_of(observations)])
        return [token for token, _ in counts.most_common(N_VALUES)]

    @cached_property
    def _columns(self) -> dict[str, np.ndarray]:
        places = self.places
        if len(self.documents.columns):
            clashes = {name: f"{name}_kept" for name in places}
            places = places.join(self.documents.rename(columns=clashes), on="source")
        return {name: places[name].to_numpy() for name in places}

    @cached_property
    def _appearances(self) -> np.ndarray:
        """A number for each observation, which those share that look alike."""
        texts = pd.factorize(self.blobs)[0][self.places["blob"]]
        spans = self.places[MARK[:2]].to_numpy(np.int64)
        # Without a span, it is a pooled text or a special token: only its input tells it apart.
        own = np.where(spans[:, 1] == 0, self.places.index, -1)
        return np.unique(np.column_stack([texts, spans, own]), axis=0, return_inverse=True)[
            1
        ].ravel()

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
