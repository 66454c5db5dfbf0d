"""Share the steps of a pass among Dask's workers."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np

from .._optional import require, to_numpy
from ._job import Job, Step
from ._summary import Summary

# Longer shards send fewer sketches back; shorter ones lose less when a worker dies.
MAX_SHARD_STEPS, SHARDS_PER_WORKER = 32, 4


def shard_summaries(client: Any, job: Job, steps: list[Step]) -> Iterator[Summary]:
    """Yield the summary of each shard of ``steps``, as it finishes."""
    n_workers = max(1, len(client.nthreads()))
    size = int(np.clip(len(steps) // (SHARDS_PER_WORKER * n_workers), 1, MAX_SHARD_STEPS))
    # A task's result, unlike scattered data, is made again if the worker that holds it dies.
    shared = client.submit(_same, job, pure=False)
    futures = (
        client.submit(_summarize, shared, _Shard(steps[start : start + size]), pure=False)
        for start in range(0, len(steps), size)
    )
    # Only a few are under way at once, so results cannot pile up on the workers.
    running = require("distributed", "dask").as_completed(
        list(islice(futures, 2 * n_workers)), loop=client.loop
    )
    for future in running:
        summary = future.result()
        running.update(list(islice(futures, 1)))
        yield summary


class _Shard:
    """Hides steps from Dask, which would search every piece for futures."""

    def __init__(self, steps: list[Step]) -> None:
        self.steps = steps


def _same(job: Job) -> Job:
    return job


def _summarize(job: Job, shard: _Shard) -> Summary:
    return job.summarize(shard.steps, n_jobs=1).moved(to_numpy)
