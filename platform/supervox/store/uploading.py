"""Letting a worker begin its next task while this one's result is on its way to a remote store."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_uploads = threading.Semaphore(3)  # each holds an artifact in memory


@contextmanager
def in_the_background() -> Iterator[None]:
    """For the last step of a task. Outside a task it does nothing."""
    pool = sys.modules.get("distributed.threadpoolexecutor")
    if pool is None or not getattr(pool.thread_state, "proceed", False):  # holds none of a worker's slots
        yield
        return
    with _uploads:
        sys.modules["distributed"].secede()
        yield
