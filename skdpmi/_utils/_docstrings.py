"""Parameter documentation that several estimators share."""

from collections.abc import Callable
from typing import TypeVar

Class = TypeVar("Class")


def documented(**sections: str) -> Callable[[Class], Class]:
    """Return a decorator that fills each ``{name}`` line of a class's docstring with a section.

    Each keyword is such a name, and its value is the text to put there.
    """

    def decorate(cls: Class) -> Class:
        """Fill the docstring of ``cls``, and return the class."""
        docstring = cls.__doc__ or ""  # there is none under python -OO
        for name, text in sections.items():
            placeholder = "{" + name + "}"
            before, _, _ = docstring.partition(placeholder)
            indent = before.rpartition("\n")[2]
            docstring = docstring.replace(placeholder, text.replace("\n", "\n" + indent), 1)
        cls.__doc__ = docstring
        return cls

    return decorate
