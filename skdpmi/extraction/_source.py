"""Open a corpus, and the reader that suits it."""

import inspect
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Self, cast

from .._utils import Model
from ..corpus import DEFAULT_COLUMN, TOKENS, Corpus, open_corpus
from ..models import load_model, model_name, takes
from ._core import Choice, Plan, Reader, ReadOptions, Training
from ._extractors import (
    ActivationExtractor,
    BaseExtractor,
    ImageActivationExtractor,
    Inputs,
    TextActivationExtractor,
)
from ._kinds import plan_reading
from ._text import Generation, TextRunner, generated, generation_for, why_not_generated

USUAL_TOKENS, USUAL_OTHERS = 128_000, 20_000  # observations in a profile
_EXTRACTORS: dict[str, type[BaseExtractor]] = {
    "text": TextActivationExtractor,
    "image": ImageActivationExtractor,
    "array": ActivationExtractor,
}


@dataclass(frozen=True)
class Source:
    """A loaded model with the sites to read, and a corpus that has not been read yet."""

    choice: Choice
    corpus: Corpus
    items: Iterator[object]  # the corpus's documents, which can be read once
    parameters: dict[str, object]  # of the extractor that would read it alike
    generation: Generation | None  # if the model writes the corpus itself

    def with_choice(self, choice: Choice) -> Self:
        """Return the same corpus with other sites or neurons of the same model."""
        return replace(self, choice=choice)

    def plan(self, limit: int | None) -> tuple[Reader, Plan]:
        """Use up the corpus, and return the reader and a plan of at most ``limit`` observations."""
        return plan_reading(self.choice, self.items, limit=limit, index=self.corpus.index)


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
    read_options = replace(
        extractor._options(), training=training or Training(), counts_positions=False
    )
    example, items = extractor._runner_type.peek(corpus)
    choice = Choice.of(extractor._runner_type(read_options, example))
    generation = None
    if inputs is None:
        runner = cast(TextRunner, choice.runner)
        obstacle = why_not_generated(runner, extractor.max_observations)
        if obstacle:
            raise ValueError(obstacle)
        generation = generation_for(runner, extractor.max_observations)
        corpus = Corpus(generated(runner, generation, verbose), generation.title())
        items = corpus.items
    return Source(choice, corpus, items, extractor.get_params(deep=False), generation)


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
