"""Find what a corpus says more than once: copies, shared openings and boilerplate."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

RUN = 16  # sequences that agree for this many symbols in a row repeat each other there


def repeats(sequences: Sequence[np.ndarray], *, anywhere: bool) -> list[np.ndarray]:
    """For each sequence of integers, a mask of the symbols that repeat another sequence's.

    Those are the symbols of a whole copy, of a shared opening and, with ``anywhere``, of any other
    shared run. The sequences' own content, and not their order, settles which is the original.
    """
    order = sorted(range(len(sequences)), key=lambda number: sequences[number].tobytes())
    lengths = np.array([len(sequences[number]) for number in order])
    starts = lengths.cumsum() - lengths
    symbols = np.concatenate([sequences[number] for number in order]).astype(np.uint64)
    positions = np.arange(len(symbols)) - starts.repeat(lengths)

    # A digest of the run that ends at each symbol. It is shorter at the start of a sequence.
    mixed, runs = pd.util.hash_array(symbols + np.uint64(1)), np.zeros(len(symbols), np.uint64)
    for back in range(RUN):
        runs = runs * np.uint64(1_000_003) + np.roll(mixed, back) * (positions >= back)
    if not anywhere:  # a digest of all runs since the start
        totals = np.cumsum(pd.util.hash_array(runs))
        runs = totals - (totals - pd.util.hash_array(runs))[starts].repeat(lengths)

    ends = np.flatnonzero(positions >= np.minimum(RUN, lengths).repeat(lengths) - 1)
    ends = ends[pd.Index(runs[ends]).duplicated()]
    is_repeat = np.zeros(len(symbols), bool)
    for back in range(RUN):
        is_repeat[ends[positions[ends] >= back] - back] = True
    masks = np.split(is_repeat, starts[1:])
    return [masks[place] for place in np.argsort(order)]
