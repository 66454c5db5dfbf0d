"""A fitted splitter as plain data, and as a file. ``doc/format.md`` specifies it."""

import json
from dataclasses import dataclass
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from .._utils import Json, SiteRecord, atomic_write
from ..concepts import Split

FORMAT, FORMAT_VERSION = "skdpmi splitter", 1


@dataclass(frozen=True)
class Splitting:
    """All that a splitter learns."""

    splits: list[Split]
    columns: list[str] | None  # the labels of the matrix that it was fitted on, if it had any
    n_columns: int
    sites: list[SiteRecord]  # where in a model those columns were read, if that is known


def write(splitting: Splitting, parameters: dict[str, Json], path: Path) -> None:
    header = {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "parameters": parameters,
        "columns": splitting.columns,
        "n_columns": splitting.n_columns,
        "sites": splitting.sites,
        "n_splits": len(splitting.splits),
    }
    arrays = {"header": np.frombuffer(json.dumps(header).encode(), np.uint8)}
    for number, split in enumerate(splitting.splits):
        arrays |= {f"{number}/{name}": array for name, array in split.to_arrays().items()}
    with atomic_write(path) as file:
        np.savez(file, **arrays)  # type: ignore[arg-type]


def read(path: Path) -> tuple[Splitting, dict[str, Json]]:
    with path.open("rb") as file:
        try:
            arrays = dict(np.load(file, allow_pickle=False))
            header = json.loads(arrays["header"].tobytes())
            kind, version = header["format"], header["format_version"]
        except (BadZipFile, EOFError, KeyError, TypeError, ValueError) as error:
            raise ValueError(f"{path} is damaged, or is not a saved NeuronSplitter.") from error
    if (kind, version) != (FORMAT, FORMAT_VERSION):
        raise ValueError(
            f"{path} is a {kind} of format version {version!r}, and this skdpmi reads version "
            f"{FORMAT_VERSION}. Upgrade skdpmi to open it."
        )
    splits = []
    for number in range(header["n_splits"]):
        own = {name.removeprefix(f"{number}/"): array for name, array in arrays.items()}
        splits.append(Split.from_arrays(own))
    splitting = Splitting(splits, header["columns"], header["n_columns"], header["sites"])
    return splitting, header["parameters"]
