"""Feature extraction: resampling, noise reduction, cepstra, VAD and normalisation."""

from typing import Self

import numpy as np
import soxr
from pydantic import Field, model_validator

from supervox.arrays import Array
from supervox.errors import AudioError
from supervox.frontend import wiener
from supervox.frontend.cepstra import CepstrumSettings, cepstra, with_derivatives
from supervox.frontend.normalise import Normalisation, normalise
from supervox.frontend.vad import SpeechSettings, detect_speech, within

_LOUDEST = 1e5  # times full scale; beyond it, energies overflow float32


class FrontEnd(CepstrumSettings):
    wiener: bool = False
    speech: SpeechSettings = SpeechSettings()
    normalisation: Normalisation = "warp"
    warp_seconds: float = Field(default=3, ge=0.2, le=60)
    sliding_seconds: float = Field(default=3, ge=0.2, le=60)

    @model_validator(mode="after")
    def _check_wiener(self) -> Self:
        if self.wiener and self.rate != wiener.RATE:
            raise ValueError(f"the Wiener filter works at {wiener.RATE} Hz, not {self.rate}")
        return self

    def require_rate(self, rate: int) -> None:
        if rate < 2 * self.high_hz:
            raise AudioError(f"sampled at {rate} Hz, too low for a band up to {self.high_hz:g} Hz")

    def resampled(self, samples: Array, rate: int) -> Array:
        self.require_rate(rate)
        if not abs(samples).max(initial=0) < _LOUDEST:
            raise AudioError("holds samples that are NaN, infinite or far beyond full scale")
        if rate != self.rate:
            samples = soxr.resample(np.ascontiguousarray(samples, np.float32), rate, self.rate)
        return samples

    def extract(self, samples: Array, rate: int, marks: Array | None = None) -> Array:
        """Extract the speech frames of mono samples at any rate, as (frames, dimensions).

        They are rounded to float16, as stored, so that every route to a score sees the same frames.
        `marks` are spans of speech from elsewhere, as (spans, 2) in seconds from the first sample.
        """
        samples = self.resampled(samples, rate)
        static, decibels = cepstra(samples, self)
        recorded = decibels
        if self.wiener:
            static, decibels = cepstra(wiener.reduce_noise(samples), self)
        centres = (np.arange(len(static)) * self.shift + self.window / 2) / self.rate
        marked = None if marks is None else within(centres, marks)
        speech = with_derivatives(static, self.derivatives)[detect_speech(decibels, self.speech, recorded, marked)]
        seconds = self.warp_seconds if self.normalisation == "warp" else self.sliding_seconds
        window = round(1000 * seconds / self.shift_ms) | 1
        return normalise(speech, self.normalisation, window).astype(np.float16)
