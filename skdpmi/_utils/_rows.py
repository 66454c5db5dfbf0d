"""Rows that pile up during a pass. They can take gigabytes, so a merge never copies them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np


@dataclass(frozen=True)
class Pile:
    """Rows in the order in which they came. Piles share their pieces, which never change."""

    pieces: tuple[np.ndarray, ...]  # each (n_rows, ...)

    @classmethod
    def holding(cls, rows: np.ndarray) -> Self:
        """Return a pile of ``rows``, of shape (n_rows, ...), which nobody may change afterwards."""
        return cls((rows,))

    def merge(self, other: Self) -> Self:
        """Return a pile with these rows and then those of ``other``."""
        return type(self)(self.pieces + other.pieces)

    def rows(self) -> np.ndarray:
        """Return all rows as one new array, in their order."""
        return np.concatenate(self.pieces)

    def split(self, by_row: np.ndarray) -> list[np.ndarray]:
        """Return a vector with an entry for each row, cut into a part for each piece."""
        stops = np.cumsum([len(piece) for piece in self.pieces])
        return np.split(by_row, stops[:-1])


@dataclass(frozen=True)
class NumberedRows:
    """Rows that each have a number of their own. Merging never changes an earlier object.

    Some rows may be shorter than others. What they lack counts as zeros, and takes no room.
    """

    numbers: np.ndarray  # in the order in which the rows came
    pile: Pile

    @classmethod
    def holding(cls, numbers: np.ndarray, rows: np.ndarray) -> Self:
        """Return a store of ``rows``, of shape (n_rows, ...), which nobody may change afterwards.

        ``numbers``, of shape (n_rows,), gives each row a distinct integer by which it is known.
        """
        return cls(numbers, Pile.holding(rows))

    def merge(self, other: Self) -> Self:
        """Return a store with these numbered rows and then those of ``other``."""
        numbers = np.concatenate([self.numbers, other.numbers])
        return replace(self, numbers=numbers, pile=self.pile.merge(other.pile))

    def only(self, is_kept: np.ndarray) -> Self:
        """Return a store of the rows that a mask keeps. The mask is in the order of ``numbers``."""
        masks = self.pile.split(is_kept)
        pieces = tuple(piece[mask] for piece, mask in zip(self.pile.pieces, masks))
        return replace(self, numbers=self.numbers[is_kept], pile=Pile(pieces))

    def rows(self) -> np.ndarray:
        """Return all rows as one new array, in ascending order of their numbers."""
        longest = max(self.pile.pieces, key=lambda piece: piece.shape[1])
        rows = np.zeros((len(self.numbers), *longest.shape[1:]), longest.dtype)
        ranks = self.numbers.argsort().argsort()
        for piece, places in zip(self.pile.pieces, self.pile.split(ranks)):
            rows[places, : piece.shape[1]] = piece
        return rows

    def to_arrays(self) -> dict[str, np.ndarray]:
        """Return the numbers and the rows, which ``from_arrays`` takes.

        They go by "numbers", of shape (n_rows,), and "rows", both in the numbers' order.
        """
        return {"numbers": np.sort(self.numbers), "rows": self.rows()}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        """Return a store of the "rows" and their "numbers" in ``arrays``, from ``to_arrays``."""
        return cls.holding(arrays["numbers"], arrays["rows"])
