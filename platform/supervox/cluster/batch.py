"""A cluster of batch jobs, with its scheduler in the driver's process."""

import json
import math
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from distributed import Client, Scheduler, SchedulerPlugin

from supervox.cluster.batch_systems import (
    SYSTEMS,
    System,
    cancel_jobs,
    check_settings,
    job_script,
    live_jobs,
    require_programs,
    submit_job,
)
from supervox.cluster.description import Batch
from supervox.cluster.fleet import Fleet, JobsFailError, Queue
from supervox.cluster.scheduler import orders_for_workers, own_scheduler
from supervox.cluster.watch import RESUME, Cluster
from supervox.cluster.worker import RETIRING
from supervox.errors import SupervoxError
from supervox.storage.files import cause

_LIFETIME_SHARE = 0.9
_STEP_SECONDS = 0.25
_JOIN_SECONDS = 120
_LOG_LINES = 8
# Each line lists the jobs in the queue. Its input closes however the driver ends, even by SIGKILL.
_JANITOR = """
trap '' HUP INT TERM
while read -r line; do jobs=$line; done
rm -f -- "$1"
[ -z "$jobs" ] || "$2" $jobs
"""


@contextmanager
def batch_cluster(
    batch: Batch, preload: Sequence[str], on_failure: Callable[[BaseException], None], say: Callable[[str], None]
) -> Iterator[Cluster]:
    system, interface = SYSTEMS[batch.kind], batch.scheduler_interface or batch.interface
    check_settings(batch)
    require_programs(system)
    with ExitStack() as stack:
        folder = stack.enter_context(_private_folder(batch))
        where = {"interface": interface} if interface else {"host": socket.gethostname()}
        client = stack.enter_context(own_scheduler(batch.dashboard, **where))
        note_jobs = stack.enter_context(_janitor(system, key := folder / "key.json"))
        _write_orders(key, client, batch, preload)
        roll = _Roll(client)

        def submit(name: str) -> str:
            command = [batch.python or sys.executable, "-P", "-m", "supervox.cluster.node", str(key), name]
            script = job_script(batch, "supervox-worker", command, folder.parent, folder / f"worker-{name}.log")
            note_jobs([*fleet.numbers, number := submit_job(system, script, folder)])
            return number

        def keep_up() -> None:
            try:
                while not ended.wait(_STEP_SECONDS):
                    fleet.step(*roll.call())
                    note_jobs(fleet.numbers)
            except JobsFailError as failed:
                on_failure(_jobs_fail(folder / f"worker-{failed}.log"))
            except Exception as error:
                on_failure(error)

        fleet = Fleet(
            batch, Queue(submit, lambda: live_jobs(system), lambda jobs: cancel_jobs(system, jobs), roll.dismiss)
        )
        ended, keeper = threading.Event(), threading.Thread(target=keep_up, daemon=True)
        keeper.start()
        stack.callback(keeper.join)
        stack.callback(ended.set)
        say(f"Queueing {system.title} jobs for workers. Work starts with the first of them; logs are in {folder}")
        yield Cluster(client, patience=math.inf, most_workers=batch.jobs[1] * batch.cores)


class _Roll(SchedulerPlugin):
    """What the scheduler knows of the jobs. A worker's name starts with its job's."""

    def __init__(self, client: Client) -> None:
        assert client.cluster is not None
        self._client, self._scheduler = client, client.cluster.scheduler
        self._news: dict[str, bool] = {}
        self._scheduler.add_plugin(self)

    def add_worker(self, scheduler: Scheduler, worker: str) -> None:
        self._news.setdefault(_job_of(scheduler.workers[worker]), False)

    def log_event(self, topic: str, msg: Any) -> None:
        if topic == RETIRING:
            self._news[msg] = True

    def call(self) -> tuple[int, set[str], dict[str, bool]]:
        async def on_the_schedulers_thread() -> tuple[int, set[str], dict[str, bool]]:
            workers, (news, self._news) = self._scheduler.workers.values(), (self._news, {})
            waiting = len(self._scheduler.queued) + len(self._scheduler.unrunnable)
            return waiting + sum(len(each.processing) for each in workers), set(map(_job_of, workers)), news

        return self._client.sync(on_the_schedulers_thread)  # type: ignore[no-any-return]

    def dismiss(self, job: str) -> None:
        async def retire() -> None:
            workers = [address for address, each in self._scheduler.workers.items() if _job_of(each) == job]
            await self._scheduler.retire_workers(workers, close_workers=True)

        self._scheduler.loop.add_callback(retire)


def _job_of(worker: Any) -> str:
    return str(worker.name).partition("-")[0]


@contextmanager
def _private_folder(batch: Batch) -> Iterator[Path]:
    """For the key and the logs. Logs are kept only if they may explain a failure."""
    parent = Path(batch.folder).expanduser().absolute()
    try:
        parent.mkdir(parents=True, exist_ok=True)
        folder = Path(tempfile.mkdtemp(prefix="supervox-jobs-", dir=parent))
    except OSError as error:
        raise SupervoxError(f"Cannot write to {parent}: {cause(error)}. Set folder in the cluster's file") from None
    keep = False
    try:
        yield folder
    except Exception:
        keep = any(file.stat().st_size for file in folder.iterdir())
        raise
    finally:
        if not keep:
            shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def _janitor(system: System, key: Path) -> Iterator[Callable[[list[str]], None]]:
    """A process that cancels the jobs last noted, and removes the key."""
    command = ["sh", "-c", _JANITOR, "supervox-janitor", str(key), system.cancel]
    quiet = subprocess.DEVNULL
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, text=True, start_new_session=True
    ) as janitor:
        noted: list[str] = []

        def note(numbers: list[str]) -> None:
            if numbers != noted:
                noted[:] = numbers
                print(*numbers, file=janitor.stdin, flush=True)

        try:
            yield note
        finally:
            janitor.communicate()  # leaving `with` would not wait after Ctrl-C


def _write_orders(path: Path, client: Client, batch: Batch, preload: Sequence[str]) -> None:
    orders = orders_for_workers(client, interface=batch.interface, death_timeout=_JOIN_SECONDS)
    orders |= {"cores": batch.cores, "preload": preload, "lifetime": batch.lifetime or _LIFETIME_SHARE * batch.walltime}
    with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w") as file:
        json.dump(orders, file)


def _jobs_fail(log: Path) -> SupervoxError:
    problem = f"Worker jobs keep ending before they reach the scheduler. {RESUME}"
    with suppress(OSError):
        if lines := log.read_text(errors="replace").splitlines()[-_LOG_LINES:]:
            return SupervoxError("\n  ".join([f"{problem}. {log} ends:", *lines]))
    return SupervoxError(f"{problem}. They left no log: were they cancelled, or do the nodes not share {log.parent}?")
