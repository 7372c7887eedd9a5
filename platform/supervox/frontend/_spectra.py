"""The loops on either side of the FFT."""

import numpy as np

from supervox.arrays import Array
from supervox.kernels.jit import kernel
from supervox.kernels.simd import LANES, broadcast, load, multiply_add, store, sum_of_lanes


@kernel
def cut_frames(samples: Array, shift: int, preemphasis: np.float32, taper: Array, frames: Array) -> None:
    """Fill the start of each row with a window of samples: mean removed, pre-emphasised, tapered."""
    size = len(taper)
    whole = size - size % LANES
    for t in range(len(frames)):
        window, frame = samples[t * shift : t * shift + size], frames[t]
        # Sums are taken about the first sample, so that a constant signal gives exact zeros.
        totals = broadcast(0)
        for i in range(0, whole, LANES):
            totals = totals + (load(window, i) - broadcast(window[0]))
        total = sum_of_lanes(totals)
        for i in range(whole, size):
            total += window[i] - window[0]
        mean = window[0] + total / np.float32(size)
        frame[0] = (window[0] - mean) * (np.float32(1) - preemphasis) * taper[0]
        for i in range(size - 1):
            frame[i + 1] = ((window[i + 1] - mean) - preemphasis * (window[i] - mean)) * taper[i + 1]


@kernel
def square_magnitudes(spectra: Array, power: Array) -> None:
    for t in range(len(spectra)):
        for i in range(spectra.shape[1]):
            value = spectra[t, i]
            power[t, i] = value.real * value.real + value.imag * value.imag


@kernel
def sum_bands(power: Array, frames: int, bank: Array, spans: Array, bands: Array) -> None:
    """bands = power @ bank for so many frames, using only the span of bins that each 16 filters cover.

    Four frames are taken at once, and lanes spill into the next row, so `bands` needs 12 rows to spare.
    """
    for t in range(0, frames, 4):
        for group in range(len(spans) - 1, -1, -1):  # the first group then overwrites what the last spilt
            a = b = c = d = broadcast(0)
            for i in range(spans[group, 0], spans[group, 1]):
                weights = load(bank, i * bank.shape[1] + group * LANES)
                a = multiply_add(broadcast(power[t, np.uintp(i)]), weights, a)
                b = multiply_add(broadcast(power[t + 1, np.uintp(i)]), weights, b)
                c = multiply_add(broadcast(power[t + 2, np.uintp(i)]), weights, c)
                d = multiply_add(broadcast(power[t + 3, np.uintp(i)]), weights, d)
            for row, sums in enumerate((a, b, c, d)):
                store(bands, (t + row) * bands.shape[1] + group * LANES, sums)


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
    """In place, down each column, with a leak."""
    for t in range(1, len(values)):
        for i in range(values.shape[1]):
            values[t, i] += pole * values[t - 1, i]
