"""Who may write to a profile's folder, and which of its files skdpmi can prove are its own."""

import errno
import json
import shutil
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from ..._utils import PARTIAL, check_writable, first_bytes
from .._migration import missing_receipts
from ._layout import (
    CHECKPOINT,
    DATA_FOLDER,
    FILE_NAME,
    LOCK,
    MANIFEST,
    RECEIPT,
    REPORT,
    SCORES,
    Receipt,
    file_checksum,
)

_NO_LOCKS = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP)  # as on some network mounts


def foreign_file(path: Path) -> FileExistsError:
    return FileExistsError(
        f"{path} was not written by skdpmi, or has been edited since, so it is not replaced. "
        "Move it, or choose another folder."
    )


def is_our_page(path: Path) -> bool:
    """Whether a file is the report, or a neuron's page, of this release or an earlier one."""
    head = first_bytes(path, 4096)
    return head.startswith(b"<!doctype html>") and " · skdpmi</title>".encode() in head


def _is_our_manifest(path: Path) -> bool:
    # Judged by its head, so that a truncated one can be replaced.
    return b'"skdpmi_version"' in first_bytes(path, 200)


def receipts(folder: Path) -> dict[Path, Receipt]:
    """The data folders that skdpmi wrote here."""
    found = missing_receipts(folder)
    for path in folder.glob(f"data-*/{RECEIPT}"):
        with suppress(OSError, ValueError, TypeError):
            found[path.parent] = Receipt(**json.loads(path.read_bytes()))
    return {data: receipt for data, receipt in found.items() if not data.is_symlink()}


def _is_our_export(path: Path) -> bool:
    exports = [receipt.export for receipt in receipts(path.parent).values()]
    return path.is_file() and file_checksum(path) in exports


def check_target(folder: Path, *, overwrite: bool) -> None:
    """Refuse a folder where a result cannot be saved without harm. Nothing is made."""
    if folder.exists() and not folder.is_dir():
        raise NotADirectoryError(f"{folder} is a file; a profile needs a folder.")
    proofs = {MANIFEST: _is_our_manifest, SCORES: _is_our_export, REPORT: is_our_page}
    present = [name for name in proofs if (folder / name).exists()]
    for name in present:
        if not proofs[name](folder / name):
            raise foreign_file(folder / name)
    # An export without a manifest is what a killed save left, and no result.
    if present and present != [SCORES] and not overwrite:
        raise FileExistsError(
            f"{folder} already holds a result ({present[0]}). "
            "Choose another folder, or pass overwrite."
        )
    check_writable(folder)


def check_space(folder: Path, n_bytes: int) -> None:
    free = shutil.disk_usage(folder).free
    if free < n_bytes:
        raise OSError(
            errno.ENOSPC,
            f"No space left for the profile in {folder}: it needs about {n_bytes / 1e6:,.0f} MB, "
            f"and {free / 1e6:,.0f} MB are free.",
        )


@contextmanager
def sole_writer(folder: Path) -> Iterator[None]:
    """Make and lock a folder. The system drops the lock of a process that is killed."""
    check_writable(folder)
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / LOCK)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise BlockingIOError(
            errno.EAGAIN, f"Another run is writing to {folder}. Wait for it, or choose another."
        ) from None
    except (OSError, NotImplementedError) as error:
        if isinstance(error, OSError) and error.errno not in _NO_LOCKS:
            raise
        warnings.warn(f"{folder} has no file locks, so let only one run write to it.", stacklevel=2)
    try:
        for name in (MANIFEST, SCORES, REPORT, CHECKPOINT):
            for leftover in folder.glob(f".{name}.*{PARTIAL}"):  # of a killed run
                leftover.unlink()
        for data in folder.glob("data-*"):  # likewise, if it had not yet written its receipt
            if DATA_FOLDER.fullmatch(data.name) and not (
                data.is_symlink() or (data / RECEIPT).exists()
            ):
                remove_data(data, Receipt([], None))
        yield
    finally:
        lock.release()


def remove_data(data: Path, receipt: Receipt) -> None:
    """Remove what a save wrote. The folder stays if a user has put something else in it."""
    named = [data / name for name in receipt.files if FILE_NAME.fullmatch(name)]
    with suppress(OSError):
        for path in [*named, *data.glob(f".*{PARTIAL}"), data / RECEIPT]:
            path.unlink(missing_ok=True)
        data.rmdir()
