"""Supervising worker processes. As a program, this is what a batch job runs: a worker for each of its cores.

Workers are plain subprocesses, and not Dask's nannies. A nanny imports the user's script again, so a script without
a `__main__` guard fails to start it. Nannies are slower too: a process that starts two workers, runs one task and
stops them takes 2.8 s and 4.7 s of processor time with `LocalCluster`, and 2.2 s and 3.1 s with these.
"""

import json
import os
import random
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from supervox.devices import SLOT

ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS", "POLARS_MAX_THREADS"), "1"
)
# glibc would hand each large array back to the kernel, and fault the next one in page by page.
ALLOCATOR = {
    "MALLOC_MMAP_THRESHOLD_": str(16 << 20),
    "MALLOC_TRIM_THRESHOLD_": str(128 << 20),
    "MALLOC_ARENA_MAX": "1",
}

_MAX_SHORT_LIVES = 5
_SHORT_SECONDS = 60
_STAGGER = 0.1  # of a lifetime, so that jobs which started together do not all hand over at once


class WorkerConfig(NamedTuple):
    """All that a worker needs to join its scheduler, the run's TLS key included."""

    scheduler: str
    keys: dict[str, str]  # for Dask's `Security`
    options: dict[str, Any]  # for Dask's `Worker`
    dask_config: dict[str, Any]
    job: str | None = None  # the name of its batch job, if it is in one
    retire_at: float = 0  # in a batch job, as `time.time`

    def as_json(self) -> str:
        return json.dumps(self._asdict())


class Supervisor:
    """Keeps one worker process running. It starts at once, so that it imports while its scheduler starts."""

    def __init__(self, preload: Sequence[str], slot: int) -> None:
        self._spawn = partial(
            subprocess.Popen,
            [sys.executable, "-P", "-m", "supervox.cluster.worker", *preload],
            stdin=subprocess.PIPE,
            text=True,
            env=ALLOCATOR | _kernel_cache() | os.environ | ONE_THREAD | {SLOT: str(slot)},
            start_new_session=True,  # Ctrl-C is the driver's to handle
        )
        self._lock = threading.Lock()
        self._closed = False
        self._process = self._spawn()

    def serve(self, config: WorkerConfig) -> bool:
        """Replace the worker whenever it dies, until this is closed or it retires. Return False if it keeps dying."""
        short_lives = 0
        while True:
            began = time.monotonic()
            with suppress(OSError, ValueError):  # it has ended already
                print(config.as_json(), file=self._process.stdin, flush=True)
            status = self._process.wait()
            short_lives = short_lives + 1 if time.monotonic() - began < _SHORT_SECONDS else 0
            with self._lock:
                self._kill()
                if self._closed or status == 0:
                    return True
                if short_lives == _MAX_SHORT_LIVES:
                    return False
                self._process = self._spawn()

    def close(self) -> None:
        with self._lock:
            self._closed = True
            self._kill()

    def _kill(self) -> None:
        with suppress(OSError), self._process:  # leaving closes the pipe and waits
            self._process.kill()


def _kernel_cache() -> dict[str, str]:
    """numba keeps kernels beside the source or in the home folder. Failing both, offer it the node's own disk."""
    if any(os.access(place, os.W_OK) for place in (Path(__file__).parent, os.path.expanduser("~"))):
        return {}
    with suppress(OSError):
        folder = Path(tempfile.gettempdir(), f"supervox-kernels-{os.getuid()}")
        folder.mkdir(0o700, exist_ok=True)
        found = folder.lstat()
        if found.st_uid == os.getuid() and found.st_mode & 0o077 == 0:  # numba runs what it finds
            return {"NUMBA_CACHE_DIR": str(folder)}
    return {}


def _run_job(key_file: str, job: str, cores: str, lifetime: str, *preload: str) -> None:
    try:
        config = WorkerConfig(**json.loads(Path(key_file).read_text()))
    except OSError as error:
        sys.exit(f"Cannot read the run's key: {error}. The run has ended, or this node does not share its folder")
    config = config._replace(job=job, retire_at=time.time() + float(lifetime) * random.uniform(1 - _STAGGER, 1))
    with ThreadPoolExecutor(int(cores)) as threads, ExitStack() as stack:
        supervisors = [stack.enter_context(closing(Supervisor(preload, slot))) for slot in range(int(cores))]
        retired = list(threads.map(lambda supervisor: supervisor.serve(config), supervisors))
    sys.exit(0 if all(retired) else 1)


if __name__ == "__main__":
    _run_job(*sys.argv[1:])
