"""The tokens that each neuron promotes and suppresses, as a profile holds them."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from ._contents import Contents


@dataclass(frozen=True)
class StoredPromotions:
    """Holds the tokens whose logits each neuron raises and lowers the most."""

    ids: np.ndarray  # (n_neurons, 2, n_tokens): promoted, then suppressed; -1 where unknown
    logits: np.ndarray  # of the same shape
    vocabulary: pd.Series  # each id's text

    @classmethod
    def read(cls, contents: Contents) -> Self | None:
        """Return the promoted tokens that a profile's contents hold, or None if there are none.

        ``ids`` and ``logits`` are (n_neurons, 2, n_tokens): the promoted and then the suppressed,
        with an id of -1 where they are not known. ``vocabulary`` has each id's text.
        """
        if "promoted_ids" not in contents.arrays:
            return None
        return cls(
            ids=contents.arrays["promoted_ids"],
            logits=contents.arrays["promoted_logits"],
            vocabulary=contents.tables["vocabulary"]["token"],
        )

    def of(self, row: int) -> pd.DataFrame | None:
        """Return one neuron's ``promotions_table``, or None if its tokens are not known.

        ``row`` is the neuron's position in the scores. The table has a row for each rank, strongest
        first, with the ``promoted`` and the ``suppressed`` token, and the ``_logit`` of each.
        """
        if self.ids[row, 0, 0] < 0:
            return None
        tokens = [self.vocabulary.loc[ids].tolist() for ids in self.ids[row]]
        return promotions_table(tokens, self.logits[row])


def promotions_table(tokens: list[list[str]], logits: np.ndarray) -> pd.DataFrame:
    """Return a row for each rank, with the promoted and the suppressed token and their logits.

    Both arguments are (2, n_tokens): the promoted and then the suppressed, each strongest first.
    The columns are ``promoted``, ``promoted_logit``, ``suppressed`` and ``suppressed_logit``.
    """
    return pd.DataFrame(
        {
            "promoted": tokens[0],
            "promoted_logit": logits[0],
            "suppressed": tokens[1],
            "suppressed_logit": logits[1],
        }
    )
