import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from miniatures import write

from supervox import SupervoxError
from supervox.corpus.audio.marks import as_marks
from supervox.corpus.catalog import read_catalog


def marks(folder, **files):
    return (
        read_catalog(write(folder, {name.replace("_", "."): text for name, text in files.items()}))
        .sessions["speech"]
        .to_list()
    )


@settings(derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 200), st.integers(0, 30)), min_size=1))
def test_marks_cover_the_same_time_in_one_spelling(spans):
    text = as_marks((start / 10, (start + length) / 10) for start, length in spans)
    edges = [round(10 * float(time)) for time in text.replace("none", "").replace("-", " ").split()]
    assert edges == sorted(set(edges))
    covered = {tenth for start, end in zip(edges[::2], edges[1::2], strict=True) for tenth in range(start, end)}
    assert covered == {tenth for start, length in spans for tenth in range(start, start + length)}


def test_typed_marks(tmp_path):
    rows = ["path\tspeech", "a\t12.0-20,10, 1.5 - 9.75 3-4", "b\t", "c\tNone"]
    assert marks(tmp_path, sessions_csv=rows) == ["1.5-9.75 12-20.1", None, "none"]
    with pytest.raises(SupervoxError, match=r"spans in seconds.*d \(row 5\), e \(row 6\)"):
        marks(tmp_path, sessions_csv=[*rows, "d\t5-4", "e\t1:30-2:00"])


def test_rttm_follows_sides_and_speakers(tmp_path):
    sessions = [
        "session,path,side,speaker",
        "1,x/call.sph,a,",
        "2,x/call.sph,b,",
        "3,talk.wav,,ann",
        "4,talk.wav,,bob",
        "5,o.wav,,",
    ]
    turns = [("call 1 1 2", "s1"), ("call 1 2.5 1", "s2"), ("talk 1 0 1", "ann"), ("talk 1 1 1", "bob")]
    rttm = [";; made up", *(f"SPEAKER {turn} <NA> <NA> {who} <NA> <NA>" for turn, who in turns)]
    found = marks(tmp_path, sessions_csv=sessions, catalog_toml='rttm = "a.rttm"', a_rttm=rttm)
    assert found == ["1-3.5", "none", "0-1", "1-2", None]
    with pytest.raises(SupervoxError, match="names no session.*other"):  # noqa: RUF043
        marks(tmp_path, a_rttm="SPEAKER other 1 0 1")
