"""Tell texts from images from arrays, and open the reader that suits them."""

import inspect
import os
import sys
import warnings
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

import numpy as np
import pandas as pd

from .._typing import Model
from ._base import BaseExtractor, Inputs
from ._corpus import builtin_texts, is_image_name, read_texts
from ._image import ImageActivationExtractor
from ._module import ActivationExtractor
from ._reader import Reader
from ._text import TextActivationExtractor

BUILTIN_CORPUS = "Python's language reference (built in)"


@dataclass(frozen=True)
class Source:
    """A loaded model, and a corpus that has not been read yet."""

    reader: Reader
    items: Iterator[object]
    corpus: str | None  # its name, if it has one
    parameters: dict[str, object]  # of the extractor that would read it alike


def open_source(
    model: Model, inputs: Inputs | None, column: str, options: Mapping[str, object]
) -> Source:
    kind, items, corpus = _classify(inputs, column)
    accepted = set(inspect.signature(kind).parameters) - {"rows", "cache_dir"}
    unknown = sorted(set(options) - accepted)
    if unknown:
        raise TypeError(
            f"profile takes no option {unknown[0]!r} for the inputs of {kind.__name__}."
        )
    if kind is TextActivationExtractor:  # a profile's concepts need many documents
        options = {"sampling": "diverse", **options}
    extractor = kind(model, **options)  # type: ignore[call-arg]
    reader, iterator = extractor._open(items)
    if options["site"] is None and reader.reads_only_gates():
        warnings.warn(
            "This model's MLPs are gated, and the default site is only the gate: the neurons "
            "that the next layer sees are at site='mlp_post'.",
            stacklevel=3,
        )
    return Source(reader, iterator, corpus, extractor.get_params(deep=False))


def _classify(inputs: Inputs | None, column: str) -> tuple[type[BaseExtractor], Inputs, str | None]:
    """The kind of extractor, the inputs as it takes them, and the corpus's name."""
    if inputs is None:
        return TextActivationExtractor, builtin_texts(), BUILTIN_CORPUS
    if isinstance(inputs, str | os.PathLike):
        path = Path(inputs)
        if path.is_dir():
            return ImageActivationExtractor, path, path.resolve().name
        return TextActivationExtractor, read_texts(path, column=column), path.resolve().name
    if isinstance(inputs, pd.DataFrame):
        return ActivationExtractor, inputs, None
    if not np.iterable(inputs):
        raise ValueError(f"inputs must be a path or an iterable; got a {type(inputs).__name__}.")
    head = list(islice(inputs, 1))
    if not head:
        raise ValueError("The corpus is empty.")
    items: Iterable[object] = inputs
    if isinstance(inputs, Iterator):  # looking has used up its first item
        items = chain(head, inputs)
    return _extractor_for(head[0]), items, None


def _extractor_for(first: object) -> type[BaseExtractor]:
    if isinstance(first, str):
        if is_image_name(first) and os.access(first, os.R_OK):
            return ImageActivationExtractor
        return TextActivationExtractor
    pillow = sys.modules.get("PIL.Image")  # not yet imported means that this is no PIL image
    if isinstance(first, os.PathLike) or (pillow and isinstance(first, pillow.Image)):
        return ImageActivationExtractor
    return ActivationExtractor
