"""What surrounds every task: a check of the worker, and settings under which the same inputs give the same bits."""

import ctypes
import io
import pickle
import socket
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

import cloudpickle
import numpy as np
from threadpoolctl import threadpool_limits

from supervox.arrays import Array
from supervox.devices import DeviceName, using
from supervox.errors import SupervoxError
from supervox.hashing import sha256
from supervox.storage import Location, cause
from supervox.store.uploading import free_thread

_MAX_SAMPLES = 16
_ROOT_DEPTH = 4  # far enough down a path to tell mounts and buckets apart
_LONG_SECONDS = 0.7  # after such a task, faulting pages in again costs little


class RecomputedError(SupervoxError):
    """A result was lost with its worker, and came out differently on another processor."""


@cache
def software() -> str:
    """The versions in this process. The source's digest stands for supervox's, which two checkouts would share."""
    files = sorted(Path(__file__).parents[1].rglob("*.py"))
    source = sha256(b"".join(file.read_bytes() for file in files))[:8]
    return f"supervox {source}, Dask {version('distributed')}, Python {sys.version_info[0]}.{sys.version_info[1]}"


def software_mismatch(who: str, found: object, wanted: str) -> SupervoxError:
    has = f"runs {found}" if isinstance(found, str) else f"cannot load supervox ({found})"
    return SupervoxError(f"{who} {has}, but the driver runs {wanted}. Install the same versions everywhere")


class WorkerRequirements(NamedTuple):
    """The driver's software and files. They travel with every task, so that a late worker is checked too."""

    software: str
    pool: str  # a token, so that each pool has its files checked anew
    files: tuple[tuple[str, Location], ...] = ()  # each with its name in a message


@cache
def check_worker(requirements: WorkerRequirements) -> None:
    """Raise unless this process meets the requirements. Once it has, they are not checked again."""
    worker = f"The worker on {socket.gethostname()}"
    if software() != requirements.software:
        raise software_mismatch(worker, software(), requirements.software)
    for name, location in requirements.files:
        if fault := _why_unreachable(location):
            remedy = (
                "Give the workers its endpoint and credentials in their own environment"
                if "://" in location.url
                else "Use a folder that every node mounts at the same path, or an object store"
            )
            raise SupervoxError(f"{worker} does not see {name} as the driver does ({fault}). {remedy}")


def sample_files(locations: Iterable[Location]) -> list[Location]:
    """A file from each of a few roots. One that the driver lacks too is a bad session, and not the worker's fault."""
    by_root = {tuple(file.url.split("/")[:-1][:_ROOT_DEPTH]): file for file in locations}
    return [file for file in list(by_root.values())[:_MAX_SAMPLES] if not _why_unreachable(file)]


def _why_unreachable(location: Location) -> str:
    try:
        return "" if location.exists() else "it finds nothing there"
    except OSError as error:
        return cause(error)
    except SupervoxError as error:
        return str(error)


def pack(
    requirements: WorkerRequirements | None, device: DeviceName, call: Callable[[], Any], future: type
) -> list[Any]:
    """The arguments of `run`: a call as bytes, and the futures in it.

    Dask would take the call apart to find them. With 1,000 sessions as arguments, that costs the driver 11 ms a task,
    and this 3 to 5 ms.
    """
    file = io.BytesIO()
    pickler = _Pickler(file, future)
    pickler.dump(requirements)  # apart, since the call may not unpickle where they are not met
    pickler.dump((device, call))
    return [file.getvalue(), *pickler.futures]


def run(packed: bytes, *results: Any) -> Any:
    """Make a packed call on a worker, with the `results` of its futures."""
    from distributed import secede

    free_thread.set(secede)
    unpickler = _Unpickler(packed, _aligned(results))
    if requirements := unpickler.load():
        check_worker(requirements)
    _use_one_thread()
    device, call = unpickler.load()
    began = time.monotonic()
    with using(device):
        result = call()
    if time.monotonic() - began > _LONG_SECONDS and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        # Cached arrays pin the heap, so glibc keeps what was freed between them unless it is asked.
        trim(0)
    return result


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def __init__(self, file: io.BytesIO, future: type) -> None:
        super().__init__(file)
        self._future = future
        self.futures: list[Any] = []

    def persistent_id(self, value: object) -> int | None:
        if not isinstance(value, self._future):
            return None
        self.futures.append(value)
        return len(self.futures) - 1


class _Unpickler(pickle.Unpickler):
    def __init__(self, packed: bytes, results: Sequence[Any]) -> None:
        super().__init__(io.BytesIO(packed))
        self._results = results

    def persistent_load(self, number: int) -> Any:
        return self._results[number]


def fingerprint(array: Array) -> str:
    return sha256(array.tobytes())


def require_unchanged(array: Array, expected: str) -> Array:
    if fingerprint(array) != expected:
        raise RecomputedError("Workers were lost in mid-stage, and those left round differently. Run again")
    return array


def _aligned(value: Any) -> Any:
    """Arrays from another worker can start at odd addresses, where NumPy takes paths that round differently."""
    buffers: list[pickle.PickleBuffer] = []
    outline = pickle.dumps(value, 5, buffer_callback=buffers.append)
    memory = (np.frombuffer(buffer.raw(), np.uint8) for buffer in buffers)
    return pickle.loads(outline, buffers=[block.copy() if block.ctypes.data % 8 else block for block in memory])


@cache
def _use_one_thread() -> None:
    """The cluster supplies the parallelism, and BLAS on several threads would round differently."""
    import scipy.linalg  # noqa: F401  kernels use SciPy's copy of BLAS, which must be loaded to be limited

    threadpool_limits(1)
