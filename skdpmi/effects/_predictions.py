"""Ask a model for its answers to one input, intact or with some concepts switched off or on."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple, Self, cast

import numpy as np
import pandas as pd

from .._utils import Model, like, require, to_numpy
from ..extraction import Piece, Runner, TextRunner, answers_of
from ..models import evaluating, first_weight, logits_of
from ._groups import Group
from ._observing import open_one

if TYPE_CHECKING:
    from torch import Tensor

# A continuation has at most this many tokens: enough to show a turn, and quick on a CPU.
N_NEW_TOKENS = 20


@dataclass(frozen=True)
class Question:
    """Holds a model, one prompt or image, and the position whose prediction is asked for."""

    runner: Runner
    piece: Piece
    position: int = -1

    @classmethod
    def of(
        cls, model: Model, groups: list[Group], item: object, options: Mapping[str, object]
    ) -> Self:
        """Return the question of what follows a prompt, or of what an image shows.

        ``item`` is that text or image. The model must have the sites of ``groups``, and ``options``
        are the extractor's. The result holds the model's ``runner`` and the input as one ``piece``,
        and asks at the last position.
        """
        reader, plan = open_one(model, groups, item, options)
        answers_of(reader.runner).check_has_logits()
        if len(plan.pieces) > 1:
            raise ValueError(
                f"The prompt has over {plan.pieces[0].length:,} tokens. Shorten it or, if the "
                "model takes more, raise max_length."
            )
        return cls(reader.runner, plan.pieces[0])

    def log_probabilities(self, *, with_gradient: bool = False) -> Tensor:
        """Run the model, and return the log-probability of each token or class: (n_answers,).

        A language model's are those of the token after ``self.position``. Only ``with_gradient``
        can the result be differentiated.
        """
        torch = require("torch")

        def forward() -> None:
            """Run the model. ``logits_of`` switches gradients off, so they are set within it."""
            with torch.set_grad_enabled(with_gradient):
                self.runner.forward([self.piece])

        logits = logits_of(self.runner.model, forward)
        with torch.set_grad_enabled(with_gradient):
            if logits.ndim == 3:  # a language model answers at every position
                return logits[0, self.position].log_softmax(0)
            return logits[0].log_softmax(0)


class Predicted(NamedTuple):
    """Holds a model's likeliest answers, without and with some switches."""

    answers: pd.DataFrame  # each ``id``, ``answer``, and probability ``before`` and ``after``
    continuations: list[str] | None  # before and after, if there are switches and the model writes


def predicted(question: Question, switches: AbstractContextManager | None, k: int) -> Predicted:
    """Return the ``k`` likeliest answers of the intact model, and those within ``switches``.

    ``question`` holds the model, the input and the position. ``switches`` is a context, not yet
    entered, within which the model is edited, or None for no edit.

    ``answers`` has each one's ``id``, its text ``answer``, and its probability ``before`` and
    ``after``. If the text goes on after the position, the token that follows is listed too.
    ``continuations`` has the texts that the model writes before and after, or is None without
    switches or if the model cannot write.
    """
    runner = question.runner
    before = to_numpy(question.log_probabilities().exp())
    after = before
    continuations = None
    if switches is not None:
        if _can_write(runner):
            continuations = [_continuation(question)]
        with switches:
            after = to_numpy(question.log_probabilities().exp())
            if continuations is not None:
                continuations.append(_continuation(question))

    candidates = [np.argsort(-before)[:k], np.argsort(-after)[:k]]
    if runner.kind == "text" and question.position >= 0:
        following = question.piece.data.tokens[question.position + 1 :]
        candidates.append(following[:1])
    ids = pd.unique(np.concatenate(candidates))
    answers = pd.DataFrame(
        {
            "id": ids,
            "answer": answers_of(runner).names(ids),
            "before": before[ids],
            "after": after[ids],
        }
    )
    return Predicted(answers, continuations)


def _can_write(runner: Runner) -> bool:
    """Say whether the model has transformers' ``generate``. TransformerLens has another."""
    if runner.anatomy.hook_paths or not hasattr(runner.model, "can_generate"):
        return False
    return runner.model.can_generate()


def _continuation(question: Question) -> str:
    """Return the text that the model writes after the question's position, without the prompt.

    It takes the likeliest token at each step, so that only the switches make a difference.
    """
    runner = cast(TextRunner, question.runner)
    tokenizer = runner.tokenizer
    all_tokens = question.piece.data.tokens
    last = question.position % len(all_tokens)
    tokens = all_tokens[: last + 1].astype(np.int64)
    n_new = min(N_NEW_TOKENS, runner.n_positions() - len(tokens))
    if n_new < 1:
        return ""
    prompt = like(tokens[None], first_weight(runner.model))
    with evaluating(runner.model):
        written = runner.model.generate(
            input_ids=prompt,
            attention_mask=require("torch").ones_like(prompt),
            do_sample=False,
            num_beams=1,
            max_new_tokens=n_new,
            pad_token_id=tokenizer.eos_token_id or 0,
        )
    # Decoded alone, the new tokens could lose the space that begins them.
    return tokenizer.decode(written[0]).removeprefix(tokenizer.decode(tokens))
