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

# A block's size: small enough for the cache and to balance threads, large enough to hide Python.
BLOCK_VALUES, BLOCK_NEURONS = 2**21, 256


def row_blocks(
    shape: tuple[int, ...],
    n_jobs: int | None,
    max_values: int = BLOCK_VALUES,
    max_neurons: int = BLOCK_NEURONS,
) -> list[slice]:
    """Slices that cover the rows of a matrix, at least one for each job."""
    n_neurons, n_observations = shape
    share = math.ceil(n_neurons / effective_n_jobs(n_jobs))
    size = max(1, min(max_values // n_observations, max_neurons, share))
    return [slice(start, min(start + size, n_neurons)) for start in range(0, n_neurons, size)]


def threads(n_jobs: int | None, return_as: str = "list") -> Parallel:
    """For work on shared arrays, whatever joblib is set to prefer."""
    return Parallel(n_jobs, prefer="threads", require="sharedmem", return_as=return_as)


def map_blocks(
    function: Callable[[Block], Result],
    take: Callable[[slice], Block],
    blocks: list[slice],
    n_jobs: int | None,
    progress: str | None = None,
) -> list[Result]:
    """``function(take(rows))`` for each block. ``progress`` is the title of a progress bar."""

    def tasks(bar: tqdm) -> Iterator[object]:
        # Counting blocks as they are handed out works with every joblib back end.
        for rows in blocks:
            yield delayed(function)(take(rows))
            bar.update(rows.stop - rows.start)

    with tqdm(total=blocks[-1].stop, desc=progress, unit=" neurons", disable=not progress) as bar:
        return Parallel(n_jobs, prefer="threads")(tasks(bar))


def concatenate(parts: Iterable[Columns]) -> Columns:
    parts = list(parts)
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
