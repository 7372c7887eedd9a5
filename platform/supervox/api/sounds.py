"""Recordings as a Python program hands them over."""

import os
from collections.abc import Mapping, Sequence
from numbers import Real

import numpy as np

from supervox.api.reading import read_audio
from supervox.arrays import Array
from supervox.corpus.embeddings.matching import faults_of
from supervox.errors import AudioError, SupervoxError
from supervox.storage.files import Location, Url

type Audio = Url | tuple[Array, int]
"""A mono file, or mono samples with their rate, as `read_audio` gives them."""

type Recording = Audio | Array | Mapping[str, Audio | Array]
"""Audio, an outside embedding, or a dict of embeddings by name with any audio under "audio"."""


def each_recording(audio: Recording | Sequence[Recording]) -> list[object]:
    return list(audio) if isinstance(audio, list | tuple) and not (_is_sound(audio) or _is_vector(audio)) else [audio]


def read_recording(recording: object, names: Sequence[str]) -> tuple[tuple[str, Array, int] | None, dict[str, Array]]:
    """Its sound, if it has one, and its embeddings of these `names`."""
    if _is_vector(recording) and len(names) == 1:
        recording = {names[0]: recording}
    if not isinstance(recording, Mapping):
        return _read_sound(recording), {}
    sound = _read_sound(recording["audio"]) if "audio" in recording else None
    return sound, {name: _embedding(recording[name]) for name in names if name in recording}


def _embedding(values: object) -> Array:
    if (vector := np.squeeze(np.asarray(values))).ndim != 1 or vector.dtype.kind not in "fiu":
        raise SupervoxError(f"An embedding is one vector of numbers, not {vector.dtype} of shape {vector.shape}")
    if fault := faults_of(vector[None])[0]:
        raise SupervoxError(f"A recording cannot be used: {fault}")
    return vector.astype(np.float32)


def _read_sound(audio: object) -> tuple[str, Array, int]:
    """Its name for messages, its samples as float32 at full scale 1, and their rate."""
    if isinstance(audio, str | os.PathLike):
        return str(Location.of(audio)), *read_audio(audio)
    if isinstance(audio, tuple) and _is_sound(audio):
        return "The samples", _full_scale(np.asarray(audio[0])), int(audio[1])
    raise SupervoxError("Give audio as a file, or as a tuple of samples and their rate")


def _is_vector(values: object) -> bool:
    if isinstance(values, list | tuple):
        return bool(values) and isinstance(values[0], Real)
    return hasattr(values, "__array__")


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
