"""Data augmentation: seeded reverberation, noise, channel filters, codecs and speed perturbation, all synthetic."""

import io
from functools import cached_property
from typing import Annotated

import numpy as np
import soundfile
import soxr
from pydantic import BeforeValidator, Field, field_validator
from scipy import fft

from supervox.arrays import Array
from supervox.hashing import sha256
from supervox.settings import Settings, as_list

_CODECS = ("WAV", "ULAW"), ("WAV", "ALAW"), ("WAV", "IMA_ADPCM"), ("WAV", "GSM610")
_TELEPHONE_RATE = 8000
_BLOCK_SECONDS = 8  # filtered at a time; longer transforms leave the cache


class Effects(Settings):
    """The probability that each effect acts on a copy, and the range of the signal-to-noise ratio."""

    reverberation: float = Field(default=0.5, ge=0, le=1)
    noise: float = Field(default=0.8, ge=0, le=1)
    handset: float = Field(default=0.5, ge=0, le=1)
    codec: float = Field(default=0.25, ge=0, le=1)
    snr_db: tuple[float, float] = (5, 25)

    @field_validator("snr_db")
    @classmethod
    def _check_range(cls, ends: tuple[float, float]) -> tuple[float, float]:
        if not -20 <= ends[0] <= ends[1] <= 100:
            raise ValueError("must be a lowest and a highest value, from -20 to 100")
        return ends


class AugmentSettings(Settings):
    copies: int = Field(default=0, ge=0, le=20)
    speeds: Annotated[tuple[Annotated[float, Field(ge=0.5, le=2)], ...], BeforeValidator(as_list)] = Field(
        default=(), max_length=8
    )
    effects: Effects = Effects()

    @field_validator("speeds")
    @classmethod
    def _check_speeds(cls, speeds: tuple[float, ...]) -> tuple[float, ...]:
        if (np.diff(np.log(sorted([1, *speeds]))) < 0.02).any():
            raise ValueError("each makes a new speaker, so they must differ from 1 and from one another by over 2%")
        return speeds


class Variant(Settings):
    """One way to copy sessions: degraded, or at another speed."""

    effects: Effects | None = None
    seed: tuple[int, ...] = ()
    speed: float = 1

    @cached_property
    def name(self) -> str:
        return f"{'degraded' if self.effects else f'x{self.speed:g}'}-{sha256(self.model_dump_json().encode())[:8]}"

    def apply(self, samples: Array, rate: int, identity: str) -> Array:
        """What is drawn follows from the seed and the audio's `identity`, whatever else is in the corpus."""
        if self.effects:
            rng = np.random.default_rng([*self.seed, int(sha256(identity.encode()), 16)])
            return degrade(samples, rate, self.effects, rng)
        # As on a tape, pitch and formants both move.
        return np.asarray(soxr.resample(np.ascontiguousarray(samples, np.float32), rate * self.speed, rate, "MQ"))


def degrade(samples: Array, rate: int, effects: Effects, rng: np.random.Generator) -> Array:
    """Apply effects in the order of the real path: room, noise, microphone or handset, codec. The length stays."""
    room, noise, handset, codec = rng.random(4) < [effects.reverberation, effects.noise, effects.handset, effects.codec]
    if len(samples) < rate // 10 or not 0 < samples.std() < np.inf:  # the front end will say what is wrong
        return samples
    if room:
        samples = _convolve(samples, _room(rate, rng), rate)
    if noise:
        hiss = _noise(len(samples), rate, rng)
        samples = samples + hiss * (samples.std() / hiss.std() / 10 ** (rng.uniform(*effects.snr_db) / 20))
    samples = _convolve(samples, _microphone(rate, rng, telephone=handset), rate)
    samples = samples / abs(samples).max()
    if handset:  # carbon and cheap electret capsules saturate
        samples = np.tanh(samples * np.float32(rng.uniform(0.3, 2.5)))
    samples = (samples * (rng.uniform(0.2, 0.9) / abs(samples).max())).astype(np.float32)
    return _through_codec(samples, rate, *_CODECS[rng.integers(len(_CODECS))]) if codec else samples


