import re
import shutil

import numpy as np
import polars as pl
import pytest
import soundfile

import supervox
from supervox import SupervoxError

REASONS = {
    "synthetic-f00-0": "no such file",
    "synthetic-f10-1": "truncated",
    "synthetic-f11-2": "not decodable",
    "synthetic-m10-0": "no speech",
    "synthetic-m11-1": "less than 1 s of speech",
    "synthetic-m12-3": "no side",
}


def spoil(project):
    missing, truncated, text, silent, short, stereo = map(project.audio, REASONS)
    missing.unlink()
    truncated.write_bytes(truncated.read_bytes()[:60_000])
    text.write_text("not audio")
    soundfile.write(silent, np.zeros(48_000), 8000)
    soundfile.write(short, soundfile.read(short)[0][:7000], 8000)
    soundfile.write(stereo, np.tile(soundfile.read(stereo)[0], (2, 1)).T, 8000)


def test_one_message_names_every_bad_session_and_finished_work_stays(project, baseline):
    shutil.rmtree(project.store)
    spoil(project)
    with pytest.raises(SupervoxError) as error:
        project.run()
    for session, reason in REASONS.items():
        assert re.search(f"{reason}.*{session}", str(error.value))
        shutil.copy(baseline.audio(session), project.audio(session))
    assert not project.out.exists()
    assert project.stages_computed_by(project.run).count("extract") <= len(REASONS) + 2
    assert project.scores().equals(baseline.scores())


@pytest.mark.parametrize("listed", [True, False])
def test_skipping_accounts_for_every_trial(project, listed):
    spoil(project)
    if not listed:
        (project.catalog / "trials.csv").unlink()
    result = project.run(skip_bad=True)
    sessions, lost = (pl.read_csv(project.out / f"skipped_{name}.csv") for name in ("sessions", "trials"))
    assert sorted(sessions["session"]) == sorted(REASONS)
    assert lost.filter(~pl.col("session").is_in(list(REASONS)))["model"].unique().to_list() == ["synthetic-m10"]
    answered = pl.concat([project.scores().drop("score"), lost])
    assert len(answered) == answered.n_unique() == (96 if listed else 192)
    assert project.scores()["score"].is_finite().all()
    assert (result.attrs["skipped_sessions"], result.attrs["skipped_trials"]) == (6, len(lost))


def test_skipping_everything_is_an_error(project):
    project.edit("trials", lambda table: table[:1])
    project.audio(project.table("trials")["session"][0]).unlink()
    with pytest.raises(SupervoxError, match="No trial is left"):
        project.run(skip_bad=True)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"nap.rank": 31}, r"Branch f: nap.rank is 31.*at most 30.*\nBranch m"),
        ({"svm.negatives.where.channel": "radio"}, "svm.negatives.where selects no session.*found mic, tel"),
        ({"ubm.sessions.where.planet": "mars"}, "ubm.sessions.where needs the column planet"),
        (
            {"norm.z_cohort.where.session": ["synthetic-f00-0", "synthetic-m00-0"]},
            "norm.z_cohort selects 1, and at least 2",
        ),
    ],
)
def test_settings_are_checked_before_any_computing(project, settings, message):
    with pytest.raises(SupervoxError, match=message):
        project.run(settings, store=project.folder / "empty")
    assert not (project.folder / "empty").exists()


def test_too_little_speech_for_the_gaussians(project):
    with pytest.raises(SupervoxError, match=r"ubm.components is 512.*at most \d+ Gaussians"):
        project.run({"ubm.components": 512})


@pytest.mark.parametrize(
    ("session", "column", "value", "message"),
    [
        ("synthetic-f00-0", "gender", None, "without a gender.*synthetic-f00-0"),
        ("synthetic-f10-0", "gender", None, "have no gender: synthetic-f10"),
        ("synthetic-f10-1", "role", "background", r"background.*synthetic-f10-1 \(speaker synthetic-f10\)"),
        ("synthetic-f00-0", "speaker", "synthetic-f11", r"background.*synthetic-f11-0"),
        (
            "synthetic-f10-0",
            "path",
            "audio/synthetic-f00-0.wav",
            r"same audio.*synthetic-f00-0 = synthetic-f10-0",
        ),
    ],
)
def test_catalogs_that_would_give_wrong_scores(project, session, column, value, message):
    changed = pl.when(session=session).then(pl.lit(value, pl.String)).otherwise(column).alias(column)
    project.edit("sessions", lambda table: table.with_columns(changed))
    with pytest.raises(SupervoxError, match=message):
        project.run()


def test_a_model_that_is_a_negative_in_another_file_format_is_named(project):
    soundfile.write(project.audio("synthetic-f10-0"), *soundfile.read(project.audio("synthetic-f00-0")), "FLOAT")
    with pytest.raises(SupervoxError, match=r"cannot be told from.*: synthetic-f10$"):
        project.run()


def test_nap_without_speakers_names_the_column(project):
    project.edit("sessions", lambda table: table.drop("speaker"))
    with pytest.raises(SupervoxError, match="needs the column speaker"):
        project.run()


def test_score_refuses_the_speakers_that_trained_the_system(project, baseline):
    project.edit("sessions", lambda table: table.drop("role"))
    project.edit(
        "trials", lambda table: table.with_columns(pl.col("session").replace("synthetic-f10-1", "synthetic-f00-1"))
    )
    with pytest.raises(SupervoxError, match="synthetic-f00-1"):
        supervox.score(baseline.out, project.catalog, store=project.store, out=project.out, client=project.client)


def test_places_that_are_not_what_they_should_be(project, baseline):
    with pytest.raises(SupervoxError, match="Cannot write to the store"):
        project.run(store=project.catalog / "sessions.csv")
    with pytest.raises(SupervoxError, match="not a writable folder"):
        project.run(out=project.catalog / "sessions.csv" / "out")
    for system in (project.catalog, baseline.artifacts()["ubm.f"]):
        with pytest.raises(SupervoxError, match="not a trained system"):
            supervox.score(system, project.catalog, store=project.store, out=project.out)
