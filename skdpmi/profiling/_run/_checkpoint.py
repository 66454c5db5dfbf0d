"""Keep the tally of an unfinished pass on disk.

A checkpoint is an .npz archive. Its first entry is a header in JSON, and its last is empty. Between
them lie the arrays of each part, named ``<measurement>/<number>/<field>``.
"""

import json
import time
import warnings
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from zipfile import ZipFile

import numpy as np

from ..._utils import atomic_write, first_bytes, write_npz
from .._identity import Identity
from .._measurements._base import Measurement, PartKey
from .._measurements._parts import Part
from ._tally import Tally

# Raise this whenever the header, or what any measurement keeps in its parts, changes.
CHECKPOINT_VERSION = 9
# The name of the first entry. It lies at a fixed place, so it marks even a truncated file as ours.
HEADER = "skdpmi_checkpoint"
# That place: the name of a zip archive's first entry begins after this many bytes.
NAME_OFFSET = 30
# The name of the last entry. A damaged directory can hide all entries from some point on.
END = "end"


class _CannotResumeError(Exception):
    """Says why one of our checkpoints is of no use to this run, in words that follow its path."""


def check_is_ours(path: Path) -> None:
    """Raise a FileExistsError if a file lies at ``path`` that lacks the mark of a checkpoint."""
    if path.exists() and not _has_our_mark(path):
        raise FileExistsError(
            f"{path} was not written by this version of skdpmi, so it is neither resumed nor "
            "replaced, even with overwrite. Move it, or choose another folder."
        )


def remove_checkpoint(path: Path) -> None:
    """Delete the checkpoint at ``path``, if one of ours lies there."""
    if _has_our_mark(path):
        path.unlink()


def _has_our_mark(path: Path) -> bool:
    """Return whether a file exists and begins as a checkpoint does."""
    head = first_bytes(path, NAME_OFFSET + len(HEADER))
    return head[NAME_OFFSET:] == HEADER.encode()


class Checkpoint:
    """Saves a run's tally now and then, and reads it back. The caller holds the folder's lock."""

    def __init__(self, path: Path, *, identity: Identity, interval: float, overwrite: bool) -> None:
        """Prepare to save the run with this ``identity`` in the file ``path``, now and then.

        ``interval`` is the seconds between saves. With ``overwrite``, one of our checkpoints that
        it cannot resume may be replaced.
        """
        self._path = path
        self._identity = identity
        self._interval = interval
        self._overwrite = overwrite
        self._saved_at = time.monotonic()
        self._n_saved_steps = 0

    def resume(self, measurements: list[Measurement]) -> Tally:
        """Return the stored tally of these measurements, or an empty one if the run starts anew.

        A checkpoint that can be neither resumed nor replaced raises a FileExistsError.

        A tally holds the numbers of the finished ``steps``, and the ``parts`` that were kept of
        them.
        """
        if not _has_our_mark(self._path):
            return Tally()
        try:
            tally = self._read(measurements)
        except _CannotResumeError as cause:
            if self._overwrite:
                return Tally()
            raise FileExistsError(
                f"{self._path} {cause}. To start again, choose another folder, or pass overwrite."
            ) from cause.__cause__
        self._n_saved_steps = len(tally.steps)
        return tally

    def save_if_due(self, tally: Tally) -> None:
        """Save the tally if the interval has passed since the last try."""
        if time.monotonic() - self._saved_at >= self._interval:
            self.save(tally)

    def save(self, tally: Tally) -> None:
        """Save the tally if it has new steps. A failure only warns, as the run may yet finish."""
        if len(tally.steps) == self._n_saved_steps:
            return
        try:
            check_is_ours(self._path)  # a user's file may have come since the run began
            with atomic_write(self._path) as file:
                write_npz(file, self._entries(tally), compress=False)
            self._n_saved_steps = len(tally.steps)
        except OSError as error:
            warnings.warn(f"No checkpoint was saved. {error.strerror or error}", stacklevel=2)
        self._saved_at = time.monotonic()

    def _entries(self, tally: Tally) -> Iterator[tuple[str, np.ndarray]]:
        """Yield the name and the array of each entry of the archive that holds this tally."""
        header = {
            "format_version": CHECKPOINT_VERSION,
            "identity": asdict(self._identity),
            "steps": sorted(tally.steps),
        }
        yield HEADER, np.array(json.dumps(header))
        for key, part in tally.parts.items():
            for field, array in part.on_host().to_arrays().items():
                yield f"{key.measurement}/{key.number}/{field}", array
        yield END, np.empty(0)

    def _read(self, measurements: list[Measurement]) -> Tally:
        """Return the stored tally, or raise ``_CannotResumeError`` unless it is this run's.

        The tally holds the numbers of the finished steps, and the ``measurements``' parts of them.
        """
        with _reporting_damage():
            arrays = _read_arrays(self._path)
            header = json.loads(str(arrays.pop(HEADER)))
            version = header["format_version"]
        if version != CHECKPOINT_VERSION:
            raise _CannotResumeError(
                f"has checkpoint version {version}, and this skdpmi reads version "
                f"{CHECKPOINT_VERSION}. The release that wrote it can finish its run"
            )
        with _reporting_damage():
            if arrays.pop(END, None) is None:
                raise ValueError("some of its entries are missing")
            differences = self._identity.differences(Identity(**header["identity"]))
        if differences:
            raise _CannotResumeError(
                f"holds an unfinished run that differs from this one in: {'; '.join(differences)}. "
                "Repeat that run to finish it"
            )
        return Tally(frozenset(header["steps"]), _parts_from(arrays, measurements))


@contextmanager
def _reporting_damage() -> Iterator[None]:
    """Turn the errors that a damaged checkpoint causes in the body into ``_CannotResumeError``."""
    try:
        yield
    except (PermissionError, MemoryError):  # these say nothing against the file
        raise
    except Exception as error:  # zipfile's errors depend on which byte is wrong
        raise _CannotResumeError(f"is truncated or damaged ({error})") from error


def _read_arrays(path: Path) -> dict[str, np.ndarray]:
    """Return all arrays of an .npz archive by name, after checking each one's checksum."""
    with ZipFile(path) as archive:
        damaged_entry = archive.testzip()
    if damaged_entry:
        raise ValueError(f"the checksum of {damaged_entry} is wrong")
    with path.open("rb") as file:
        return dict(np.load(file))


def _parts_from(
    arrays: Mapping[str, np.ndarray], measurements: list[Measurement]
) -> dict[PartKey, Part]:
    """Return the measurements' parts, from arrays named ``<measurement>/<number>/<field>``.

    Each is keyed by its measurement's name and that number, which is a block's or a tap's index.
    """
    fields_by_key: dict[PartKey, dict[str, np.ndarray]] = defaultdict(dict)
    for entry, array in arrays.items():
        name, number, field = entry.split("/", 2)
        fields_by_key[PartKey(name, int(number))][field] = array

    by_name = {measurement.name: measurement for measurement in measurements}
    parts = {}
    for key, fields in fields_by_key.items():
        parts[key] = by_name[key.measurement].part_type.from_arrays(fields)
    return parts
