"""Share the steps of a pass among Dask's workers."""

from __future__ import annotations

import threading
import time
import warnings
from collections.abc import Iterator
from queue import Empty, Queue
from typing import TYPE_CHECKING

import numpy as np

from ..._utils import to_numpy
from ..._version import __version__
from ...extraction import observations_digest
from .._identity import Identity
from ._pass import Pass, Step, Tally

if TYPE_CHECKING:
    from distributed import Client, Future

# Longer shards send fewer sketches back; shorter ones lose less when a worker dies.
MAX_SHARD_STEPS, SHARDS_PER_WORKER = 32, 4
# A worker that is being restarted is back well within this time.
SECONDS_WITHOUT_WORKERS = 10.0
# A worker's threads share its model and its limits on BLAS. torch has threads of its own.
_ONE_AT_A_TIME = threading.Lock()


class _Assignment:
    """A pass, which a worker runs only once it has found the caller's model there."""

    def __init__(self, model_pass: Pass, identity: Identity) -> None:
        self.model_pass, self.identity, self.version = model_pass, identity, __version__
        self.is_checked = False

    def __getstate__(self) -> dict[str, object]:
        # Dask copies this from one worker to the next, and each loads the model for itself.
        return vars(self) | {"is_checked": False}

    def check(self) -> None:
        if self.is_checked:
            return
        here = self.model_pass.identity(self.identity.observed, self.identity.facts)
        differences = self.identity.differences(here)
        if self.version != __version__:
            differences.append("version of skdpmi")
        if differences:
            raise ValueError(
                f"A worker differs from the calling process in: {'; '.join(differences)}. Give "
                "all of them the same files and packages, and pin the model's revision."
            )
        self.is_checked = True


class _Shard:
    """Hides steps from Dask, which would search every piece for futures."""

    def __init__(self, model_pass: Pass, steps: list[Step]) -> None:
        self.steps = steps
        self.observed = self.digest(model_pass)

    def digest(self, model_pass: Pass) -> str:
        pieces = (piece for step in self.steps for piece in step.pieces)
        return observations_digest(model_pass.reader.runner, pieces)


def shard_tallies(
    client: Client, model_pass: Pass, identity: Identity, steps: list[Step]
) -> Iterator[Tally]:
    """Yield the tally of each shard of ``steps``, as it finishes."""
    n_workers = max(1, len(client.nthreads()))
    size = int(np.clip(len(steps) // (SHARDS_PER_WORKER * n_workers), 1, MAX_SHARD_STEPS))
    waiting = [steps[start : start + size] for start in range(0, len(steps), size)][::-1]
    # A task's result, unlike scattered data, is made again if the worker that holds it dies.
    assignment = client.submit(_same, _Assignment(model_pass, identity), pure=False)
    running: set[Future] = set()
    finished: Queue[Future] = Queue()
    while waiting or running:
        # Only a few are under way at once, so results cannot pile up on the workers.
        while waiting and len(running) < 2 * max(1, len(client.nthreads())):
            shard = _Shard(model_pass, waiting.pop())
            future = client.submit(_run_shard, assignment, shard, pure=False)
            future.add_done_callback(finished.put)
            running.add(future)
        yield _next_tally(client, running, finished)


def _next_tally(client: Client, running: set[Future], finished: Queue[Future]) -> Tally:
    """Wait for a shard. Workers may still be queued for, so having none is only a warning."""
    last_seen, has_warned = time.monotonic(), False
    while True:
        try:
            future = finished.get(timeout=1)
        except Empty:
            pass
        else:
            try:
                tally = future.result(timeout=SECONDS_WITHOUT_WORKERS)
            except TimeoutError:
                if future.status == "error":  # the shard's own
                    raise
                future.add_done_callback(finished.put)  # its worker died, so it runs again
            else:
                running.remove(future)
                return tally
        if client.nthreads():
            last_seen, has_warned = time.monotonic(), False
        elif not has_warned and time.monotonic() - last_seen > SECONDS_WITHOUT_WORKERS:
            warnings.warn(
                "The Dask cluster has no workers, so the profile is waiting. Start one, or stop "
                "the run: with an output folder, it resumes from its checkpoint.",
                stacklevel=2,
            )
            has_warned = True


def _same(assignment: _Assignment) -> _Assignment:
    return assignment


def _run_shard(assignment: _Assignment, shard: _Shard) -> Tally:
    with _ONE_AT_A_TIME:
        return _tally_of(assignment, shard)


def _tally_of(assignment: _Assignment, shard: _Shard) -> Tally:
    assignment.check()
    if shard.digest(assignment.model_pass) != shard.observed:
        raise ValueError("A worker finds other images than the calling process at the same paths.")
    tally = Tally()
    for latest in assignment.model_pass.run(tally, shard.steps, n_jobs=1):
        tally = latest
    return tally.moved(to_numpy)
