import io

import numpy as np
import pytest
import soundfile

import supervox
from supervox.corpus.audio.decoding import Recording, decode
from supervox.corpus.audio.segments import Segment
from supervox.errors import AudioError

FORMATS = [
    "WAV PCM_16", "WAV FLOAT", "WAV GSM610", "WAVEX PCM_24", "RF64 PCM_16", "W64 PCM_16", "AIFF PCM_16", "AU ULAW",
    "NIST ULAW", "NIST PCM_16", "FLAC PCM_16", "OGG OPUS", "OGG VORBIS", "MP3 MPEG_LAYER_III",
]  # fmt: skip


def encoded(rng, kind):
    container, coding = kind.split()
    file = io.BytesIO()
    soundfile.write(file, rng.normal(0, 0.1, 64_000), 8000, coding, format=container)
    return file.getvalue()


@pytest.mark.parametrize("kind", FORMATS)
def test_any_truncation_is_an_error(rng, kind):
    data = encoded(rng, kind)
    assert decode(data).samples.shape == (64_000, 1)
    page = data.rfind(b"OggS")
    for size in (0, 20, len(data) // 2, len(data) - 300, *rng.integers(len(data) - 300, size=5), *[page] * (page > 0)):
        with pytest.raises(AudioError):
            decode(data[:size])


def test_a_wav_written_to_a_pipe_is_whole(rng):
    data = bytearray(encoded(rng, "WAV PCM_16"))
    data[4:8] = data[40:44] = b"\xff" * 4
    assert len(decode(bytes(data)).samples) == 64_000


def test_a_header_that_claims_absurd_sizes_is_refused(rng):
    data = bytearray(encoded(rng, "FLAC PCM_16"))
    data[21] |= 0x0F
    with pytest.raises(AudioError, match="limit"):
        decode(bytes(data))


def test_cuts_by_side_start_and_end():
    recording = Recording(np.arange(2000, dtype=np.float32).reshape(1000, 2), rate=100)
    assert recording.cut(Segment("", "", "a", 1, 1.02)).tolist() == [200, 202]
    assert recording.cut(Segment("", "", "b", 9.98, 10.3)).tolist() == [1997, 1999]
    for arguments, message in [((None,), "no side"), (("a", 10), "ends at 10.00 s"), (("a", 0, 10.6), "ends at")]:
        with pytest.raises(AudioError, match=message):
            recording.cut(Segment("", "", *arguments))
    with pytest.raises(AudioError, match="no side b"):
        Recording(np.zeros((9, 1), np.float32), 100).cut(Segment("", "", "b"))


def test_real_files_decode_to_their_references(shared):
    references = list((shared / "formats").rglob("*.ref.wav"))
    assert len(references) >= 13
    for reference in references:
        [file] = set(reference.parent.glob(reference.name.replace("ref.wav", "???"))) - {reference}
        expected, rate = soundfile.read(reference, dtype="float32", always_2d=True)
        for channel, side in zip(expected.T, "ab", strict=False):
            samples, found_rate = supervox.read_audio(file, side)
            assert (samples.dtype, found_rate) == (np.float32, rate)
            np.testing.assert_array_equal(samples, channel, err_msg=file.name)


def test_real_shorten_files_decode_to_their_references(shared):
    files = list((shared / "formats/sphere/shorten").glob("*.sph"))
    assert len(files) == 6
    for file in files:
        reference = file.parents[1] / "plain" / file.name.replace("_shn.sph", ".ref.wav")
        expected = soundfile.read(reference, dtype="float32", always_2d=True)[0]
        np.testing.assert_array_equal(decode(file.read_bytes()).samples, expected, err_msg=file.name)
