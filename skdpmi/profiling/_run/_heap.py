"""Hand memory back between the stages of a run."""

import ctypes
import platform


def release_freed_memory() -> None:
    """Give the memory that has been freed back to the system.

    glibc keeps what each thread has freed, where the next stage's threads cannot use it.
    """
    libc_name, _ = platform.libc_ver()
    if libc_name == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
