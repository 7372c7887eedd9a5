"""Where heavy arithmetic runs. Arrays live on the host between calls, so nothing else needs to know."""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from typing import Any, Literal

import numpy as np

from supervox.arrays import Array
from supervox.errors import SupervoxError

type DeviceName = Literal["cpu", "cuda"]
type Tensor = Any
"""An array on a device, to be used through the array API standard alone."""


@dataclass(frozen=True)
class Device:
    xp: Any  # the array API's namespace
    fetch: Callable[[Tensor], Array]

    def put(self, array: Array) -> Tensor:
        return self.xp.asarray(array)


CPU = Device(np, np.asarray)

SLOT = "SUPERVOX_SLOT"
"""The environment variable that numbers a machine's workers, so that each takes a GPU of its own."""

_current = ContextVar("device", default=CPU)


def current() -> Device:
    return _current.get()


@contextmanager
def using(name: DeviceName) -> Iterator[None]:
    token = _current.set(CPU if name == "cpu" else _cuda(threading.get_ident()))
    try:
        yield
    finally:
        _current.reset(token)


def product(left: Array | Tensor, right: Array | Tensor) -> Array:
    """left @ right, on the current device."""
    device = current()
    return device.fetch(device.put(left) @ device.put(right))


def count_gpus() -> int:
    """At least one, or an error."""
    try:
        if count := import_module("cupy").cuda.runtime.getDeviceCount():
            return int(count)
        raise RuntimeError("no device is visible")
    except ImportError:
        raise SupervoxError("--device cuda needs CuPy. Install supervox[cuda]") from None
    except RuntimeError as error:
        raise SupervoxError(f"--device cuda needs a GPU, and CUDA finds none: {error}") from None


@cache
def _cuda(_thread: int) -> Device:
    """CUDA's choice of GPU holds for one thread."""
    number, cupy = int(os.environ.get(SLOT, 0)) % count_gpus(), import_module("cupy")
    cupy.cuda.Device(number).use()
    return Device(cupy, cupy.asnumpy)
