import shutil

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from projects import SMALL

import supervox
from supervox import SupervoxError
from supervox.corpus.audio.segments import Segment
from supervox.corpus.lists.leaks import audio_leaks
from supervox.corpus.lists.protocol import Protocol


def change(project, session, **values):
    cells = {name: pl.when(session=session).then(pl.lit(value)).otherwise(name) for name, value in values.items()}
    project.edit("sessions", lambda table: table.with_columns(**cells))


def score(project, system, **options):
    return supervox.score(
        system, project.catalog, store=project.store, out=project.out, client=project.client, **options
    )


def test_dropping_equals_a_catalog_without_those_speakers(project):
    project.edit(
        "sessions", lambda table: table.with_columns(pl.col("speaker").replace("synthetic-f00", "synthetic-f10"))
    )
    change(project, "synthetic-f01-0", recording="synthetic-f11-1")
    shutil.copy(project.audio("synthetic-f12-1"), project.audio("synthetic-f02-3"))
    with pytest.raises(
        SupervoxError, match=r"(?s)speakers.*synthetic-f10-0.*recordings.*f01-0 = synthetic-f11-1.*drop"
    ):
        project.run()
    project.run(leaks="drop")
    dropped, page = project.scores(), (project.out / "report.html").read_text()
    assert "Speakers dropped: 3; their sessions: 12" in page and "<td>synthetic-f02</td><td>4</td>" in page

    project.edit("sessions", lambda table: table.filter(~pl.col("session").str.contains("f0[012]")))
    assert set(project.stages_computed_by(project.run)) <= {"digest_files"}
    assert project.scores().equals(dropped) and "None found" in (project.out / "report.html").read_text()


def test_allowing_changes_no_score_and_is_reported(project, baseline):
    change(project, "synthetic-f10-1", speaker="synthetic-f00")
    project.run(leaks="allow")
    page = (project.out / "report.html").read_text()
    assert project.scores().equals(baseline.scores())
    assert "may be too good" in page and "<td>speaker</td><td>synthetic-f10-1</td>" in page


@pytest.mark.parametrize("listed", [True, False])
def test_the_same_audio_on_both_sides_cannot_be_dropped(project, listed):
    shutil.copy(project.audio("synthetic-f10-0"), project.audio("synthetic-f10-1"))
    if not listed:
        (project.catalog / "trials.csv").unlink()
    with pytest.raises(SupervoxError, match=r"both sides: synthetic-f10-0 = synthetic-f10-1\n"):
        project.run(leaks="drop")


def test_score_knows_the_systems_audio_and_speakers_in_another_catalog(project, baseline):
    project.edit("sessions", lambda table: table.filter(role="eval").with_columns(start=pl.lit(None, pl.String)))
    change(project, "synthetic-f10-1", path="audio/synthetic-f00-2.wav", start="2")
    with pytest.raises(SupervoxError, match=r"same audio.*synthetic-f00-2 = synthetic-f10-1\n.*train without"):
        score(project, baseline.out, leaks="drop")
    change(project, "synthetic-f10-1", speaker="synthetic-f00")
    with pytest.raises(SupervoxError, match=r"synthetic-f10-1 \(speaker synthetic-f00\)"):
        score(project, baseline.out)
    assert score(project, baseline.out, leaks="allow").sizes["trial"] == 96


spans = st.lists(st.integers(0, 200), min_size=2, max_size=4, unique=True).map(sorted)


@settings(derandomize=True, deadline=None, max_examples=40, database=None)
@given(st.lists(st.tuples(st.sampled_from("ab"), spans), min_size=2, max_size=6))
def test_overlap_agrees_with_counting_seconds(sessions):
    audio, heard = [], []
    for side, edges in sessions:
        pairs = list(zip(edges[::2], edges[1::2], strict=False))
        audio.append(Segment("", "file", side, speech=" ".join(f"{a}-{b}" for a, b in pairs)).audio(200))
        heard.append({(side, second) for a, b in pairs for second in range(a, b)})
    table = pl.DataFrame({"session": list(map(str, range(len(audio)))), "audio": audio, "speaker": "someone"})
    protocol = Protocol(table.select("session", model="session").clear(), table["session"][:1], None)
    expected = {
        str(at) for at, each in enumerate(heard) if at and 4 * len(each & heard[0]) > min(len(each), len(heard[0]))
    }
    assert set(audio_leaks(table, protocol, table[1:])["other"]) == expected


def train(project, **options):
    places = {"store": project.store, "out": project.folder / "trained", "client": project.client}
    return supervox.train("i3a-2008", project.catalog, settings=SMALL, **places, **options)


def test_training_alone_refuses_and_drops_what_a_run_would(project):
    change(project, "synthetic-f10-1", speaker="synthetic-f00")
    with pytest.raises(SupervoxError, match=r"speakers of the background.*synthetic-f10-1"):
        train(project)
    train(project, leaks="drop")
    score(project, project.folder / "trained")
    apart = project.scores()
    project.run(leaks="drop")
    assert apart.equals(project.scores())


def test_probed_strangers_do_not_train(project):
    project.edit("sessions", lambda table: table.drop("role"))
    (project.catalog / "probes.csv").write_text("session\nsynthetic-f00-1\n")
    speakers = set(train(project)["speaker"].values)
    assert "synthetic-f01" in speakers and "synthetic-f00" not in speakers
