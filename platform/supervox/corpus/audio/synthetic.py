"""A small corpus of synthetic voices heard through synthetic channels, for the demo and for tests.

A voice is a pulse train filtered by the formants of made-up vowels. It is not speech, and error
rates on it say nothing of real speech.
"""

import csv
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soundfile

from supervox.arrays import Array

RATE = 8000
NOTICE = "Synthetic voices and channels made by supervox. No person speaks here.\n"

_SYLLABLE = 1600  # samples
_FORMANTS_HZ = np.array(
    [[300, 2200, 2900], [450, 1900, 2600], [650, 1650, 2450], [720, 1150, 2500], [520, 900, 2450], [340, 850, 2250]]
)
_PITCH_HZ = {"f": 205, "m": 115}
_TRACT = {"f": 1.12, "m": 1.0}


@dataclass(frozen=True, eq=False)
class Voice:
    pitch: float
    formants: Array  # (vowels, formants)
    bandwidths: Array  # (formants,)

    @classmethod
    def draw(cls, gender: str, rng: np.random.Generator) -> "Voice":
        formants = _FORMANTS_HZ * _TRACT[gender] * rng.lognormal(0, 0.03) * rng.lognormal(0, 0.06, _FORMANTS_HZ.shape)
        return cls(_PITCH_HZ[gender] * rng.lognormal(0, 0.1), formants, rng.uniform(70, 150, 3))

    def speak(self, seconds: float, rng: np.random.Generator) -> Array:
        """Syllables on random vowels, with pauses."""
        count = round(seconds * RATE / _SYLLABLE)
        pitch = self.pitch * rng.lognormal(0, 0.1, (count, 1)) * np.linspace(1.04, 0.96, _SYLLABLE)
        pulses = np.diff(np.floor(np.cumsum(pitch, 1) / RATE), prepend=0) + rng.normal(0, 0.02, pitch.shape)
        formants = self.formants[rng.integers(len(self.formants), size=count)] * rng.lognormal(0, 0.04, (count, 3))
        hertz = np.fft.rfftfreq(_SYLLABLE, 1 / RATE)[:, None, None]
        response = (1 / (1 + 2j * (hertz - formants) / self.bandwidths)).sum(2).T
        loudness = rng.lognormal(0, 0.3, (count, 1)) * (rng.random((count, 1)) > 0.2)
        syllables = np.fft.irfft(np.fft.rfft(pulses) * response) * np.hanning(_SYLLABLE) ** 0.3 * loudness
        return np.asarray(syllables.ravel())


def through_channel(samples: Array, channel: str, rng: np.random.Generator) -> Array:
    """Colour the sound and add noise; a `mic` is noisier than a `tel`."""
    spectrum = np.fft.rfft(samples)
    gains_db = np.interp(np.linspace(0, 7, len(spectrum)), np.arange(8), rng.normal(0, 4, 8))
    heard = np.fft.irfft(spectrum * 10 ** (gains_db / 20), len(samples))
    noise_db = rng.uniform(-35, -25) if channel == "tel" else rng.uniform(-25, -15)
    heard += rng.normal(0, heard.std() * 10 ** (noise_db / 20), len(heard))
    return np.asarray(heard * rng.uniform(0.2, 0.8) / abs(heard).max())


def write_corpus(
    folder: Path, *, background: int = 20, evaluation: int = 8, sessions: int = 4, seconds: float = 10, seed: int = 0
) -> None:
    """Write a catalog with this many speakers of each gender. A speaker's first session enrols them."""
    (folder / "audio").mkdir(parents=True, exist_ok=True)
    (folder / "README.txt").write_text(NOTICE)
    rows, enrolment, trials = [], [], []
    for gender in _PITCH_HZ:
        models: list[tuple[str, str]] = []
        tests: list[tuple[str, str]] = []
        for number in range(background + evaluation):
            rng = np.random.default_rng([seed, ord(gender), number])
            speaker, voice = f"synthetic-{gender}{number:02}", Voice.draw(gender, rng)
            role = "background" if number < background else "eval"
            for take in range(sessions):
                session, channel = f"{speaker}-{take}", str(rng.choice(["tel", "mic"]))
                path = f"audio/{session}.wav"
                soundfile.write(folder / path, through_channel(voice.speak(seconds, rng), channel, rng), RATE, "PCM_16")
                rows.append((session, path, speaker, gender, role, session, channel))
                if role == "eval":
                    (tests if take else models).append((speaker, session))
        enrolment += models
        trials += [
            (model, test, "target" if model == who else "nontarget") for model, _ in models for who, test in tests
        ]
    _write_csv(folder / "sessions.csv", ("session", "path", "speaker", "gender", "role", "recording", "channel"), rows)
    _write_csv(folder / "enroll.csv", ("model", "session"), enrolment)
    _write_csv(folder / "trials.csv", ("model", "session", "label"), trials)


def _write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, lineterminator="\n").writerows([header, *rows])
