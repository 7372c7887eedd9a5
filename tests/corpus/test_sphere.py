"""SPHERE headers, and shorten streams from an encoder written for these tests."""

import io
from contextlib import suppress

import desphere
import numpy as np
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st

from supervox.corpus.audio.decoding import decode, read_header
from supervox.errors import AudioError

quick = settings(derandomize=True, deadline=None, max_examples=60, database=None)

PCM = np.arange(-300, 300, dtype="<i2").tobytes()


def sphere(body=PCM, size=1024, **changes):
    fields = {
        "sample_count": 600, "sample_rate": 8000, "channel_count": 1, "sample_n_bytes": 2, "sample_byte_format": "01",
    } | changes  # fmt: skip
    lines = [
        f"{name} {f'-s{len(value)}' if isinstance(value, str) else '-r' if isinstance(value, float) else '-i'} {value}"
        for name, value in fields.items()
        if value is not None
    ]
    return "\n".join(["NIST_1A", f"{size:7}", *lines, "end_head\n"]).ljust(size).encode() + body


class Stream:
    """Shorten's codes. Residuals are random, so no predictor is written a second time here."""

    def __init__(self, kind, channels, block, order=0, means=0, version=2):
        self.bits, self.version = [], version
        for value in (kind, channels, block, order, means, 0):
            self.long(value)

    def unsigned(self, value, width):
        self.bits += [0] * (value >> width) + [1] + [value >> bit & 1 for bit in reversed(range(width))]

    def signed(self, value, width):
        self.unsigned(2 * value if value >= 0 else 2 * ~value + 1, width + 1)

    def long(self, value):
        self.unsigned(value.bit_length(), 2)
        self.unsigned(value, value.bit_length())

    def block(self, command, residuals, weights=()):
        self.unsigned(command, 2)
        if command != 8:
            self.unsigned(2, 3)
            if command == 7:
                self.unsigned(len(weights), 2)
            for value, width in [*((each, 5) for each in weights), *((each, 2) for each in residuals)]:
                self.signed(int(value), width)

    def end(self):
        self.unsigned(4, 2)
        return b"ajkg" + bytes([self.version]) + np.packbits(self.bits).tobytes()


def shortened(seed, law, channels, shift=0, means=4, version=2):
    """Every command, in blocks short enough for the samples to stay in range."""
    rng, frames = np.random.default_rng(seed), 0
    stream = Stream(8 if law else 5, channels, 4, order=4, means=means, version=version)
    stream.unsigned(9, 2), stream.unsigned(1, 5), stream.unsigned(65, 8)  # a verbatim byte
    stream.unsigned(6, 2), stream.unsigned(shift, 2)
    for command in [each for other in rng.permutation([1, 2, 3, 7, 8]) for each in (0, other)]:
        frames += (size := int(rng.integers(4, 6)))
        stream.unsigned(5, 2), stream.long(size)
        for _ in range(channels):
            residuals = rng.integers(0, 2, size) if law else rng.integers(-5, 30, size)
            stream.block(int(command), residuals, rng.integers(-9, 9, rng.integers(1, 5)) if command == 7 else ())
    coding = f"{'ulaw' if law else 'pcm'},embedded-shorten-v2.00"
    return sphere(
        stream.end(), sample_count=frames, channel_count=channels, sample_coding=coding, sample_n_bytes=2 - law
    )


@quick
@given(
    st.integers(0, 1000), st.booleans(), st.integers(1, 2), st.sampled_from([(0, 0), (0, 4), (1, 0), (2, 0), (3, 0)])
)
def test_shorten_agrees_with_desphere(seed, law, channels, shift_and_means):
    data = shortened(seed, law, channels, *shift_and_means)
    expected = soundfile.read(io.BytesIO(desphere.transcode_bytes(data)), dtype="float32", always_2d=True)[0]
    np.testing.assert_array_equal(decode(data).samples, expected)


@quick
@given(st.lists(st.tuples(st.integers(0, 200) | st.integers(1024, 1100), st.integers(0, 255)), min_size=1, max_size=3))
def test_damage_gives_an_audio_error_or_the_stated_shape(changes):
    for whole in (shortened(0, True, 2), sphere()):
        data = bytearray(whole)
        for at, value in changes:
            data[at] = value
        with suppress(AudioError):
            header = read_header(io.BytesIO(data))
            assert decode(bytes(data)).samples.shape == (header.frames, header.channels)


def test_shorten_cut_anywhere_is_an_error():
    data = shortened(1, False, 2)
    for size in range(1000, len(data)):
        with pytest.raises(AudioError):
            decode(data[:size])


def test_a_stream_cannot_expand_past_its_header():
    stream = Stream(5, 1, 1 << 16)
    for _ in range(100_000):
        stream.block(8, [])
    with pytest.raises(AudioError, match="not as long as its header"):
        decode(sphere(stream.end(), sample_coding="pcm,embedded-shorten-v2.00"))


@pytest.mark.parametrize(
    "data",
    [
        sphere(size=2048), sphere(sample_n_bytes=None), sphere(sample_rate=8000.0), sphere(sample_count=0),
        sphere(sample_count=10), sphere(PCM + bytes(100)), sphere(note="a sample_rate -i 5"),
        sphere(np.frombuffer(PCM, "<i2").astype(">i2").tobytes(), sample_byte_format="10"),
    ],
    ids=lambda _: "",
)  # fmt: skip
def test_headers_as_they_occur(data):
    recording = decode(data)
    assert recording.rate == 8000 and (recording.samples[:, 0] * 32768).tolist() == list(range(-300, 300))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"sample_count": 10**15}, "truncated"),
        ({"sample_count": 10**15, "sample_coding": "pcm,embedded-shorten-v2.00"}, "limit"),
        ({"channel_count": 0}, "0 channels"),
        ({"sample_rate": 10**9}, "limits"),
        ({"sample_rate": None}, "sample_rate"),
        ({"sample_count": -1}, "sample_count"),
        ({"sample_byte_format": None}, "byte order"),
        ({"sample_n_bytes": 1}, "lacks sample_coding"),
        ({"sample_coding": "pcm,embedded-wavpack-1.0"}, "wavpack.*not supported"),
        ({"sample_byte_format": "shortpack-v0"}, "shortpack"),
    ],
)
def test_absurd_or_unsupported_headers_are_refused_unread(changes, message):
    with pytest.raises(AudioError, match=message):
        read_header(io.BytesIO(sphere(**changes)))
