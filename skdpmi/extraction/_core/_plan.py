"""What an extraction will observe, settled before the model runs."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

# The most that a plan may hold, since it keeps a few numbers in memory for each observation.
MAX_OBSERVATIONS = 100_000_000
# The columns of origins, of a profile's examples and of its concepts.
# fmt: off
RESERVED = frozenset({
    "activation", "activations", "after", "before", "blob", "cohesion", "component", "concept",
    "description", "end", "group", "height", "index", "left", "n_documents", "observation",
    "position", "role", "sampled", "share", "size", "source", "thumbnail", "token", "tokens", "top",
    "width",
})
# fmt: on


class Piece(NamedTuple):
    """One item of a batch: an image, a row of an array, or a stretch of one text."""

    input: int  # its index among the user's inputs
    data: Any  # a text's Passage, an array's row, or an image, its bytes or its path
    positions: np.ndarray  # those to observe, or to pool
    length: int = 1  # in tokens, for batching
    observation: int = 0  # the index of its first observation
    number: int = 0  # its index in the plan
    content: bytes = b""  # a digest of its whole input, which copies share; empty if unknown
    columns: dict[str, object] | None = None  # that are kept of its input's record


class Located(NamedTuple):
    """Where an observation lies."""

    piece: Piece
    position: int
    grid: tuple[int, ...] | None = None  # that the position is counted on, if not the plan's


@dataclass(frozen=True, eq=False)
class Plan:
    """Pieces in the order of the inputs, with their observations numbered.

    An observation is one position of a piece or, if the plan is ``pooled``, one whole input.
    """

    pieces: tuple[Piece, ...]
    pooled: bool
    inputs: np.ndarray  # (n_observations,): the index of each one's input
    starts: np.ndarray  # (n_pieces,): each one's first observation, which pooled pieces may share
    index: pd.Index | None  # the user's labels of all inputs, observed or not

    @classmethod
    def of(cls, pieces: Sequence[Piece], *, pooled: bool, index: pd.Index | None) -> Self:
        """Return the plan of ``pieces``, which are in the order of the inputs and get numbers.

        An observation is one of a piece's ``positions`` or, if ``pooled``, one whole input. Each
        piece gets its ``number`` in the plan and the index of its first ``observation``. ``index``
        holds the user's labels of all inputs, observed or not, or is None if there are none.
        """
        piece_inputs = np.array([piece.input for piece in pieces])
        if pooled:
            inputs, starts = np.unique(piece_inputs, return_inverse=True)
        else:
            sizes = np.array([len(piece.positions) for piece in pieces])
            inputs = np.repeat(piece_inputs, sizes)
            starts = sizes.cumsum() - sizes
        numbered = []
        for number, start in enumerate(starts.tolist()):
            numbered.append(pieces[number]._replace(number=number, observation=start))
        return cls(tuple(numbered), pooled=pooled, inputs=inputs, starts=starts, index=index)

    def __len__(self) -> int:
        """Return the number of observations."""
        return len(self.inputs)

    def first_pieces(self) -> list[Piece]:
        """Return all pieces or, with pooling, the first of each input."""
        _, firsts = np.unique(self.starts, return_index=True)
        return [self.pieces[first] for first in firsts]

    def sizes(self) -> np.ndarray:
        """Return the number of observations that begin in each of the ``first_pieces``.

        The result has one count for each piece or, with pooling, a 1 for each input.
        """
        return np.diff(np.unique(self.starts), append=len(self))

    def kept_columns(self) -> pd.DataFrame:
        """Return the corpus's kept columns, with a row for each input that is observed.

        The user's labels are the column ``index``, if there are any. A column whose name skdpmi
        uses for something else gets the prefix ``corpus_``.

        The rows are labelled ``source``, which is the input's index among all that the user gave.
        """
        records = {piece.input: piece.columns or {} for piece in self.pieces}
        table = pd.DataFrame(list(records.values()), pd.Index(records, name="source"))
        table.columns = [f"corpus_{name}" if name in RESERVED else name for name in table]
        if self.index is not None:
            table["index"] = self.index[table.index].to_flat_index()
        return table

    def locate(self, observations: np.ndarray) -> list[Located]:
        """Return the piece and the position of each of the ``observations``, given by index.

        A position is a token's index within its piece, or a flat index into the grid that the sites
        share. A pooled observation gets its input's first piece, and that piece's first position.
        """
        last_pieces = np.searchsorted(self.starts, observations, side="right") - 1
        # The pieces of a pooled input share their start, and the first stands for them all.
        first_pieces = np.searchsorted(self.starts, self.starts[last_pieces])
        located = []
        for observation, number in zip(observations.tolist(), first_pieces.tolist()):
            piece = self.pieces[number]
            position = piece.positions[observation - piece.observation]
            located.append(Located(piece, int(position)))
        return located

    def locate_all(self) -> list[Located]:
        """Return the piece and the position of every observation, in order."""
        return self.locate(np.arange(len(self)))

    def steps(self, size: int, pieces: Iterable[Piece] | None = None) -> list[list[Piece]]:
        """Return ``pieces``, by default all, in groups of about ``size`` observations.

        The longest come first, so that a group's pieces are alike in length and need little
        padding. The pieces of one pooled input stay together.
        """
        if pieces is None:
            pieces = self.pieces
        units = [list(unit) for _, unit in groupby(pieces, lambda piece: piece.observation)]
        steps: list[list[Piece]] = []
        n_in_step = 0
        for unit in sorted(units, key=lambda unit: -unit[0].length):
            n_in_unit = 1 if self.pooled else len(unit[0].positions)
            if not steps or n_in_step + n_in_unit > size:
                steps.append([])
                n_in_step = 0
            steps[-1] += unit
            n_in_step += n_in_unit
        return steps


def check_size(n_observations: int) -> None:
    """Refuse more observations than a plan may hold."""
    if n_observations > MAX_OBSERVATIONS:
        raise ValueError(
            f"The inputs give over {MAX_OBSERVATIONS:,} observations. Set max_observations lower."
        )