def _room(rate: int, rng: np.random.Generator) -> Array:
    """Draw a room impulse response: the direct sound, then a tail that dies away sooner at high frequencies."""
    reverberation_time, direct_db = rng.uniform(0.15, 0.8), rng.uniform(-6, 12)
    times = np.arange(round(reverberation_time * rate)) / rate
    white = rng.standard_normal(len(times))
    low = np.convolve(white, np.hanning(5 * rate // _TELEPHONE_RATE), "same") * (_TELEPHONE_RATE / 2 / rate)
    decay = 10 ** (-3 * times / reverberation_time)
    response = (low * decay + (white - low) * decay**1.4) * (times > rng.uniform(0.002, 0.012))
    response[0] = np.linalg.norm(response) * 10 ** (direct_db / 20)
    return np.asarray(response)


def _microphone(rate: int, rng: np.random.Generator, *, telephone: bool) -> Array:
    """Draw an impulse response with a tilt and a few resonances. A handset also cuts both ends of the band."""
    hertz = fft.rfftfreq(rate // 16, 1 / rate)
    octaves = np.log2(np.maximum(hertz, 20) / 1000)
    centres, widths, heights = rng.uniform(-3, 2, 4), rng.uniform(0.15, 0.8, 4), rng.normal(0, 4, 4)
    decibels = rng.normal(0, 1.5) * octaves + np.exp(-(((octaves[:, None] - centres) / widths) ** 2) / 2) @ heights
    low, high = (rng.uniform(150, 400), rng.uniform(3000, 3700)) if telephone else (rng.uniform(20, 120), rate)
    decibels -= 10 * np.log10((1 + (low / np.maximum(hertz, 20)) ** 8) * (1 + (hertz / high) ** 32))
    cepstrum = fft.irfft(np.maximum(decibels, -70) * np.log(10) / 20)
    cepstrum[1 : len(cepstrum) // 2] *= 2  # folded, for the minimum phase that analogue parts have
    cepstrum[len(cepstrum) // 2 + 1 :] = 0
    return np.asarray(fft.irfft(np.exp(fft.rfft(cepstrum))))


def _noise(length: int, rate: int, rng: np.random.Generator) -> Array:
    """Draw noise from white to brown, perhaps with mains hum, and from steady to swelling like distant talk."""
    hertz = fft.rfftfreq(4 * rate, 1 / rate)
    heights = np.maximum(hertz, 100) ** -rng.uniform(0, 1)
    heights *= 10 ** np.interp(np.sqrt(hertz), np.linspace(0, np.sqrt(rate / 2), 6), rng.normal(0, 0.15, 6))
    if rng.random() < 0.2:
        heights[4 * rng.choice([50, 60]) * np.arange(1, 8)] *= rng.uniform(0, 40, 7)
    loop = fft.irfft((heights * np.exp(2j * np.pi * rng.random(len(hertz)))).astype(np.complex64))
    step = rate // 100
    knots = rng.normal(0, rng.uniform(0, 0.5), length // (25 * step) + 2)
    swell = np.exp(np.interp(np.arange(length // step + 1) / 25, np.arange(len(knots)), knots), dtype=np.float32)
    return np.asarray(np.resize(loop, length) * swell.repeat(step)[:length])


def _convolve(samples: Array, response: Array, rate: int) -> Array:
    """Filter by overlap-add. SciPy's `oaconvolve` is about as fast, but importing it takes a worker 0.4 s."""
    size = 1 << min(8 * len(response), _BLOCK_SECONDS * rate).bit_length()
    step = size - len(response)
    blocks = np.pad(samples.astype(np.float32), (0, -len(samples) % step)).reshape(-1, step)
    filtered = fft.irfft(fft.rfft(blocks, size) * fft.rfft(response.astype(np.float32), size))
    filtered[1:, : len(response)] += filtered[:-1, step:]
    return np.asarray(filtered[:, :step].ravel()[: len(samples)])


def _through_codec(samples: Array, rate: int, container: str, coding: str) -> Array:
    narrow = samples if rate == _TELEPHONE_RATE else soxr.resample(samples, rate, _TELEPHONE_RATE).clip(-1, 1)
    file = io.BytesIO()
    soundfile.write(file, narrow, _TELEPHONE_RATE, coding, format=container)
    decoded = soundfile.read(io.BytesIO(file.getvalue()), dtype="float32")[0]
    decoded = decoded if rate == _TELEPHONE_RATE else soxr.resample(decoded, _TELEPHONE_RATE, rate)
    return np.pad(decoded, (0, 8))[: len(samples)]
