"""Share the steps of a pass among Dask's workers, in shards of a few steps each."""

from __future__ import annotations

import pickle
import threading
import time
import warnings
from collections import deque
from collections.abc import Iterator
from functools import cached_property
from queue import Empty, Queue
from typing import TYPE_CHECKING, cast

import numpy as np

from ..._version import __version__
from ...extraction import observations_digest
from .._identity import Identity
from ._pass import Pass, Step
from ._tally import Tally

if TYPE_CHECKING:
    from distributed import Client, Future

# Longer shards send fewer sketches back; shorter ones lose less when a worker dies.
MAX_SHARD_STEPS = 32
# A short pass is cut into about this many shards for each worker, so that all end near together.
SHARDS_PER_WORKER = 4
# Only this many shards for each worker are under way at once, so results cannot pile up there.
SHARDS_UNDER_WAY = 2
# A worker that is being restarted is back well within this time.
SECONDS_WITHOUT_WORKERS = 10.0
# While no shard finishes, the cluster is asked for its workers this often.
SECONDS_BETWEEN_LOOKS = 1.0
# A worker's threads share its model and its limits on BLAS. torch has threads of its own.
_ONE_AT_A_TIME = threading.Lock()


class _Assignment:
    """Holds a pass, which a worker runs only once it has found the caller's model there.

    Dask copies it from one worker to the next, even while the first is running a shard. The model
    there then has that shard's hooks, so only the pass as the caller pickled it may travel.
    """

    def __init__(self, model_pass: Pass, identity: Identity) -> None:
        """Keep the pass, with the identity that it has in the calling process."""
        import cloudpickle  # which comes with Dask

        self.pickled_pass = cloudpickle.dumps(model_pass)
        self.identity = identity
        self.version = __version__
        self.is_checked = False

    @cached_property
    def model_pass(self) -> Pass:
        """Return this process's own copy of the pass."""
        return cast(Pass, pickle.loads(self.pickled_pass))

    def __getstate__(self) -> dict[str, object]:
        """Return the attributes to pickle, as those of an assignment that nobody has used yet."""
        state = vars(self) | {"is_checked": False}
        state.pop("model_pass", None)
        return state

    def check(self) -> None:
        """Raise a ValueError if this process's model, encoder or skdpmi is not the caller's."""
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
    """Holds some steps. As a plain object it hides them from Dask's slow search for futures."""

    def __init__(self, model_pass: Pass, steps: list[Step]) -> None:
        """Keep the steps, with the digest that their inputs have in the calling process."""
        self.steps = steps
        self.observed = self._digest(model_pass)

    def check(self, model_pass: Pass) -> None:
        """Raise a ValueError if this process finds other inputs for the steps than the caller."""
        if self._digest(model_pass) != self.observed:
            raise ValueError(
                "A worker finds other images than the calling process at the same paths."
            )

    def _digest(self, model_pass: Pass) -> str:
        """Return a digest of the steps' inputs, as this process finds them."""
        pieces = []
        for step in self.steps:
            pieces += step.pieces
        return observations_digest(model_pass.reader.runner, pieces)


def shard_tallies(
    client: Client, model_pass: Pass, identity: Identity, steps: list[Step]
) -> Iterator[Tally]:
    """Run ``steps`` on the client's workers, and yield the tally of each shard as it finishes.

    A shard is a few steps, and its tally holds only their numbers and the measurements' parts of
    them. ``identity`` is that of ``model_pass`` in this process, and each worker must find the
    same.
    """
    n_shards = SHARDS_PER_WORKER * _n_workers(client)
    size = int(np.clip(len(steps) // n_shards, 1, MAX_SHARD_STEPS))
    waiting = deque(steps[start : start + size] for start in range(0, len(steps), size))
    # A task's result, unlike scattered data, is made again if the worker that holds it dies.
    assignment = client.submit(_unchanged, _Assignment(model_pass, identity), pure=False)
    running: set[Future] = set()
    finished: Queue[Future] = Queue()
    while waiting or running:
        while waiting and len(running) < SHARDS_UNDER_WAY * _n_workers(client):
            shard = _Shard(model_pass, waiting.popleft())
            future = client.submit(_run_shard, assignment, shard, pure=False)
            future.add_done_callback(finished.put)
            running.add(future)
        yield _next_tally(client, running, finished)


def _n_workers(client: Client) -> int:
    """Return the number of the cluster's workers, or 1 while it has none yet."""
    return max(1, len(client.nthreads()))


def _next_tally(client: Client, running: set[Future], finished: Queue[Future]) -> Tally:
    """Wait for one of the ``running`` shards, take it out of that set, and return its tally.

    Each shard's future arrives in ``finished`` when it is done. A cluster's workers may still be
    waiting in a queue, so having none is only a warning.
    """
    had_workers_at = time.monotonic()
    has_warned = False
    while True:
        tally = _finished_tally(running, finished)
        if tally is not None:
            return tally
        if client.nthreads():
            had_workers_at = time.monotonic()
            has_warned = False
        elif not has_warned and time.monotonic() - had_workers_at > SECONDS_WITHOUT_WORKERS:
            warnings.warn(
                "The Dask cluster has no workers, so the profile is waiting. Start one, or stop "
                "the run: with an output folder, it resumes from its checkpoint.",
                stacklevel=2,
            )
            has_warned = True


def _finished_tally(running: set[Future], finished: Queue[Future]) -> Tally | None:
    """Return a ``finished`` shard's tally, and take it out of ``running``; None if none comes.

    ``running`` holds the futures of the shards under way, and each arrives in the queue
    ``finished`` when it is done. The wait for one is short.
    """
    try:
        future = finished.get(timeout=SECONDS_BETWEEN_LOOKS)
    except Empty:
        return None
    try:
        tally = future.result(timeout=SECONDS_WITHOUT_WORKERS)
    except TimeoutError:
        if future.status == "error":  # the shard itself raised it
            raise
        future.add_done_callback(finished.put)  # its worker died, so it runs again
        return None
    running.remove(future)
    return tally


def _unchanged(assignment: _Assignment) -> _Assignment:
    """Return the assignment itself, which makes it the result of a task."""
    return assignment


def _run_shard(assignment: _Assignment, shard: _Shard) -> Tally:
    """Run a shard's steps on this worker, and return their tally, in numpy arrays."""
    with _ONE_AT_A_TIME:
        assignment.check()
        shard.check(assignment.model_pass)
        tally = Tally()
        for latest in assignment.model_pass.run(tally, shard.steps, n_jobs=1):
            tally = latest
        return tally.on_host()
