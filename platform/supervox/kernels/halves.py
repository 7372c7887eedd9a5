"""Stored frames are float16, which NumPy handles one value at a time. Their bits can go many at once."""

import numpy as np

from supervox.arrays import Array
from supervox.kernels.jit import kernel

_SIGN, _MAGNITUDE, _INFINITY = 0x8000, 0x7FFF, 0x7C00


def as_float32(values: Array) -> Array:
    """Return the values as C-ordered float32. From float16, NumPy's `astype` takes 18 times as long."""
    if values.dtype != np.float16:
        return np.ascontiguousarray(values, np.float32)
    codes = np.ravel(values).view(np.uint16)
    codes.flags.writeable = False  # so that one compiled version serves stored and fresh frames
    wide = np.empty(values.size, np.float32)
    _widen(codes, wide)
    return wide.reshape(values.shape)


@kernel
def _widen(codes: Array, values: Array) -> None:
    for at in range(len(codes)):
        magnitude = np.uint32(codes[at] & _MAGNITUDE)
        exponent = np.uint32(0x7F800000 if magnitude >= _INFINITY else 0)
        bits = np.uint32(magnitude << 13) | exponent | np.uint32((codes[at] & _SIGN) << 16)
        values[at] = np.uint32(bits).view(np.float32) * np.float32(2.0**112)  # the two exponents' biases differ by that
