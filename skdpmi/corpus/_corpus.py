"""The records of a corpus: as it is given, as it is asked for, and once it is open."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import pandas as pd

from ._files._images import checked_images
from ._picking import Picker

# The kind of rows of integers, which are text for a language model, and else arrays.
TOKENS = "tokens"


class Given(NamedTuple):
    """Holds inputs, with what the user has said of them."""

    inputs: object
    name: str | None = None  # that a profile gives its corpus
    kind: str | None = None


class Request(NamedTuple):
    """Holds what the caller of ``open_corpus`` wants of the inputs."""

    kind: str | None  # "text", "image" or "array"; None if the inputs are to decide
    takes: Callable[[str], bool]  # whether the model takes a kind; asking may load the model
    picker: Picker
    verbose: bool


@dataclass
class Corpus:
    """Holds documents that have not been read yet."""

    items: Iterator[object]
    name: str | None = None
    index: pd.Index | None = None  # the user's labels of the documents
    kind: str | None = None  # "text", "image", "array" or TOKENS; None if it is empty
    usual_bound: int | None = None  # the most documents to read, unless the user sets a bound
    has_progress_bar: bool = False
    head: list[object] = field(default_factory=list)  # the first document, if there is one
    stopped_at: int | None = None  # the bound, once a document beyond it has been met

    @classmethod
    def of_one(cls, document: object, kind: str) -> Self:
        """Return a corpus of one prompt or image. A prompt is never taken for a file's name.

        ``kind`` says what ``document`` is, such as "text" or "image".
        """
        documents = [document]
        if kind == "image":
            documents = list(checked_images(documents))
        return cls(iter(documents), kind=kind, head=documents)
