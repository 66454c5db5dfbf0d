"""Tell a list of the names of files from a list of texts.

The list is judged as a whole, so that one mistyped name cannot turn the others into texts.
"""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TypeGuard

from .._documents import unpacked
from ._folders import exists, paths_named
from ._images import is_image_name
from ._texts import is_corpus_name

# A longer string is a text.
_MAX_NAME_LENGTH = 1000
# This many items show what a list is. There is a bound, since an iterator may be endless.
_MAX_READ_AHEAD = 1000


def read_ahead(items: Iterator[object]) -> list[object]:
    """Take and return the first items, up to and with the first that cannot be a file's name."""
    taken = []
    for item in items:
        taken.append(item)
        document, _ = unpacked(item)
        if len(taken) == _MAX_READ_AHEAD or not _could_be_a_name(document):
            break
    return taken


def are_file_names(items: Sequence) -> bool:
    """Tell whether the first items of a list name files, even if some of those are missing."""
    if not all(_could_be_a_name(item) for item in items):
        return False
    if any(isinstance(item, os.PathLike) for item in items):
        return True
    clear_names = [item for item in items if _is_clearly_a_name(item)]
    if 2 * len(clear_names) < len(items):  # such as a list of words
        return False
    # A sentence may end in a file's name, so names that all have spaces need one that exists.
    return any(" " not in name or paths_named(name) for name in clear_names)


def names_an_image(item: object) -> bool:
    """Tell whether ``item`` is a path, or a string that could be one, with an image's suffix."""
    if not (_could_be_a_name(item) and _has_a_suffix(item)):
        return False
    return not is_corpus_name(item) and is_image_name(item)


def check_names_exist(names: Sequence) -> None:
    """Refuse a list of names in which a string names no file, and say how to pass such texts."""
    for number, name in enumerate(names):
        if not isinstance(name, str | os.PathLike):
            raise ValueError(f"Input {number} is a {type(name).__name__} among names of files.")
        if isinstance(name, str) and not paths_named(name):
            raise ValueError(
                f"{name} is missing. These strings look like the names of files. If they are the "
                "texts themselves, pass them in a pandas Series."
            )


def _could_be_a_name(item: object) -> TypeGuard[str | os.PathLike]:
    """Tell whether ``item`` is a path, a single word, or a line that reads like a file's name."""
    if isinstance(item, os.PathLike):
        return True
    if not isinstance(item, str) or len(item) > _MAX_NAME_LENGTH:
        return False
    if any(part in item for part in ("\n", "\0", "://")):
        return False
    return " " not in item or _has_a_suffix(item) or _is_an_existing_path(item)


def _is_clearly_a_name(string: str) -> bool:
    """Tell whether a string has the suffix of a file of texts or of an image, or is a real path.

    A path counts only with several parts, since a bare word may name a file by chance.
    """
    if _is_an_existing_path(string):
        return True
    return _has_a_suffix(string) and (is_corpus_name(string) or is_image_name(string))


def _has_a_suffix(name: str | os.PathLike) -> bool:
    """Tell whether a name ends in a dot and some letters or digits."""
    return Path(name).suffix[1:].isalnum()


def _is_an_existing_path(string: str) -> bool:
    """Tell whether a string leads through a folder to something that exists. No word does."""
    return len(Path(string).parts) > 1 and exists(string)
