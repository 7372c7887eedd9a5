"""One set of numba options for every kernel."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, cast

import numba


def kernel[F: Callable[..., Any]](function: F) -> F:
    """Compile on first use. Arithmetic stays in the order written, so results repeat exactly."""
    compiled = numba.njit(function, nogil=True, error_model="numpy")
    with suppress(RuntimeError):  # nowhere to write: compile in each process instead
        compiled.enable_caching()
    return cast(F, compiled)


def inlined[F: Callable[..., Any]](function: F) -> F:
    """A step of a kernel, compiled into its callers."""
    return cast(
        F, numba.njit(function, error_model="numpy", forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True)
    )
