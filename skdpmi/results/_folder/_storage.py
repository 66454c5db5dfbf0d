"""Write a profile to its folder, and read it back. ``doc/format.md`` specifies the files."""

import hashlib
import json
import uuid
from itertools import starmap
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
import pandas as pd

from ..._utils import atomic_write, csv_bytes, write_npz
from .._migration import migrated, with_checksums
from .._stored._contents import Contents, Manifest
from ._layout import (
    ARRAYS,
    CHECKPOINT,
    DATA_FOLDER,
    FILE_NAME,
    FORMAT_VERSION,
    MANIFEST,
    RECEIPT,
    REPORT,
    SCORES,
    Receipt,
    file_checksum,
    manifest_checksum,
)
from ._ownership import is_our_page, receipts, remove_data

PLANAR_TYPES = ("float32", "int32")
# These describe the folder, not the profile.
_FOLDER_KEYS = ("format_version", "data", "files", "checksums", "checksum")


def write(contents: Contents, folder: Path) -> None:
    """The data goes to a new subfolder, and takes effect when the manifest names it.

    The caller holds the folder's lock, and has checked what is there.
    """
    earlier = receipts(folder)
    data = folder / f"data-{uuid.uuid4().hex[:12]}"
    export = csv_bytes(contents.scores)
    names = [ARRAYS, *(f"{name}.parquet" for name in contents.tables), *contents.other_files]
    receipt = Receipt(sorted(names), hashlib.sha256(export).hexdigest())
    data.mkdir()
    try:
        _write_bytes(data / RECEIPT, json.dumps(receipt._asdict()).encode())
        _write_data(contents, data)
        manifest = {"format_version": FORMAT_VERSION} | contents.manifest
        manifest["data"] = data.name
        manifest["files"] = {name: (data / name).stat().st_size for name in receipt.files}
        manifest["checksums"] = {name: file_checksum(data / name) for name in receipt.files}
        manifest["checksum"] = manifest_checksum(manifest)
        with atomic_write(folder / MANIFEST) as file:
            file.write(json.dumps(manifest, indent=1).encode() + b"\n")
            file.flush()  # a full disk shows here, before the old scores are replaced
            _write_bytes(folder / SCORES, export)
    except OSError:
        remove_data(data, receipt)
        raise
    if is_our_page(folder / REPORT):  # it showed the result that was replaced
        (folder / REPORT).unlink()
    for old_data, old_receipt in earlier.items():
        remove_data(old_data, old_receipt)


def _write_data(contents: Contents, data: Path) -> None:
    with atomic_write(data / ARRAYS) as file:
        write_npz(file, starmap(_in_planes, contents.arrays.items()), compress=True)
    for name, table in contents.tables.items():
        with atomic_write(data / f"{name}.parquet") as file:
            table.to_parquet(file, compression="zstd")
    for name, content in contents.other_files.items():
        _write_bytes(data / name, content)


def _in_planes(name: str, array: np.ndarray) -> tuple[str, np.ndarray]:
    """The first bytes of all numbers, then the second, and so on, which compress far better."""
    if array.dtype.name not in PLANAR_TYPES:
        return name, array
    in_bytes = array.astype(array.dtype.newbyteorder("<"), order="C")[..., None].view(np.uint8)
    return f"{name}.{array.dtype.name}", np.moveaxis(in_bytes, -1, 0).copy()


def _from_planes(entry: str, array: np.ndarray) -> tuple[str, np.ndarray]:
    name, _, kind = entry.rpartition(".")
    if kind not in PLANAR_TYPES:
        return entry, array
    return name, np.stack(list(array), axis=-1).view(np.dtype(kind).newbyteorder("<"))[..., 0]


def _write_bytes(path: Path, content: bytes) -> None:
    with atomic_write(path) as file:
        file.write(content)


def _of_the_run(manifest: Manifest) -> Manifest:
    return {key: value for key, value in manifest.items() if key not in _FOLDER_KEYS}


def holds(folder: Path, contents: Contents) -> bool:
    """The manifest tells, since it has the time that each stage of a run took."""
    return _of_the_run(_read_manifest(folder)) == json.loads(json.dumps(contents.manifest))


def read(folder: Path) -> Contents:
    manifest = _read_manifest(folder)
    contents = Contents(_of_the_run(manifest), {}, {})
    for name, size in manifest["files"].items():
        path = folder / manifest["data"] / name
        _verify(path, size, manifest["checksums"].get(name))
        try:
            if name == ARRAYS:
                with path.open("rb") as file:
                    contents.arrays.update(starmap(_from_planes, np.load(file).items()))
            elif path.suffix == ".parquet":
                contents.tables[path.stem] = pd.read_parquet(path)
            else:
                contents.other_files[name] = path.read_bytes()
        except (BadZipFile, ValueError, OSError) as error:
            raise ValueError(f"{path} is damaged ({error}). Copy the folder again.") from error
    return migrated(contents)


def _verify(path: Path, size: int, expected: str | None) -> None:
    if not path.is_file():
        fault = "is missing"
    elif path.stat().st_size != size:
        fault = f"is truncated or changed: it has {path.stat().st_size:,} bytes, not {size:,}"
    elif file_checksum(path) != expected:
        fault = "is damaged: its checksum is wrong"
    else:
        return
    raise ValueError(f"{path} {fault}. Copy the folder again. {SCORES} does not depend on it.")


def check_is_profile(folder: Path) -> None:
    if (folder / MANIFEST).is_file():
        return
    if (folder / CHECKPOINT).exists():
        raise ValueError(f"{folder} holds an unfinished run. Repeat its command to finish it.")
    raise FileNotFoundError(f"{folder} is not a profile: it has no {MANIFEST}.")


def _read_manifest(folder: Path) -> Manifest:
    check_is_profile(folder)
    path = folder / MANIFEST
    try:
        manifest = json.loads(path.read_bytes())
        version = manifest["format_version"]
    except (ValueError, KeyError, TypeError) as error:
        raise ValueError(f"{path} is truncated, or not skdpmi's manifest ({error}).") from error
    if version not in range(1, FORMAT_VERSION + 1):
        raise ValueError(
            f"{path} has format version {version!r}, and this skdpmi reads versions up to "
            f"{FORMAT_VERSION}. Upgrade skdpmi to open it."
        )
    files = manifest.get("files")
    if not (DATA_FOLDER.fullmatch(str(manifest.get("data"))) and isinstance(files, dict)):
        raise ValueError(f"{path} names no data folder.")
    if not all(FILE_NAME.fullmatch(name) for name in files):
        raise ValueError(f"{path} names a file outside its data folder.")
    manifest = with_checksums(manifest, folder)
    if manifest.get("checksum") != manifest_checksum(manifest):
        raise ValueError(f"{path} is damaged or was edited: its checksum is wrong.")
    return manifest
