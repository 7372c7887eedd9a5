"""Worker processes, each replaced when it dies.

They are plain subprocesses. Dask's own would import the user's script again, which then needs
a `__main__` guard, and would take their thread counts from the user's environment.
"""

import json
import os
import stat
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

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


class Slot:
    """Starts a worker at once, so that it imports while its orders are being made."""

    def __init__(self, preload: Sequence[str], number: int) -> None:
        self._preload, self._number = preload, number
        self._lock = threading.Lock()
        self._stopped = False
        self._process = self._spawn()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def serve(self, orders: Mapping[str, Any]) -> bool:
        """Keep a worker running until it is stopped or leaves in good order. False if it keeps dying."""
        short_lives = 0
        while True:
            began = time.monotonic()
            assert self._process.stdin is not None
            with suppress(OSError, ValueError):  # it has ended already
                self._process.stdin.write(json.dumps(orders).encode() + b"\n")
                self._process.stdin.flush()
            status = self._process.wait()
            short_lives = short_lives + 1 if time.monotonic() - began < _SHORT_SECONDS else 0
            with self._lock:
                self._end()
                if self._stopped or status == 0:
                    return True
                if short_lives == _MAX_SHORT_LIVES:
                    return False
                self._process = self._spawn()

    def stop(self) -> None:
        with self._lock:
            self._stopped = True
            self._end()

    def _spawn(self) -> subprocess.Popen[bytes]:
        return subprocess.Popen(
            [sys.executable, "-P", "-m", "supervox.cluster.worker", *self._preload],
            stdin=subprocess.PIPE,
            env=ALLOCATOR | _kernel_cache() | os.environ | ONE_THREAD | {SLOT: str(self._number)},
            start_new_session=True,  # Ctrl-C is the driver's to handle
        )

    def _end(self) -> None:
        self._process.kill()
        with suppress(OSError), self._process:  # closes the pipe and waits
            pass


def _kernel_cache() -> dict[str, str]:
    """numba keeps kernels beside the source or in the home folder. Failing both, offer it the node's own disk."""
    if any(os.access(place, os.W_OK) for place in (Path(__file__).parent, os.path.expanduser("~"))):
        return {}
    with suppress(OSError):
        (folder := Path(tempfile.gettempdir(), f"supervox-kernels-{os.getuid()}")).mkdir(0o700, exist_ok=True)
        found = folder.lstat()
        if found.st_uid == os.getuid() and stat.filemode(found.st_mode).endswith("------"):  # numba runs what it finds
            return {"NUMBA_CACHE_DIR": str(folder)}
    return {}
