"""MFCC, LFCC, PLP and LPCC features and their deltas, with Kaldi's conventions for frames, filters and scale."""

from functools import cache
from itertools import pairwise
from typing import Literal, Self

import numpy as np
from pydantic import Field, model_validator
from scipy import fft

from supervox.arrays import Array
from supervox.frontend._cepstra import all_pole_cepstra, deltas, fft_tables, leaky_integrate, power_spectra, sum_bands
from supervox.kernels.simd import LANES, aligned_empty, padded
from supervox.settings import Settings

SILENCE = float(np.finfo(np.float32).eps)
"""This is the floor under every energy, on the scale of 16-bit samples."""

_BLOCK = 512  # frames at a time, so that the spectra stay in cache
_RASTA_POLE = np.float32(0.98)


class CepstrumSettings(Settings):
    rate: int = Field(default=8000, ge=4000, le=96_000)
    window_ms: float = Field(default=25, ge=5, le=200)
    shift_ms: float = Field(default=10, ge=1, le=200)
    low_hz: float = Field(default=300, ge=0)
    high_hz: float = 3400
    analysis: Literal["cosine", "plp", "lpcc"] = "cosine"
    scale: Literal["mel", "linear"] = "mel"
    rasta: bool = False
    filters: int = Field(default=24, ge=2, le=256)
    cepstra: int = Field(default=16, ge=2)
    derivatives: int = Field(default=2, ge=0, le=3)
    preemphasis: float = Field(default=0.97, ge=0, le=1)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not self.low_hz < self.high_hz <= self.rate / 2:
            raise ValueError(f"low_hz must lie under high_hz, and high_hz at most at half the rate of {self.rate}")
        if self.cepstra > self.filters:
            raise ValueError(f"{self.cepstra} cepstra need as many filters, not {self.filters}")
        if not _filter_bank(self).any(axis=0).all():
            raise ValueError(f"{self.filters} filters are too narrow for this band and window")
        if self.analysis == "lpcc" and self.cepstra >= _filter_bank(self).any(axis=1).sum():
            raise ValueError(f"{self.cepstra} cepstra are too many for this band and window")
        return self

    @property
    def window(self) -> int:
        return int(self.rate * self.window_ms / 1000)

    @property
    def shift(self) -> int:
        return int(self.rate * self.shift_ms / 1000)

    @property
    def fft_size(self) -> int:
        return 1 << (self.window - 1).bit_length()

    @property
    def dimensions(self) -> int:
        """Count the cepstra and their deltas, less static C0."""
        return (1 + self.derivatives) * self.cepstra - 1


