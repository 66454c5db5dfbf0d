"""Tell where observations lie: in which passage and document, and amid what."""

import hashlib
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from ...concepts import Passages, Surroundings, repeats
from ._plan import Located, Piece, Plan
from ._reader import Reader
from ._runner import Tap


class Excerpts(NamedTuple):
    """Passages or thumbnails, and where some observations lie in them."""

    blobs: list[bytes]
    owners: np.ndarray  # (n_observations,): each one's blob
    marks: np.ndarray  # (n_observations, 4): its characters, or its box


@dataclass(frozen=True, eq=False)
class Places:
    """Where the observations of one plan lie. This serves arrays; texts and images tell more.

    A *number* stands for a row that the reader gives, as in ``Reader.numbers``.
    """

    reader: Reader
    plan: Plan

    def locate(self, tap: Tap, numbers: np.ndarray) -> list[Located]:
        """Return the piece and the position of each of a tap's rows ``numbers``.

        ``numbers`` are indices of the plan's observations. If the reader reads everywhere, each is
        instead a piece's index times the size of the tap's grid, plus a flat position there, and
        each result also holds that ``grid``.
        """
        if not self.reader.reads_everywhere:
            return self.plan.locate(numbers)
        piece_numbers, positions = np.divmod(numbers, math.prod(tap.grid))
        located = []
        for piece_number, position in zip(piece_numbers, positions.tolist()):
            located.append(Located(self.plan.pieces[piece_number], position, tap.grid))
        return located

    def repeats(self) -> np.ndarray:
        """Return a mask of the observations that show again what another shows, as in a copy."""
        return self._copies().repeat(self.plan.sizes())

    def _copies(self) -> np.ndarray:
        """Return a mask of the plan's ``first_pieces`` whose input is a copy of another."""
        pieces = self.plan.first_pieces()
        if not pieces[0].content:  # the rows of an array have no digest
            return np.zeros(len(pieces), bool)
        # Each input is compared as a text of one token: the first eight bytes of its digest.
        digests = [np.frombuffer(piece.content, np.uint64, count=1) for piece in pieces]
        return np.concatenate(repeats(digests, anywhere=False))

    def passages(self, tap: Tap) -> Passages:
        """Return the runs into which a tap's rows fall, by their numbers: one for each input.

        The result holds each run's first row in ``starts``, its number in ``documents``, which
        copies share, and a digest in ``keys``. Its ``repeats`` are the numbers of the rows in
        copies.
        """
        pieces = self.plan.first_pieces()
        if self.reader.reads_everywhere:
            sizes = np.full(len(pieces), math.prod(tap.grid))
        else:
            sizes = self.plan.sizes()
        contents = [piece.content or self.reader.runner.identity(piece) for piece in pieces]
        repeated = np.flatnonzero(self._copies().repeat(sizes))
        return Passages.of_sizes(sizes, documents_of(pieces), keys_of(contents), repeated)

    def origins(self, located: Sequence[Located]) -> dict[str, Sequence[object]]:
        """Return one column, ``position``: where in its input each of the observations lies."""
        return {"position": [place.position for place in located]}

    def excerpts(self, located: Sequence[Located]) -> Excerpts:
        """Return what to show of some observations, which for an array is one empty blob.

        The result holds the list of blobs, each observation's index into it, and marks of shape
        (n_observations, 4). The indices and the marks are all 0.
        """
        return Excerpts([b""], np.zeros(len(located), int), np.zeros((len(located), 4)))

    def surroundings(self, located: Sequence[Located]) -> Surroundings:
        """Return what can be put into words of some observations, which is the kept columns.

        The result's ``labels`` hold each observation's value, by the name of the corpus's column.
        It has no texts, and its ``owners`` and ``spans`` are all 0.
        """
        return Surroundings(
            texts=[],
            owners=distinct_pieces(located)[1],
            spans=np.zeros((len(located), 2), int),
            positions=np.zeros(len(located), int),
            labels=self._labels(located),
        )

    def _labels(self, located: Sequence[Located]) -> dict[str, np.ndarray]:
        """Return, by the name of each kept column, its value for each observation."""
        kept = self.plan.kept_columns().drop(columns="index", errors="ignore")
        rows = kept.index.get_indexer([place.piece.input for place in located])
        labels = {}
        for name, column in kept.items():
            labels[str(name).removeprefix("corpus_")] = column.to_numpy()[rows]
        return labels


def distinct_pieces(located: Sequence[Located]) -> tuple[list[Piece], np.ndarray]:
    """Return the pieces that some observations lie in, and each observation's index into them."""
    starts = [place.piece.observation for place in located]
    _, firsts, owners = np.unique(starts, return_index=True, return_inverse=True)
    return [located[first].piece for first in firsts], owners


def documents_of(pieces: Sequence[Piece]) -> np.ndarray:
    """Return a number for each piece's input, which the copies of that input share.

    The result is (n_pieces,), and counts from 0 in the order of first appearance.
    """
    inputs = np.array([piece.content or piece.input for piece in pieces], object)
    numbers, _ = pd.factorize(inputs)
    return numbers


def keys_of(contents: Sequence[bytes]) -> np.ndarray:
    """Return a 64-bit digest of each of ``contents``, as an array of unsigned integers."""
    digests = [hashlib.blake2b(content, digest_size=8).digest() for content in contents]
    return np.frombuffer(b"".join(digests), "<u8")
