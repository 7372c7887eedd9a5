"""Monitoring a running cluster: which workers it has, whether to go on waiting for it, and why it failed."""

import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError

from distributed import KilledWorker

from supervox.cluster import dask_internals
from supervox.cluster.startup import WORK_IS_STORED, Cluster, workers_keep_dying
from supervox.errors import SupervoxError

_SECONDS_BETWEEN_RESCHEDULES = 2


class Monitor:
    """Polls a cluster from a thread until it is closed, and calls `on_failure` if the cluster is lost."""

    def __init__(self, cluster: Cluster, on_failure: Callable[[SupervoxError], None]) -> None:
        self.cluster = cluster
        self.workers: list[str] = []
        self.threads = 0
        self._closed = threading.Event()
        self._last_had_workers = self._last_rescheduled = time.monotonic()
        threading.Thread(target=self._keep_polling, args=(on_failure,), daemon=True).start()

    def close(self) -> None:
        self._closed.set()

    def worker_memory(self) -> int | None:
        """The bytes for each thread of the smallest worker, if any worker states a limit."""
        workers = dask_internals.workers_of(self.cluster.client).values()
        shares = [worker["memory_limit"] // worker["nthreads"] for worker in workers if worker["memory_limit"]]
        return min(shares, default=None)

    def cancel(self, futures: Sequence[object]) -> None:
        if dask_internals.is_connected(self.cluster.client):
            self.cluster.client.cancel(futures)

    def explain(self, error: BaseException, first_failure: BaseException | None) -> BaseException:
        """An error that names the cause, of which Dask's own say little. `first_failure` is what cancelled tasks."""
        if isinstance(error, CancelledError | dask_internals.ClosedClientError | dask_internals.CommClosedError):
            return first_failure or _scheduler_lost()
        if isinstance(error, dask_internals.NoWorkerError):
            return _no_workers(error.timeout)
        if isinstance(error, KilledWorker):
            return workers_keep_dying()
        return error if dask_internals.is_connected(self.cluster.client) else _scheduler_lost()

    def _keep_polling(self, on_failure: Callable[[SupervoxError], None]) -> None:
        try:
            while not self._closed.is_set():
                self._poll()
                self._closed.wait(0.25 + len(self.workers) / 100)  # the answer grows with the cluster
        except Exception as error:  # Dask has many ways to say that its scheduler is gone
            if not self._closed.is_set():
                on_failure(error if isinstance(error, SupervoxError) else _scheduler_lost())

    def _poll(self) -> None:
        workers = dask_internals.workers_of(self.cluster.client)
        if self.workers and time.monotonic() - self._last_rescheduled >= _SECONDS_BETWEEN_RESCHEDULES:
            self._last_rescheduled = time.monotonic()
            self.cluster.client.run_on_scheduler(dask_internals.reschedule_stranded)
        # A worker that paused for lack of memory may never resume.
        self.workers = sorted(address for address, worker in workers.items() if worker["status"] == "running")
        self.threads = sum(workers[address]["nthreads"] for address in self.workers)
        waited = time.monotonic() - self._last_had_workers
        if self.workers or (waited > self.cluster.patience and self.cluster.has_queued_jobs()):
            self._last_had_workers = time.monotonic()
        elif waited > self.cluster.patience:
            raise _no_workers(waited, paused=bool(workers))


def _no_workers(seconds: float, *, paused: bool = False) -> SupervoxError:
    if paused:
        return SupervoxError(
            f"Every worker has paused for lack of memory. {WORK_IS_STORED}; give them more, and run again"
        )
    return SupervoxError(
        f"The cluster has had no workers for {seconds:.0f} s. {WORK_IS_STORED}; start some, and run again. "
        "If they joined and then left, check that they can import supervox"
    )


def _scheduler_lost() -> SupervoxError:
    return SupervoxError(f"The connection to the scheduler was lost. {WORK_IS_STORED}; run again once it is back")
