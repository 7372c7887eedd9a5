"""One set of numba options for every kernel."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, cast

import numba
from numba.core.caching import FunctionCache, IndexDataCacheFile

from supervox.hashing import sha256


class _Files(IndexDataCacheFile):  # type: ignore[misc]
    def save(self, key: object, compiled: object) -> None:
        """numba gives files the next free number, so two nodes that compile at once could swap processors' code."""
        name = self._data_name(int(sha256(repr(key).encode())[:12], 16))
        self._save_data(name, compiled)
        self._save_index(self._load_index() | {key: name})


class _OptionalCache(FunctionCache):  # type: ignore[misc]
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache_file = _Files(self._cache_path, self._impl.filename_base, self._impl.locator.get_source_stamp())

    def save_overload(self, signature: object, compiled: object) -> None:
        with suppress(OSError):  # a full disk costs the next process time, and no more
            super().save_overload(signature, compiled)


def kernel[F: Callable[..., Any]](function: F) -> F:
    """Compile on first use. Arithmetic stays in the order written, so results repeat exactly."""
    compiled = numba.njit(function, nogil=True, error_model="numpy")
    with suppress(RuntimeError):  # nowhere to write: compile in each process instead
        compiled._cache = _OptionalCache(function)
    return cast(F, compiled)


def inlined[F: Callable[..., Any]](function: F) -> F:
    """A step of a kernel, compiled into its callers."""
    return cast(
        F, numba.njit(function, error_model="numpy", forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True)
    )
