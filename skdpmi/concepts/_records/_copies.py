"""Find what a corpus says more than once: copies, shared openings and boilerplate."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

# Sequences that agree for this many symbols in a row repeat each other there.
RUN = 16
# The base of a polynomial hash. Any large prime would do.
HASH_BASE = np.uint64(1_000_003)


def repeats(sequences: Sequence[np.ndarray], *, anywhere: bool) -> list[np.ndarray]:
    """Return, for each sequence of integers, a mask of the symbols that repeat another sequence's.

    Those are the symbols of a whole copy, of a shared opening and, with ``anywhere``, of any other
    shared run. The sequences' own content, and not their order, settles which is the original.
    """
    order = sorted(range(len(sequences)), key=lambda number: sequences[number].tobytes())
    lengths = np.array([len(sequences[number]) for number in order])
    starts = lengths.cumsum() - lengths
    symbols = np.concatenate([sequences[number] for number in order]).astype(np.uint64)
    positions = np.arange(len(symbols)) - starts.repeat(lengths)

    digests = _run_digests(symbols, positions)
    if not anywhere:
        digests = _opening_digests(digests, starts, lengths)

    # A sequence that is shorter than a run is one run.
    run_lengths = np.minimum(RUN, lengths).repeat(lengths)
    run_ends = np.flatnonzero(positions >= run_lengths - 1)
    repeated_ends = run_ends[pd.Index(digests[run_ends]).duplicated()]
    is_repeat = np.zeros(len(symbols), bool)
    for back in range(RUN):
        reaching_back = repeated_ends[positions[repeated_ends] >= back]
        is_repeat[reaching_back - back] = True

    masks = np.split(is_repeat, starts[1:])
    return [masks[place] for place in np.argsort(order)]


def _run_digests(symbols: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """Return a digest of the run that ends at each symbol, of shape (n_symbols,).

    ``symbols`` are the integers of all sequences, end to end, and a run is ``RUN`` of them.
    ``positions`` count from the start of each symbol's sequence, where a run is shorter.
    """
    hashed = pd.util.hash_array(symbols + np.uint64(1))  # 0 would hash to 0, like no symbol
    digests = np.zeros(len(symbols), np.uint64)
    for back in range(RUN):
        earlier = np.where(positions >= back, np.roll(hashed, back), np.uint64(0))
        digests = digests * HASH_BASE + earlier
    return digests


def _opening_digests(runs: np.ndarray, starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Return, for each symbol, a digest of all ``runs`` since the start of its sequence.

    ``runs``, like the result (n_symbols,), has a digest for each symbol of all sequences, end to
    end. ``starts`` and ``lengths`` say where each sequence lies in it.
    """
    hashed = pd.util.hash_array(runs)
    totals = np.cumsum(hashed)
    before_sequence = (totals - hashed)[starts]
    return totals - before_sequence.repeat(lengths)
