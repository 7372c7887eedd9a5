"""Keeping an eye on any cluster: who works for it, and whether it is still worth waiting for."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

from supervox.errors import SupervoxError

if TYPE_CHECKING:
    from distributed import Client

RESUME = "Finished work is stored"

_SILENT_SECONDS = 300
_SECONDS_BETWEEN_RESCUES = 2


@dataclass(frozen=True)
class Cluster:
    client: "Client"
    patience: float
    """Seconds that it may go without a worker."""
    queued: Callable[[], bool] = lambda: False
    """Whether workers are waiting in a batch queue, which extends the patience."""
    most_workers: int = 0
    """How far it grows if it is given enough tasks."""


class Watch:
    def __init__(self, cluster: Cluster, on_failure: Callable[[SupervoxError], None]) -> None:
        self.workers: list[str] = []
        self.threads = 0
        self._cluster, self._on_failure = cluster, on_failure
        self._ended = threading.Event()
        self._manned = time.monotonic()
        self._next_rescue = self._manned + _SECONDS_BETWEEN_RESCUES

    def __enter__(self) -> Self:
        threading.Thread(target=self._keep_looking, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._ended.set()

    def _keep_looking(self) -> None:
        failure = None
        while failure is None and not self._ended.is_set():
            failure = self._look()
            self._ended.wait(0.25 + len(self.workers) / 100)  # the answer grows with the cluster
        if failure and not self._ended.is_set():
            self._on_failure(failure)

    def _look(self) -> SupervoxError | None:
        try:
            workers = workers_of(self._cluster.client)
            if self.workers and time.monotonic() >= self._next_rescue:
                self._next_rescue = time.monotonic() + _SECONDS_BETWEEN_RESCUES
                self._cluster.client.run_on_scheduler(_rescue_stranded)
        except Exception:  # Dask has many ways to say so
            return scheduler_lost()
        # A worker that paused for lack of memory may never resume.
        running = {address: each["nthreads"] for address, each in workers.items() if each["status"] == "running"}
        self.workers, self.threads = sorted(running), sum(running.values())
        if not running:
            if (alone := time.monotonic() - self._manned) <= self._cluster.patience:
                return None
            if not self._cluster.queued():
                return no_workers(alone, paused=bool(workers))
        self._manned = time.monotonic()
        return None


def _rescue_stranded(dask_scheduler: Any) -> None:
    """A task that prefers one worker, at a moment when there are none, would wait for that one for ever."""
    if dask_scheduler.running:
        stranded = [task.key for task in dask_scheduler.unrunnable if task.loose_restrictions]
        dask_scheduler.transitions(dict.fromkeys(stranded, "processing"), f"supervox-rescue-{time.time()}")


def workers_of(client: "Client") -> dict[str, dict[str, Any]]:
    assert client.scheduler is not None
    return dict(client.sync(client.scheduler.identity, n_workers=-1, callback_timeout=_SILENT_SECONDS)["workers"])


def no_workers(seconds: float, *, paused: bool = False) -> SupervoxError:
    if paused:
        return SupervoxError(f"Every worker has paused for lack of memory. {RESUME}; give them more, and run again")
    return SupervoxError(
        f"The cluster has had no workers for {seconds:.0f} s. {RESUME}; start some, and run again. "
        "If they joined and then left, check that they can import supervox"
    )


def scheduler_lost() -> SupervoxError:
    return SupervoxError(f"The connection to the scheduler was lost. {RESUME}; run again once it is back")


def workers_keep_dying() -> SupervoxError:
    return SupervoxError(
        f"Workers keep dying, perhaps for lack of memory. {RESUME}; run again with fewer workers, or more memory each"
    )


def too_little_memory(stage: str, needed: int, room: int) -> SupervoxError:
    return SupervoxError(
        f"A worker needs about {needed / 1e9:.1f} GB for the stage {stage}, and has {room / 1e9:.1f} GB. "
        "Give each more memory or use fewer; or lower ubm.components, svm.negatives.max_size or part_minutes. "
        "`supervox plan` shows what each stage needs"
    )
