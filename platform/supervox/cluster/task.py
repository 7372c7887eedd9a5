"""What surrounds every task on a worker, so that the same inputs give the same bits."""

import pickle
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from supervox.arrays import Array
from supervox.cluster.needs import Needs
from supervox.errors import SupervoxError
from supervox.hashing import sha256


class RecomputedError(SupervoxError):
    """A result was lost with its worker, and came out differently on another processor."""


def run(needs: Needs | None, function: Callable[..., Any], arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    if needs:
        needs.check()
    _use_one_thread()
    arguments, keywords = _aligned((arguments, keywords))
    return function(*arguments, **keywords)


def fingerprint(array: Array) -> str:
    return sha256(array.tobytes())


def unchanged(array: Array, expected: str) -> Array:
    if fingerprint(array) != expected:
        raise RecomputedError("Workers were lost in mid-stage, and those left round differently. Run again")
    return array


def _aligned(value: Any) -> Any:
    """Arrays from another worker can start at odd addresses, where NumPy takes paths that round differently."""
    buffers: list[pickle.PickleBuffer] = []
    outline = pickle.dumps(value, 5, buffer_callback=buffers.append)
    memory = (np.frombuffer(buffer.raw(), np.uint8) for buffer in buffers)
    return pickle.loads(outline, buffers=[each.copy() if each.ctypes.data % 8 else each for each in memory])


@cache
def _use_one_thread() -> None:
    """The cluster supplies the parallelism, and BLAS on several threads would round differently."""
    import scipy.linalg  # noqa: F401  kernels use SciPy's copy of BLAS, which must be loaded to be limited

    threadpool_limits(1)
