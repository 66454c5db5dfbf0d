"""Parameter documentation that several estimators share."""

from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")


def documented(**sections: str) -> Callable[[T], T]:
    """Fill ``{name}`` lines of a class's docstring with parameters that many classes share."""

    def decorate(cls: T) -> T:
        for name, text in sections.items():
            before, found, after = (cls.__doc__ or "").partition(f"{{{name}}}")
            indent = "\n" + before.rpartition("\n")[2]
            cls.__doc__ = before + (text.replace("\n", indent) if found else "") + after
        return cls

    return decorate
