"""Audio as a Python program hands it over."""

import os
from collections.abc import Sequence

import numpy as np

from supervox.api.locating import Url
from supervox.api.reading import read_audio
from supervox.arrays import Array
from supervox.corpus.files import Location
from supervox.errors import AudioError, SupervoxError

type Audio = Url | tuple[Array, int]
"""A mono file, or mono samples with their rate, as `read_audio` gives them."""


def each_recording(audio: Audio | Sequence[Audio]) -> list[object]:
    return list(audio) if isinstance(audio, list | tuple) and not _is_sound(audio) else [audio]


def read_sound(audio: object) -> tuple[str, Array, int]:
    """Its name for messages, its samples as float32 at full scale 1, and their rate."""
    if isinstance(audio, str | os.PathLike):
        return str(Location.of(audio)), *read_audio(audio)
    if isinstance(audio, tuple) and _is_sound(audio):
        return "The samples", _full_scale(np.asarray(audio[0])), int(audio[1])
    raise SupervoxError("Give audio as a file, or as a tuple of samples and their rate")


def _is_sound(audio: object) -> bool:
    return isinstance(audio, tuple) and len(audio) == 2 and isinstance(audio[1], int | np.integer) and int(audio[1]) > 0


def _full_scale(samples: Array) -> Array:
    if samples.squeeze().ndim > 1:
        raise AudioError(f"The samples have the shape {samples.shape}. Give one channel")
    if samples.dtype.name in ("int16", "int32"):
        return np.ravel(samples).astype(np.float32) / np.float32(2 ** (8 * samples.itemsize - 1))
    if samples.dtype.kind != "f":
        raise AudioError(f"The samples are {samples.dtype}. Give floats at full scale 1, or int16 or int32")
    return np.ravel(samples).astype(np.float32, copy=False)
