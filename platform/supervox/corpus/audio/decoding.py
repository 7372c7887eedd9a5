"""Decoding audio, and cutting sessions out of it."""

import io
import re
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from typing import Any, BinaryIO

import numpy as np
import soundfile

from supervox.arrays import Array
from supervox.corpus.audio.segments import Segment
from supervox.corpus.audio.sphere import MAGIC, Sphere
from supervox.errors import AudioError, SupervoxError

MAX_SAMPLES = 2**31
"""The most samples that one file may hold over all its channels, which is six hours of 48 kHz stereo."""

MAX_BYTES = 2**34

_MAX_CHANNELS = 256
_MAX_RATE = 768_000
_MAX_OGG_PAGE = 1 << 16
_UNKNOWN_SIZE = 0x7FFF0000  # programs that write to a pipe put this or more in the header


@dataclass(frozen=True)
class AudioHeader:
    rate: int
    channels: int
    frames: int

    def __post_init__(self) -> None:
        if not (0 < self.rate <= _MAX_RATE and 0 < self.channels <= _MAX_CHANNELS):
            raise AudioError(
                f"claims {self.channels:,} channels at {self.rate:,} Hz; "
                f"the limits are {_MAX_CHANNELS} and {_MAX_RATE:,} Hz"
            )
        if self.frames * self.channels > MAX_SAMPLES:
            raise AudioError(f"claims no length, or more than the limit of {MAX_SAMPLES:,} samples")

    @property
    def seconds(self) -> float:
        return self.frames / self.rate


@dataclass(frozen=True, eq=False)
class Recording:
    samples: Array  # (samples, channels), float32 at full scale 1
    rate: int

    def cut(self, segment: Segment) -> Array:
        length, channels = self.samples.shape
        segment.require_within(channels, length / self.rate)
        span = slice(round((segment.start or 0) * self.rate), round(segment.end * self.rate) if segment.end else None)
        return np.ascontiguousarray(self.samples[span, segment.channel])


def require_size(size: int) -> None:
    """Stop before reading a file that could only fill the memory."""
    if size > MAX_BYTES:
        raise AudioError(f"larger than the limit of {MAX_BYTES >> 30} GiB")


def read_header(file: BinaryIO) -> AudioHeader:
    """Find a file's rate, channels and length, reading little but its two ends."""
    with _opened(file) as (header, _):
        return header


def decode(data: bytes) -> Recording:
    with _opened(io.BytesIO(data)) as (header, source):
        if isinstance(source, Sphere):
            return Recording(source.decode(data), header.rate)
        samples = source.read(header.frames, dtype="float32", always_2d=True)
        # An MP3 without a frame count has only an estimated length.
        counted = source.format != "MP3" or re.search(b"Xing|Info|VBRI", data[: 1 << 20])
        if counted and len(samples) < header.frames:
            raise AudioError("truncated")
        return Recording(samples, header.rate)


@contextmanager
def _opened(file: BinaryIO) -> Iterator[tuple[AudioHeader, Sphere | soundfile.SoundFile]]:
    if not (magic := file.read(len(MAGIC))):
        raise AudioError("an empty file")
    size = file.seek(0, io.SEEK_END)
    file.seek(0)
    try:
        if magic == MAGIC:
            sphere = Sphere.read(file, size)
            yield AudioHeader(sphere.rate, sphere.channels, sphere.frames), sphere
            return
        if magic.startswith(b"OggS") and _lacks_last_page(file, size):
            raise AudioError("truncated")
        with _Guarded(file) as guarded, soundfile.SoundFile(guarded) as sound:
            if _is_cut_short(sound):
                raise AudioError("truncated")
            yield AudioHeader(sound.samplerate, sound.channels, sound.frames), sound
    except soundfile.LibsndfileError as error:
        detail = error.error_string.removeprefix("Error : ").rstrip(".")
        raise AudioError(f"not decodable: damaged, truncated or not audio ({detail})") from None


class _Guarded(AbstractContextManager["_Guarded"]):
    """A file for libsndfile, which would take a fault of the storage for the end of the audio."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self.tell = file.tell
        self._fault: Exception | None = None

    def __exit__(self, *_: object) -> None:
        if self._fault:
            raise self._fault from None

    def seek(self, offset: int, whence: int = 0) -> None:
        with suppress(OSError, ValueError, OverflowError):  # a damaged header may point anywhere
            self._file.seek(offset, whence)

    def readinto(self, buffer: Any) -> int:
        try:
            return 0 if self._fault else int(self._file.readinto(buffer))  # type: ignore[attr-defined]
        except (OSError, SupervoxError) as error:
            self._fault = error
            return 0


def _lacks_last_page(file: BinaryIO, size: int) -> bool:
    file.seek(max(0, size - _MAX_OGG_PAGE))
    tail = file.read()
    file.seek(0)
    page = tail[tail.rfind(b"OggS\0") :]
    if len(page) < 27 or not page[5] & 4:  # the end-of-stream flag
        return True
    return len(page) < 27 + page[26] + sum(page[27 : 27 + page[26]])


def _is_cut_short(file: soundfile.SoundFile) -> bool:
    """libsndfile reads what there is of a truncated file, and at most remarks on it in its log."""
    sizes = re.findall(r"(?:data|SSND|Data Size|riff|Riff size) *: (\d+) \(should be (\d+)\)", file.extra_info)
    return any(int(found) + 8 < int(declared) < _UNKNOWN_SIZE for declared, found in sizes)
