"""What this process read lately. Artifacts never change, so nothing here goes stale."""

from collections.abc import Hashable

import zict

from supervox.arrays import Array

CACHE_BYTES = 400 << 20

_ENTRY_BYTES = 1024  # for a key and its bookkeeping


class Cache[T](zict.LRU[Hashable, T]):
    def keep(self, key: Hashable, value: T) -> T:
        with self.lock:  # LRU is safe without this, but 32 threads that evict at once take four times as long
            self[key] = value
        return value


arrays: Cache[Array] = Cache(CACHE_BYTES, {}, weight=lambda _, array: array.nbytes + _ENTRY_BYTES)
roots: Cache[bytes] = Cache(32 << 20, {}, weight=lambda _, root: len(root) + _ENTRY_BYTES)
