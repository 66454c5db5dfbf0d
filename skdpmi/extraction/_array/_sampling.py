"""Draw inputs at random from a corpus that is read once, and positions from their grids."""

import heapq
import math
from collections.abc import Iterable, Iterator
from itertools import chain

import numpy as np

from .._core import Piece, check_size
from ._runner import GridRunner

# A limit on observations is spread over as many inputs as can give this many positions each.
POSITIONS_PER_INPUT = 5


def sample_grids(
    runner: GridRunner,
    inputs: Iterable[object],
    *,
    n_positions: int,
    limit: int | None,
    whole_inputs: bool,
    aligned: bool,
) -> list[Piece]:
    """Return pieces, in the order of the inputs, with at most ``limit`` positions in all.

    Each input has ``n_positions``, of which it gives a few or, with ``whole_inputs``, all. With
    ``aligned``, an input that cannot be read is an error.

    A piece is one randomly drawn input, with the ascending flat indices of its ``positions`` to
    observe. With no ``limit``, every position of every input is taken.
    """
    rng = np.random.default_rng(runner.options.random_state)
    numbered = enumerate(inputs)
    first = _first_usable(runner, numbered, aligned=aligned)
    candidates: Iterable[tuple[int, object]] = chain([first], numbered)
    if limit:
        n_from_each = n_positions if whole_inputs else min(POSITIONS_PER_INPUT, n_positions)
        n_inputs = math.ceil(limit / n_from_each)
        # Each input gets a random key, and only those with the smallest keys are held.
        drawn = heapq.nsmallest(n_inputs, candidates, key=lambda _: rng.random())
        candidates = sorted(drawn, key=lambda pair: pair[0])
    pieces = list(runner.pieces(candidates, aligned=aligned))
    if not pieces:  # none of those that were drawn can be read
        pieces = list(runner.pieces([first], aligned=aligned))

    n_observations = len(pieces) * n_positions
    if limit:
        n_observations = min(n_observations, limit)
    check_size(n_observations)
    return _with_positions(pieces, n_positions, n_observations, rng)


def _first_usable(
    runner: GridRunner, numbered: Iterator[tuple[int, object]], *, aligned: bool
) -> tuple[int, object]:
    """Advance ``numbered`` to the first pair of an index and an input that can be read.

    That pair is returned. With ``aligned``, an input that cannot be read is an error.
    """
    for pair in numbered:
        if list(runner.pieces([pair], aligned=aligned)):
            return pair
    raise ValueError("There are no inputs that can be read. A warning names each other one.")


def _with_positions(
    pieces: list[Piece], n_positions: int, n_observations: int, rng: np.random.Generator
) -> list[Piece]:
    """Return the pieces with ``n_observations`` random positions in all, shared out evenly.

    Each piece's ``positions`` become distinct ascending indices below ``n_positions``, which is the
    size of one input's grid.
    """
    least, remainder = divmod(n_observations, len(pieces))
    gets_one_more = rng.permutation(len(pieces)) < remainder
    counts = np.where(gets_one_more, least + 1, least)
    all_positions = np.arange(n_positions, dtype=np.int32)
    placed = []
    for piece, count in zip(pieces, counts):
        positions = all_positions
        if count < n_positions:
            positions = np.sort(rng.choice(all_positions, count, replace=False))
        placed.append(piece._replace(positions=positions))
    return placed
