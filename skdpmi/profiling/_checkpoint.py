"""The state of an unfinished pass, on disk."""

import json
import time
import warnings
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from .._files import atomic_write
from .._optional import to_numpy
from ..mixture import Sketch
from ._storage import CHECKPOINT, FORMAT_VERSION, check_version
from ._summary import Part, Sample, Summary, Top


class Checkpoint:
    """Saves a run's summary now and then. ``key`` tells one run from another."""

    def __init__(self, folder: Path, key: str, interval: float) -> None:
        self.path, self.key, self.interval = folder / CHECKPOINT, key, interval
        self.saved_at, self.saved_steps = time.monotonic(), 0

    def resume(self, *, overwrite: bool) -> Summary:
        if not self.path.exists():
            return Summary()
        try:
            with self.path.open("rb") as file:
                arrays = dict(np.load(file))
            header = json.loads(str(arrays["header"]))
        except (BadZipFile, EOFError, ValueError, KeyError) as error:
            warnings.warn(
                f"{self.path} is truncated or damaged ({error}), so the run starts again.",
                stacklevel=2,
            )
            return Summary()
        if (header["format_version"], header.get("key")) != (FORMAT_VERSION, self.key):
            if overwrite:
                return Summary()
            check_version(header["format_version"], self.path)
            raise FileExistsError(
                f"{self.path.parent} holds an unfinished run with another model, corpus or "
                "options. "
                "Repeat that run to finish it, choose another folder, or pass overwrite."
            )
        self.saved_steps = len(header["steps"])
        parts = {name: _restore(name, arrays, *entry) for name, entry in header["parts"].items()}
        return Summary(frozenset(header["steps"]), parts)

    def save_if_due(self, summary: Summary) -> None:
        if time.monotonic() - self.saved_at >= self.interval:
            self.save(summary)

    def save(self, summary: Summary) -> None:
        if len(summary.steps) == self.saved_steps:
            return
        arrays: dict[str, Any] = {}
        entries = {}
        for name, part in summary.moved(to_numpy).parts.items():
            number, own = _flatten(part)
            entries[name] = type(part).__name__, number, len(own)
            arrays |= {f"{name}/{i}": array for i, array in enumerate(own)}
        header = {
            "format_version": FORMAT_VERSION,
            "key": self.key,
            "steps": sorted(summary.steps),
            "parts": entries,
        }
        try:
            with atomic_write(self.path) as file:
                np.savez(file, header=json.dumps(header), **arrays)
            self.saved_steps = len(summary.steps)
        except OSError as error:
            warnings.warn(f"No checkpoint was saved. {error.strerror}", stacklevel=2)
        self.saved_at = time.monotonic()


def _flatten(part: Part) -> tuple[float, tuple[np.ndarray, ...]]:
    if isinstance(part, Sketch):
        return part.threshold, (part.points, part.weights)
    if isinstance(part, Top):
        return part.size, (part.keys,)
    return part.size, (part.observations, part.values)


def _restore(
    name: str, arrays: dict[str, np.ndarray], kind: str, number: float, count: int
) -> Part:
    own = tuple(arrays[f"{name}/{i}"] for i in range(count))
    if kind == "Sketch":
        return Sketch(own[0], own[1], number)
    return Top(own[0], int(number)) if kind == "Top" else Sample(own[0], own[1], int(number))
