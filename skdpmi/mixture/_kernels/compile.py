"""How the kernels are compiled."""

from collections.abc import Callable
from typing import Any

from numba import njit


def _compiler(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    # Without numba's runtime a kernel cannot allocate, and pays no reference count for a view.
    options |= {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}

    def decorate(function: Callable[..., Any]) -> Any:
        try:
            return njit(cache=True, **options)(function)
        except RuntimeError:  # neither the install folder nor the user's cache is writable
            return njit(**options)(function)

    return decorate


# Reordering lets sums vectorise. Infinities and NaN keep their meaning, unlike with fastmath=True.
kernel = _compiler(fastmath={"contract", "reassoc", "nsz"})
# For arithmetic whose order matters, inlined so that the calling loop still vectorises.
inlined = _compiler(fastmath={"contract"}, forceinline=True)
