"""Every use of a private or undocumented name of Dask, distributed or dask-jobqueue.

Check this module, and run tests/cluster, before widening their bounds in pyproject.toml.
Importing it imports distributed, which a run that finds everything stored does without.
"""

import asyncio
import signal
import time
from functools import cache
from importlib import import_module
from typing import Any

from dask.system import CPU_COUNT
from distributed import Client, Scheduler, SchedulerPlugin, Status, Worker, as_completed, sync
from distributed.client import ClosedClientError
from distributed.comm.core import CommClosedError
from distributed.scheduler import NoWorkerError
from distributed.system import MEMORY_LIMIT
from distributed.utils import silence_logging_cmgr

__all__ = [
    # No documented name gives the cores and the memory that a container or a batch job may use.
    "CPU_COUNT",
    "MEMORY_LIMIT",
    # Dask raises these, but does not export them.
    "ClosedClientError",
    "CommClosedError",
    "NoWorkerError",
    # Only a cluster takes `silence_logs`, and a client of another's cluster has none.
    "silence_logging_cmgr",
]

_RETIRING_TOPIC = "supervox-retiring"
_SECONDS_BETWEEN_HANDOVERS = 2


def is_connected(client: Client) -> bool:
    """No public method tells this without a request, which would hang or raise."""
    return client.status == "running"


def completion_queue(client: Client) -> Any:
    """An empty `as_completed`. Unless it is given the client's own loop, it requires a default client."""
    return as_completed(loop=client.loop)


def workers_of(client: Any) -> dict[str, dict[str, Any]]:
    """Each worker's facts, by address. `scheduler_info` has no timeout, and hides a lost scheduler behind old facts."""
    return dict(client.sync(client.scheduler.identity, n_workers=-1, callback_timeout=300)["workers"])


def reschedule_stranded(dask_scheduler: Any) -> None:
    """Run this on the scheduler, to place the tasks that preferred one worker at a moment when there were none.

    Dask would keep them waiting for that worker for ever, and has no public call that places a task again.
    """
    if dask_scheduler.running:
        stranded = [task.key for task in dask_scheduler.unrunnable if task.loose_restrictions]
        dask_scheduler.transitions(dict.fromkeys(stranded, "processing"), f"supervox-rescue-{time.time()}")


class JobTracker(SchedulerPlugin):
    """What a scheduler in this process knows of batch jobs. A worker's name is its job's, a hyphen and a number.

    It reads the scheduler's own state, because no call of the client counts the tasks that wait for a worker.
    """

    def __init__(self, cluster: Any) -> None:
        self._scheduler = cluster.scheduler
        self._retiring: dict[str, bool] = {}
        self._scheduler.add_plugin(self)

    def add_worker(self, scheduler: Scheduler, worker: str) -> None:
        self._retiring.setdefault(_job_of(scheduler.workers[worker]), False)

    def log_event(self, topic: str, msg: Any) -> None:
        if topic == _RETIRING_TOPIC:
            self._retiring[msg] = True

    def poll(self) -> tuple[int, set[str], dict[str, bool]]:
        """The number of ready tasks, the jobs with a worker, and whether each job lately heard from is retiring."""

        async def on_the_schedulers_thread() -> tuple[int, set[str], dict[str, bool]]:
            retiring, self._retiring = self._retiring, {}
            waiting = len(self._scheduler.queued) + len(self._scheduler.unrunnable)
            running = sum(len(worker.processing) for worker in self._scheduler.workers.values())
            return waiting + running, set(map(_job_of, self._scheduler.workers.values())), retiring

        return sync(self._scheduler.loop, on_the_schedulers_thread)

    def dismiss(self, job: str) -> None:
        """Have a job's workers hand their results over and leave. `Client.retire_workers` would wait for that."""

        async def retire() -> None:
            workers = [address for address, worker in self._scheduler.workers.items() if _job_of(worker) == job]
            await self._scheduler.retire_workers(workers, close_workers=True)

        self._scheduler.loop.add_callback(retire)


def _job_of(worker: Any) -> str:
    return str(worker.name).partition("-")[0]


async def retire_worker(worker: Worker, job: str, at: float) -> None:
    """At a time, finish the task in hand, and leave once other workers hold the results. Until they do, go on working.

    Dask's own `lifetime` would drop both the task and the results, so a stage longer than a lifetime could never end.
    """
    await asyncio.sleep(max(at - time.time(), _SECONDS_BETWEEN_HANDOVERS))
    worker.log_event(_RETIRING_TOPIC, job)
    while True:
        worker.status = Status.paused
        while worker.state.executing or worker.state.long_running:
            await asyncio.sleep(0.05)
        await asyncio.sleep(0.1)  # for the scheduler to hear of the last result
        if await worker.scheduler.retire_workers(workers=[worker.address], close_workers=False, remove=True):
            break
        await asyncio.sleep(0.1)  # for the scheduler's word that the worker is paused again
        worker.status = Status.running
        await asyncio.sleep(_SECONDS_BETWEEN_HANDOVERS)
    await asyncio.shield(worker.close(reason="lifetime-reached"))


@cache
def import_jobqueue(kind: str) -> Any:
    """dask-jobqueue's module for a batch system. Only its clusters are documented, and they write no script for us.

    Its import installs a handler that makes Ctrl-C exit with success, and so fails outside the main thread.
    Restoring the handler afterwards would mend only the first fault, so the call itself is disabled meanwhile.
    """
    install_handler = signal.signal
    signal.signal = lambda *_: None
    try:
        return import_module(f"dask_jobqueue.{kind}")
    finally:
        signal.signal = install_handler


def jobqueue_script(kind: str, job: Any, lines: list[str]) -> str:
    """What to submit for a dask-jobqueue job to run these shell lines. Its `job_script` would run Dask's own worker."""
    if kind != "htcondor":
        return "\n".join([job.shebang, job.job_header, "", *lines, ""])
    # HTCondor takes no script, but a description of a command.
    arguments = import_jobqueue("htcondor").quote_arguments(["-c", "; ".join(lines)])
    entries = job.job_header_dict | {
        "Executable": "/bin/bash",
        "transfer_executable": False,
        "Arguments": '"' + arguments.replace("$(", "$(DOLLAR)(") + '"',
    }
    return "".join(f"{key} = {value}\n" for key, value in entries.items()) + "Queue\n"


def submitted_jobs(launcher: Any) -> tuple[str | None, set[str]]:
    """The batch system of a dask-jobqueue cluster, or None for any other, and its jobs' numbers. Neither is public."""
    if not hasattr(launcher, "job_cls"):
        return None, set()
    numbers = {str(job.job_id).partition(".")[0] for job in list(launcher.workers.values())}
    return str(launcher.job_cls.config_name), numbers
