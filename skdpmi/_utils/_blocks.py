"""Work through many neurons in blocks, side by side."""

import math
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

import numpy as np
from joblib import Parallel, delayed, effective_n_jobs
from tqdm.auto import tqdm

Block = TypeVar("Block")
Result = TypeVar("Result")

Columns = dict[str, np.ndarray]
"""Results by name, each with one entry for each neuron."""

# The most values in a block: few enough for the cache, and enough to hide Python's overhead.
BLOCK_VALUES = 2**21
# The most neurons in a block, so that there are enough blocks to balance the threads.
BLOCK_NEURONS = 256


def row_blocks(
    shape: tuple[int, ...],
    n_jobs: int | None,
    max_values: int = BLOCK_VALUES,
    max_neurons: int = BLOCK_NEURONS,
) -> list[slice]:
    """Return slices that cover the rows of a matrix of ``shape``, (n_neurons, n_observations).

    A slice has at least one row. Beyond that, it has at most ``max_values`` values, ``max_neurons``
    rows, and one share of the rows among ``n_jobs`` jobs.
    """
    n_neurons, n_observations = shape
    neurons_per_job = math.ceil(n_neurons / effective_n_jobs(n_jobs))
    size = max(1, min(max_values // n_observations, max_neurons, neurons_per_job))
    return [slice(start, min(start + size, n_neurons)) for start in range(0, n_neurons, size)]


def threads(n_jobs: int | None, return_as: str = "list") -> Parallel:
    """Return a ``Parallel`` of threads, for shared arrays, whatever joblib is set to prefer.

    ``n_jobs`` and ``return_as``, such as "list" or "generator", are joblib's own parameters.
    """
    return Parallel(n_jobs, prefer="threads", require="sharedmem", return_as=return_as)


def map_blocks(
    function: Callable[[Block], Result],
    take: Callable[[slice], Block],
    blocks: list[slice],
    n_jobs: int | None,
    progress: str | None = None,
) -> list[Result]:
    """Return ``function(take(rows))`` for each of ``blocks``, in order, computed in parallel.

    ``blocks`` are consecutive slices of the neurons, and ``take`` fetches the data of one.
    ``progress`` is the title of a progress bar, or None for no bar.
    """

    def tasks(bar: tqdm) -> Iterator[object]:
        """Yield joblib's task for each block, and advance ``bar`` by its number of neurons."""
        # Counting blocks as they are handed out works with every joblib back end.
        for rows in blocks:
            yield delayed(function)(take(rows))
            bar.update(rows.stop - rows.start)

    with tqdm(total=blocks[-1].stop, desc=progress, unit=" neurons", disable=not progress) as bar:
        return Parallel(n_jobs, prefer="threads")(tasks(bar))


def concatenate(parts: Iterable[Columns]) -> Columns:
    """Return the columns of all ``parts``, which have the same names, joined end to end."""
    parts = list(parts)
    joined = {}
    for name in parts[0]:
        joined[name] = np.concatenate([part[name] for part in parts])
    return joined
