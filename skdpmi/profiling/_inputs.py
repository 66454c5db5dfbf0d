"""Tell texts from images from arrays, and choose the extractor."""

import inspect
import os
import sys
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..extraction import (
    ActivationExtractor,
    ImageActivationExtractor,
    TextActivationExtractor,
    read_texts,
)
from ..extraction._base import BaseExtractor
from ..extraction._corpus import builtin_texts, is_image_name

BUILTIN_CORPUS = "Python's language reference (built in)"


def prepare(
    model: Any, inputs: Any, column: str, options: dict[str, Any]
) -> tuple[BaseExtractor, Iterator[Any], str | None]:
    """The extractor, the inputs one by one, and the corpus's name if it has one."""
    name = None
    kind: type[BaseExtractor]
    if inputs is None:
        kind, inputs, name = TextActivationExtractor, builtin_texts(), BUILTIN_CORPUS
    elif isinstance(inputs, str | os.PathLike):
        path = Path(inputs)
        name = path.resolve().name
        kind = ImageActivationExtractor if path.is_dir() else TextActivationExtractor
        inputs = path if path.is_dir() else read_texts(path, column=column)
    elif not np.iterable(inputs):
        raise ValueError(f"inputs must be a path or an iterable; got a {type(inputs).__name__}.")
    else:
        head = [inputs] if isinstance(inputs, pd.DataFrame) else list(islice(inputs, 1))
        if not head:
            raise ValueError("The corpus is empty.")
        inputs = chain(head, inputs) if isinstance(inputs, Iterator) else inputs
        kind = _extractor_for(head[0])
    accepted = set(inspect.signature(kind).parameters) - {"rows", "cache_dir"}
    if unknown := sorted(set(options) - accepted):
        raise TypeError(
            f"profile takes no option {unknown[0]!r} for the inputs of {kind.__name__}."
        )
    extractor = kind(model, **options)  # type: ignore[call-arg]
    return extractor, extractor._iterate(inputs), name


def _extractor_for(first: Any) -> type[BaseExtractor]:
    if isinstance(first, str):
        is_file = is_image_name(first) and os.access(first, os.R_OK)
        return ImageActivationExtractor if is_file else TextActivationExtractor
    image_type = getattr(sys.modules.get("PIL.Image"), "Image", os.PathLike)
    return (
        ImageActivationExtractor
        if isinstance(first, (os.PathLike, image_type))
        else ActivationExtractor
    )
