"""Which files of a folder skdpmi can prove that it wrote, and so may replace or remove."""

import json
from contextlib import suppress
from pathlib import Path

from ..._utils import PARTIAL, check_writable, first_bytes
from .._migration import missing_receipts
from ._layout import FILE_NAME, MANIFEST, RECEIPT, REPORT, SCORES, Receipt, file_checksum

# A page's title lies within this many bytes of its start.
PAGE_HEAD = 4096
# Likewise the release's version in a manifest. It is judged by its head alone, so that a truncated
# one can be replaced.
MANIFEST_HEAD = 200


def foreign_file(path: Path) -> FileExistsError:
    """Return the error that refuses to replace a file of the user's."""
    return FileExistsError(
        f"{path} was not written by skdpmi, or has been edited since, so it is not replaced. "
        "Move it, or choose another folder."
    )


def is_our_page(path: Path) -> bool:
    """Return whether a file is a report, or a neuron's page, that skdpmi wrote."""
    head = first_bytes(path, PAGE_HEAD)
    return head.startswith(b"<!doctype html>") and " · skdpmi</title>".encode() in head


def _is_our_manifest(path: Path) -> bool:
    """Return whether a file begins as the manifest of a profile does."""
    return b'"skdpmi_version"' in first_bytes(path, MANIFEST_HEAD)


def _is_our_export(path: Path) -> bool:
    """Return whether a file is, byte for byte, the scores that a save in its folder exported."""
    exports = [receipt.export for receipt in receipts(path.parent).values()]
    return path.is_file() and file_checksum(path) in exports


def receipts(folder: Path) -> dict[Path, Receipt]:
    """Return the receipt of each data folder that skdpmi wrote in a folder, by its path.

    A receipt has the names of the data folder's ``files``, and as ``export`` the checksum of the
    scores.csv that the same save wrote, or None if that is not known.
    """
    found = missing_receipts(folder)
    for path in folder.glob(f"data-*/{RECEIPT}"):
        with suppress(OSError, ValueError, TypeError):  # what cannot be read proves nothing
            found[path.parent] = Receipt(**json.loads(path.read_bytes()))
    return {data: receipt for data, receipt in found.items() if not data.is_symlink()}


def check_target(folder: Path, *, overwrite: bool) -> None:
    """Raise an OSError if a profile cannot be saved in a folder without harm. Nothing is made.

    ``overwrite`` allows an earlier result there, but never a user's file with one of its names.
    """
    if folder.exists() and not folder.is_dir():
        raise NotADirectoryError(f"{folder} is a file; a profile needs a folder.")
    is_ours = {MANIFEST: _is_our_manifest, SCORES: _is_our_export, REPORT: is_our_page}
    present = [name for name in is_ours if (folder / name).exists()]
    for name in present:
        if not is_ours[name](folder / name):
            raise foreign_file(folder / name)
    if present and not overwrite:
        raise FileExistsError(
            f"{folder} already holds a result ({present[0]}). "
            "Choose another folder, or pass overwrite."
        )
    check_writable(folder)


def remove_data(data: Path, files: list[str]) -> None:
    """Remove a data folder, with the files that its receipt names and any half-written ones.

    ``data`` is the folder's path, and ``files`` are those names. The folder stays if a user has put
    something else in it.
    """
    named = [data / name for name in files if FILE_NAME.fullmatch(name)]
    with suppress(OSError):
        # The receipt goes last, so that a removal that is killed can be finished.
        for path in [*named, *data.glob(f".*{PARTIAL}"), data / RECEIPT]:
            path.unlink(missing_ok=True)
        data.rmdir()
