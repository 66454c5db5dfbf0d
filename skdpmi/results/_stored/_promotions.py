"""The tokens that each neuron promotes and suppresses, as a profile holds them."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from ._contents import Contents


@dataclass(frozen=True)
class StoredPromotions:
    ids: np.ndarray  # (n_neurons, 2, N_TOKENS): promoted, then suppressed; -1 where unknown
    logits: np.ndarray
    vocabulary: pd.Series  # each id's text

    @classmethod
    def read(cls, contents: Contents) -> Self | None:
        if "promoted_ids" not in contents.arrays:
            return None
        arrays, vocabulary = contents.arrays, contents.tables["vocabulary"]["token"]
        return cls(arrays["promoted_ids"], arrays["promoted_logits"], vocabulary)

    def of(self, row: int) -> pd.DataFrame | None:
        if self.ids[row, 0, 0] < 0:
            return None
        tokens = [self.vocabulary.loc[ids].tolist() for ids in self.ids[row]]
        return promotions_table(tokens, self.logits[row])


def promotions_table(tokens: list[list[str]], logits: np.ndarray) -> pd.DataFrame:
    """From the promoted tokens and the suppressed ones, each strongest first."""
    columns = {"promoted": tokens[0], "promoted_logit": logits[0]}
    return pd.DataFrame(columns | {"suppressed": tokens[1], "suppressed_logit": logits[1]})
