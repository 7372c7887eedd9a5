"""Recordings as a Python program hands them over, and their features in memory."""

import os
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from supervox.api.open import read_audio
from supervox.arrays import Array
from supervox.corpus.embeddings.matching import faults_of
from supervox.errors import AudioError, SupervoxError, listing
from supervox.extractors import Features
from supervox.frontend.features import FrontEnd
from supervox.recipes import Input, OutsideEmbeddings, Recipe
from supervox.storage import Location, Url
from supervox.store import Kind, MemoryStore, Parts, Piece, kinds

type Audio = Url | tuple[Array, int]
"""A mono file, or mono samples with their rate, as `read_audio` gives them."""

type AnyRecording = Audio | Array | Mapping[str, Audio | Array]
"""Audio, an outside embedding, or a dict of embeddings by name with any audio under "audio"."""


def as_recordings(audio: AnyRecording | Sequence[AnyRecording]) -> list[object]:
    return list(audio) if isinstance(audio, list | tuple) and not (_is_samples(audio) or _is_vector(audio)) else [audio]


class _Samples(NamedTuple):
    name: str  # for messages
    values: Array  # float32 at full scale 1
    rate: int


class RecordingFeatures(dict[Input, Features]):
    """The features of some recordings under each of a recipe's inputs, which are extracted when first wanted."""

    def __init__(
        self, store: MemoryStore, recipe: Recipe, inputs: Sequence[Input], recordings: Sequence[object]
    ) -> None:
        self._store = store
        self._recipe = recipe
        self._keys = list(dict.fromkeys(getattr(source, "name", "audio") for source in inputs))
        self._recordings = list(map(self._by_key, recordings))
        self._samples = [_read_samples(given["audio"]) for given in self._recordings if "audio" in given]
        self.ids = tuple(f"(recording {number})" for number in range(1, 1 + len(recordings)))

    def __missing__(self, source: Input) -> Features:
        key = source.name if isinstance(source, OutsideEmbeddings) else "audio"
        if not all(key in given for given in self._recordings):
            raise SupervoxError(f"This system takes each recording as a dict with the keys: {listing(self._keys)}")
        if isinstance(source, OutsideEmbeddings):
            vectors = [_embedding(given[key]) for given in self._recordings]
            if len(set(map(len, vectors))) > 1:
                raise SupervoxError(f"The embeddings differ in size: {listing(map(len, vectors))}")
            found = Features(self._part(kinds.EMBEDDINGS, {"embedding": vectors}), outside_width=len(vectors[0]))
        else:
            frames = [self._frames(source, samples) for samples in self._samples]
            found = Features(
                self._part(kinds.FEATURES, {"features": frames}), dict(zip(self.ids, map(len, frames), strict=True))
            )
        return self.setdefault(source, found)

    def _by_key(self, recording: Any) -> Mapping[str, object]:
        if isinstance(recording, Mapping):
            return recording
        embeddings = [key for key in self._keys if key != "audio"]
        return {embeddings[0] if _is_vector(recording) and len(embeddings) == 1 else "audio": recording}

    def _frames(self, frontend: FrontEnd, samples: _Samples) -> Array:
        try:
            frames = frontend.extract(samples.values, samples.rate)
        except AudioError as error:
            raise AudioError(f"{samples.name}: {error}") from None
        if lack := self._recipe.lack_of_speech(len(frames), frontend):
            raise AudioError(f"{samples.name}: {lack}")
        return frames

    def _part(self, kind: Kind, arrays: dict[str, Any]) -> Parts:
        return (Piece(self._store.put(kind, arrays | {"session": np.array(self.ids)}, {}), self.ids),)


def _embedding(values: object) -> Array:
    if (vector := np.squeeze(np.asarray(values))).ndim != 1 or vector.dtype.kind not in "fiu":
        raise SupervoxError(f"An embedding is one vector of numbers, not {vector.dtype} of shape {vector.shape}")
    if fault := faults_of(vector[None])[0]:
        raise SupervoxError(f"A recording cannot be used: {fault}")
    return vector.astype(np.float32)


def _read_samples(audio: object) -> _Samples:
    if isinstance(audio, str | os.PathLike):
        return _Samples(str(Location.of(audio)), *read_audio(audio))
    if isinstance(audio, tuple) and _is_samples(audio):
        return _Samples("The samples", _full_scale(np.asarray(audio[0])), int(audio[1]))
    raise SupervoxError("Give audio as a file, or as a tuple of samples and their rate")


def _is_vector(values: object) -> bool:
    if isinstance(values, list | tuple):
        return bool(values) and isinstance(values[0], Real)
    return hasattr(values, "__array__")


def _is_samples(audio: object) -> bool:
    return isinstance(audio, tuple) and len(audio) == 2 and isinstance(audio[1], int | np.integer) and int(audio[1]) > 0


def _full_scale(samples: Array) -> Array:
    if samples.squeeze().ndim > 1:
        raise AudioError(f"The samples have the shape {samples.shape}. Give one channel")
    if samples.dtype.name in ("int16", "int32"):
        return np.ravel(samples).astype(np.float32) / np.float32(2 ** (8 * samples.itemsize - 1))
    if samples.dtype.kind != "f":
        raise AudioError(f"The samples are {samples.dtype}. Give floats at full scale 1, or int16 or int32")
    return np.ravel(samples).astype(np.float32, copy=False)
