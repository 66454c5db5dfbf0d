"""A model's likeliest answers to one input, with some concepts switched off or on."""

from contextlib import AbstractContextManager, nullcontext
from typing import NamedTuple, cast

import numpy as np
import pandas as pd

from .._utils import like, require, to_numpy
from ..extraction import TextRunner, answers_of
from ..models import evaluating, first_weight
from ._attribution import Question

N_NEW_TOKENS = 20


class Predicted(NamedTuple):
    answers: pd.DataFrame  # each ``id``, ``answer``, and probability ``before`` and ``after``
    continuations: list[str] | None  # before and after, if the model can write


def predicted(question: Question, switches: AbstractContextManager | None, k: int) -> Predicted:
    """The ``k`` likeliest before or after, and the token that follows in the text."""
    runner, piece = question.reader.runner, question.plan.pieces[0]
    can_write = switches is not None and getattr(runner.model, "can_generate", bool)()
    can_write = can_write and not runner.anatomy.hook_paths
    probabilities, continuations = [], []
    edits: list[AbstractContextManager] = [nullcontext(), *([switches] if switches else [])]
    for edit in edits:
        with edit:
            probabilities.append(to_numpy(question.log_probabilities().exp()))
            continuations += [_continuation(question)] if can_write else []
    ids = [np.argsort(-own)[:k] for own in probabilities]
    if runner.kind == "text" and question.position >= 0:
        ids.append(piece.data.tokens[question.position + 1 :][:1])
    chosen = pd.unique(np.concatenate(ids))
    columns = {"before": probabilities[0][chosen], "after": probabilities[-1][chosen]}
    answers = pd.DataFrame({"id": chosen, "answer": answers_of(runner).names(chosen)} | columns)
    return Predicted(answers, continuations or None)


def _continuation(question: Question) -> str:
    """The likeliest token at each step, so that only the switches make a difference."""
    runner = cast(TextRunner, question.reader.runner)
    tokens = question.plan.pieces[0].data.tokens
    tokens = tokens[: question.position % len(tokens) + 1].astype(np.int64)
    prompt, tokenizer = like(tokens[None], first_weight(runner.model)), runner.tokenizer
    n_new = min(N_NEW_TOKENS, runner.n_positions() - len(tokens))
    if n_new < 1:
        return ""
    with evaluating(runner.model):
        written = runner.model.generate(
            input_ids=prompt,
            attention_mask=require("torch").ones_like(prompt),
            do_sample=False,
            num_beams=1,
            max_new_tokens=n_new,
            pad_token_id=tokenizer.eos_token_id or 0,
        )
    return tokenizer.decode(written[0]).removeprefix(tokenizer.decode(tokens))
