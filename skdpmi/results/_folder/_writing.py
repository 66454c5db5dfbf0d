"""Write a profile to its folder, so that a kill at any moment leaves one whole result."""

import errno
import json
import shutil
import uuid
from pathlib import Path

from ..._utils import atomic_write, csv_bytes, write_npz
from .._stored._contents import Contents, Manifest
from ._layout import (
    ARRAYS,
    FORMAT_VERSION,
    MANIFEST,
    RECEIPT,
    SCORES,
    Receipt,
    bytes_checksum,
    file_checksum,
    manifest_checksum,
)
from ._ownership import receipts, remove_data
from ._planes import to_planes


def check_space(folder: Path, n_bytes: int) -> None:
    """Raise an OSError if the disk of a folder has fewer than ``n_bytes`` free."""
    free = shutil.disk_usage(folder).free
    if free < n_bytes:
        raise OSError(
            errno.ENOSPC,
            f"No space left for the profile in {folder}: it needs about {n_bytes / 1e6:,.0f} MB, "
            f"and {free / 1e6:,.0f} MB are free.",
        )


def write_folder(contents: Contents, folder: Path, outdated: list[Path]) -> None:
    """Write a profile in place of any in the folder, and remove the ``outdated`` pages of that one.

    The data goes to a new subfolder, and takes effect when the manifest names it. What shows the
    earlier profile goes just before that moment, and the new export comes after it. So neither is
    ever of another profile than the folder holds.

    The caller holds the folder's lock, and has checked what is there.
    """
    earlier = receipts(folder)
    export = csv_bytes(contents.scores)
    table_files = [f"{name}.parquet" for name in contents.tables]
    files = sorted([ARRAYS, *table_files, *contents.other_files])
    receipt = Receipt(files=files, export=bytes_checksum(export))

    data = folder / f"data-{uuid.uuid4().hex[:12]}"
    data.mkdir()
    try:
        _write_bytes(data / RECEIPT, json.dumps(receipt._asdict()).encode())
        _write_data(contents, data)
        manifest = _with_folder_keys(contents.manifest, data, files)
        with atomic_write(folder / MANIFEST) as file:
            file.write(json.dumps(manifest, indent=1).encode() + b"\n")
            file.flush()  # a full disk shows here, while the earlier result is still whole
            for path in (folder / SCORES, *outdated):
                path.unlink(missing_ok=True)
    except OSError:
        remove_data(data, files)
        raise

    for earlier_data, earlier_receipt in earlier.items():
        remove_data(earlier_data, earlier_receipt.files)
    _write_bytes(folder / SCORES, export)


def _write_data(contents: Contents, data: Path) -> None:
    """Write a profile's arrays, tables and other files into its new data folder."""
    # A generator, so that only one array at a time is copied.
    arrays = (to_planes(name, array) for name, array in contents.arrays.items())
    with atomic_write(data / ARRAYS) as file:
        write_npz(file, arrays, compress=True)
    for name, table in contents.tables.items():
        with atomic_write(data / f"{name}.parquet") as file:
            table.to_parquet(file, compression="zstd")
    for name, content in contents.other_files.items():
        _write_bytes(data / name, content)


def _with_folder_keys(of_run: Manifest, data: Path, files: list[str]) -> Manifest:
    """Return a run's manifest with the format's version, and the data folder's name and files.

    ``data`` is that folder's path, and ``files`` are the names of what is already written in it.
    The result is a copy, which also has their sizes and checksums, and a checksum of itself.
    """
    manifest = {"format_version": FORMAT_VERSION} | of_run
    manifest["data"] = data.name
    manifest["files"] = {name: (data / name).stat().st_size for name in files}
    manifest["checksums"] = {name: file_checksum(data / name) for name in files}
    manifest["checksum"] = manifest_checksum(manifest)
    return manifest


def _write_bytes(path: Path, content: bytes) -> None:
    """Write a file that appears only once it is whole."""
    with atomic_write(path) as file:
        file.write(content)
