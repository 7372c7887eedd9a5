"""Letting a worker begin its next task while this one's result is on its way to a remote store.

With 50 ms added to each request of S3, it takes the stage of SVM negatives on 19 hours of speech from 1.6 s to 1.2 s,
and the Gram matrix from 3.4 s to 1.9 s. Stages whose tasks compute for longer gain less.
"""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar

# Within a task, this gives the worker's thread to the next task. It may be called only once.
free_thread: ContextVar[Callable[[], None] | None] = ContextVar("free_thread", default=None)

_uploads = threading.Semaphore(3)  # each holds an artifact in memory


@contextmanager
def in_the_background() -> Iterator[None]:
    """Run a task's last step while the worker begins another. Outside a task, this does nothing."""
    secede = free_thread.get()
    with _uploads if secede else nullcontext():
        if secede:
            free_thread.set(None)
            secede()
        yield


@contextmanager
def more_to_do() -> Iterator[None]:
    """Keep the worker's thread through the uploads in this block, because the task goes on computing afterwards."""
    token = free_thread.set(None)
    yield
    free_thread.reset(token)
