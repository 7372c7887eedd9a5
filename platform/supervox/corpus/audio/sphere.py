"""NIST SPHERE: a text header, then interleaved samples or a shorten stream."""

import io
import re
from dataclasses import dataclass
from typing import BinaryIO

import soundfile

from supervox.arrays import Array
from supervox.errors import AudioError

MAGIC = b"NIST_1A"

_MAX_HEADER_BYTES = 1 << 20
_PADDING_BYTES = 1024
_SUBTYPES = {
    ("ulaw", 1): "ULAW", ("mu-law", 1): "ULAW", ("alaw", 1): "ALAW", ("a-law", 1): "ALAW",
    ("pcm", 1): "PCM_S8", ("pcm", 2): "PCM_16", ("pcm", 3): "PCM_24", ("pcm", 4): "PCM_32",
}  # fmt: skip


@dataclass(frozen=True)
class Sphere:
    offset: int  # of the samples
    rate: int
    channels: int
    frames: int
    subtype: str
    endian: str
    shortened: bool

    @classmethod
    def read(cls, file: BinaryIO, size: int) -> "Sphere":
        offset, fields = _fields(file)
        coding, _, packing = fields.get("sample_coding", "pcm").lower().partition(",")
        order = fields.get("sample_byte_format", "")
        shortened = packing.startswith("embedded-shorten")
        width = _number(fields, "sample_n_bytes", len(order) if order.isdigit() else 2 if coding == "pcm" else 1)
        subtype = _SUBTYPES.get((coding, width))
        if subtype is None or (packing and not shortened) or order.startswith("shortpack"):
            named = re.sub(r"[^\w.,-]", "", order if order.startswith("short") else fields.get("sample_coding", "pcm"))
            raise AudioError(
                f"SPHERE coded as {named[:40]} in {width} bytes, which is not supported; convert it to WAV"
            )
        if width == 1 and "sample_coding" not in fields:
            raise AudioError("8-bit SPHERE whose header lacks sample_coding")
        if width > 1 and not shortened and order not in ("0123"[:width], "0123"[:width][::-1]):
            raise AudioError("SPHERE whose header gives no byte order (sample_byte_format)")
        channels, rate = _number(fields, "channel_count", 1), _number(fields, "sample_rate")
        frames = _number(fields, "sample_count", None if shortened else 0)
        if not shortened and channels:
            spare = size - offset - frames * channels * width
            if spare < 0:
                raise AudioError("truncated")
            if spare > _PADDING_BYTES or not frames:  # the count is stale
                frames = (size - offset) // (channels * width)
        return cls(offset, rate, channels, frames, subtype, "LITTLE" if order.startswith("0") else "BIG", shortened)

    def decode(self, data: bytes) -> Array:
        """Return the samples of the whole file `data` as float32 of shape (frames, channels)."""
        coded = data[self.offset :]
        if self.shortened:
            from supervox.corpus.audio.shorten import expand

            coded = expand(coded, self.subtype, self.frames, self.channels)
        elif coded.startswith(b"ajkg\x02"):
            raise AudioError("holds shorten data, but its SPHERE header does not say so")
        samples: Array = soundfile.read(
            io.BytesIO(coded),
            self.frames,
            dtype="float32",
            always_2d=True,
            format="RAW",
            samplerate=self.rate,
            channels=self.channels,
            subtype=self.subtype,
            endian="CPU" if self.shortened else self.endian,
        )[0]
        return samples


def _fields(file: BinaryIO) -> tuple[int, dict[str, str]]:
    start = re.match(rb"NIST_1A\s+(\d+)", file.read(32))
    if start is None or not 32 <= (offset := int(start[1])) <= _MAX_HEADER_BYTES:
        raise AudioError("not decodable: a damaged SPHERE header")
    file.seek(0)
    header = file.read(offset)
    if len(header) < offset:
        raise AudioError("truncated")
    text, ended, _ = header.decode("latin-1").partition("\nend_head")
    if not ended:
        raise AudioError("not decodable: a SPHERE header without end_head")
    lines = (line.split(None, 2) for line in text.split("\n"))
    return offset, {words[0]: words[2].partition(";")[0].strip() for words in lines if len(words) == 3}


def _number(fields: dict[str, str], name: str, default: int | None = None) -> int:
    if name not in fields and default is not None:
        return default
    if (found := re.fullmatch(r"([0-9]{1,30})(\.0*)?", fields.get(name, ""))) is None:
        raise AudioError(f"not decodable: its SPHERE header gives no whole number for {name}")
    return int(found[1])
