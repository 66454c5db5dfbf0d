"""Check the parameters that users pass, with errors that give the expected and received value."""

import difflib
import math
from collections.abc import Collection, Iterable
from numbers import Real

import numpy as np

# An error suggests at most this many names, so that it stays on one line.
_N_SUGGESTIONS = 5


def check_choice(name: str, value: object, choices: Collection[str | None]) -> None:
    """Raise a ValueError unless the parameter ``name`` has a ``value`` among ``choices``."""
    if isinstance(value, str | None) and value in choices:
        return
    listed = ", ".join(repr(choice) for choice in choices)
    raise ValueError(f"{name} must be one of {listed}; got {value!r}.")


def check_integer(
    name: str, value: object, low: int = 1, high: float = math.inf, *, optional: bool = False
) -> None:
    """Raise a ValueError unless the parameter ``name`` is an integer from ``low`` to ``high``.

    Both ends are allowed, and if it is ``optional``, so is None.
    """
    if optional and value is None:
        return
    if isinstance(value, int | np.integer) and low <= value <= high:
        return
    if high == math.inf:
        raise ValueError(f"{name} must be an integer of at least {low}; got {value!r}.")
    raise ValueError(f"{name} must be an integer from {low} to {high}; got {value!r}.")


def check_real(
    name: str,
    value: object,
    low: float = -math.inf,
    high: float = math.inf,
    *,
    closed: bool = False,
) -> None:
    """Raise a ValueError unless the parameter ``name`` is a number between ``low`` and ``high``.

    Neither end is allowed, except that ``closed`` admits ``low``.
    """
    if isinstance(value, Real):
        if low < float(value) < high:
            return
        if closed and value == low:
            return
    bracket = "[" if closed else "("
    raise ValueError(f"{name} must be in {bracket}{low}, {high}); got {value!r}.")


def nearest_names(name: object, known: Iterable[object]) -> str:
    """Return a few ``known`` names as text for an error, those most like ``name`` first."""
    by_spelling = {str(candidate).casefold(): candidate for candidate in known}
    nearest = difflib.get_close_matches(
        str(name).casefold(), by_spelling, n=_N_SUGGESTIONS, cutoff=0
    )
    if not nearest:
        return "none"
    return ", ".join(repr(by_spelling[spelling]) for spelling in nearest)
