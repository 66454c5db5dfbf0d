"""Let a run save its work when a scheduler asks it to end."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

# A shell reports a process that a signal ended with this status, plus the signal's number.
SIGNAL_STATUS = 128


@contextmanager
def exiting_on_sigterm() -> Iterator[None]:
    """Make SIGTERM raise ``SystemExit`` within the body, unless the program handles it itself."""
    may_set_handlers = threading.current_thread() is threading.main_thread()
    if not may_set_handlers or signal.getsignal(signal.SIGTERM) != signal.SIG_DFL:
        yield
        return

    signal.signal(signal.SIGTERM, _exit)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)


def _exit(signal_number: int, _: FrameType | None) -> None:
    """Raise ``SystemExit`` with the status of a process that this signal ended."""
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # a second one must not cut the checkpoint short
    raise SystemExit(SIGNAL_STATUS + signal_number)
