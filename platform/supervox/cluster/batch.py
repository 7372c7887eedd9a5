"""A cluster of batch jobs, with its scheduler in the driver's process."""

import math
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import lru_cache, partial
from pathlib import Path

from supervox.cluster.autoscaler import Autoscaler, JobsFailError
from supervox.cluster.batch_systems import BATCH_SYSTEMS, BatchSystem, check_settings, job_script
from supervox.cluster.dask_internals import JobTracker
from supervox.cluster.description import BatchCluster
from supervox.cluster.scheduler import own_scheduler, worker_config
from supervox.cluster.startup import WORK_IS_STORED, Cluster
from supervox.errors import SupervoxError
from supervox.storage import cause

_LIFETIME_SHARE = 0.9
_STEP_SECONDS = 0.25
_LOG_LINES = 8
# Each line of its input lists the jobs in the queue. The input closes however the driver ends, even by SIGKILL.
_CLEANUP_SCRIPT = """
trap '' HUP INT TERM
while read -r line; do jobs=$line; done
rm -f -- "$1"
[ -z "$jobs" ] || "$2" $jobs
"""


@contextmanager
def batch_cluster(
    batch: BatchCluster,
    preload: Sequence[str],
    on_failure: Callable[[BaseException], None],
    say: Callable[[str], None],
) -> Iterator[Cluster]:
    """Start a scheduler, and keep worker jobs queued for it until the block ends."""
    system = BATCH_SYSTEMS[batch.kind]
    check_settings(batch)
    system.require_programs()
    interface = batch.scheduler_interface or batch.interface
    where = {"interface": interface} if interface else {"host": socket.gethostname()}
    lifetime = batch.lifetime or _LIFETIME_SHARE * batch.walltime
    with ExitStack() as stack:
        folder = stack.enter_context(_private_folder(batch))
        client = stack.enter_context(own_scheduler(batch.dashboard, **where))
        key_file = folder / "key.json"
        note_jobs = stack.enter_context(_cleanup_process(system, key_file))
        key_file.touch(0o600, exist_ok=False)
        key_file.write_text(worker_config(client, interface=batch.interface, death_timeout=120).as_json())
        tracker = JobTracker(client.cluster)

        def submit(name: str) -> str:
            command = [
                batch.python or sys.executable, "-P", "-m", "supervox.cluster.supervisor",
                str(key_file), name, str(batch.cores), str(lifetime), *preload,
            ]  # fmt: skip
            script = job_script(batch, "supervox-worker", command, folder.parent, folder / f"worker-{name}.log")
            number = system.submit_job(script, folder)
            note_jobs(*autoscaler.job_numbers, number)
            return number

        def keep_scaling() -> None:
            try:
                while not ended.wait(_STEP_SECONDS):
                    autoscaler.step(*tracker.poll())
                    note_jobs(*autoscaler.job_numbers)
            except JobsFailError as failed:
                on_failure(_jobs_fail(folder / f"worker-{failed}.log"))
            except Exception as error:
                on_failure(error)

        autoscaler = Autoscaler(batch, system, submit, tracker.dismiss)
        ended = threading.Event()
        thread = threading.Thread(target=keep_scaling, daemon=True)
        thread.start()
        stack.callback(thread.join)
        stack.callback(ended.set)
        say(f"Queueing {system.title} jobs for workers. Work starts with the first of them; logs are in {folder}")
        yield Cluster(client, patience=math.inf, max_workers=batch.jobs[1] * batch.cores)


@contextmanager
def _private_folder(batch: BatchCluster) -> Iterator[Path]:
    """A folder for the key and the logs. It is kept only if its logs may explain a failure."""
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
def _cleanup_process(system: BatchSystem, key_file: Path) -> Iterator[Callable[..., None]]:
    """Give a function that notes job numbers. When the driver ends, the last noted are cancelled and the key goes."""
    with subprocess.Popen(
        ["sh", "-c", _CLEANUP_SCRIPT, "supervox-cleanup", str(key_file), system.cancel],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        text=True,
        start_new_session=True,
    ) as process:
        try:
            # The cache keeps the same numbers from being sent twice in a row.
            yield lru_cache(maxsize=1)(partial(print, file=process.stdin, flush=True))
        finally:
            process.communicate()  # leaving `with` would not wait after Ctrl-C


def _jobs_fail(log: Path) -> SupervoxError:
    problem = f"Worker jobs keep ending before they reach the scheduler. {WORK_IS_STORED}"
    with suppress(OSError):
        if lines := log.read_text(errors="replace").splitlines()[-_LOG_LINES:]:
            return SupervoxError("\n  ".join([f"{problem}. {log} ends:", *lines]))
    return SupervoxError(f"{problem}. They left no log: were they cancelled, or do the nodes not share {log.parent}?")
