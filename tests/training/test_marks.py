"""Outside speech marks."""

import numpy as np
import polars as pl
import pytest

import supervox
from supervox import SupervoxError
from supervox.corpus.audio.segments import Segment
from supervox.corpus.audio.synthetic import SyntheticSpeaker
from supervox.frontend.features import FrontEnd


def test_marks_narrow_or_replace_the_detector(rng):
    samples = SyntheticSpeaker.draw("f", rng).speak(6, rng) + rng.normal(0, 1e-3, 48_000)
    narrow, replace = (FrontEnd(normalisation="none", speech={"marks": mode}) for mode in ("narrow", "replace"))
    marks, detected = np.array([[1, 2.5], [4, 5]]), narrow.extract(samples, 8000)
    marked = replace.extract(samples, 8000, np.array([[0, 6]]))[np.r_[99:249, 399:499]]
    np.testing.assert_array_equal(replace.extract(samples, 8000, marks), marked)
    both = [row for row in marked if (row == detected).all(1).any()]
    assert 50 < len(both) < len(marked)
    np.testing.assert_array_equal(narrow.extract(samples, 8000, marks), both)
    np.testing.assert_array_equal(replace.extract(samples, 8000), detected)
    assert len(replace.extract(np.zeros(48_000), 8000, marks)) == 0


def test_marks_count_from_the_start_of_the_file():
    assert Segment("", "", start=2, end=13, speech="0-1 1.5-9.75 12-20.1").marks == ((2, 9.75), (12, 13))
    assert Segment("", "", speech="none").marks == () and Segment("", "").marks is None


def test_marks_are_part_of_a_sessions_identity(project):
    def mark(**marks):
        speech = pl.col("session").str.slice(-5).str.replace("-", "_").replace_strict(marks, default=None)
        project.edit("sessions", lambda table: table.with_columns(speech=speech))

    project.edit("sessions", lambda table: table.with_columns(start=pl.when(session="synthetic-f10-1").then(2)))
    counts = []
    for speech in ("0-6", "0-4.5"):
        mark(f10_1=speech)
        stages = project.stages_computed_by(project.run)
        counts.append(int(supervox.open(project.artifacts()["features"])["frame_count"].sel(session="synthetic-f10-1")))
    assert stages.count("extract") == 1 and "em_pass" not in stages
    assert 100 < counts[1] <= 250 < counts[0]

    mark(f10_1="none", f10_2="1-60")
    with pytest.raises(
        SupervoxError, match=r"(?s)no speech: synthetic-f10-1.*before its speech marks do: synthetic-f10-2"
    ):
        project.run()
