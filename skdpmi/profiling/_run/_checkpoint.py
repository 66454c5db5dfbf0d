"""The state of an unfinished pass, on disk."""

import json
import time
import warnings
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from zipfile import ZipFile

import numpy as np

from ..._utils import atomic_write, first_bytes, write_npz
from ...results import CHECKPOINT, foreign_file
from .._identity import Identity
from .._measurements._base import Measurement, PartKey
from ._pass import Tally

CHECKPOINT_VERSION = 4
# The archive's first entry. Its name lies at a fixed place, so it marks even a truncated file.
HEADER, NAME_OFFSET = "skdpmi_checkpoint", 30
END = "end"  # its last entry: a damaged directory can hide all from some entry on
REMEDY = "choose another folder, or pass overwrite"


def check_checkpoint(folder: Path, *, overwrite: bool) -> None:
    """Refuse a file that no run could resume from, unless it may be replaced."""
    path = folder / CHECKPOINT
    if not path.exists() or _has_our_mark(path):
        return
    if not _is_version_1(path):
        raise foreign_file(path)
    if not overwrite:
        raise FileExistsError(
            f"{path} is an unfinished run of an earlier skdpmi (checkpoint version 1), which "
            "recorded too little to prove that this is the same run. Finish it with that "
            f"release, {REMEDY}."
        )


def _has_our_mark(path: Path) -> bool:
    return first_bytes(path, NAME_OFFSET + len(HEADER)).endswith(HEADER.encode())


def _is_version_1(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            header = json.loads(str(np.load(file)["header"]))
        return header["format_version"] == 1 and {"key", "steps", "parts"} <= header.keys()
    except Exception:  # any file at all may have this name
        return False


class Checkpoint:
    """Saves a run's tally now and then. The caller holds the folder's lock."""

    def __init__(self, folder: Path, identity: Identity, interval: float) -> None:
        self.path, self.identity, self.interval = folder / CHECKPOINT, identity, interval
        self.saved_at, self.saved_steps = time.monotonic(), 0

    def resume(self, measurements: list[Measurement], *, overwrite: bool) -> Tally:
        check_checkpoint(self.path.parent, overwrite=overwrite)
        if not _has_our_mark(self.path):
            return Tally()
        try:
            arrays = self._read()
            header = json.loads(str(arrays.pop(HEADER)))
        except PermissionError:
            raise
        except Exception as error:  # zipfile's errors depend on which byte is wrong
            message = f"{self.path} is truncated or damaged ({error}), so the run starts again."
            warnings.warn(message, stacklevel=2)
            return Tally()

        if header["format_version"] != CHECKPOINT_VERSION:
            if overwrite:
                return Tally()
            raise FileExistsError(
                f"{self.path} is an unfinished run of another skdpmi (checkpoint version "
                f"{header['format_version']}), which kept other things of each step. Finish it "
                f"with that release, {REMEDY}."
            )
        differences = self.identity.differences(Identity(**header["identity"]))
        if differences and overwrite:
            return Tally()
        if differences:
            raise FileExistsError(
                f"{self.path.parent} holds an unfinished run that differs from this one in: "
                f"{'; '.join(differences)}. Repeat that run to finish it, {REMEDY}."
            )

        by_part: dict[PartKey, dict[str, np.ndarray]] = defaultdict(dict)
        for entry, array in arrays.items():
            measurement, number, field = entry.split("/", 2)
            by_part[PartKey(measurement, int(number))][field] = array
        by_name = {measurement.name: measurement for measurement in measurements}
        parts = {
            key: by_name[key.measurement].part_type.from_arrays(own) for key, own in by_part.items()
        }
        self.saved_steps = len(header["steps"])
        return Tally(frozenset(header["steps"]), parts)

    def _read(self) -> dict[str, np.ndarray]:
        with ZipFile(self.path) as archive:
            damaged = archive.testzip()
        if damaged:
            raise ValueError(f"the checksum of {damaged} is wrong")
        with self.path.open("rb") as file:
            arrays = dict(np.load(file))
        is_current = json.loads(str(arrays[HEADER]))["format_version"] == CHECKPOINT_VERSION
        if arrays.pop(END, None) is None and is_current:
            raise ValueError("some of its entries are missing")
        return arrays

    def save_if_due(self, tally: Tally) -> None:
        if time.monotonic() - self.saved_at >= self.interval:
            self.save(tally)

    def save(self, tally: Tally) -> None:
        if len(tally.steps) == self.saved_steps:
            return
        try:
            check_checkpoint(self.path.parent, overwrite=True)  # a user's file may have come
            with atomic_write(self.path) as file:
                write_npz(file, self._entries(tally), compress=False)
            self.saved_steps = len(tally.steps)
        except OSError as error:
            warnings.warn(f"No checkpoint was saved. {error.strerror or error}", stacklevel=2)
        self.saved_at = time.monotonic()

    def _entries(self, tally: Tally) -> Iterator[tuple[str, np.ndarray]]:
        header = {
            "format_version": CHECKPOINT_VERSION,
            "identity": asdict(self.identity),
            "steps": sorted(tally.steps),
        }
        yield HEADER, np.array(json.dumps(header))
        for key, part in tally.parts.items():
            for field, array in part.to_arrays().items():
                yield f"{key.measurement}/{key.number}/{field}", array
        yield END, np.empty(0)

    def remove(self) -> None:
        """Once the result is saved."""
        if _has_our_mark(self.path) or _is_version_1(self.path):
            self.path.unlink()