def cepstra(samples: Array, settings: CepstrumSettings) -> tuple[Array, Array]:
    """Compute cepstra (frames, cepstra) from C0 up, and each frame's energy within the band, in dB.

    `samples` have full scale 1. Only whole windows make frames.
    """
    samples = np.ascontiguousarray(samples, np.float32)
    count = max(0, 1 + (len(samples) - settings.window) // settings.shift)
    taper = (32768 * np.hamming(settings.window)).astype(np.float32)
    bank = _filter_bank(settings)
    spectra = aligned_empty((_BLOCK // LANES, len(bank), LANES))
    bands = np.empty((padded(count), settings.filters), np.float32)
    correlations = np.empty((len(bands) if settings.analysis == "lpcc" else 0, settings.cepstra))
    for first in range(0, count, _BLOCK):
        power = spectra[: (len(bands) - first) // LANES]
        rest = samples[first * settings.shift :]
        power_spectra(
            rest, settings.shift, np.float32(settings.preemphasis), taper, *fft_tables(settings.fft_size), power
        )
        sum_bands(power, bank, _spans(settings), bands[first:])
        if settings.analysis == "lpcc":
            correlations[first : first + _BLOCK] = np.concatenate((power + SILENCE).mT @ _lags_of_bins(settings))
    bands, correlations = bands[:count], correlations[:count]
    decibels = 10 * np.log10(np.maximum(bands @ _undo_preemphasis(settings), SILENCE))
    if settings.analysis == "lpcc":
        return _rasta(all_pole_cepstra(correlations), settings), decibels
    logs = _rasta(np.log(np.maximum(bands, SILENCE, out=bands), out=bands), settings)
    if settings.analysis == "plp":  # loudness grows as the cube root of power
        return all_pole_cepstra(np.exp(logs / np.float32(3)) @ _lags_of_bands(settings)), decibels
    return logs @ _dct_matrix(settings), decibels


def with_derivatives(static: Array, count: int = 2) -> Array:
    """Append `count` orders of deltas over five frames to (frames, cepstra), and drop static C0."""
    orders = [static, *(np.empty_like(static) for _ in range(count))]
    for values, slopes in pairwise(orders):
        deltas(values, slopes)
    return np.hstack([static[:, 1:], *orders[1:]])


def _rasta(logs: Array, settings: CepstrumSettings) -> Array:
    """Apply Hermansky and Morgan's RASTA band-pass filter over time, without its delay, if the settings ask."""
    if not settings.rasta:
        return logs
    filtered = np.empty_like(logs)
    deltas(logs, filtered)
    leaky_integrate(filtered, _RASTA_POLE)
    return filtered


def _hertz(settings: CepstrumSettings) -> Array:
    return np.fft.rfftfreq(settings.fft_size, 1 / settings.rate)


@cache
def _filter_bank(settings: CepstrumSettings) -> Array:
    """Make triangular filters, evenly spaced on the mel or linear scale, as (FFT bins, filters)."""
    hertz = np.r_[settings.low_hz, settings.high_hz, _hertz(settings)]
    low, high, *bins = np.log1p(hertz / 700) if settings.scale == "mel" else hertz
    edges, step = np.linspace(low, high, settings.filters + 2, retstep=True)
    return np.asarray(np.maximum(0, 1 - abs(np.subtract.outer(bins, edges[1:-1])) / step), np.float32)


@cache
def _spans(settings: CepstrumSettings) -> Array:
    """Give the first and the end of the bins that each filter covers, as (filters, 2)."""
    return np.array([(bins[0], bins[-1] + 1) for bins in map(np.flatnonzero, _filter_bank(settings).T)])


@cache
def _lags_of_bands(settings: CepstrumSettings) -> Array:
    """Map PLP's bands to autocorrelations, as (filters, cepstra): equal-loudness weights, then the inverse FFT."""
    low, high, count = settings.low_hz, settings.high_hz, settings.filters + 2
    mel = np.geomspace(700 + low, 700 + high, count) - 700
    squares = (mel if settings.scale == "mel" else np.linspace(low, high, count))[1:-1] ** 2
    loudness = (squares / (squares + 1.6e5)) ** 2 * (squares + 1.44e6) / (squares + 9.61e6)
    return np.asarray(
        fft.irfft(np.pad(np.eye(settings.filters), ((0, 0), (1, 1)), "edge"))[:, : settings.cepstra]
        * np.cbrt(loudness)[:, None]
    )


@cache
def _lags_of_bins(settings: CepstrumSettings) -> Array:
    """Map the band's bins to autocorrelations, as if it were the whole spectrum (Makhoul's selective prediction)."""
    within = (settings.low_hz <= _hertz(settings)) & (_hertz(settings) <= settings.high_hz)
    return np.asarray(fft.irfft(np.eye(len(within))[:, within])[:, : settings.cepstra])


@cache
def _undo_preemphasis(settings: CepstrumSettings) -> Array:
    """Give each filter's inverse gain. Pre-emphasis lifts hiss over voiced sound, which would blur the VAD."""
    bank = _filter_bank(settings)
    gains = abs(np.fft.rfft([1, -settings.preemphasis], settings.fft_size)) ** 2
    return np.asarray(bank.sum(0) / (gains @ bank), np.float32)


@cache
def _dct_matrix(settings: CepstrumSettings) -> Array:
    return np.ascontiguousarray(fft.dct(np.eye(settings.filters), norm="ortho")[:, : settings.cepstra], np.float32)
