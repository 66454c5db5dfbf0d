"""How the kernels are compiled, and where their machine code is kept."""

import hashlib
import os
import stat
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import ParamSpec, TypeVar

import numba

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")

# Without numba's runtime a kernel cannot allocate, and pays no reference count for a view.
_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


def kernel(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """Compile a loop. Its sums may be reordered to vectorise; infinities keep their meaning."""
    return _compile(function, fastmath={"contract", "reassoc", "nsz"})


def inlined(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """Compile arithmetic whose order matters, inlined so that the calling loop vectorises."""
    return _compile(function, fastmath={"contract"}, forceinline=True)


def _compile(
    function: Callable[Parameters, Result], **options: object
) -> Callable[Parameters, Result]:
    # numba watches only a kernel's own file, but bakes in constants and functions from others.
    # It names its cache after the function, so this gives each state of the package its own.
    function.__qualname__ += "_" + _source_digest(function.__module__.split(".")[1])
    with_cache = numba.njit(cache=True, **_OPTIONS, **options)
    try:
        return with_cache(function)
    except RuntimeError:  # neither the installation nor the user's cache folder is writable
        folder = _private_temporary_folder()
    if folder is None:
        return numba.njit(**_OPTIONS, **options)(function)
    usual, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(folder)
    try:
        return with_cache(function)
    finally:
        numba.config.CACHE_DIR = usual


@cache
def _source_digest(package: str) -> str:
    here = Path(__file__)
    digest = hashlib.sha256()
    for path in [here, *sorted((here.parents[1] / package).rglob("*.py"))]:
        digest.update(path.read_bytes())
    return digest.hexdigest()[:12]


def _private_temporary_folder() -> Path | None:
    """numba runs what it finds in its cache, so nobody else may be able to write there."""
    if not hasattr(os, "getuid"):
        return None
    try:
        folder = Path(tempfile.gettempdir(), f"skdpmi-kernels-{os.getuid()}")
        folder.mkdir(mode=0o700, exist_ok=True)
        status = folder.lstat()
    except OSError:
        return None
    if status.st_uid == os.getuid() and status.st_mode == stat.S_IFDIR | 0o700:
        return folder
    return None
