import json
import re

import numpy as np
import polars as pl
import pytest

import supervox
from supervox.backends import sparse
from supervox.store.store import Store, locate

SMALL = {"ubm.components": 16, "ubm.passes": 2, "nap.rank": 4, "part_minutes": 0.7, "sparse.atoms.seconds": 2}
GALLERY = ["synthetic-f10", "synthetic-f11", "synthetic-m10", "synthetic-m11"]


@pytest.fixture
def identify(project):
    """Half of the evaluated speakers are enrolled, and no probe has a gender."""
    probes = project.table("trials").select(pl.col("session").unique().sort(descending=True))
    probes.write_csv(project.catalog / "probes.csv")
    project.edit("enroll", lambda table: table.filter(pl.col("model").is_in(GALLERY)))
    gender = pl.when(~pl.col("session").is_in(probes["session"].implode())).then("gender")
    project.edit("sessions", lambda table: table.with_columns(gender))

    def call(source="i3a-2008", settings=None, **options):
        options = {"store": project.store, "out": project.out, "client": project.client} | options
        settings = SMALL | (settings or {}) if isinstance(source, str) else settings
        return supervox.identify(source, project.catalog, settings=settings, **options)

    return call


@pytest.mark.parametrize(
    ("recipe", "settings"),
    [
        ("sparse-2011", {}),
        (
            "sparse-alone",
            {
                "sparse.grouped": True,
                "sparse.atoms": {"most": 2, "seconds": 1, "choice": "distinct"},
                "ubm.by_gender": True,
            },
        ),
        ("sparse", {"calibration.side.duration": True, "calibration.folds": 2}),
        ("gmm-per-speaker", {"own_gmm.components": 4}),
        ("gmm-ubm", {"norm.method": "at", "ubm.by_gender": False}),
        ("i3a-2008", {"routes": {each: {"test": {"channel": each}} for each in ("tel", "mic")}, "norm.method": "zt"}),
    ],
)
def test_every_back_end_identifies(project, identify, recipe, settings):
    result = identify(recipe, settings, false_alarm_rate=0.2)
    decisions, metrics = (
        pl.read_csv(project.out / "decisions.csv"),
        json.loads((project.out / "metrics.json").read_text()),
    )
    assert decisions.columns == ["session", "model", "score", "accepted"]
    assert decisions["session"].equals(project.table("probes")["session"])
    assert (decisions["accepted"] == (decisions["score"].cast(pl.Float32) > metrics["threshold"]["value"])).all()
    known = decisions.filter(pl.col("session").str.head(-2).is_in(GALLERY))
    assert metrics["ir_max"] == metrics["rank"]["1"] == (known["session"].str.head(-2) == known["model"]).mean() > 0.7
    assert metrics["eer"] < 0.3 and metrics["rank"]["4"] == 1 and metrics["at_threshold"]["false_alarm_rate"] < 0.6
    assert (result["candidate_score"].diff("rank") <= 0).all() and (result["candidate"][:, 0] == result["model"]).all()
    assert pl.read_csv(project.out / "candidates.csv").shape == (4 * 24, 4)
    assert all(supervox.open(url).compute().attrs["kind"] for url in result.attrs["artifacts"].values())


def test_candidates_are_the_best_scores_of_a_run_and_a_trained_system_needs_no_background(project, identify):
    first = identify(false_alarm_rate=0.2, candidates=2)
    (project.catalog / "trials.csv").unlink()
    scores = project.run(out=project.folder / "trained")["score"].compute()
    expected = scores.sel(session=first["session"], model=first["candidate"])
    np.testing.assert_allclose(first["candidate_score"], expected.transpose("session", "rank"), atol=1e-4)
    assert (first["candidate"].str[10] == first["session"].str[10]).all()  # of the probe's gender, which is not given
    project.edit("sessions", lambda table: table.filter(role="eval").drop("role", "speaker"))
    blind = identify(project.folder / "trained", false_alarm_rate=0.2, candidates=2, store=project.folder / "other")
    assert blind.equals(first) and blind.attrs["threshold"] == first.attrs["threshold"]
    assert not (project.out / "metrics.json").exists()
    with pytest.raises(supervox.SupervoxError, match="takes no settings"):
        identify(project.folder / "trained", {"nap.rank": 2})


def test_the_threshold_follows_the_gallery_and_the_rate_and_not_the_probes(project, identify):
    def threshold(**options):
        return identify(**options).attrs["threshold"]

    usual = threshold(false_alarm_rate=0.2)
    strictest = threshold()  # 20 speakers cannot estimate the default rate
    assert strictest["value"] > usual["value"] > threshold(false_alarm_rate=0.5)["value"]
    assert (strictest["estimated"], strictest["false_alarm_rate"], usual["estimated"]) == (False, 1 / 21, True)
    project.edit("probes", lambda table: table.head(2))
    assert threshold(false_alarm_rate=0.2) == usual
    project.edit("enroll", lambda table: table.head(1))
    assert threshold(false_alarm_rate=0.2)["value"] < usual["value"]
    assert identify(threshold=-1e9)["accepted"].all()


def test_another_speaker_changes_no_other_atoms_and_screening_no_decision(project, identify, monkeypatch):
    def atoms():
        result = identify("sparse-2011", threshold=0.5)
        return result.attrs["artifacts"], supervox.open(result.attrs["artifacts"]["models"])["atoms"].values, result

    _, before, _ = atoms()
    project.edit("enroll", lambda table: table.vstack(pl.DataFrame({"model": ["z"], "session": ["synthetic-m12-0"]})))
    urls, after, result = atoms()
    assert len(after) > len(before)
    np.testing.assert_allclose(after[: len(before)], before, atol=1e-7)

    monkeypatch.setattr(sparse, "_MAX_IN_MEMORY", 0)
    monkeypatch.setattr(sparse, "MAX_GRAM_ATOMS", 0)
    store = Store(locate(urls["system"])[0])
    system = store.header(locate(urls["system"])[1]).parents["//"]
    dictionary, _ = sparse._dictionary(store, locate(urls["models"])[1], system)
    tests = supervox.open(urls["tests"]).sel(session=result["session"])
    assert dictionary.gram is None
    np.testing.assert_allclose(
        dictionary.classify(tests["vector"].values, len(dictionary.starts) - 1).concentration,
        result["score"],
        atol=1e-4,
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"false_alarm_rate": 0.01}, "needs 300 background speakers.* there are 20.* ask for 0.15 or more"),
        ({"false_alarm_rate": 5}, "a fraction"),
        ({"false_alarm_rate": 0.2, "threshold": 1}, "not both"),
        ({"settings": {"impostors.max_size": 3}}, "A threshold needs 8"),
        ({"probes": "enroll.csv"}, "probes that also enrol a speaker of the gallery: synthetic-f10-0"),
        ({"probes": "sessions.csv"}, "probes that also enrol"),
    ],
)
def test_refuses_before_computing(project, identify, monkeypatch, options, message):
    monkeypatch.chdir(project.catalog)
    with pytest.raises(supervox.SupervoxError, match=message):
        identify(store=project.folder / "new", **options)
    assert not (project.folder / "new/artifacts").exists()


@pytest.mark.draws
def test_the_report_has_the_curves(project, identify):
    identify()
    page = (project.out / "report.html").read_text()
    assert {"Rank of the right speaker", "Detection and identification"} < set(re.findall('alt="(.*?)"', page))
    assert "IR_MAX" in page and "too few to estimate" in page
