import shlex
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from miniatures import sphere, write

from supervox import SupervoxError
from supervox.corpus.importers.wav_scp import Cut, parse_entry

DIRECTORY = {
    "data/all/wav.scp": "call /x/sph2pipe -f wav -p -c 2 -t 1:60 audio/call.sph |\r\n\r\nlone\taudio/my file.sph\r\n",
    "data/all/segments": "u1 call 0 2.5\nu2 call 2 4\nu3 call 10 -1\nu4 lone 0.5 -1 0\n",
    "data/all/utt2spk": "u1 007\nu2 007\nu3 NA\nu4 NA\n",
    "data/all/spk2gender": "007 F\nNA male\n",
    "audio/call.sph": "x",
    "audio/my file.sph": sphere(np.zeros(16000)),
}


@pytest.mark.parametrize(
    ("entry", "cut"),
    [
        ("sph2pipe -f rif -pc1 -t :2.5 x.wv1 - |", None),
        ("sph2pipe -f rif -pc1 -t :2.5 x.wv1|", Cut("x.wv1", "a", None, 2.5)),
        ("sph2pipe -c 2 a.sph | sox -t wav - -t wav -r 16k - |", Cut("a.sph", "b")),
        ("sox -V1 a.flac -b16 -t wav - remix 2 trim 1 2 rate -v 8k |", Cut("a.flac", "b", 1, 3)),
        ("sox a.wav -t wav - trim 1 =2 |", Cut("a.wav", None, 1, 2)),
        ("flac -c -d -s a#1.flac |", Cut("a#1.flac")),
        ("sox a.wav -t wav - speed 0.9 |", None),
        ("sox a.wav -t wav - remix 1,2 |", None),
        ("sox -v 2 a.wav -t wav - |", None),
        ("sox -m a.wav b.wav -t wav - |", None),
        ("flac -cd --skip=100 a.flac |", None),
        ("cat a.wav | wav-reverberate - - |", None),
        ("cat $(ls) |", None),
        ("wav.ark:123", None),
    ],
)
def test_pipes_are_understood_or_refused(entry, cut):
    if cut:
        assert parse_entry(entry) == cut
    else:
        with pytest.raises(ValueError, match=r"\w+ \w+"):
            parse_entry(entry)


@settings(derandomize=True, deadline=None)
@given(st.text("ab /'\"#é.", min_size=1), st.permutations(["-f wav", "-p", "-c 2"]))
def test_any_quoted_path_and_order_of_options(path, options):
    assert parse_entry(f"sph2pipe {' '.join(options)} {shlex.quote(path)} |") == Cut(path, "b")


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.lists(st.sampled_from("sox sph2pipe flac cat - | -c -t 1 2 1:2 a.wav trim remix . ' ; -s".split())))  # noqa: SIM905
def test_any_command_gives_a_file_or_a_cause(words):
    with suppress(ValueError):
        assert parse_entry(" ".join([*words, "|"])).path in words or "'" in words


def test_segments_are_sessions_or_marks(imported, tmp_path):
    folder = write(tmp_path / "egs", DIRECTORY) / "data/all"
    result, catalog, _ = imported("kaldi", folder)
    assert catalog.sessions.select("session", "speaker", "gender", "side", "start", "end").rows() == [
        ("u1", "007", "f", "b", 1, 3.5),
        ("u2", "007", "f", "b", 3, 5),
        ("u3", "NA", "m", "b", 11, 60),
        ("u4", "NA", "m", "a", 0.5, None),
    ]
    assert not result.absent and "Drew no protocol" in result.notes[0]
    marked = imported("kaldi", folder, segments="speech")[1].sessions
    assert marked.select("session", "speech").rows() == [("call-007", "1-5"), ("call-NA", "11-60"), ("lone", "0.5-2")]


def test_moved_audio_and_times_in_samples(imported, tmp_path):
    files = {
        "data/wav.scp": "u sph2pipe -s 4000:8000 /old/disc/a/1.sph |\nv /old/disc/b/1.sph",
        "new/a/1.sph": sphere(np.zeros(9000)),
    }
    result, catalog, _ = imported("kaldi", write(tmp_path, files) / "data", audio=tmp_path / "new")
    assert catalog.sessions.select("path", "start", "end").row(0) == ("a/1.sph", 0.5, 1)
    assert result.absent == ["/old/disc/b/1.sph"]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("wav.scp", "call touch ran |", r"wav.scp: the program touch is not understood.*call \(row 1\)"),
        ("segments", "u1 other 0 1", "recordings that wav.scp lacks: other"),
        ("segments", "u1 call 0 x", r"finite number: x \(row 1\)"),
        ("segments", "u1 call 2 1", "end must come after start: u1"),
        ("utt2spk", "u1 007", r"utt2spk lacks: u2 \(row 2\)"),
        ("spk2gender", "007 f\n007 m", "second, different entry: 007"),
        ("trials", "007 a-00005 target", "catalog lacks: a-00005"),
    ],
)
def test_faults_are_named(imported, tmp_path, name, text, message):
    with pytest.raises(SupervoxError, match=message):
        imported("kaldi", write(tmp_path, DIRECTORY | {f"data/all/{name}": text}) / "data/all")


def test_real_directories(imported, shared):
    folder = shared / "formats/kaldi"
    result, catalog, _ = imported("kaldi", folder / "enroll_sre08_female_8conv", draw=False)
    assert catalog.sessions.filter(session="tdgyi_b").select("side", "speaker", "gender").rows() == [
        ("b", "10633", "f")
    ]
    assert len(catalog.sessions) == 48 and any(each.endswith("short2/tdgyi.sph") for each in result.absent)
    for name in ("test_sre08_female_short2-short3", "test_sre10_female_core-core"):
        sessions = imported("kaldi", folder / name)[1].sessions
        assert len(sessions) == 48 and set(sessions["gender"]) == {"f"} and "speaker" not in sessions.columns
    with pytest.raises(SupervoxError, match="sox makes this audio up"):
        imported("kaldi", folder / "lhotse_mini_librispeech2")
