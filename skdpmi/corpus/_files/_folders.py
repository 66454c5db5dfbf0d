"""From files, folders and globs to a list of files."""

import glob
import os
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path

# A warning names this many files, and counts the rest.
_N_NAMED = 5


def exists(name: str | os.PathLike) -> bool:
    """Tell whether a file or folder exists. Unlike pathlib, this bears any text as ``name``."""
    return "\0" not in os.fspath(name) and os.access(name, os.F_OK)


def visible_files(folder: Path) -> list[Path]:
    """Return the files below a folder, sorted, without hidden ones. Links are followed."""
    return sorted(_walk(folder, visited=set()))


def _walk(folder: Path, visited: set[Path]) -> Iterator[Path]:
    """Yield the visible files below a folder that is not yet in ``visited``, and add it there."""
    if folder.resolve() in visited:
        return
    visited.add(folder.resolve())
    entries = [entry for entry in folder.iterdir() if not entry.name.startswith(".")]
    # Links come last, so that a folder is known by its real name where both are here.
    for entry in sorted(entries, key=lambda entry: (entry.is_symlink(), entry)):
        if entry.is_dir():
            yield from _walk(entry, visited)
        else:
            yield entry


def paths_named(name: str | os.PathLike) -> list[Path]:
    """Return the file or folder of this name, or else the sorted matches of it as a glob.

    A glob gives folders only if it matches no file. The list is empty if nothing is found.
    """
    path = Path(os.path.expanduser(name))  # noqa: PTH111 (pathlib raises for an unknown user)
    if exists(path):
        return [path]
    matches = sorted(map(Path, glob.glob(str(path), recursive=True)))  # noqa: PTH207
    files = [match for match in matches if match.is_file()]
    return files or matches


def expanded(names: Iterable[str | os.PathLike]) -> list[Path]:
    """Return the files and folders that some names and globs stand for. Each must find one."""
    paths = []
    for name in names:
        found = paths_named(name)
        if not found and "*" in str(name):
            raise ValueError(f"{name} matches no file.")
        if not found:
            raise ValueError(f"{name} is missing.")
        paths += found
    return paths


def a_few_of(names: list[str]) -> str:
    """Return the first few names for a message, as in "a, b, c, d, e and 7 more"."""
    listed = ", ".join(names[:_N_NAMED])
    if len(names) > _N_NAMED:
        listed += f" and {len(names) - _N_NAMED} more"
    return listed


def warn_left_out(files: list[Path], wanted: str) -> None:
    """Warn that these files, if any, are not read since they are not ``wanted``, as "images"."""
    if files:
        names = [path.name for path in files]
        warnings.warn(f"Not {wanted}, so left out: {a_few_of(names)}.", stacklevel=3)
