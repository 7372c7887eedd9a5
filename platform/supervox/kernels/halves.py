"""Widening stored frames, which NumPy does at half this speed."""

import numpy as np

from supervox.arrays import Array
from supervox.kernels.jit import kernel

with np.errstate(invalid="ignore"):
    _VALUES = np.arange(1 << 16, dtype=np.uint16).view(np.float16).astype(np.float32)


def as_float32(values: Array) -> Array:
    """C-ordered."""
    if values.dtype != np.float16:
        return np.ascontiguousarray(values, np.float32)
    codes = np.ravel(values).view(np.uint16)
    codes.flags.writeable = False  # so that one compiled version serves stored and fresh frames
    _look_up(_VALUES, codes, wide := np.empty(values.size, np.float32))
    return wide.reshape(values.shape)


@kernel
def _look_up(table: Array, codes: Array, values: Array) -> None:
    for at in range(len(codes)):
        values[at] = table[codes[at]]
