"""Tell glibc when freed memory will be needed again. Other allocators are left as they are."""

import ctypes
import platform
import sys
from collections.abc import Iterator
from contextlib import contextmanager

# The numbers of three of mallopt's parameters.
_TRIM_THRESHOLD = -1
_MMAP_THRESHOLD = -3
_MMAP_MAX = -4
# Where glibc's own tuning of them ends in a program with large arrays.
_USUAL = {_TRIM_THRESHOLD: 2**26, _MMAP_THRESHOLD: 2**25, _MMAP_MAX: 2**16}
# Nothing is handed back, and no array is mapped apart from the heap.
_REUSING = {_TRIM_THRESHOLD: 2**31 - 1, _MMAP_MAX: 0}


def _glibc() -> ctypes.CDLL | None:
    """Return the C library if it is glibc, and else None."""
    if sys.platform == "linux" and platform.libc_ver()[0] == "glibc":
        return ctypes.CDLL(None)
    return None


def release_freed_memory() -> None:
    """Give the memory that has been freed back to the system.

    glibc keeps what each thread has freed, where the next stage's threads cannot use it.
    """
    libc = _glibc()
    if libc is not None:
        libc.malloc_trim(0)


@contextmanager
def reusing_freed_memory() -> Iterator[None]:
    """Keep what is freed within the block for the next arrays, and release it at the end.

    Each step of a pass makes the same large arrays as the last. Otherwise the system would map and
    clear them afresh each time, which can take as long as the model does.
    """
    _set_parameters(_REUSING)
    try:
        yield
    finally:
        _set_parameters(_USUAL)
        release_freed_memory()


def _set_parameters(values: dict[int, int]) -> None:
    """Set some of mallopt's parameters, by their numbers."""
    libc = _glibc()
    if libc is not None:
        for parameter, value in values.items():
            libc.mallopt(parameter, value)
