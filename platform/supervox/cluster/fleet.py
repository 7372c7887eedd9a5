"""Keeping the right number of worker jobs in a batch queue.

dask-jobqueue's clusters never replace a job that has ended, or do so only while adapting, which
also gives workers up between one EM pass and the next.
"""

import itertools
import math
import time
from collections import deque
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass

from supervox.cluster.description import Batch
from supervox.errors import SupervoxError

_MAX_STRIKES = 3
_POLL_SECONDS = 1, 30
_MAX_SILENT_POLLS = 60
_SUBMISSIONS_PER_STEP = 20


@dataclass(frozen=True)
class Queue:
    """Jobs have our names until they are submitted, and the batch system's numbers afterwards."""

    submit: Callable[[str], str]
    live: Callable[[], set[str] | None]
    cancel: Callable[[list[str]], None]
    dismiss: Callable[[str], None]
    """Have a job's workers hand their results over, and leave."""


@dataclass
class _Job:
    number: str
    joined: bool = False
    leaving: bool = False


class JobsFailError(Exception):
    """Holds the name of the last job that ended without a worker joining."""


class Fleet:
    def __init__(self, batch: Batch, queue: Queue, clock: Callable[[], float] = time.monotonic) -> None:
        self._batch, self._queue, self._clock = batch, queue, clock
        self._jobs: dict[str, _Job] = {}
        self._names = map(str, itertools.count(1))
        self._demands: deque[tuple[float, int]] = deque()
        self._strikes = self._silent_polls = 0
        self._last_failed = ""
        self._next_poll = self._next_submission = 0.0
        self._interval: float = _POLL_SECONDS[0]

    @property
    def numbers(self) -> list[str]:
        return [job.number for job in self._jobs.values()]

    def step(self, tasks: int, present: Collection[str], news: Mapping[str, bool]) -> None:
        """`present` names the jobs with a worker now; `news`, those heard from, and whether they are retiring."""
        for name in news.keys() & self._jobs.keys():
            self._jobs[name].joined = True
            self._jobs[name].leaving |= news[name]
            self._strikes = 0
            self._poll_soon()
        if self._jobs.keys() - present and self._clock() >= self._next_poll:
            self._forget_ended(present)
        if self._strikes >= _MAX_STRIKES and not self._jobs:
            raise JobsFailError(self._last_failed)
        staying = [name for name, job in self._jobs.items() if not job.leaving]
        if (lacking := self._wanted(tasks) - len(staying)) < 0:
            self._release(sorted(staying, key=lambda name: (name in present, -int(name)))[:-lacking], present)
        elif self._strikes < _MAX_STRIKES and self._clock() >= self._next_submission:
            self._submit(min(lacking, _SUBMISSIONS_PER_STEP))

    def _wanted(self, tasks: int) -> int:
        """A core for each task, at the busiest moment of late: a job given up would have to queue again."""
        now = self._clock()
        while self._demands and self._demands[-1][1] <= tasks:
            self._demands.pop()
        self._demands.append((now, tasks))
        while self._demands[0][0] < now - self._batch.idle:
            self._demands.popleft()
        least, most = self._batch.jobs
        return min(max(least, math.ceil(self._demands[0][1] / self._batch.cores)), most)

    def _submit(self, count: int) -> None:
        for name in itertools.islice(self._names, count):
            try:
                self._jobs[name] = _Job(self._queue.submit(name))
            except SupervoxError:
                # With jobs in the queue, it is likely a limit on their number, or a passing fault.
                self._strikes += not self._jobs
                if name == "1" or self._strikes >= _MAX_STRIKES:
                    raise
                self._next_submission = self._clock() + _POLL_SECONDS[1]
                return
            self._poll_soon()

    def _release(self, names: list[str], present: Collection[str]) -> None:
        self._queue.cancel([self._jobs.pop(name).number for name in names if name not in present])
        for name in filter(present.__contains__, names):
            self._jobs[name].leaving = True
            self._queue.dismiss(name)

    def _forget_ended(self, present: Collection[str]) -> None:
        live = self._queue.live()
        self._interval = min(1.5 * self._interval, _POLL_SECONDS[1])
        self._next_poll = self._clock() + self._interval
        self._silent_polls = self._silent_polls + 1 if live is None and not present else 0
        if self._silent_polls >= _MAX_SILENT_POLLS:
            raise SupervoxError("There are no workers, and the batch system has long stopped saying what is queued")
        if live is not None:
            ended = [name for name, job in self._jobs.items() if name not in present and job.number not in live]
            failed = [name for name in ended if not self._jobs[name].joined]
            self._strikes, self._last_failed = self._strikes + len(failed), [self._last_failed, *failed][-1]
            self._queue.cancel([self._jobs[name].number for name in failed])  # one in an error state would linger
            self._jobs = {name: job for name, job in self._jobs.items() if name not in ended}

    def _poll_soon(self) -> None:
        self._interval = _POLL_SECONDS[0]
        self._next_poll = min(self._next_poll, self._clock() + self._interval)
