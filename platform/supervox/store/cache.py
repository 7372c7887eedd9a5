"""What this process read lately. Artifacts never change, so nothing here goes stale."""

import threading
from collections.abc import Callable, Hashable

import zict

from supervox.arrays import Array

CACHE_BYTES = 400 << 20

_arrays: zict.LRU[Hashable, Array] = zict.LRU(CACHE_BYTES, {}, weight=lambda _, array: array.nbytes + 1024)
_lock = threading.Lock()


def remembered(key: Hashable, read: Callable[[], Array]) -> Array:
    with _lock:
        array = _arrays.get(key)
    if array is None:
        array = read()
        array.flags.writeable = False
        with _lock:
            _arrays[key] = array
    return array
