"""Decoding audio, and cutting sessions out of it."""

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import soundfile

from supervox.arrays import Array
from supervox.corpus.segments import Segment
from supervox.errors import AudioError

MOST_SAMPLES = 2**31
"""In one file, over all channels: six hours of 48 kHz stereo."""

_UNKNOWN_SIZE = 0x7FFF0000  # programs that write to a pipe put this or more in the header


@dataclass(frozen=True, eq=False)
class Recording:
    samples: Array  # (samples, channels), float32 at full scale 1
    rate: int

    def cut(self, segment: Segment) -> Array:
        length, channels = self.samples.shape
        segment.require_within(channels, length / self.rate)
        first, last = round((segment.start or 0) * self.rate), round(segment.end * self.rate) if segment.end else None
        return np.ascontiguousarray(self.samples[first:last, segment.channel])


def duration(data: bytes) -> float:
    """In seconds, from the header alone."""
    with _opened(data) as file:
        return float(file.frames / file.samplerate)


def decode(data: bytes) -> Recording:
    with _opened(data) as file:
        samples = file.read(file.frames, dtype="float32", always_2d=True)
        # An MP3 without a frame count has only an estimated length.
        counted = file.format != "MP3" or re.search(b"Xing|Info|VBRI", data[: 1 << 20])
        if counted and len(samples) < file.frames:
            raise AudioError("truncated")
        return Recording(samples, file.samplerate)


@contextmanager
def _opened(data: bytes) -> Iterator[soundfile.SoundFile]:
    if not data:
        raise AudioError("an empty file")
    if data.startswith(b"NIST_1A") and b"embedded-" in data[:1024]:
        raise AudioError("compressed SPHERE, such as shorten; expand it with sph2pipe")
    try:
        with soundfile.SoundFile(io.BytesIO(data)) as file:
            if _is_cut_short(file, data):
                raise AudioError("truncated")
            if file.frames * file.channels > MOST_SAMPLES:
                raise AudioError(f"claims no length, or more than the limit of {MOST_SAMPLES:,} samples")
            yield file
    except soundfile.LibsndfileError as error:
        detail = error.error_string.removeprefix("Error : ").rstrip(".")
        raise AudioError(f"not decodable: damaged, truncated or not audio ({detail})") from None


def _is_cut_short(file: soundfile.SoundFile, data: bytes) -> bool:
    """libsndfile reads what there is of a truncated file, and at most remarks on it in its log."""
    if file.format == "NIST":
        declared = re.search(rb"sample_count -i (\d+)", data[:8192])
        return declared is not None and file.frames < int(declared[1])
    if file.format == "OGG":
        last_page = data[data.rfind(b"OggS\0") :]
        if len(last_page) < 27 or not last_page[5] & 4:  # the end-of-stream flag
            return True
        return len(last_page) < 27 + last_page[26] + sum(last_page[27 : 27 + last_page[26]])
    sizes = re.findall(r"(?:data|SSND|Data Size|riff|Riff size) *: (\d+) \(should be (\d+)\)", file.extra_info)
    return any(int(found) + 8 < int(declared) < _UNKNOWN_SIZE for declared, found in sizes)
