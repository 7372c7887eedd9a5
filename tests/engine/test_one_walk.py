"""Whatever the recipe, the three engines agree: on scores, rankings and thresholds, and on what is computed."""

import random
from collections import Counter

import numpy as np
import polars as pl
import pytest
from projects import SMALL

import supervox
from supervox.engine.dask import DaskEngine
from supervox.plugins import BACK_ENDS

ROUTES = [
    {},
    {name: {"test": {"channel": name}} for name in ("tel", "mic")},
    {"women": {"enrol": {"gender": "f"}, "seed": 1}, "men": {"enrol": {"gender": "m"}, "ubm": {"by_gender": False}}},
    {"tel": {"enrol": {"channel": "tel"}}, "mic": {"enrol": {"channel": "mic"}, "frontend": {"normalisation": "cmvn"}}},
]
QUICK = {
    "ubm.components": 8,
    "ubm.passes": 1,
    "ivectors.rank": 10,
    "ivectors.passes": 1,
    "calibration.folds": 2,
    "own_gmm.components": 2,
    "own_gmm.passes": 1,
    "sparse.atoms.seconds": 2,
    "sparse.background.max_size": 6,
}


def draw_design(rng, backend, *, normalised):
    of_points = BACK_ENDS.require(backend).compares == "points"
    vectors = "ivectors" if backend == "plda" or (of_points and rng.random() < 0.3) else "supervectors"
    methods = ["z", "t", "zt", "s", "as"] + ["at"] * (vectors == "supervectors") + ["none"] * 3 * (not normalised)
    return {"backend": backend, "vectors": vectors, "norm": {"method": rng.choice(methods)}}


def draw_recipe(seed):
    """Back ends and routes take turns, so that a few seeds meet them all. The rest is drawn."""
    rng, names, routes = random.Random(seed), sorted(BACK_ENDS.built_in), ROUTES[seed % len(ROUTES)]
    settings = draw_design(rng, names[seed % len(names)], normalised=bool(routes))
    settings |= {"routes": routes, "ubm.by_gender": rng.random() < 0.6}
    if rng.random() < 0.35:
        settings["fuse"] = {"first": {}, "second": draw_design(rng, rng.choice(names), normalised=bool(routes))}
    if rng.random() < 0.35:
        settings["calibration.side"] = rng.choice([{"duration": True}, {"match": ["channel"]}])
    return SMALL | QUICK | settings


def tasks_by_stage(rows):
    """A fold's tests may be another branch's cohort or negatives, and then the first to want the job counts it."""
    tasks = Counter()
    for stage, count in rows:
        tasks["tests" if stage in ("Z cohort", "negatives") else stage] += count
    return dict(tasks)


@pytest.mark.parametrize("seed", range(14))
def test_the_engines_agree(project, monkeypatch, seed):
    settings, computed, name = draw_recipe(seed), [], DaskEngine.name
    if seed % 3 == 0:
        (project.catalog / "trials.csv").rename(project.catalog / "probes.csv")
    else:
        project.table("trials").write_csv(project.catalog / "probes.csv")
    planned = supervox.plan("i3a-2008", project.catalog, store=project.store, settings=settings)
    monkeypatch.setattr(DaskEngine, "name", lambda on, *named: computed.append(on.bars) or name(on, *named))
    project.run(settings)
    done = [(bar.stage, bar.total - bar.stored) for bar in computed[0]]
    assert tasks_by_stage(planned.select("stage", "tasks").iter_rows()) == tasks_by_stage(done)

    scores, system = project.scores(), supervox.System.open(project.out)
    sessions = {row["session"]: row for row in project.table("sessions").iter_rows(named=True)}
    reads_channel = "channel" in str(settings["routes"]) + str(settings.get("calibration.side"))

    def given(session, *columns):
        return {column: sessions[session][column] for column in columns + ("channel",) * reads_channel}

    gallery = system.gallery()
    for model, session in project.table("enroll").iter_rows():
        gallery[model] = system.enroll(project.audio(session), **given(session, "gender"))
    for model, session, score in scores.sample(8, seed=seed).iter_rows():
        found = system.verify(gallery[model], project.audio(session), **given(session))
        assert found == pytest.approx(score, abs=1e-3 * scores["score"].std())

    places = {"store": project.store, "out": project.folder / "named", "client": project.client}
    decisions = supervox.identify(project.out, project.catalog, false_alarm_rate=0.2, candidates=8, **places)
    for session in pl.Series(decisions["session"].values.tolist()).sample(3, seed=seed):
        expected = decisions.sel(session=session)
        match = system.identify(gallery, project.audio(session), false_alarm_rate=0.2, **given(session))
        ranking = dict(zip(expected["candidate"].values, expected["candidate_score"].values, strict=True))
        assert match.candidates == pytest.approx(ranking, rel=1e-4, abs=1e-3)
        assert next(iter(match.candidates)) == expected["model"] and bool(match.speaker) == expected["accepted"]
        found = match.score, match.threshold.value
        np.testing.assert_allclose(found, [expected["score"], decisions.attrs["threshold"]["value"]], 1e-4, 1e-3)
