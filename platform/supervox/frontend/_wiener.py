"""The Wiener filter's recursions over time. The constants are the standard's."""

import numpy as np

from supervox.arrays import Array
from supervox.kernels.jit import inlined, kernel
from supervox.kernels.simd import LANES, broadcast, load, multiply_add, store

BLOCK, BINS, REACH = 80, 65, 8

_F = np.float32
_MIN_NOISE = _F(np.exp(-10))
_MIN_RATIO = _F(0.079432823)  # -22 dB


@kernel
def halve_resolution(spectra: Array, power: Array) -> None:
    for t in range(len(spectra)):
        for b in range(BINS - 1):
            low, high = spectra[t, 2 * b], spectra[t, 2 * b + 1]
            power[t, b] = _F(0.5) * (
                low.real * low.real + low.imag * low.imag + high.real * high.real + high.imag * high.imag
            )
        power[t, BINS - 1] = spectra[t, 2 * BINS - 2].real * spectra[t, 2 * BINS - 2].real


@kernel
def find_pauses(level: Array, live: Array, floor: float) -> Array:
    """Mark the blocks from which the first stage learns the noise. This is the standard's own VAD."""
    pauses = np.zeros(len(level), np.bool_)
    run = hangover = 0
    for t in range(len(level)):
        if not live[t]:
            continue
        if level[t] - floor < 20:
            floor += (0.03 if level[t] < floor else 0.01) * (level[t] - floor)
        floor = max(floor, 80.0)
        if level[t] - floor > 15:
            run += 1
        else:
            hangover = 15 if run > 4 else hangover
            pauses[t] = hangover == 0
            run, hangover = 0, max(hangover - 1, 0)
    return pauses


@inlined
def _replace_by_gains(power: Array, smoothed: Array, noise: Array, cleaned: Array) -> None:
    """Compute one block's decision-directed gains. `cleaned` carries its magnitudes to the next."""
    for b in range(BINS):
        magnitude = np.sqrt(smoothed[b])
        speech = _F(0.98) * cleaned[b] + _F(0.02) * max(magnitude - noise[b], _F(0))
        ratio = max(speech * magnitude / ((speech + noise[b]) * noise[b]), _MIN_RATIO)
        gain = ratio / (_F(1) + ratio)
        cleaned[b] = gain * np.sqrt(power[b])
        power[b] = gain


@inlined
def _smooth(power: Array, previous: Array, smoothed: Array) -> None:
    for b in range(BINS):
        smoothed[b] = _F(0.5) * (power[b] + previous[b])
        previous[b] = power[b]


@kernel
def first_gains(power: Array, pauses: Array, noise: Array) -> Array:
    """Overwrite power with gains, given the starting noise magnitudes. Returns each block's cleaned sum."""
    previous, smoothed, cleaned = np.zeros(BINS, _F), np.zeros(BINS, _F), np.zeros(BINS, _F)
    sums = np.empty(len(power))
    for t in range(len(power)):
        _smooth(power[t], previous, smoothed)
        share = _F(0.01) if pauses[t] else _F(0)
        for b in range(BINS):
            noise[b] = max(noise[b] + share * (np.sqrt(smoothed[b]) - noise[b]), _MIN_NOISE)
        _replace_by_gains(power[t], smoothed, noise, cleaned)
        sums[t] = cleaned.sum()
    return sums


@kernel
def second_gains(power: Array, live: Array, noise_power: Array) -> Array:
    """Overwrite power with gains, given the starting noise power. Returns each block's sum of noise magnitudes."""
    previous, smoothed, cleaned, noise = np.zeros(BINS, _F), np.zeros(BINS, _F), np.zeros(BINS, _F), np.zeros(BINS, _F)
    sums = np.empty(len(power))
    for t in range(len(power)):
        _smooth(power[t], previous, smoothed)
        share = _F(0.1) if live[t] else _F(0)
        for b in range(BINS):
            known, seen = max(noise_power[b], _MIN_NOISE * _MIN_NOISE), smoothed[b]
            factor = seen / (seen + known) * (_F(1) + known / (known + _F(0.1) * seen))
            noise_power[b] = known * (_F(1) + share * (factor - _F(1)))
            noise[b] = max(np.sqrt(noise_power[b]), _MIN_NOISE)
        _replace_by_gains(power[t], smoothed, noise, cleaned)
        sums[t] = noise.sum()
    return sums


@kernel
def factorise(cleaned: Array, noise: Array, live: Array, low_snr: float) -> Array:
    """Find how strongly the second stage acts on each block: much in noise, and little in speech."""
    strengths, strength, last = np.empty(len(cleaned), _F), 0.8, len(cleaned) - 1
    for t in range(len(cleaned)):
        ahead = cleaned[min(t + 2, last)]
        snr = 20 / 3 * np.log10(max(cleaned[t] * cleaned[min(t + 1, last)] * ahead / noise[t] ** 3, 1e-5))
        if live[t] and snr - low_snr < 10:
            low_snr += (0.05 if snr < low_snr else 0.01) * (snr - low_snr)
        if ahead > 100:
            strength = min(strength + 0.15, 0.8) if snr < low_snr + 3.5 else max(strength - 0.3, 0.1)
        strengths[t] = strength
    return strengths


@kernel
def apply_taps(signal: Array, taps: Array, filtered: Array) -> None:
    """Pass each block through its own symmetric filter. `signal` starts `REACH` samples early."""
    for t in range(len(taps)):
        for at in range(t * BLOCK + REACH, (t + 1) * BLOCK + REACH, LANES):
            total = broadcast(taps[t, 0]) * load(signal, at)
            for lag in range(1, REACH + 1):
                total = multiply_add(broadcast(taps[t, lag]), load(signal, at - lag) + load(signal, at + lag), total)
            store(filtered, at - REACH, total)


@kernel
def remove_offset(samples: Array) -> None:
    previous = output = 0.0  # SciPy's `lfilter` takes 7 times as long
    for n in range(len(samples)):
        output = (samples[n] - previous) + (1 - 1 / 1024) * output
        previous = samples[n]
        samples[n] = output if abs(output) > 1e-9 else 0  # its tail would be slow subnormal numbers
