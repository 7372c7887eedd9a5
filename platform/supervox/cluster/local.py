"""The default cluster: worker processes on loopback, behind mutual TLS with keys made for the run.

Workers are plain subprocesses. Dask's own would import the user's script again, which then needs
a `__main__` guard, and would take their thread counts from the user's environment.
"""

import json
import logging
import os
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress

import dask.config
import dask.system
from distributed import Client, LocalCluster, Security
from distributed.system import MEMORY_LIMIT

_BYTES_PER_WORKER = 1500 << 20
_MOST_STARTS = 5
_CONFIG = {
    # Dask's web pages ask for no certificate, so none is served.
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    "distributed.worker.profile.enabled": False,
    "distributed.scheduler.work-stealing-interval": "100ms",
}
_THREAD_COUNTS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")
# glibc would hand each large array back to the kernel, and fault the next one in page by page.
_ALLOCATOR = {
    "MALLOC_MMAP_THRESHOLD_": str(32 << 20),
    "MALLOC_TRIM_THRESHOLD_": str(128 << 20),
    "MALLOC_ARENA_MAX": "1",
}


def default_workers() -> int:
    return int(max(1, min(dask.system.CPU_COUNT, MEMORY_LIMIT // _BYTES_PER_WORKER)))


@contextmanager
def local_cluster(
    workers: int, preload: Sequence[str] = (), on_loss: Callable[[], None] = lambda: None
) -> Iterator[Client]:
    """Start a cluster. A worker that dies is replaced; `on_loss` is called if one keeps dying."""
    with ExitStack() as stack:
        slots = [stack.enter_context(_Slot(preload, on_loss)) for _ in range(workers)]  # they import meanwhile
        stack.enter_context(dask.config.set(_CONFIG))
        security = Security.temporary()
        cluster = LocalCluster(
            n_workers=0,
            host="127.0.0.1",
            protocol="tls",
            security=security,
            dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
            silence_logs=logging.CRITICAL,
        )
        stack.enter_context(cluster)
        for slot in slots:
            stack.callback(slot.stop)  # before the scheduler, which would wait for them
        client = Client(cluster, set_as_default=False)
        stack.callback(client.close)
        keys = {name: getattr(security, name) for name in ("tls_ca_file", "tls_worker_cert", "tls_worker_key")}
        for slot in slots:
            slot.serve(json.dumps({"scheduler": cluster.scheduler_address, "keys": keys, "config": _CONFIG}))
        yield client


class _Slot:
    """Keeps one worker process running."""

    def __init__(self, preload: Sequence[str], on_loss: Callable[[], None]) -> None:
        self._preload, self._on_loss = preload, on_loss
        self._lock = threading.Lock()
        self._stopped = False
        self._process = self._spawn()

    def __enter__(self) -> "_Slot":
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def serve(self, orders: str) -> None:
        threading.Thread(target=self._supervise, args=(orders,), daemon=True).start()

    def stop(self) -> None:
        with self._lock:
            self._stopped = True
            self._end()

    def _supervise(self, orders: str) -> None:
        for starts in range(1, _MOST_STARTS + 1):
            assert self._process.stdin is not None
            with suppress(OSError, ValueError):  # it has ended already
                self._process.stdin.write(orders.encode() + b"\n")
                self._process.stdin.flush()
            self._process.wait()
            with self._lock:
                if self._stopped:
                    return
                self._end()
                if starts < _MOST_STARTS:
                    self._process = self._spawn()
        self._on_loss()

    def _spawn(self) -> subprocess.Popen[bytes]:
        return subprocess.Popen(
            [sys.executable, "-P", "-m", "supervox.cluster.worker", *self._preload],
            stdin=subprocess.PIPE,
            env=_ALLOCATOR | os.environ | dict.fromkeys(_THREAD_COUNTS, "1"),
            start_new_session=True,  # Ctrl-C is the driver's to handle
        )

    def _end(self) -> None:
        self._process.kill()
        with suppress(OSError), self._process:  # closes the pipe and waits
            pass
