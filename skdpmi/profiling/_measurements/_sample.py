"""Whole rows of activations. For all layers they can take gigabytes, so they wait on disk."""

import os
import tempfile
import threading
import weakref
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from ..._utils import Array, dense, like
from ._parts import Part

IN_MEMORY = 2**23  # bytes, enough for one step; a spool with more moves to a temporary file


class Span(NamedTuple):
    offset: int
    n_rows: int


class Spool:
    """Rows of one shape and type. They are only ever added, so samples can share a spool."""

    def __init__(self, row_shape: tuple[int, ...], dtype: np.dtype) -> None:
        self.row_shape, self.dtype, self._lock = row_shape, dtype, threading.Lock()
        self._file = tempfile.SpooledTemporaryFile(IN_MEMORY)  # noqa: SIM115 (closed with self)
        weakref.finalize(self, self._file.close)

    def append(self, rows: np.ndarray) -> Span:
        with self._lock:
            offset = self._file.seek(0, os.SEEK_END)
            try:
                self._file.write(rows.astype(self.dtype, copy=False).tobytes())
                self._file.flush()
            except OSError as error:
                message = f"Could not write to {tempfile.gettempdir()}: {error.strerror}."
                raise OSError(error.errno, f"{message} Set TMPDIR to another folder.") from error
        return Span(offset, len(rows))

    def read(self, span: Span) -> np.ndarray:
        rows = np.empty((span.n_rows, *self.row_shape), self.dtype)
        with self._lock:
            self._file.seek(span.offset)
            self._file.readinto(rows.reshape(-1).view(np.uint8).data)
        return rows


@dataclass(frozen=True)
class Sample(Part):
    """All units' values on some observations, on the host."""

    observations: np.ndarray
    spool: Spool
    spans: tuple[Span, ...]  # of the observations' rows, in the same order

    @classmethod
    def holding(cls, observations: np.ndarray, rows: np.ndarray) -> Self:
        spool = Spool(rows.shape[1:], rows.dtype)
        return cls(observations, spool, (spool.append(rows),))

    @classmethod
    def of(cls, observations: np.ndarray, rows: Array, chosen: np.ndarray) -> Self:
        """A copy of the rows that a mask has ``chosen``."""
        return cls.holding(observations[chosen], dense(rows[like(np.flatnonzero(chosen), rows)]))

    def merge(self, other: Self) -> Self:
        observations = np.concatenate([self.observations, other.observations])
        added = map(self.spool.append, other._chunks())
        return replace(self, observations=observations, spans=(*self.spans, *added))

    def only(self, observations: np.ndarray) -> Self:
        is_kept = np.isin(self.observations, observations)
        return self.holding(self.observations[is_kept], self._unsorted()[is_kept])

    def rows(self) -> np.ndarray:
        """In the order of the observations."""
        return self._placed(self.observations.argsort().argsort())

    def to_arrays(self) -> dict[str, np.ndarray]:
        return {"observations": self.observations, "rows": self._unsorted()}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        return cls.holding(arrays["observations"], arrays["rows"])

    def __reduce__(self) -> tuple[Callable[..., Self], tuple[np.ndarray, np.ndarray]]:
        """A worker sends the rows themselves."""
        return self.holding, (self.observations, self._unsorted())

    def _chunks(self) -> Iterator[np.ndarray]:
        return map(self.spool.read, self.spans)

    def _unsorted(self) -> np.ndarray:
        return self._placed(np.arange(len(self.observations)))

    def _placed(self, places: np.ndarray) -> np.ndarray:
        rows, start = np.empty((len(places), *self.spool.row_shape), self.spool.dtype), 0
        for chunk in self._chunks():
            rows[places[start : start + len(chunk)]] = chunk
            start += len(chunk)
        return rows
