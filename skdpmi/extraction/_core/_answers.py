"""A model's own output, and the names of what it can answer."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from ..._utils import check_integer, nearest_names
from ...models import NoReadoutError, Readout, check_classifies, class_names, logits_of, model_name
from ._plan import Piece
from ._runner import Runner

if TYPE_CHECKING:
    from torch import Tensor


@dataclass(frozen=True)
class Answers:
    """What a classifier answers. A language model has a subclass, whose answers are tokens."""

    runner: Runner

    def check_has_logits(self) -> None:
        """Refuse a model that gives no logits, such as one without its head."""
        check_classifies(self.runner.model, self.runner.anatomy)

    def logits(self, batch: Sequence[Piece]) -> Tensor:
        """Run a batch, and return (n_texts, n_tokens, vocabulary) or (n_inputs, n_classes)."""
        return logits_of(self.runner.model, lambda: self.runner.forward(batch))

    def readout(self) -> Readout:
        """Return the map from a layer's directions to tokens, which a classifier lacks."""
        raise NoReadoutError("Only a language model promotes tokens.")

    def names(self, ids: np.ndarray) -> list[str]:
        """Return the name of each class in ``ids``, or its number where the model has no name."""
        names = class_names(self.runner.model, model_name(self.runner.options.model))
        return [names.get(number, str(number)) for number in ids.tolist()]

    def id_of(self, answer: str | int, n_answers: int) -> int:
        """Return the id of one of ``n_answers`` answers, which is given by name or by its id."""
        if isinstance(answer, str):
            return self._id_by_name(answer, n_answers)
        check_integer("target", answer, 0, n_answers - 1)
        return int(answer)

    def _id_by_name(self, answer: str, n_answers: int) -> int:
        """Return the id of the one class of that name. It may have several: "tabby, tabby cat".

        ``answer`` is the name, and is sought among the ids below ``n_answers``.
        """
        names = self.names(np.arange(n_answers))
        matches = [number for number, name in enumerate(names) if name == answer]
        if not matches:
            for number, name in enumerate(names):
                if answer.casefold() in name.casefold().split(", "):
                    matches.append(number)
        if len(matches) == 1:
            return matches[0]
        if matches:
            nearest = ", ".join(f"{number} for {names[number]!r}" for number in matches)
        else:
            nearest = nearest_names(answer, names)
        raise ValueError(f"No single class is called {answer!r}. The nearest are: {nearest}.")
