"""From files, folders and globs to a list of files."""

import glob
import os
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path


def visible_files(folder: Path) -> list[Path]:
    """All files below a folder, sorted. Links are followed, but each folder is read once."""
    return sorted(_walk(folder, set()))


def _walk(folder: Path, visited: set[Path]) -> Iterator[Path]:
    if folder.resolve() in visited:
        return
    visited.add(folder.resolve())
    entries = [entry for entry in folder.iterdir() if not entry.name.startswith(".")]
    for entry in sorted(entries, key=lambda entry: (entry.is_symlink(), entry)):
        if entry.is_dir():
            yield from _walk(entry, visited)
        else:
            yield entry


def expanded(given: Iterable[str | os.PathLike]) -> list[Path]:
    """Files and folders that exist, with each glob's matches in sorted order."""
    paths = []
    for name in given:
        path = Path(name).expanduser()
        if path.exists():
            paths.append(path)
            continue
        found = sorted(map(Path, glob.glob(str(path), recursive=True)))  # noqa: PTH207
        if not found:
            raise ValueError(f"{path} {'matches no file' if '*' in str(path) else 'is missing'}.")
        paths += [match for match in found if match.is_file()] or found
    return paths


def warn_left_out(files: list[Path], wanted: str) -> None:
    if files:
        names = ", ".join(path.name for path in files[:5])
        more = f" and {len(files) - 5} more" if len(files) > 5 else ""
        warnings.warn(f"Not {wanted}, so left out: {names}{more}.", stacklevel=3)
