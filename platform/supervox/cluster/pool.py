"""Handing tasks to a cluster: a bounded map, a reduction in a fixed order, and branches side by side."""

import operator
import pickle
import threading
import uuid
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_EXCEPTION, CancelledError, ThreadPoolExecutor, wait
from contextlib import ExitStack
from functools import cache, partial, reduce
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from threadpoolctl import threadpool_limits

from supervox.errors import SupervoxError

if TYPE_CHECKING:
    from distributed import Client, Future

type Call = partial[Any]

_MOST_WORKERS = 1024
_FAN_IN = 8
_IN_FLIGHT_PER_WORKER = 8


class Pool:
    """Uses the given client, or starts a local cluster when the first task needs one."""

    def __init__(self, client: "Client | None" = None, workers: int | None = None, preload: Sequence[str] = ()) -> None:
        if workers is not None and (client is not None or not 1 <= workers <= _MOST_WORKERS):
            raise SupervoxError(f"Give a number of workers from 1 to {_MOST_WORKERS} or a client, but not both")
        self._client, self._workers, self._preload = client, workers, preload
        self._resources = ExitStack()
        self._lock = threading.RLock()
        self._futures: weakref.WeakSet[Future[Any]] = weakref.WeakSet()
        self._failure: BaseException | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _trace: object) -> None:
        if error is not None:
            self._abort(error)
        self._resources.close()
        from_dask = type(error).__name__ in ("KilledWorker", "FutureCancelledError", "CancelledError")
        if isinstance(self._failure, SupervoxError) and from_dask:
            raise self._failure from None
        if type(error).__name__ == "KilledWorker":
            raise _workers_keep_dying() from None

    def submit(self, call: Call, worker: str | None = None) -> "Future[Any]":
        """Start one task. Futures among its arguments are replaced by their results."""
        placement = {"workers": [worker], "allow_other_workers": True} if worker else {}
        with self._lock:
            if self._failure is not None:
                raise CancelledError
            key = f"{call.func.__name__.strip('_')}-{uuid.uuid4().hex}"
            future: Future[Any] = self._connect().submit(
                _run, call.func, call.args, call.keywords, key=key, **placement
            )
            self._futures.add(future)
        return future

    def map(self, calls: Iterable[Call], advance: Callable[[], None]) -> list[Any]:
        """The calls' results, in order. They pass through the driver, so they must be small."""
        futures = list(self._stream(calls, advance, pinned=False))
        return list(self._connect().gather(futures)) if futures else []

    def reduce(self, calls: Iterable[Call], advance: Callable[[], None]) -> "Future[Any]":
        """The sum of the calls' results, left on a worker. The tree's shape follows from their number alone.

        Repeated reductions send the same call to the same worker, which still holds what it read.
        """
        levels: list[list[Future[Any]]] = [[]]
        for future in self._stream(calls, advance, pinned=True):
            levels[0].append(future)
            for height, level in enumerate(levels):
                if len(level) == _FAN_IN:
                    if level is levels[-1]:
                        levels.append([])
                    levels[height + 1].append(self.submit(partial(_add, *level)))
                    level.clear()
        rest = [future for level in reversed(levels) for future in level]
        return rest[0] if len(rest) == 1 else self.submit(partial(_add, *rest))

    def side_by_side[T](self, branches: Sequence[Callable[[], T]]) -> list[T]:
        """Run functions that each drive tasks of their own. The first to fail stops the others."""
        with ThreadPoolExecutor(len(branches)) as threads:
            running = [threads.submit(branch) for branch in branches]
            try:
                for finished in wait(running, return_when=FIRST_EXCEPTION).done:
                    finished.result()
            except BaseException as error:
                self._abort(error)
                raise
        return [each.result() for each in running]

    def _stream(self, calls: Iterable[Call], advance: Callable[[], None], *, pinned: bool) -> Iterator["Future[Any]"]:
        """Submit calls as earlier ones finish, and end when all have."""
        from distributed import as_completed

        client = self._connect()
        workers = sorted(client.nthreads())
        limit = _IN_FLIGHT_PER_WORKER * max(len(workers), 8)
        running = as_completed(loop=client.loop)

        def settle() -> None:
            if (future := next(running)).status != "finished":
                future.result()
            advance()

        for number, call in enumerate(calls):
            if running.count() >= limit:
                settle()
            future = self.submit(call, workers[number % len(workers)] if pinned and workers else None)
            running.add(future)
            yield future
        while not running.is_empty():
            settle()

    def _connect(self) -> "Client":
        with self._lock:
            if self._client is None:
                # A run that finds everything stored never imports Dask's cluster.
                from supervox.cluster.local import default_workers, local_cluster

                lost = partial(self._abort, _workers_keep_dying())
                self._client = self._resources.enter_context(
                    local_cluster(self._workers or default_workers(), self._preload, lost)
                )
            return self._client

    def _abort(self, failure: BaseException) -> None:
        with self._lock:
            self._failure = self._failure or failure
            futures = list(self._futures)
        if futures and self._connect().status == "running":
            self._connect().cancel(futures)


def _workers_keep_dying() -> SupervoxError:
    return SupervoxError(
        "Workers keep dying, perhaps for lack of memory. Finished work is stored; run again with fewer workers"
    )


def _run(function: Callable[..., Any], arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    _use_one_thread()
    arguments, keywords = _aligned((arguments, keywords))
    return function(*arguments, **keywords)


def _aligned(value: Any) -> Any:
    """Arrays from another worker can start at odd addresses, where NumPy takes paths that round differently."""
    buffers: list[pickle.PickleBuffer] = []
    outline = pickle.dumps(value, 5, buffer_callback=buffers.append)
    memory = (np.frombuffer(buffer.raw(), np.uint8) for buffer in buffers)
    return pickle.loads(outline, buffers=[each.copy() if each.ctypes.data % 8 else each for each in memory])


@cache
def _use_one_thread() -> None:
    """The cluster supplies the parallelism, and BLAS on several threads would round differently."""
    import scipy.linalg  # noqa: F401  kernels use SciPy's copy of BLAS, which must be loaded to be limited

    threadpool_limits(1)


def _add(*terms: Any) -> Any:
    return reduce(operator.add, terms)
