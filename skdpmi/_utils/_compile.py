"""How the kernels are compiled, and where their machine code is kept."""

from __future__ import annotations

import hashlib
import os
import stat
import tempfile
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, ParamSpec, TypeVar

import numba
import numpy as np
from llvmlite import ir
from numba.extending import intrinsic

if TYPE_CHECKING:
    from numba.core.base import BaseContext
    from numba.core.typing import Signature

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")

_OPTIONS = {
    # Threads run kernels side by side.
    "nogil": True,
    # A division by zero gives infinity or NaN, so no loop has to check for one.
    "error_model": "numpy",
    # No kernel is called through a C pointer, so that wrapper need not be compiled.
    "no_cfunc_wrapper": True,
}
_REORDERING = {"contract", "reassoc", "nsz"}
# A folder that only its owner may read, write or enter.
_PRIVATE = 0o700
# A processor fetches memory in lines of this many bytes.
_CACHE_LINE = 64


def kernel(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """Return a loop compiled. Its sums may be reordered to vectorise; infinities keep meaning.

    It is a decorator, by which numba compiles ``function`` on its first call. The result releases
    the GIL, and cannot allocate arrays.
    """
    # Without numba's runtime a kernel cannot allocate, and pays no reference count for a view.
    return _compile(function, fastmath=_REORDERING, _nrt=False)


def short_kernel(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """Return a ``kernel`` that is inlined, since a call would cost as much as its loop."""
    return _compile(function, fastmath=_REORDERING, forceinline=True, _nrt=False)


def allocating(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """Return a function compiled as a ``kernel`` is, but able to make arrays and return them."""
    return _compile(function, fastmath=_REORDERING)


def inlined(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """Return arithmetic compiled in its order, and inlined so that the calling loop vectorises.

    It is a decorator, by which numba compiles ``function`` for kernels to call.
    """
    return _compile(function, fastmath={"contract"}, forceinline=True, _nrt=False)


@intrinsic
def _prefetch_line(
    _: object, array: numba.types.Type, offset: numba.types.Type
) -> tuple[Signature, Callable[..., None]]:
    """Define ``_prefetch_line(vector, offset)``, which asks for the line with that byte.

    numba calls this with the arguments' types, and gets the signature and the code's generator.
    """

    def generate(
        context: BaseContext, builder: ir.IRBuilder, _: Signature, arguments: Sequence[ir.Value]
    ) -> None:
        """Emit LLVM's hint that data will be read, and should go to the nearest cache."""
        vector, at = arguments
        data = context.make_array(array)(context, builder, vector).data
        address = builder.gep(builder.bitcast(data, ir.IntType(8).as_pointer()), [at])
        flag = ir.IntType(32)
        signature = ir.FunctionType(ir.VoidType(), [address.type, flag, flag, flag])
        hint = builder.module.declare_intrinsic("llvm.prefetch", [address.type], signature)
        builder.call(hint, [address, flag(0), flag(3), flag(1)])

    return numba.types.void(array, offset), generate


@numba.njit(forceinline=True, _nrt=False, **_OPTIONS)
def prefetch(vector: np.ndarray) -> None:
    """In a kernel, start to fetch a contiguous vector from memory, without waiting for it.

    It changes no result. A loop that jumps between rows otherwise spends most of its time waiting.
    """
    offset = 0
    while offset < vector.nbytes + _CACHE_LINE:  # the vector need not start where a line does
        _prefetch_line(vector, offset)
        offset += _CACHE_LINE


def _compile(
    function: Callable[Parameters, Result], **options: object
) -> Callable[Parameters, Result]:
    """Return ``function`` as numba compiles it on its first call, with a cache on disk.

    ``options`` go to ``numba.njit``, beside those that all kernels share. Without a folder that is
    safe to write to, nothing is cached.
    """
    # numba watches only a kernel's own file, but bakes in constants and functions from others.
    # It names its cache after the function, so this gives each state of the package its own.
    package = function.__module__.split(".")[1]
    function.__qualname__ += "_" + _source_digest(package)

    with_cache = numba.njit(cache=True, **_OPTIONS, **options)
    try:
        return with_cache(function)
    except RuntimeError:  # neither the installation nor the user's cache folder is writable
        folder = _private_temporary_folder()
    if folder is None:
        return numba.njit(**_OPTIONS, **options)(function)

    usual_folder = numba.config.CACHE_DIR
    numba.config.CACHE_DIR = str(folder)
    try:
        return with_cache(function)
    finally:
        numba.config.CACHE_DIR = usual_folder


@cache
def _source_digest(package: str) -> str:
    """Return a short hash of all modules of one of our packages, and of the shared utilities.

    ``package`` is the name of a folder directly under ``skdpmi``, such as "concepts".
    """
    utilities = Path(__file__).parent
    digest = hashlib.sha256()
    for folder in (utilities, utilities.parent / package):
        for path in sorted(folder.rglob("*.py")):
            digest.update(path.read_bytes())
    return digest.hexdigest()[:12]


def _private_temporary_folder() -> Path | None:
    """Return a temporary folder that only this user can write to, or None if there is none.

    numba runs what it finds in its cache, so nobody else may be able to put anything there.
    """
    if not hasattr(os, "getuid"):  # Windows
        return None
    try:
        folder = Path(tempfile.gettempdir(), f"skdpmi-kernels-{os.getuid()}")
        folder.mkdir(mode=_PRIVATE, exist_ok=True)
        status = folder.lstat()
    except OSError:
        return None
    if status.st_uid == os.getuid() and status.st_mode == stat.S_IFDIR | _PRIVATE:
        return folder
    return None
