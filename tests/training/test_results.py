"""The same question gets the same answer, however it is put."""

import json

import numpy as np
import polars as pl
import pytest
import soundfile
import xarray as xr

import supervox
from supervox.backends.svm import SvmBackEnd
from supervox.engine import enrolment


def test_voices_are_told_apart(baseline):
    metrics = json.loads((baseline.out / "metrics.json").read_text())
    assert metrics["eer"] < 0.15
    assert (metrics["targets"], metrics["nontargets"], metrics["calibrated"]) == (24, 72, False)
    assert baseline.scores().select("model", "session").equals(baseline.table("trials").drop("label"))
    stored = xr.open_zarr(baseline.out / "scores.zarr")
    np.testing.assert_array_equal(stored["score"], baseline.scores()["score"].cast(pl.Float32))


def test_one_worker_and_shuffled_rows_give_the_same_bits(project, baseline):
    for name in ("sessions", "enroll", "trials"):
        project.edit(name, lambda table: table.sample(fraction=1, shuffle=True, seed=0))
    project.run(store=project.folder / "empty", client=None, workers=1)
    assert project.scores().sort("model", "session").equals(baseline.scores().sort("model", "session"))
    assert [url[-64:] for url in project.artifacts().values()] == [url[-64:] for url in baseline.artifacts().values()]


def test_a_short_list_costs_what_it_lists(project, baseline, assert_same_scores):
    project.edit("trials", lambda table: table[[0, 20]])
    project.audio("synthetic-m13-3").unlink()
    project.run()
    assert_same_scores(project.scores(), baseline.scores())
    assert supervox.open(project.artifacts()["eval_statistics.f"]).sizes["session"] == 4
    assert "models.m" not in project.artifacts()


@pytest.mark.parametrize("listed", [True, False])
def test_small_tiles_change_nothing(project, baseline, monkeypatch, assert_same_scores, listed):
    monkeypatch.setattr(enrolment, "PART_ROWS", 1)
    monkeypatch.setattr("supervox.engine.partition.PART_ROWS", 3)
    monkeypatch.setattr(SvmBackEnd, "tile_shape", (1, 3))
    if not listed:
        (project.catalog / "trials.csv").unlink()
    assert project.stages_computed_by(project.run).count("score_pairs" if listed else "score_matrix") > 8
    assert_same_scores(baseline.scores(), project.scores())


def test_no_list_means_every_model_against_every_other_session(project, baseline, assert_same_scores):
    (project.catalog / "trials.csv").unlink()
    result = project.run()
    assert result["score"].sizes == {"model": 8, "session": 24}
    assert len(project.scores()) == 8 * 24
    assert_same_scores(baseline.scores(), project.scores())
    model, session, score = baseline.scores().row(5)
    stored = xr.open_zarr(project.out / "scores.zarr")["score"].sel(model=model, session=session)
    assert float(stored) == pytest.approx(score, abs=1e-4)


def test_train_then_score_from_another_store_is_run(project, baseline):
    settings = supervox.open(baseline.artifacts()["system"]).attrs["settings"]["recipe"]
    trials = (project.catalog / "trials.csv").read_text()
    (project.catalog / "trials.csv").unlink()
    trained = project.folder / "trained"
    supervox.train(
        "i3a-2008", project.catalog, store=project.store, out=trained, settings=settings, client=project.client
    )
    (project.catalog / "trials.csv").write_text(trials)
    project.edit("sessions", lambda table: table.filter(role="eval"))
    before = sorted(project.store.rglob("*"))
    supervox.score(trained, project.catalog, store=project.folder / "other", out=project.out, client=project.client)
    assert project.scores().equals(baseline.scores())
    assert sorted(project.store.rglob("*")) == before


@pytest.mark.parametrize("columns", [["session", "path", "gender"], ["session", "path", "gender", "speaker"]])
def test_score_without_roles_or_a_list_tests_all_that_did_not_train(project, baseline, columns):
    project.edit(
        "sessions", lambda table: (table if "speaker" in columns else table.filter(role="eval")).select(columns)
    )
    project.edit("enroll", lambda table: table[:2])
    (project.catalog / "trials.csv").unlink()
    result = supervox.score(baseline.out, project.catalog, store=project.store, out=project.out, client=project.client)
    assert result["score"].shape == (2, 30)


def test_a_blind_evaluation_without_roles(project, baseline):
    hidden = pl.when(role="background").then(pl.col("speaker", "recording"))
    project.edit("sessions", lambda table: table.with_columns(hidden).drop("role"))
    project.edit("trials", lambda table: table.drop("label"))
    assert "metrics" not in project.run().attrs
    assert project.scores().equals(baseline.scores())


def test_no_gender_means_one_branch(project):
    project.edit("sessions", lambda table: table.drop("gender"))
    assert project.run().attrs["metrics"]["eer"] < 0.15
    assert "ubm" in project.artifacts() and "ubm.f" not in project.artifacts()


def test_sides_and_times_cut_the_same_sessions(project, baseline, assert_same_scores):
    sessions = project.table("sessions").filter(role="eval")["session"]
    audio = np.stack([soundfile.read(project.audio(each), dtype="int16")[0] for each in sessions])
    soundfile.write(project.catalog / "call.sph", audio.reshape(2, -1).T, 8000, "PCM_16", format="NIST")
    place = np.arange(len(sessions)) % 16
    cuts = pl.DataFrame(
        {"session": sessions, "side": ["A"] * 16 + ["B"] * 16, "start": place * 6, "end": place * 6 + 6}
    )
    path = pl.when(role="eval").then(pl.lit("call.sph")).otherwise("path").alias("path")
    project.edit("sessions", lambda table: table.join(cuts, on="session", how="left").with_columns(path))
    project.run()
    assert_same_scores(project.scores(), baseline.scores())


@pytest.mark.parametrize(
    "settings",
    [
        {"frontend.normalisation": "none", "norm.method": "none", "nap.rank": 0},
        {"frontend.normalisation": "cmvn", "ubm.components": 20, "supervectors.unit_length": False},
        {"svm.negatives.max_size": 25, "norm.z_cohort.where.channel": "tel", "ubm.sessions.max_size": 30},
    ],
)
def test_other_settings_work(project, settings):
    assert project.run(settings).attrs["metrics"]["eer"] < 0.25


def test_the_ubm_keeps_each_pass(project):
    project.run({"ubm.passes": 10})
    ubm = supervox.open(project.artifacts()["ubm.m"]).compute()
    frames = supervox.open(project.artifacts()["background_statistics.m"])["count"].sum().values
    np.testing.assert_allclose(ubm["frames"][-10:], frames, atol=1)
    assert (np.diff(ubm["log_likelihood"][-10:]) > 0).all()
    assert ubm["components"][0] == 2 and ubm.sizes["component"] == 16
