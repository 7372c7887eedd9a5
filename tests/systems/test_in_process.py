"""The stored tree, called directly on audio, is the system that the cluster ran."""

import numpy as np
import polars as pl
import pytest

import supervox
from supervox.pipeline.trained import open_system
from supervox.stages.loading import load_system
from supervox.store.store import Store, locate


@pytest.fixture(scope="module")
def trained(baseline):
    home, digest = locate(baseline.artifacts()["system"])
    return Store(home), open_system(Store(home), digest)


def statistics(baseline, trained, ubm, sessions):
    frames = (trained.recipe.frontend.extract(*supervox.read_audio(baseline.audio(each))) for each in sessions)
    return dict(zip(("count", "centred"), map(np.stack, zip(*map(ubm.statistics, frames), strict=True)), strict=True))


def test_scores_agree_with_the_run(baseline, trained, assert_same_scores):
    store, root = trained
    system = load_system(store, root.branches["f"])
    ubm = system.inner.space.ubm
    enrolment = baseline.table("enroll").filter(pl.col("model").str.contains("-f"))
    tests = baseline.table("trials").filter(pl.col("model").str.contains("-f")).select(pl.col("session").unique())
    models = system.enrol(statistics(baseline, root, ubm, enrolment["session"]))
    scores = system.score(models, system.represent(statistics(baseline, root, ubm, tests["session"])))
    cells = enrolment.select("model").join(tests, how="cross", maintain_order="left_right")
    assert_same_scores(cells.with_columns(score=scores.ravel()), baseline.scores())

    cohort = np.hstack(list(system.score_cohort(models, system.z_cohort)))
    np.testing.assert_allclose([cohort.mean(1), cohort.std(1) - 1], 0, atol=1e-4)


def test_a_models_sessions_pool_their_statistics(project, baseline, trained):
    sessions = ["synthetic-m10-0", "synthetic-m10-1", "synthetic-m10-2"]
    project.edit(
        "enroll", lambda _: pl.DataFrame({"model": ["all"] * 3 + ["one"], "session": [*sessions, sessions[0]]})
    )
    project.edit("trials", lambda _: pl.DataFrame({"model": ["all", "one"], "session": ["synthetic-m10-3"] * 2}))
    store, root = trained
    system = load_system(store, root.branches["m"])
    each = statistics(baseline, root, system.inner.space.ubm, [*sessions, "synthetic-m10-3"])
    models = system.enrol({name: np.stack([values[:3].sum(0), values[0]]) for name, values in each.items()})
    np.testing.assert_allclose(project.run()["score"], system.score(models, system.represent(each))[:, 3], atol=1e-4)
