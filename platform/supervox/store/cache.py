"""What this process read lately. Artifacts never change, so nothing here goes stale."""

import threading
from collections.abc import Hashable

import zict

from supervox.arrays import Array

CACHE_BYTES = 400 << 20

_ROOT_BYTES = 32 << 20


class Cache[T: (Array, bytes)]:
    def __init__(self, most_bytes: int) -> None:
        self._values: zict.LRU[Hashable, T] = zict.LRU(most_bytes, {}, weight=lambda _, value: _size(value) + 1024)
        self._lock = threading.Lock()

    def get(self, key: Hashable) -> T | None:
        with self._lock:
            return self._values.get(key)

    def keep(self, key: Hashable, value: T) -> T:
        with self._lock:
            self._values[key] = value
        return value


def _size(value: Array | bytes) -> int:
    return len(value) if isinstance(value, bytes) else value.nbytes


arrays: Cache[Array] = Cache(CACHE_BYTES)
roots: Cache[bytes] = Cache(_ROOT_BYTES)
