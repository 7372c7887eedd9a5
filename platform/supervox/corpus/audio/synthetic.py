"""A small corpus of synthetic voices passed through synthetic channels, for the demo and for tests.

A voice is a pulse train filtered by the formants of made-up vowels. It is not speech, and error
rates on it say nothing of real speech.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
import soundfile

from supervox.arrays import Array
from supervox.corpus.tables import as_label

RATE = 8000

_SYLLABLE = 1600  # samples
_FORMANTS_HZ = np.array(
    [[300, 2200, 2900], [450, 1900, 2600], [650, 1650, 2450], [720, 1150, 2500], [520, 900, 2450], [340, 850, 2250]]
)
_PITCH_HZ = {"f": 205, "m": 115}
_TRACT = {"f": 1.12, "m": 1.0}


@dataclass(frozen=True, eq=False)
class SyntheticSpeaker:
    pitch: float
    formants: Array  # (vowels, formants)
    bandwidths: Array  # (formants,)

    @classmethod
    def draw(cls, gender: str, rng: np.random.Generator) -> "SyntheticSpeaker":
        formants = _FORMANTS_HZ * _TRACT[gender] * rng.lognormal(0, 0.03) * rng.lognormal(0, 0.06, _FORMANTS_HZ.shape)
        return cls(_PITCH_HZ[gender] * rng.lognormal(0, 0.1), formants, rng.uniform(70, 150, 3))

    def speak(self, seconds: float, rng: np.random.Generator) -> Array:
        """Make samples of syllables on random vowels, with pauses."""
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
    coloured = np.fft.irfft(spectrum * 10 ** (gains_db / 20), len(samples))
    noise_db = rng.uniform(-35, -25) if channel == "tel" else rng.uniform(-25, -15)
    coloured += rng.normal(0, coloured.std() * 10 ** (noise_db / 20), len(coloured))
    return np.asarray(coloured * rng.uniform(0.2, 0.8) / abs(coloured).max())


def write_corpus(
    folder: Path, *, background: int = 20, evaluation: int = 8, sessions: int = 4, seconds: float = 10, seed: int = 0
) -> None:
    """Write a catalog with this many speakers of each gender. A speaker's first session enrols them."""
    (folder / "audio").mkdir(parents=True, exist_ok=True)
    (folder / "README.txt").write_text("Synthetic voices and channels made by supervox. No person speaks here.\n")
    rows = []
    for gender in _PITCH_HZ:
        for number in range(background + evaluation):
            rng = np.random.default_rng([seed, ord(gender), number])
            speaker = f"synthetic-{gender}{number:02}"
            voice = SyntheticSpeaker.draw(gender, rng)
            role = "background" if number < background else "eval"
            for take in range(sessions):
                session = f"{speaker}-{take}"
                channel = str(rng.choice(["tel", "mic"]))
                path = f"audio/{session}.wav"
                soundfile.write(folder / path, through_channel(voice.speak(seconds, rng), channel, rng), RATE, "PCM_16")
                rows.append((session, path, speaker, gender, role, session, channel))
    table = pl.DataFrame(rows, ["session", "path", "speaker", "gender", "role", "recording", "channel"], orient="row")
    evaluated = table.filter(role="eval").with_columns(model="speaker")
    enrols = pl.col("speaker").is_first_distinct()
    models = evaluated.filter(enrols).select("model", "gender")
    trials = models.join(evaluated.filter(~enrols), on="gender", maintain_order="left_right").with_columns(
        label=as_label(pl.col("model") == pl.col("speaker"))
    )
    table.write_csv(folder / "sessions.csv")
    evaluated.filter(enrols).select("model", "session").write_csv(folder / "enroll.csv")
    trials.select("model", "session", "label").write_csv(folder / "trials.csv")
