"""A profile's folder. ``doc/format.rst`` specifies it."""

import errno
import json
import re
import shutil
import uuid
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
import pandas as pd

from .._files import atomic_write, write_csv

FORMAT_VERSION = 1
MANIFEST, SCORES, REPORT, CHECKPOINT = (
    "manifest.json",
    "scores.csv",
    "report.html",
    "checkpoint.npz",
)
_TABLES = ("scores", "components", "observations", "sources")
_DATA_FOLDER = re.compile(r"data-[0-9a-f]{12}")


@dataclass(frozen=True)
class Contents:
    """All that a profile stores."""

    manifest: dict[str, Any]
    tables: dict[str, pd.DataFrame]
    arrays: dict[str, np.ndarray]


def check_version(version: Any, path: Path) -> None:
    if version != FORMAT_VERSION:
        raise ValueError(
            f"{path} has format version {version!r}, and this skdpmi reads version "
            f"{FORMAT_VERSION}. Upgrade skdpmi to open it."
        )


def check_target(folder: Path, *, overwrite: bool) -> None:
    if folder.exists() and not folder.is_dir():
        raise NotADirectoryError(f"{folder} is a file; a profile needs a folder.")
    found = [name for name in (MANIFEST, SCORES, REPORT) if (folder / name).exists()]
    if found and not overwrite:
        raise FileExistsError(
            f"{folder} already holds a result ({found[0]}). "
            "Choose another folder, or pass overwrite."
        )


def check_space(folder: Path, n_bytes: int) -> None:
    free = shutil.disk_usage(folder).free
    if free < n_bytes:
        raise OSError(
            errno.ENOSPC,
            f"No space left for the profile in {folder}: it needs about {n_bytes / 1e6:,.0f} MB, "
            f"and {free / 1e6:,.0f} MB are free.",
        )


def write(contents: Contents, folder: Path) -> None:
    """The data goes to a new subfolder, and takes effect when the manifest names it."""
    data = folder / f"data-{uuid.uuid4().hex[:12]}"
    try:
        data.mkdir(parents=True)
        with atomic_write(data / "arrays.npz") as file:
            np.savez(file, **contents.arrays)  # type: ignore[arg-type]
        for name, table in contents.tables.items():
            with atomic_write(data / f"{name}.parquet") as file:
                table.to_parquet(file)
        sizes = {path.name: path.stat().st_size for path in sorted(data.iterdir())}
        manifest = (
            {"format_version": FORMAT_VERSION}
            | contents.manifest
            | {"data": data.name, "files": sizes}
        )
        with atomic_write(folder / MANIFEST) as file:
            file.write(json.dumps(manifest, indent=1).encode() + b"\n")
            file.flush()  # a full disk shows here, before the old scores are replaced
            write_csv(contents.tables["scores"], folder / SCORES)
    except OSError:
        shutil.rmtree(data, ignore_errors=True)
        raise
    (folder / REPORT).unlink(missing_ok=True)  # it showed the result that was replaced
    for path in folder.iterdir():
        if _DATA_FOLDER.fullmatch(path.name) and path != data:
            shutil.rmtree(path, ignore_errors=True)


def read(folder: Path) -> Contents:
    manifest = _read_manifest(folder)
    del manifest["format_version"]  # the folder's, not the profile's
    data, sizes = folder / manifest.pop("data"), manifest.pop("files")
    for name, size in sizes.items():
        path = data / name
        if not path.is_file() or path.stat().st_size != size:
            found = (
                f"has {path.stat().st_size:,} of {size:,} bytes" if path.is_file() else "is gone"
            )
            raise ValueError(
                f"{path} is truncated or missing: it {found}. Copy the folder again. "
                f"{SCORES} does not depend on it."
            )
    try:
        with (data / "arrays.npz").open("rb") as file:
            arrays = dict(np.load(file))
        tables = {name: pd.read_parquet(data / f"{name}.parquet") for name in _TABLES}
    except (BadZipFile, ValueError, OSError) as error:
        raise ValueError(
            f"A file in {data} is damaged ({error}). Copy the folder again."
        ) from error
    return Contents(manifest, tables, arrays)


def _read_manifest(folder: Path) -> dict[str, Any]:
    path = folder / MANIFEST
    if not path.is_file():
        if (folder / CHECKPOINT).exists():
            raise ValueError(f"{folder} holds an unfinished run. Repeat its command to finish it.")
        raise FileNotFoundError(f"{folder} is not a profile: it has no {MANIFEST}.")
    try:
        manifest = json.loads(path.read_bytes())
        version = manifest["format_version"]
    except (ValueError, KeyError, TypeError) as error:
        raise ValueError(f"{path} is truncated, or not skdpmi's manifest ({error}).") from error
    check_version(version, path)
    if not (_DATA_FOLDER.fullmatch(str(manifest.get("data"))) and "files" in manifest):
        raise ValueError(f"{path} names no data folder.")
    return manifest
