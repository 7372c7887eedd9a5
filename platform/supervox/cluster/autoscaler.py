"""Keeping the right number of worker jobs in a batch queue.

dask-jobqueue's clusters never replace a job that has ended, or do so only while adapting, which
also gives workers up between one EM pass and the next.
"""

import itertools
import math
import time
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass

from supervox.cluster.batch_systems import BatchSystem
from supervox.cluster.description import BatchCluster
from supervox.errors import SupervoxError

_MAX_FAILURES = 3
_MIN_POLL_SECONDS = 1
_MAX_POLL_SECONDS = 30
_MAX_SILENT_POLLS = 60
_SUBMISSIONS_PER_STEP = 20


@dataclass
class _WorkerJob:
    number: str
    joined: bool = False
    leaving: bool = False


class JobsFailError(Exception):
    """Jobs keep ending before a worker joins. The message is the name of the last."""


class Autoscaler:
    """Submits, replaces and releases jobs, so that their number follows the tasks within the limits of `jobs`.

    `submit` queues a job under our name for it, and returns the batch system's number. `dismiss` has the named job's
    workers hand their results over, and leave.
    """

    def __init__(
        self,
        batch: BatchCluster,
        system: BatchSystem,
        submit: Callable[[str], str],
        dismiss: Callable[[str], None],
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._batch = batch
        self._system = system
        self._submit_job = submit
        self._dismiss = dismiss
        self._clock = clock
        self._jobs: dict[str, _WorkerJob] = {}
        self._names = map(str, itertools.count(1))
        self._demands: list[tuple[float, int]] = []  # each recent peak's time and tasks, the highest first
        self._failed: list[str] = []  # the jobs that failed since a worker was last heard from
        self._silent_polls = 0
        self._next_poll = self._next_submission = 0.0
        self._interval: float = _MIN_POLL_SECONDS

    @property
    def job_numbers(self) -> list[str]:
        return [job.number for job in self._jobs.values()]

    def step(self, tasks: int, present: Collection[str], retiring: Mapping[str, bool]) -> None:
        """Adjust the jobs once.

        `present` names the jobs that have a worker now. `retiring` has those that joined or began to retire since
        the last step, and says whether they are retiring.
        """
        for name in retiring.keys() & self._jobs.keys():
            self._jobs[name].joined = True
            self._jobs[name].leaving |= retiring[name]
            self._failed.clear()
            self._poll_soon()
        if self._jobs.keys() - present and self._clock() >= self._next_poll:
            self._forget_ended(present)
        if len(self._failed) >= _MAX_FAILURES and not self._jobs:
            raise JobsFailError(self._failed[-1])
        staying = [name for name, job in self._jobs.items() if not job.leaving]
        lacking = self._jobs_wanted(tasks) - len(staying)
        if lacking < 0:
            staying.sort(key=lambda name: (name in present, -int(name)))  # the queued first, and then the youngest
            self._release(staying[: abs(lacking)], present)
        elif len(self._failed) < _MAX_FAILURES and self._clock() >= self._next_submission:
            self._submit(min(lacking, _SUBMISSIONS_PER_STEP))

    def _jobs_wanted(self, tasks: int) -> int:
        """A core for each task, at the busiest moment of late: a job given up would have to queue again."""
        now = self._clock()
        higher = [(at, peak) for at, peak in self._demands if peak > tasks and at >= now - self._batch.idle]
        self._demands = [*higher, (now, tasks)]
        min_jobs, max_jobs = self._batch.jobs
        return min(max(min_jobs, math.ceil(self._demands[0][1] / self._batch.cores)), max_jobs)

    def _submit(self, count: int) -> None:
        for name in itertools.islice(self._names, count):
            try:
                self._jobs[name] = _WorkerJob(self._submit_job(name))
            except SupervoxError:
                # With jobs in the queue, it is likely a limit on their number, or a passing fault.
                self._failed += [] if self._jobs else [name]
                if name == "1" or len(self._failed) >= _MAX_FAILURES:
                    raise
                self._next_submission = self._clock() + _MAX_POLL_SECONDS
                return
            self._poll_soon()

    def _release(self, names: list[str], present: Collection[str]) -> None:
        self._system.cancel_jobs([self._jobs.pop(name).number for name in names if name not in present])
        for name in set(names).intersection(present):
            self._jobs[name].leaving = True
            self._dismiss(name)

    def _forget_ended(self, present: Collection[str]) -> None:
        live = self._system.live_jobs()
        self._interval = min(1.5 * self._interval, _MAX_POLL_SECONDS)
        self._next_poll = self._clock() + self._interval
        self._silent_polls = self._silent_polls + 1 if live is None and not present else 0
        if self._silent_polls >= _MAX_SILENT_POLLS:
            raise SupervoxError("There are no workers, and the batch system has long stopped saying what is queued")
        if live is not None:
            ended = [name for name, job in self._jobs.items() if name not in present and job.number not in live]
            failed = [name for name in ended if not self._jobs[name].joined]
            self._failed += failed
            self._system.cancel_jobs([self._jobs[name].number for name in failed])  # one in an error state would linger
            self._jobs = {name: job for name, job in self._jobs.items() if name not in ended}

    def _poll_soon(self) -> None:
        self._interval = _MIN_POLL_SECONDS
        self._next_poll = min(self._next_poll, self._clock() + self._interval)
