"""Per-session feature normalisation: CMS, CMVN (mean and variance), sliding CMVN and feature warping."""

from functools import lru_cache
from typing import Literal

import numpy as np
from scipy.special import ndtri

from supervox.arrays import Array
from supervox.kernels.jit import kernel
from supervox.kernels.simd import LANES, STRIP, add_sign, load, padded, store, to_floats, zero_counters

type Normalisation = Literal["none", "cms", "cmvn", "sliding", "warp"]


def normalise(frames: Array, method: Normalisation, window: int) -> Array:
    """Normalise each column of (frames, dimensions). Only warping and sliding CMVN use the window."""
    if method == "none" or not len(frames):
        return frames
    if method == "warp":
        return warp(frames, window)
    if method == "sliding":
        return _sliding_cmvn(np.ascontiguousarray(frames, np.float32), min(window, len(frames)))
    centred = frames - frames.mean(0, dtype=np.float64)
    if method == "cmvn":
        centred /= np.maximum(centred.std(0), 1e-6)
    return np.asarray(centred, np.float32)


def warp(frames: Array, window: int) -> Array:
    """Replace each value by the normal quantile of its rank among the frames around it.

    The window keeps its length at either end of a session, and is the whole of a shorter
    session. Equal values share their middle rank, so a constant becomes zero.
    """
    count, dimensions = frames.shape
    values = np.zeros((count, padded(dimensions, STRIP)), np.float32)
    values[:, :dimensions] = frames
    warped = np.empty(frames.shape, np.float32)
    _warp(values, _quantiles(min(window, count)), warped)
    return warped


@lru_cache(16)
def _quantiles(window: int) -> Array:
    """Give the normal quantiles of the ranks 1, 1.5, 2, ... window."""
    return np.asarray(ndtri(np.arange(1, 2 * window) / (2 * window)), np.float32)


@kernel
def _sliding_cmvn(values: Array, window: int) -> Array:
    """Standardise each value within its warping window. `scipy.ndimage.uniform_filter1d` takes 4 times as long."""
    normalised = np.empty(values.shape, np.float32)
    count, width = values.shape
    sums, squares, end = np.zeros(width), np.zeros(width), 0
    for t in range(count):
        while end < window + max(0, min(t - window // 2, count - window)):
            for d in range(width):
                new, old = np.float64(values[end, d]), np.float64(values[end - window, d]) * (end >= window)
                sums[d] += new - old
                squares[d] += new * new - old * old
            end += 1
        for d in range(width):
            mean = sums[d] / window
            normalised[t, d] = (values[t, d] - mean) / np.sqrt(max(squares[d] / window - mean * mean, 1e-8))
    return normalised


@kernel
def _warp(values: Array, quantiles: Array, warped: Array) -> None:
    count, width = values.shape
    window = (len(quantiles) + 1) // 2
    balance = np.empty(width, np.float32)  # how many neighbours are smaller, less how many are larger
    for t in range(count):
        first = max(0, min(t - window // 2, count - window))
        for strip in range(0, width, STRIP):
            at = t * width + strip
            x, y, z = load(values, at), load(values, at + LANES), load(values, at + 2 * LANES)
            a = b = c = zero_counters()
            for at in range(first * width + strip, (first + window) * width, width):
                a = add_sign(a, x, load(values, at))
                b = add_sign(b, y, load(values, at + LANES))
                c = add_sign(c, z, load(values, at + 2 * LANES))
            store(balance, strip, to_floats(a))
            store(balance, strip + LANES, to_floats(b))
            store(balance, strip + 2 * LANES, to_floats(c))
        for d in range(warped.shape[1]):
            warped[t, d] = quantiles[window - 1 + int(balance[d])]
