"""The cepstra's inner loops: power spectra, band energies, linear prediction, and filters over time."""

from functools import cache
from typing import Any

import numpy as np

from supervox.arrays import Array
from supervox.kernels.jit import inlined, kernel
from supervox.kernels.simd import LANES, broadcast, load, multiply_add, store

_BLOCK = 64  # frames side by side in linear prediction, which is the loop that vectorises
_MIN_ERROR = 1e-5  # of what the order before left


@cache
def fft_tables(size: int) -> tuple[Array, Array]:
    """Return the roots of unity as (size / 2, 2), and the bit-reversed place of each of size / 2 + 1 bins."""
    places = np.zeros(1, np.intp)
    while len(places) < size // 2:
        places = np.r_[2 * places, 2 * places + 1]
    roots = np.exp(-2j * np.pi * np.arange(size // 2) / size).astype(np.complex64)
    return roots.view(np.float32).reshape(-1, 2), np.append(places, 0)


@inlined
def _cut_frames(samples: Array, shift: int, preemphasis: np.float32, taper: Array, frames: Array) -> None:
    """Remove each frame's mean, then pre-emphasise, taper and pad it. Lanes past the last window repeat it."""
    size = len(taper)
    for lane in range(LANES):
        window = samples[min(lane, (len(samples) - size) // shift) * shift :]
        for i in range(size):
            frames[i, lane] = window[i]
    # Sums are taken about the first sample, so that a constant signal gives exact zeros.
    first, total = load(frames, 0), broadcast(0)
    for i in range(size):
        total = total + (load(frames, i * LANES) - first)
    mean = first + total * broadcast(1 / size)
    before = first - mean
    for i in range(size):
        value = load(frames, i * LANES) - mean
        store(frames, i * LANES, (value - broadcast(preemphasis) * before) * broadcast(taper[i]))
        before = value
    for i in range(size, len(frames)):
        store(frames, i * LANES, broadcast(0))


@inlined
def _point(points: Array, at: int) -> tuple[Any, Any]:
    return load(points, 2 * at * LANES), load(points, (2 * at + 1) * LANES)


@inlined
def _set_point(points: Array, at: int, real: Any, imaginary: Any) -> None:
    store(points, 2 * at * LANES, real)
    store(points, (2 * at + 1) * LANES, imaginary)


@inlined
def _turned(real: Any, imaginary: Any, roots: Array, at: int) -> tuple[Any, Any]:
    cosine, sine = broadcast(roots[np.uintp(at), 0]), broadcast(roots[np.uintp(at), 1])
    return real * cosine - imaginary * sine, multiply_add(real, sine, imaginary * cosine)


@inlined
def _transform(points: Array, roots: Array) -> None:
    """Take a radix-2 FFT of pairs of rows as complex numbers, in place, which leaves them in bit-reversed order."""
    half = len(roots) // 2
    while half:
        stride = len(roots) // half
        for block in range(0, len(roots), 2 * half):
            for j in range(half):
                (a, b), (c, d) = _point(points, block + j), _point(points, block + half + j)
                _set_point(points, block + j, a + c, b + d)
                real, imaginary = _turned(a - c, b - d, roots, j * stride)
                _set_point(points, block + half + j, real, imaginary)
        half //= 2


@kernel
def power_spectra(
    samples: Array, shift: int, preemphasis: np.float32, taper: Array, roots: Array, places: Array, power: Array
) -> None:
    """Fill `power` (groups, bins, lanes). Even and odd samples share one complex FFT, and are parted after it.

    Each lane is a frame, so the FFT needs no shuffles. NumPy with `scipy.fft.rfft` takes 3.5 times as long.
    """
    points, last = np.empty((2 * len(roots), LANES), np.float32), len(roots)
    for group in range(len(power)):
        _cut_frames(samples[group * LANES * shift :], shift, preemphasis, taper, points)
        _transform(points, roots)
        for k in range(last // 2 + 1):
            (a, b), (c, d) = _point(points, places[k]), _point(points, places[last - k])
            odd_real, odd_imaginary = _turned(b + d, c - a, roots, k)
            for at, sign in ((k, 0.5), (last - k, -0.5)):
                real = multiply_add(broadcast(sign), odd_real, broadcast(0.5) * (a + c))
                imaginary = multiply_add(broadcast(sign), odd_imaginary, broadcast(0.5) * (b - d))
                store(power, (group * (last + 1) + at) * LANES, multiply_add(real, real, imaginary * imaginary))


@kernel
def sum_bands(power: Array, bank: Array, spans: Array, bands: Array) -> None:
    """Fill `bands` (groups * lanes, filters), using only each filter's span of the `bank` (bins, filters)."""
    sums = np.empty(LANES, np.float32)
    for group in range(len(power)):
        for band in range(len(spans)):
            total = broadcast(0)
            for i in range(spans[band, 0], spans[band, 1]):
                bins = load(power, (group * len(bank) + i) * LANES)
                total = multiply_add(broadcast(bank[np.uintp(i), band]), bins, total)
            store(sums, 0, total)
            for lane in range(LANES):
                bands[np.uintp(group * LANES + lane), band] = sums[lane]


@kernel
def all_pole_cepstra(correlations: Array) -> Array:
    """Turn autocorrelations into the cepstra of the linear prediction (LPC) model that fits them.

    Both are (frames, order + 1). C0 is the log energy of the prediction error. SciPy's `solve_toeplitz` works on one
    frame a call, and takes 170 times as long.
    """
    cepstra = np.empty(correlations.shape, np.float32)
    order = correlations.shape[1] - 1
    lags, taps, found = np.ones((order + 1, _BLOCK)), np.empty((order + 1, _BLOCK)), np.empty((order + 1, _BLOCK))
    error, step = np.empty(_BLOCK), np.empty(_BLOCK)
    for first in range(0, len(correlations), _BLOCK):
        size = min(_BLOCK, len(correlations) - first)
        for t in range(size):
            error[t] = correlations[first + t, 0]
            for n in range(order + 1):
                lags[n, t] = correlations[first + t, n]
        for n in range(1, order + 1):  # Levinson and Durbin's recursion
            for t in range(size):
                step[t] = lags[n, t]
            for k in range(1, n):
                for t in range(size):
                    step[t] -= taps[k, t] * lags[n - k, t]
                    found[k, t] = taps[n - k, t]
            for t in range(size):
                taps[n, t] = step[t] = min(max(step[t] / error[t], -1.0), 1.0)
                error[t] *= max(1 - step[t] * step[t], _MIN_ERROR)
            for k in range(1, n):
                for t in range(size):
                    taps[k, t] -= step[t] * found[k, t]
        for n in range(1, order + 1):
            for t in range(size):
                found[n, t] = taps[n, t]
            for k in range(1, n):
                for t in range(size):
                    found[n, t] += k / n * found[k, t] * taps[n - k, t]
        for t in range(size):
            cepstra[first + t, 0] = np.log(error[t])
            for n in range(1, order + 1):
                cepstra[first + t, n] = found[n, t]
    return cepstra


@kernel
def deltas(values: Array, slopes: Array) -> None:
    """Fill `slopes` with each column's least-squares slope over five frames. The end frames repeat outward.

    Both are (frames, columns). `scipy.ndimage.correlate1d` takes 8 times as long.
    """
    last = len(values) - 1
    for t in range(len(values)):
        before, after = values[max(t - 1, 0)], values[min(t + 1, last)]
        earlier, later = values[max(t - 2, 0)], values[min(t + 2, last)]
        for i in range(values.shape[1]):
            slopes[t, i] = np.float32(0.1) * (after[i] - before[i]) + np.float32(0.2) * (later[i] - earlier[i])


@kernel
def leaky_integrate(values: Array, pole: np.float32) -> None:
    """Filter each column of (frames, columns) in place with one pole. SciPy's `lfilter` takes 15 times as long."""
    for t in range(1, len(values)):
        for i in range(values.shape[1]):
            values[t, i] += pole * values[t - 1, i]
