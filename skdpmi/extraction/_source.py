"""Open a corpus, and the reader that suits it."""

import inspect
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import cast

from .._utils import Model
from ..corpus import (
    DEFAULT_COLUMN,
    TOKENS,
    Corpus,
    open_corpus,
)
from ..models import load_model, model_name, takes
from ._base import BaseExtractor, Inputs
from ._image._extractor import ImageActivationExtractor
from ._module import ActivationExtractor
from ._options import ReadOptions, Training
from ._plan import Plan
from ._reader import Reader
from ._text._extractor import TextActivationExtractor, TextReader
from ._text._generation import Generation, generated, generation_for, why_not_generated

USUAL_TOKENS, USUAL_OTHERS = 128_000, 20_000  # observations in a profile
_EXTRACTORS: dict[str, type[BaseExtractor]] = {
    "text": TextActivationExtractor,
    "image": ImageActivationExtractor,
    "array": ActivationExtractor,
}


@dataclass(frozen=True)
class Source:
    """A loaded model, and a corpus that has not been read yet."""

    reader: Reader
    corpus: Corpus
    parameters: dict[str, object]  # of the extractor that would read it alike
    generation: Generation | None

    @property
    def items(self) -> Iterator[object]:
        return self.corpus.items

    def plan(self, limit: int | None) -> Plan:
        plan = self.reader.plan(self.items, limit, aligned=False)
        plan.index = self.corpus.index
        return plan


def open_source(
    model: Model,
    inputs: Inputs | Corpus | None,
    column: str,
    options: Mapping[str, object],
    *,
    training: Training | None = None,
    verbose: bool = False,
) -> Source:
    if inputs is None and options.get("keep"):
        raise ValueError("A corpus that the model writes has no columns to keep. Pass a corpus.")
    corpus = open_corpus(
        Corpus.of_one("", "text") if inputs is None else inputs,
        None,
        column=column,
        keep=cast(str | None, options.get("keep")),
        max_documents=cast(int | None, options.get("max_documents")),
        verbose=verbose,
        takes=lambda kind: takes(load_model(ReadOptions.among({"model": model, **options})), kind),
    )
    if corpus.kind is None:
        raise ValueError("The corpus is empty.")
    extractor = _extractor(model, corpus.kind, column, options)
    reader, generation = extractor._reader(*corpus.head), None
    reader.options = replace(
        reader.options, training=training or Training(), counts_positions=False
    )
    if options.get("site") is None and reader.reads_only_gates():
        warnings.warn(
            "This model's MLPs are gated, and the default site is only the gate: the neurons "
            "that the next layer sees are at site='mlp_post'.",
            stacklevel=3,
        )
    text_reader = cast(TextReader, reader)
    obstacle = why_not_generated(text_reader, extractor.max_observations) if inputs is None else ""
    if obstacle:
        raise ValueError(obstacle)
    if inputs is None:
        generation = generation_for(text_reader, extractor.max_observations)
        corpus = Corpus(generated(text_reader, generation, verbose), generation.title())
    return Source(reader, corpus, extractor.get_params(deep=False), generation)


def _extractor(
    model: Model, kind: str, column: str, options: Mapping[str, object]
) -> BaseExtractor:
    if kind == TOKENS:  # without a tokenizer, they are only numbers
        has_tokenizer = options.get("tokenizer") is not None or model_name(model)
        kind = "text" if has_tokenizer and "channel_axis" not in options else "array"
    extractor = _EXTRACTORS[kind]
    accepted = set(inspect.signature(extractor).parameters) - {"rows", "cache_dir"}
    unknown = sorted(set(options) - accepted)
    if unknown:
        raise TypeError(
            f"profile takes no option {unknown[0]!r} for the inputs of {extractor.__name__}."
        )
    if kind == "text":  # a profile's concepts need many documents
        options = {"sampling": "diverse", **options}
    if options.get("max_observations") == "auto":
        has_tokens = kind == "text" and options.get("pooling") is None
        options = {**options, "max_observations": USUAL_TOKENS if has_tokens else USUAL_OTHERS}
    named = None if column == DEFAULT_COLUMN else column
    return extractor(model, column=named, **options)  # type: ignore[call-arg]
