"""Noise reduction that follows the two-stage Wiener filter of ETSI ES 202 050, at 8 kHz.

The standard takes a file's first blocks for noise, which fails on files that open on speech or on
digital silence. Here the whole file is at hand, so each stage starts from its quietest blocks,
and learns nothing from digital silence.
"""

from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

from supervox.arrays import Array
from supervox.frontend._wiener import (
    BINS,
    BLOCK,
    REACH,
    apply_taps,
    factorise,
    find_pauses,
    first_gains,
    halve_resolution,
    remove_offset,
    second_gains,
)

RATE = 8000

_WINDOW, _LEAD = 200, 20  # a block's spectrum starts this far before it
_STEP = 128  # blocks at a time, so that their spectra stay in cache
_QUIET_SHARE = 0.15


def reduce_noise(samples: Array) -> Array:
    """Return the filtered samples, aligned with the input and at its scale (full scale 1)."""
    count = -(-len(samples) // BLOCK)
    signal = np.zeros(_LEAD + count * BLOCK + _WINDOW, np.float32)
    signal[_LEAD : _LEAD + len(samples)] = samples
    signal *= 32768  # the standard's thresholds are absolute
    blocks = signal[_LEAD : _LEAD + count * BLOCK].reshape(count, BLOCK)
    energy = np.vecdot(blocks, blocks)
    # A block's smoothed spectrum reaches two blocks to either side.
    live = ~sliding_window_view(np.pad(energy == 0, 2 + (count == 0), constant_values=True), 5).any(1)[:count]
    if not live.any():
        return np.asarray(samples, np.float32)
    around = np.where(live, np.convolve(energy, np.ones(5, np.float32), "same"), np.inf)
    quiet = np.argsort(around, kind="stable")[: int(_QUIET_SHARE * live.sum()) + 1]

    level = 0.5 + 16 * np.log2(1 + energy / 64)
    pauses = find_pauses(level, live, float(level[quiet].mean()))
    power = _power(signal, count)
    noise = np.sqrt((power[quiet] + power[quiet - 1]) / 2).mean(0)
    cleaned = first_gains(power, pauses, noise)  # `power` now holds gains
    halfway = _filter(signal, power @ gains_to_taps())

    power = _power(halfway, count)
    noise = power[quiet].mean(0)
    low_snr = 20 * np.log10(max(cleaned[quiet].mean(), 1e-9) / max(np.sqrt(noise).sum(), 1e-9))
    noise_sums = second_gains(power, live, noise)
    strength = factorise(cleaned, noise_sums, live, float(low_snr))[:, None]
    taps = strength * (power @ gains_to_taps()) + (1 - strength) * gains_to_taps().sum(0)
    result = _filter(halfway, taps)[_LEAD : _LEAD + len(samples)]
    remove_offset(result)
    return result / np.float32(32768)


def _power(signal: Array, count: int) -> Array:
    taper = (0.5 - 0.5 * np.cos(2 * np.pi * (np.arange(_WINDOW) + 0.5) / _WINDOW)).astype(np.float32)
    windows = sliding_window_view(signal, _WINDOW)[::BLOCK][:count]
    frames, power = np.zeros((_STEP, 256), np.float32), np.empty((count, BINS), np.float32)
    for first in range(0, count, _STEP):
        size = min(_STEP, count - first)
        np.multiply(windows[first : first + size], taper, out=frames[:size, :_WINDOW])
        halve_resolution(fft.rfft(frames[:size]), power[first:])
    return power


def _filter(signal: Array, taps: Array) -> Array:
    filtered = np.zeros_like(signal)
    apply_taps(signal[_LEAD - REACH :], taps, filtered[_LEAD:])
    return filtered


@cache
def gains_to_taps() -> Array:
    """Join mel smoothing, the mel-warped inverse DCT and the taper in one matrix of (bins, taps 0 to 8)."""
    spacing = RATE / 2 / (BINS - 1)
    centres = np.round(700 * np.expm1(np.linspace(0, np.log1p(RATE / 2 / 700), 25)) / spacing)
    bands = np.array([np.interp(np.arange(BINS), centres, peak) for peak in np.eye(len(centres))])
    bands /= bands.sum(1, keepdims=True)
    hertz = np.r_[0, spacing * bands[1:-1] @ np.arange(BINS), RATE / 2]
    edges = np.pad(hertz, 1, "edge")
    lags = np.arange(REACH + 1)
    cosines = (edges[2:] - edges[:-2])[:, None] / RATE * np.cos(2 * np.pi * lags * hertz[:, None] / RATE)
    taper = 0.5 - 0.5 * np.cos(2 * np.pi * (lags + REACH + 0.5) / (2 * REACH + 1))
    return np.asarray(bands.T @ cosines * taper, np.float32)
