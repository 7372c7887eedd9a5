"""Voice activity detection (VAD) by a threshold on log energy (Villalba et al. 2008, section 2.1)."""

from typing import Literal

import numpy as np
from pydantic import Field, field_validator

from supervox.arrays import Array
from supervox.frontend.cepstra import SILENCE
from supervox.kernels.jit import kernel
from supervox.settings import Settings

_BIN_DB = 0.5
_DIGITAL_SILENCE_DB = 10 * np.log10(SILENCE) + 1
_STEADY_DB = 3.0


class SpeechSettings(Settings):
    floor_db: float = Field(default=30, gt=0)
    least_fraction: float = Field(default=0.3, ge=0, le=1)
    median_frames: int = Field(default=11, ge=1, le=1001)
    marks: Literal["narrow", "replace"] = "narrow"
    """A session's outside marks either narrow the VAD's choice or replace it."""

    @field_validator("median_frames")
    @classmethod
    def _check_odd(cls, frames: int) -> int:
        if frames % 2 == 0:
            raise ValueError("must be odd")
        return frames


def detect_speech(
    decibels: Array, settings: SpeechSettings, recorded: Array | None = None, marked: Array | None = None
) -> Array:
    """Mark the frames that hold speech, given each frame's energy and, if it was filtered, that `recorded`.

    `marked` are the frames that outside marks call speech.
    """
    recorded = decibels if recorded is None else recorded
    # Digital silence is padding or an edit, and says nothing of the noise level.
    sounding = recorded > _DIGITAL_SILENCE_DB
    if not sounding.any():
        return np.zeros(len(decibels), bool)
    if marked is not None:
        return np.asarray(
            marked & (sounding if settings.marks == "replace" else detect_speech(decibels, settings, recorded))
        )
    levels = np.sort(decibels[sounding])
    threshold = max(valley(levels), levels[-1] - settings.floor_db)
    threshold = min(threshold, levels[int((1 - settings.least_fraction) * (len(levels) - 1))])
    # The threshold alone would pass the louder part of a steady hiss or hum, which noise reduction makes flutter.
    steady = np.sort(recorded[sounding])[len(levels) // 10] + _STEADY_DB
    return drop_isolated((decibels > threshold) & (recorded > steady), settings.median_frames)


def within(times: Array, spans: Array) -> Array:
    """Mark the times that lie in any of the spans (spans, 2), which may overlap."""
    begun, ended = (np.searchsorted(np.sort(edges), times, "right") for edges in spans.T)
    return np.asarray(begun > ended)


def valley(levels: Array) -> float:
    """Find the lowest point between the two Gaussians that best fit the levels."""
    low = float(levels.min())
    bins = ((levels - low) / _BIN_DB).astype(np.intp)
    weights, means, variances = _fit_two_gaussians(np.bincount(bins).astype(np.float64), int(bins.sum()))[:, :, None]
    between = np.linspace(means.min(), means.max(), 200)
    densities = np.log(weights) - (np.log(variances) + (between - means) ** 2 / variances) / 2
    lowest = np.logaddexp(*densities).argmin()
    if lowest in (0, len(between) - 1):  # one hump: cut where the two Gaussians weigh the same
        lowest = abs(densities[0] - densities[1]).argmin()
    return float(low + (between[lowest] + 0.5) * _BIN_DB)


def drop_isolated(speech: Array, width: int) -> Array:
    """Apply a median filter that only discards speech. SciPy's `median_filter` takes 7 times as long."""
    votes = np.convolve(speech.astype(np.float32), np.ones(width, np.float32))
    return np.asarray(speech & (votes[width // 2 :][: len(speech)] > width // 2))


@kernel
def _fit_two_gaussians(counts: Array, sum_of_bins: int) -> Array:
    """Run EM on a histogram, and return (3, 2): the weights, means and variances, in units of bins.

    scikit-learn's `GaussianMixture` on the frames' levels takes 60 times as long.
    """
    fit = np.empty((3, 2))
    sums = np.empty((3, 2))
    total = counts.sum()
    for step in range(50):
        sums[:] = 1e-9
        for x in range(len(counts)):
            if step == 0:
                loud = 1.0 if x * total > sum_of_bins else 0.0
            else:
                distance = (x - fit[1, 1]) ** 2 / fit[2, 1] - (x - fit[1, 0]) ** 2 / fit[2, 0]
                loud = 1 / (1 + fit[0, 0] / fit[0, 1] * np.sqrt(fit[2, 1] / fit[2, 0]) * np.exp(distance / 2))
            for k in range(2):
                share = counts[x] * (loud if k else 1 - loud)
                sums[0, k] += share
                sums[1, k] += share * x
                sums[2, k] += share * x * x
        for k in range(2):
            fit[0, k] = sums[0, k] / total
            fit[1, k] = sums[1, k] / sums[0, k]
            fit[2, k] = max(sums[2, k] / sums[0, k] - fit[1, k] ** 2, 1.0)
    return fit
