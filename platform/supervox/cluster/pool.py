"""Handing tasks to a cluster: a bounded map, a reduction in a fixed order, and branches side by side."""

import operator
import threading
import uuid
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_EXCEPTION, CancelledError, ThreadPoolExecutor, wait
from contextlib import ExitStack, closing
from functools import partial, reduce
from importlib import import_module
from typing import TYPE_CHECKING, Any, Self

from supervox.cluster import task
from supervox.cluster.description import MAX_LOCAL_WORKERS, Gateway, Kubernetes, Local, describe
from supervox.cluster.startup import Cluster, Startable, promised_memory, start_cluster, with_room_for
from supervox.devices import DeviceName, count_gpus
from supervox.errors import SupervoxError
from supervox.storage import Location, Url

if TYPE_CHECKING:
    from distributed import Client, Future

    from supervox.cluster.monitor import Monitor

type Call = partial[Any]
type LargestTask = Callable[[int | None], tuple[int, str]]
"""Takes a worker's memory, if known, and gives the bytes and the stage of the largest task to come."""

_FAN_IN = 8
_IN_FLIGHT_PER_THREAD = 8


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
        if sum(choice is not None for choice in (client, workers, cluster)) > 1:
            raise SupervoxError("Give a number of workers, a cluster or a client, but only one of them")
        if workers is not None and not 1 <= workers <= MAX_LOCAL_WORKERS:
            raise SupervoxError(f"Give a number of workers from 1 to {MAX_LOCAL_WORKERS}")
        description = Local(workers=workers and int(workers)) if cluster is None else describe(cluster)
        if isinstance(description, Kubernetes):
            raise SupervoxError("A Kubernetes cluster also runs the driver. Put `submit` before the command")
        if device not in ("cpu", "cuda"):
            raise SupervoxError(f"The device must be cpu or cuda, not {device!r}")
        self._requirements = None
        if client is not None or not isinstance(description, Local):
            self._requirements = task.WorkerRequirements(task.software(), uuid.uuid4().hex)
        elif device == "cuda":
            gpus = count_gpus()  # which raises if there is none
            description = description.model_copy(update={"workers": description.workers or gpus})
        self._description: Startable = description
        self._given = client
        self._device = device
        self._meanwhile = meanwhile
        self._start_cluster = partial(start_cluster, preload=preload, say=say)
        self._monitor: Monitor | None = None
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
        if isinstance(self._description, Gateway) and self._monitor is None:
            return None
        return self._connect().worker_memory()

    def require_memory(self, largest_task: LargestTask) -> None:
        """Refuse the next task, before any cluster starts for it, unless a worker has room for the run's largest."""
        self._largest_task = largest_task

    def require(self, locations: Iterable[Location]) -> None:
        """Have each worker check, before its next task, that it reaches a sample of these files."""
        if self._requirements:
            for location in task.sample_files(locations):
                self.require_file(str(location), location)

    def require_file(self, name: str, location: Location) -> None:
        """Have each worker check that it reaches this file, which need not exist until the next task."""
        with self._lock:
            if self._requirements and name not in dict(self._requirements.files):
                self._requirements = self._requirements._replace(files=(*self._requirements.files, (name, location)))

    def submit(self, call: Call, worker: str | None = None, priority: int = 0) -> "Future[Any]":
        """Start one task. Futures among its arguments are replaced by their results."""
        key = f"{call.func.__name__.strip('_')}-{uuid.uuid4().hex}"
        placement = {"workers": [worker], "allow_other_workers": True} if worker else {}
        with self._lock:
            client = self._client()
            from distributed import Future

            arguments = task.pack(self._requirements, self._device, call, Future)
            future: Future[Any] = client.submit(task.run, *arguments, key=key, priority=priority, **placement)
            self._futures.add(future)
        return future

    def submit_once(self, call: Call) -> "Future[Any]":
        """Start a task whose array several others must agree on, and that rounding can change wholly, as a basis.

        Dask computes a lost result again. If it then differs, whatever uses it raises `RecomputedError`.
        """
        array: Any = self.submit(call)
        fingerprint = self.submit(partial(task.fingerprint, array)).result()
        return self.submit(partial(task.require_unchanged, array, fingerprint))

    def map(self, calls: Iterable[Call], advance: Callable[[], None]) -> list[Any]:
        """The calls' results, in order. They pass through the driver, so they must be small."""
        results: dict[Any, Any] = {}

        def collect(futures: list["Future[Any]"]) -> None:
            """Fetch results at once, so that the scheduler can forget them, and a worker's death cannot lose them."""
            results.update(zip((future.key for future in futures), self._client().gather(futures), strict=True))

        keys = [future.key for future in self._stream(calls, advance, collect, pinned=False)]
        return [results[key] for key in keys]

    def reduce(self, calls: Iterable[Call], advance: Callable[[], None]) -> "Future[Any]":
        """The sum of the calls' results, left on a worker. The tree's shape follows from their number alone.

        Repeated reductions send the same call to the same worker, which still holds what it read.
        """
        levels: list[list[Future[Any]]] = [[] for _ in range(12)]  # enough for 8**12 calls
        for future in self._stream(calls, advance, lambda _: None, pinned=True):
            levels[0].append(future)
            for height, level in enumerate(levels[:-1]):
                if len(level) == _FAN_IN:
                    # A sum frees memory, so it goes first.
                    levels[height + 1].append(self.submit(partial(reduce, operator.add, level[:]), priority=1))
                    level.clear()
        rest = [future for level in reversed(levels) for future in level]
        return rest[0] if len(rest) == 1 else self.submit(partial(reduce, operator.add, rest))

    def run_concurrently[T](self, branches: Sequence[Callable[[], T]]) -> list[T]:
        """Run functions that each drive tasks of their own. The first to fail stops the others."""
        with ThreadPoolExecutor(len(branches)) as threads:
            running = [threads.submit(branch) for branch in branches]
            try:
                for finished in wait(running, return_when=FIRST_EXCEPTION).done:
                    finished.result()
            except BaseException as error:
                self._abort(self._explain(error))
                raise
        return [branch.result() for branch in running]

    def _stream(
        self,
        calls: Iterable[Call],
        advance: Callable[[], None],
        collect: Callable[[list["Future[Any]"]], None],
        *,
        pinned: bool,
    ) -> Iterator["Future[Any]"]:
        """Submit calls as earlier ones finish, and end when all have. Workers may come and go meanwhile."""
        monitor = self._connect()
        from supervox.cluster.dask_internals import completion_queue

        running = completion_queue(monitor.cluster.client)

        def settle() -> None:
            finished = running.next_batch()
            for future in finished:
                if future.status != "finished":
                    future.result()
                advance()
            collect(finished)

        for number, call in enumerate(calls):
            while running.count() >= max(_IN_FLIGHT_PER_THREAD * max(monitor.threads, 8), monitor.cluster.max_workers):
                settle()
            workers = monitor.workers
            future = self.submit(call, workers[number % len(workers)] if pinned and workers else None)
            running.add(future)
            yield future
        while not running.is_empty():
            settle()

    def _client(self) -> "Client":
        return self._connect().cluster.client

    def _connect(self) -> "Monitor":
        with self._lock:
            if self._failure is not None:
                raise CancelledError
            if largest_task := self._largest_task:
                self._largest_task = None
                self._make_room(largest_task)
            if self._monitor is None:
                cluster = self._start()
                from supervox.cluster.monitor import Monitor

                self._monitor = self._resources.enter_context(closing(Monitor(cluster, self._abort)))
            return self._monitor

    def _make_room(self, largest_task: LargestTask) -> None:
        needed, stage = largest_task(self.worker_memory())
        if self._given is None and self._monitor is None:
            self._description = with_room_for(needed, self._description)
        if (room := self.worker_memory()) and needed > room:
            raise SupervoxError(
                f"A worker needs about {needed / 1e9:.1f} GB for the stage {stage}, and has {room / 1e9:.1f} GB. "
                "Give each more memory or use fewer; or lower ubm.components, svm.negatives.max_size or part_minutes. "
                "`supervox plan` shows what each stage needs"
            )

    def _start(self) -> Cluster:
        if self._given is not None:
            from supervox.cluster.remote import adopt

            return adopt(self._given)
        try:
            cluster = self._start_cluster(self._resources, self._description, on_failure=self._abort)
        except (OSError, RuntimeError, ValueError) as error:
            raise SupervoxError(f"Cannot start the cluster: {error.__cause__ or error}") from None
        for module in self._meanwhile:
            import_module(module)
        return cluster

    def _abort(self, failure: BaseException) -> None:
        with self._lock:
            self._failure = self._failure or failure
            futures = list(self._futures)
        if futures and self._monitor:
            self._monitor.cancel(futures)

    def _explain(self, error: BaseException) -> BaseException:
        if self._monitor is None or isinstance(error, SupervoxError | KeyboardInterrupt):
            return error
        return self._monitor.explain(error, self._failure)
