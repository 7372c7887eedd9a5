import json

import numpy as np
import polars as pl
import pytest

import supervox
from supervox import SupervoxError
from supervox.corpus.audio.synthetic import write_corpus
from supervox.corpus.lists.folds import draw_folds

FUSED = {"fuse.large.ubm.components": 16, "fuse.small.ubm.components": 8, "calibration.folds": 2}


def weights(project):
    calibration = supervox.open(project.artifacts()["calibration"]).compute()
    return dict(zip(calibration["input"].values, calibration["weight"].values, strict=True)), calibration.attrs[
        "summary"
    ]["offset"]


def test_fused_scores_are_the_weighted_sum_and_are_ratios(project, baseline, assert_same_scores):
    project.run({"ubm.components": 8})
    small = project.scores()["score"]
    result = project.run(FUSED)
    weight, offset = weights(project)
    fused = project.scores()
    np.testing.assert_allclose(
        fused["score"], weight["large"] * baseline.scores()["score"] + weight["small"] * small + offset, atol=1e-4
    )
    assert result.attrs["calibrated"] and result.attrs["metrics"]["cllr"] < 0.7
    assert "cllr" not in json.loads((baseline.out / "metrics.json").read_text())

    (project.catalog / "trials.csv").unlink()
    supervox.score(project.out, project.catalog, store=project.store, out=project.out, client=project.client)
    assert_same_scores(fused, project.scores())


def test_no_speaker_is_scored_by_what_trained_on_them(project):
    project.run({"calibration.enabled": True, "calibration.folds": 2, "norm.method": "s"})
    roots = {
        path.parent.name: json.loads(path.read_text())["attributes"]
        for path in project.store.glob("artifacts/*/zarr.json")
    }

    def speakers(digest):
        dataset = supervox.open(project.store / "artifacts" / digest)
        return {
            name.rsplit("-", 1)[0] for name in dataset["session" if "session" in dataset.coords else "model"].values
        }

    def trained_on(digest):
        for role, parent in roots[digest]["parents"].items():
            if role in ("negatives", "cohort", "statistics"):
                yield from speakers(parent)
            elif role not in ("ubm", "gram"):
                yield from trained_on(parent)

    tiles = [
        digest for digest, root in roots.items() if root["stage"] == "score_pairs" and min(speakers(digest))[-2:] < "10"
    ]
    assert len(tiles) >= 4  # of two folds and two genders
    for tile in tiles:
        seen = set(trained_on(roots[tile]["parents"]["system"]))
        assert len(seen) == len(speakers(tile)) == 5 and not seen & speakers(tile)


def test_drawn_targets_cross_recordings_with_whole_enrolments():
    rows = [
        (f"s{who}-{take}-{n}", f"s{who}", f"s{who}-{take}")
        for who in range(9)
        for take in range(1 + who % 3)
        for n in range(7)
    ]
    table = pl.DataFrame(rows, ["session", "speaker", "recording"], orient="row").with_columns(
        path="session", gender=pl.lit("f")
    )
    folds = draw_folds(table, folds=4, enrol_sessions=3, alike=[], seed=0)
    assert len(folds) == 3
    for protocol in folds.values():
        assert set(protocol.enrolment.group_by("model").len()["len"]) == {3}
        for model, session, label in protocol.trials.iter_rows():
            assert (model[:2] == session[:2]) == (label == "target") and model[:4] != session[:4]
            assert int(model[1]) % 3 and int(session[1]) % 3


def test_side_information(project, baseline):
    side = {"duration": True, "pair": ["channel"], "match": ["channel"]}
    project.run({"calibration.folds": 2, "calibration.side": side})
    weight, offset = weights(project)
    features = supervox.open(project.artifacts()["features"])["frame_count"].to_series()
    channel = dict(project.table("sessions").select("session", "channel").iter_rows())
    for (model, test, raw), found in zip(baseline.scores().iter_rows(), project.scores()["score"], strict=True):
        pair = channel[f"{model}-0"], channel[test]
        expected = (
            offset
            + weight["score"] * raw
            + weight["channel {} to {}".format(*pair)]
            + weight["same channel"] * (pair[0] == pair[1])
        )
        expected += weight["log model seconds"] * np.log(features[f"{model}-0"] / 100) + weight[
            "log test seconds"
        ] * np.log(features[test] / 100)
        assert found == pytest.approx(expected, abs=1e-4)

    project.edit("sessions", lambda table: table.with_columns(pl.col("channel").replace("mic", "radio")))
    with pytest.raises(SupervoxError, match=r"saw no trial of: .*radio"):
        supervox.score(project.out, project.catalog, store=project.store, out=project.out, client=project.client)


def test_a_pair_that_calibration_cannot_learn_is_refused_before_computing(project):
    project.edit(
        "sessions",
        lambda table: table.with_columns(channel=pl.when(role="eval").then(pl.lit("radio")).otherwise("channel")),
    )
    with pytest.raises(SupervoxError, match="trials of: channel radio to radio"):
        project.run({"calibration.side.pair": ["channel"]}, store=project.folder / "empty")
    assert not (project.folder / "empty").exists()


def test_too_few_targets_is_an_error(project):
    project.edit("sessions", lambda table: table.with_columns(recording="speaker"))
    with pytest.raises(SupervoxError, match=r"has 0 target trials.*two or more recordings"):
        project.run(FUSED)


def test_a_named_list_calibrates_and_its_speakers_are_kept_out_of_the_evaluation(project):
    write_corpus(project.catalog, background=10, evaluation=10, sessions=4, seconds=6)
    trials, named = project.table("trials"), project.folder / "calibration.csv"
    late = [pl.col(name).str.slice(11, 2) >= "14" for name in ("model", "session")]
    trials.filter(*late).write_csv(named)
    with pytest.raises(SupervoxError, match=r"or the calibration.*synthetic-f14-0"):
        project.run(calibration_trials=named)
    trials.filter(~late[0], ~late[1]).write_csv(project.catalog / "trials.csv")
    assert project.run(calibration_trials=named).attrs["calibrated"]
    assert supervox.open(project.artifacts()["calibration"]).attrs["summary"]["targets"] == 36
