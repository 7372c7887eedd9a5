import re
import shutil

import numpy as np
import polars as pl
import pytest
import soundfile
from services.proxy import Proxy
from services.web import http_server
from typer.testing import CliRunner

import supervox
from supervox.cli import app


def test_a_sound_catalog_gets_its_hours(baseline):
    found = supervox.check(baseline.catalog, recipe="i3a-2008", settings={"nap.rank": 4})
    assert found.problems == [] and found.leaks.is_empty() and found.bad_sessions.is_empty()
    expected = baseline.table("sessions").group_by("role", "gender", "channel").len().sort(pl.all())
    assert found.hours.select("role", "gender", "channel", "sessions").rows() == expected.rows()
    np.testing.assert_allclose(found.hours["hours"], expected["len"] * 6 / 3600)
    result = CliRunner().invoke(app, ["check", str(baseline.catalog)])
    assert result.exit_code == 0 and re.search(r"(?s)all +112 +0.19.*112 at 8,000 Hz.*No problems", result.output)


def test_every_problem_is_found_at_once(project):
    project.audio("synthetic-f00-0").unlink()
    project.audio("synthetic-f00-1").write_bytes(project.audio("synthetic-f00-1").read_bytes()[:70_000])
    soundfile.write(project.audio("synthetic-f00-2"), np.ones((8000, 2)), 8000)
    soundfile.write(project.audio("synthetic-f00-3"), np.ones(6000), 6000)
    shutil.copy(project.audio("synthetic-m00-0"), project.audio("synthetic-m10-1"))
    shutil.copy(project.audio("synthetic-m11-0"), project.audio("synthetic-m11-1"))
    edits = pl.col("speaker").replace("synthetic-f01", "synthetic-f11"), pl.col("recording").replace(
        {"synthetic-f02-0": "synthetic-f12-1", "synthetic-f13-1": "synthetic-f13-0"}
    )  # fmt: skip
    project.edit("sessions", lambda table: pl.concat([table, table[20]]).with_columns(edits))
    with (project.catalog / "trials.csv").open("a") as file:
        file.write("synthetic-f10,ghost,target\nnobody,synthetic-f10-1,target\nsynthetic-f10,synthetic-m12-1,target\n")
    with (project.catalog / "enroll.csv").open("a") as file:
        file.write("synthetic-m13,synthetic-m12-0\n")

    found = supervox.check(project.catalog)
    for problem in [
        "duplicate session id: synthetic-f05-0", "lacks: ghost", "lacks: nobody", "no such file: synthetic-f00-0",
        "truncated: synthetic-f00-1", "no side .*: synthetic-f00-2", "6000 Hz, too low.*: synthetic-f00-3",
        "labelled target, but have different speakers: synthetic-f10 synthetic-m12-1",
        "several speakers: synthetic-m13", r"speakers of the background.*synthetic-f11-0 \(speaker synthetic-f11\)",
        "recordings.*: synthetic-f02-0 = synthetic-f12-1", "same audio as.*: synthetic-m00-0 = synthetic-m10-1",
        "both sides: synthetic-m11-0 = synthetic-m11-1",
    ]:  # fmt: skip
        assert re.search(problem, "\n".join(found.problems)), problem
    assert any("too easy: synthetic-f13 synthetic-f13-1" in note for note in found.notes)
    assert len(found.bad_sessions) == 4
    assert isinstance(CliRunner().invoke(app, ["check", str(project.catalog)]).exception, supervox.SupervoxError)


@pytest.mark.parametrize(("leaks", "problems"), [("refuse", 2), ("drop", 1), ("allow", 1)])
def test_the_recipe_and_the_leak_policy_are_those_of_run(project, leaks, problems):
    project.edit(
        "sessions", lambda table: table.with_columns(pl.col("speaker").replace("synthetic-f01", "synthetic-f11"))
    )
    found = supervox.check(project.catalog, recipe="i3a-2008", leaks=leaks)
    assert len(found.problems) == problems and "nap.rank is" in found.problems[-1]
    assert set(found.leaks["speaker"]) == {"synthetic-f11"}


def test_probes_are_checked_where_there_are_no_trials(project):
    (project.catalog / "trials.csv").unlink()
    (project.catalog / "probes.csv").write_text("session\nsynthetic-f10-1\nghost\nsynthetic-f00-0\n")
    unknown, leak = supervox.check(project.catalog).problems
    assert "lacks: ghost" in unknown and "synthetic-f00-0 (speaker" in leak


def test_only_files_that_start_alike_are_read_whole(tmp_path, rng):
    samples = rng.normal(0, 0.1, (3, 200_000))
    samples[1, :100_000] = samples[0, :100_000]
    for name, each in zip("abc", samples, strict=True):
        soundfile.write(tmp_path / f"{name}.wav", each, 8000)
    (tmp_path / "sessions.csv").write_text("session,path,role\na,a.wav,background\nb,b.wav,eval\nc,c.wav,eval\n")
    with http_server(tmp_path) as port, Proxy(port) as proxy:
        assert supervox.check(proxy.endpoint).problems == []
    gets = [proxy.requests.count(("GET", f"/{name}.wav")) for name in "abc"]
    assert gets[0] == gets[1] == gets[2] + 1
