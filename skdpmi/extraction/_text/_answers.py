"""The tokens that a language model answers with."""

from dataclasses import dataclass

import numpy as np

from ..._utils import nearest_names
from ...models import Readout, check_predicts_tokens, token_texts
from .._core import Answers
from ._runner import TextRunner


@dataclass(frozen=True)
class TokenAnswers(Answers):
    """What a language model answers."""

    runner: TextRunner

    def check_has_logits(self) -> None:
        """Refuse a model that does not predict tokens, such as one without its head."""
        check_predicts_tokens(self.runner.model, self.runner.anatomy)

    def readout(self) -> Readout:
        """Return the map from a layer's directions to the logits of tokens."""
        self.check_has_logits()
        return Readout.of(self.runner.model, self.runner.anatomy, len(self.runner.tokenizer))

    def names(self, ids: np.ndarray) -> list[str]:
        """Return each token in ``ids`` as text."""
        return token_texts(self.runner.tokenizer, ids)

    def _id_by_name(self, answer: str, n_answers: int) -> int:
        """Return the id of the one token that spells ``answer``.

        ``n_answers`` is the number of the model's logits. If ``answer`` is not encoded as one
        token, the ids below that number are searched.
        """
        alone = self._ids(answer)
        # Some tokenizers add a space at the start of a text, so it is first tried after a letter.
        after_letter = self._ids(f"a{answer}")[len(self._ids("a")) :]
        for ids in (after_letter, alone):
            if len(ids) == 1 and self.names(ids)[0].strip() == answer.strip():
                return int(ids[0])
        names = self.names(np.arange(min(n_answers, len(self.runner.tokenizer))))
        if answer in names:
            return names.index(answer)
        raise ValueError(
            f"The target must be one token, and {answer!r} is {self.names(alone)}. The "
            f"nearest tokens are: {nearest_names(answer, names)}."
        )

    def _ids(self, text: str) -> np.ndarray:
        """Return the token ids of ``text``, without special tokens."""
        return np.array(self.runner.tokenizer(text, add_special_tokens=False)["input_ids"], int)
