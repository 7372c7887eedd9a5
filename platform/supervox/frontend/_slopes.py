"""Filters over time, down each column."""

import numpy as np

from supervox.arrays import Array
from supervox.kernels.jit import kernel


@kernel
def derive(values: Array, slopes: Array) -> None:
    """The least-squares slope over five frames; the first and last frames repeat outward."""
    last = len(values) - 1
    for t in range(len(values)):
        before, after = values[max(t - 1, 0)], values[min(t + 1, last)]
        earlier, later = values[max(t - 2, 0)], values[min(t + 2, last)]
        for i in range(values.shape[1]):
            slopes[t, i] = np.float32(0.1) * (after[i] - before[i]) + np.float32(0.2) * (later[i] - earlier[i])


@kernel
def integrate(values: Array, pole: np.float32) -> None:
    """In place, with a leak."""
    for t in range(1, len(values)):
        for i in range(values.shape[1]):
            values[t, i] += pole * values[t - 1, i]
