"""The threshold above which a probe is accepted, and the policy that sets it."""

import math
from dataclasses import dataclass

import numpy as np

from supervox.arrays import Array
from supervox.errors import SupervoxError
from supervox.scoring.open_set import FALSE_ALARMS_NEEDED, speakers_needed, threshold_for

DEFAULT_RATE = 0.05
MAX_CANDIDATES = 1000

_MIN_SPEAKERS = 8
_AMPLE = 10  # times the speakers that a rate needs; more would only cost time


@dataclass(frozen=True)
class Threshold:
    value: float
    """A probe is accepted if its score is higher."""
    false_alarm_rate: float | None = None
    """What background speakers lead one to expect; None if the threshold was given."""
    speakers: int = 0
    """How many background speakers set it."""
    estimated: bool = False
    """False if they were too few for the default rate, so that it lies above them all."""

    def accepts(self, detection_scores: Array) -> Array:
        return np.asarray(detection_scores > np.float32(self.value))


@dataclass(frozen=True)
class Policy:
    """How probes are accepted: above a given threshold, or above one that gives a rate of false alarms."""

    false_alarm_rate: float | None = None
    threshold: float | None = None
    candidates: int = 10

    def __post_init__(self) -> None:
        if self.threshold is not None and (self.false_alarm_rate is not None or not math.isfinite(self.threshold)):
            raise SupervoxError("Give a finite --threshold or a --false-alarm-rate, but not both")
        if self.false_alarm_rate is not None and not 1e-9 < self.false_alarm_rate < 1:
            raise SupervoxError("--false-alarm-rate is a fraction between 0 and 1, such as 0.05 for 5%")
        if not 1 <= self.candidates <= MAX_CANDIDATES:
            raise SupervoxError(f"--candidates must be from 1 to {MAX_CANDIDATES:,}")

    @property
    def rate(self) -> float:
        return self.false_alarm_rate or DEFAULT_RATE

    @property
    def max_speakers(self) -> int:
        return _AMPLE * speakers_needed(self.rate)

    def settle(self, scores: Array, persons: Array) -> Threshold:
        """Return the threshold, given the impostors' detection scores and the numbers of their speakers."""
        if (speakers := len(np.unique(persons))) < speakers_needed(self.rate):
            # Of these speakers and one stranger, each is as likely to score highest.
            return Threshold(float(scores.max()), 1 / (speakers + 1), speakers)
        return Threshold(threshold_for(self.rate, scores, persons), self.rate, speakers, True)

    def require(self, speakers: int) -> None:
        """Refuse what so many background speakers cannot estimate."""
        needed = speakers_needed(self.false_alarm_rate) if self.false_alarm_rate else _MIN_SPEAKERS
        if self.threshold is not None or speakers >= needed:
            return
        lowest = math.ceil(1000 * FALSE_ALARMS_NEEDED / max(speakers, 1)) / 1000
        lower_rate = f"ask for {lowest:g} or more, " if lowest < 1 else ""
        wanted = f"A false-alarm rate of {self.false_alarm_rate:g}" if self.false_alarm_rate else "A threshold"
        raise SupervoxError(
            f"{wanted} needs {needed:,} background speakers to estimate it, and there are {speakers:,} "
            f"(impostors.max_size limits them). Add speakers, {lower_rate}or give a --threshold"
        )
