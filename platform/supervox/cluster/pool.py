"""Handing tasks to a cluster: a bounded map, a reduction in a fixed order, and branches side by side."""

import operator
import threading
import uuid
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_EXCEPTION, CancelledError, ThreadPoolExecutor, wait
from contextlib import ExitStack
from functools import partial, reduce
from importlib import import_module
from typing import TYPE_CHECKING, Any, Self

from supervox.cluster import task
from supervox.cluster.description import MAX_LOCAL_WORKERS, Gateway, Local, describe
from supervox.cluster.needs import Needs, sample, software
from supervox.cluster.starting import promised_memory, start, startable, with_room_for
from supervox.cluster.watch import (
    Cluster,
    Watch,
    no_workers,
    scheduler_lost,
    too_little_memory,
    workers_keep_dying,
    workers_of,
)
from supervox.devices import DeviceName, count_gpus
from supervox.errors import SupervoxError
from supervox.storage.files import Location, Url

if TYPE_CHECKING:
    from distributed import Client, Future

type Call = partial[Any]
type LargestTask = Callable[[int | None], tuple[int, str]]
"""Takes a worker's memory, if known, and gives the bytes and the stage of the largest task to come."""

_FAN_IN = 8
_IN_FLIGHT_PER_WORKER = 8


class Pool:
    """Uses the given client, or starts a cluster when the first task needs one."""

    def __init__(
        self,
        client: "Client | None" = None,
        workers: int | None = None,
        preload: Sequence[str] = (),
        *,
        cluster: Url | None = None,
        device: DeviceName = "cpu",
        say: Callable[[str], None] = lambda _: None,
        meanwhile: Sequence[str] = (),
    ) -> None:
        """Workers import the modules of `preload` as they start, and this process those of `meanwhile`."""
        if sum(each is not None for each in (client, workers, cluster)) > 1:
            raise SupervoxError("Give a number of workers, a cluster or a client, but only one of them")
        if workers is not None and not 1 <= workers <= MAX_LOCAL_WORKERS:
            raise SupervoxError(f"Give a number of workers from 1 to {MAX_LOCAL_WORKERS}")
        self._description = Local(workers=workers and int(workers)) if cluster is None else startable(describe(cluster))
        if device not in ("cpu", "cuda"):
            raise SupervoxError(f"The device must be cpu or cuda, not {device!r}")
        if device == "cuda" and client is None and isinstance(local := self._description, Local):
            gpus = count_gpus()
            self._description = local.model_copy(update={"workers": local.workers or gpus})
        self._given, self._preload, self._say, self._device = client, preload, say, device
        self._meanwhile = meanwhile
        self._needs = None if client is None and isinstance(self._description, Local) else Needs(software())
        self._started: tuple[Cluster, Watch] | None = None
        self._resources = ExitStack()
        self._lock = threading.RLock()
        self._futures: weakref.WeakSet[Future[Any]] = weakref.WeakSet()
        self._failure: BaseException | None = None
        self._largest_task: LargestTask | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: Any, error: BaseException | None, trace: Any) -> None:
        plain = error and self._explain(error)
        try:
            if plain is not None:
                self._abort(plain)
        finally:
            self._resources.__exit__(kind, error, trace)
        if plain is not None and plain is not error:
            raise plain from None

    def worker_memory(self) -> int | None:
        """The bytes that a task may use, if known. This may connect to a running scheduler, but queues nothing."""
        if self._given is None and (promised := promised_memory(self._description)):
            return promised
        if isinstance(self._description, Gateway) and self._started is None:
            return None
        workers = workers_of(self._client()).values()
        return min((each["memory_limit"] // each["nthreads"] for each in workers if each["memory_limit"]), default=None)

    def require_memory(self, largest_task: LargestTask) -> None:
        """Refuse the next task, before any cluster starts for it, unless a worker has room for the run's largest."""
        self._largest_task = largest_task

    def require(self, locations: Iterable[Location]) -> None:
        """Have each worker check, before its next task, that it reaches a sample of these files."""
        if self._needs:
            for location in sample(locations):
                self.require_file(str(location), location)

    def require_file(self, name: str, location: Location) -> None:
        """The same for one file, which need not exist until the next task."""
        with self._lock:
            self._needs = self._needs and self._needs.adding([(name, location)])

    def submit(self, call: Call, worker: str | None = None, priority: int = 0) -> "Future[Any]":
        """Start one task. Futures among its arguments are replaced by their results."""
        placement = {"workers": [worker], "allow_other_workers": True} if worker else {}
        with self._lock:
            client, key = self._client(), f"{call.func.__name__.strip('_')}-{uuid.uuid4().hex}"
            from distributed import Future

            future: Future[Any] = client.submit(
                task.run, *task.pack(self._needs, self._device, call, Future), key=key, priority=priority, **placement
            )
            self._futures.add(future)
        return future

    def submit_once(self, call: Call) -> "Future[Any]":
        """For an array that rounding can change wholly, such as a basis, and that several tasks must agree on.

        Dask computes a lost result again. If it then differs, whatever uses it raises `RecomputedError`.
        """
        array: Any = self.submit(call)
        return self.submit(partial(task.unchanged, array, self.submit(partial(task.fingerprint, array)).result()))

    def map(self, calls: Iterable[Call], advance: Callable[[], None]) -> list[Any]:
        """The calls' results, in order. They pass through the driver, so they must be small."""
        positions: dict[Any, int] = {}
        results: dict[int, Any] = {}

        def collect(futures: list["Future[Any]"]) -> None:
            """At once, so that the scheduler can forget them, and a worker's death cannot lose them."""
            for future, result in zip(futures, self._client().gather(futures), strict=True):
                results[positions.pop(future.key)] = result

        for position, future in enumerate(self._stream(calls, advance, collect, pinned=False)):
            positions[future.key] = position
        return [results[position] for position in range(len(results))]

    def reduce(self, calls: Iterable[Call], advance: Callable[[], None]) -> "Future[Any]":
        """The sum of the calls' results, left on a worker. The tree's shape follows from their number alone.

        Repeated reductions send the same call to the same worker, which still holds what it read.
        """
        levels: list[list[Future[Any]]] = [[]]
        for future in self._stream(calls, advance, lambda _: None, pinned=True):
            levels[0].append(future)
            for height, level in enumerate(levels):
                if len(level) == _FAN_IN:
                    if level is levels[-1]:
                        levels.append([])
                    levels[height + 1].append(self.submit(partial(_add, *level), priority=1))  # it frees memory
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
                self._abort(self._explain(error))
                raise
        return [each.result() for each in running]

    def _stream(
        self,
        calls: Iterable[Call],
        advance: Callable[[], None],
        collect: Callable[[list["Future[Any]"]], None],
        *,
        pinned: bool,
    ) -> Iterator["Future[Any]"]:
        """Submit calls as earlier ones finish, and end when all have. Workers may come and go meanwhile."""
        cluster, watch = self._connect()
        from distributed import as_completed

        running = as_completed(loop=cluster.client.loop)

        def settle() -> None:
            for future in (finished := running.next_batch()):
                if future.status != "finished":
                    future.result()
                advance()
            collect(finished)

        for number, call in enumerate(calls):
            while running.count() >= max(_IN_FLIGHT_PER_WORKER * max(watch.threads, 8), cluster.most_workers):
                settle()
            workers = watch.workers
            future = self.submit(call, workers[number % len(workers)] if pinned and workers else None)
            running.add(future)
            yield future
        while not running.is_empty():
            settle()

    def _client(self) -> "Client":
        return self._connect()[0].client

    def _connect(self) -> tuple[Cluster, Watch]:
        with self._lock:
            if self._failure is not None:
                raise CancelledError
            if largest_task := self._largest_task:
                self._largest_task = None
                self._make_room(largest_task)
            if self._started is None:
                cluster = self._start()
                self._started = cluster, self._resources.enter_context(Watch(cluster, self._abort))
            return self._started

    def _make_room(self, largest_task: LargestTask) -> None:
        needed, stage = largest_task(self.worker_memory())
        if self._given is None and self._started is None:
            self._description = with_room_for(needed, self._description)
        if needed > (room := self.worker_memory() or needed):
            raise too_little_memory(stage, needed, room)

    def _start(self) -> Cluster:
        if self._given is not None:
            from supervox.cluster.remote import adopt

            return adopt(self._given)
        try:
            cluster = self._resources.enter_context(start(self._description, self._preload, self._abort, self._say))
        except (OSError, RuntimeError, ValueError) as error:
            raise SupervoxError(f"Cannot start the cluster: {error.__cause__ or error}") from None
        for module in self._meanwhile:
            import_module(module)
        return cluster

    def _abort(self, failure: BaseException) -> None:
        with self._lock:
            self._failure = self._failure or failure
            futures = list(self._futures)
        if futures and self._started and (client := self._started[0].client).status == "running":
            client.cancel(futures)

    def _explain(self, error: BaseException) -> BaseException:
        """What Dask raises says little of the cause."""
        if self._started is None or isinstance(error, SupervoxError | KeyboardInterrupt):
            return error
        from distributed import KilledWorker
        from distributed.client import ClosedClientError
        from distributed.comm.core import CommClosedError
        from distributed.scheduler import NoWorkerError

        if isinstance(error, CancelledError | ClosedClientError | CommClosedError):
            return self._failure or scheduler_lost()
        if isinstance(error, NoWorkerError):
            return no_workers(error.timeout)
        if isinstance(error, KilledWorker):
            return workers_keep_dying()
        return error if self._started[0].client.status == "running" else scheduler_lost()


def _add(*terms: Any) -> Any:
    return reduce(operator.add, terms)
