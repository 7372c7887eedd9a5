"""Letting a worker begin its next task while this one's result is on its way to a remote store."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_thread = threading.local()
_uploads = threading.Semaphore(3)  # each holds an artifact in memory


@contextmanager
def in_the_background() -> Iterator[None]:
    """For the last step of a task. Outside a task it does nothing."""
    pool = sys.modules.get("distributed.threadpoolexecutor")
    holds_slot = pool is not None and getattr(pool.thread_state, "proceed", False)
    if not holds_slot or getattr(_thread, "more_to_do", False):
        yield
        return
    with _uploads:
        sys.modules["distributed"].secede()
        yield


@contextmanager
def more_to_do() -> Iterator[None]:
    """For a task's earlier results, after which it must keep its slot."""
    _thread.more_to_do = True
    try:
        yield
    finally:
        _thread.more_to_do = False
