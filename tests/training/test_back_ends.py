"""Each back end with each normalisation, on the cluster and called directly on audio."""

import numpy as np
import polars as pl
import pytest

import supervox

METHODS = {"svm": "none z t zt s as at", "gmm": "none zt as at", "sparse": "none zt", "own_gmm": "s"}


@pytest.mark.parametrize(("backend", "method"), [(name, each) for name in METHODS for each in METHODS[name].split()])
def test_the_stored_tree_gives_the_runs_scores(project, assert_same_scores, backend, method):
    settings = {"sparse.atoms.seconds": 2, "sparse.background.max_size": 8, "own_gmm.components": 4}
    assert project.run(settings | {"backend": backend, "norm.method": method}).attrs["metrics"]["eer"] < 0.25
    enrolment = project.table("enroll").filter(pl.col("model").str.contains("-f"))
    trials = project.table("trials").join(enrolment, on="model", how="semi").select("model", "session")
    system = supervox.System.open(project.out)
    models = {model: system.enroll(project.audio(session), gender="f") for model, session in enrolment.iter_rows()}
    scores = [system.verify(models[model], project.audio(session)) for model, session in trials.iter_rows()]
    assert_same_scores(trials.with_columns(score=pl.Series(scores)), project.scores())


def test_a_gmm_list_and_matrix_agree_and_every_artifact_opens(project, assert_same_scores):
    project.run(recipe="gmm-ubm")
    listed = project.scores()
    tests = supervox.open(project.artifacts()["tests.f"]).compute()
    assert tests.sizes["frame"] == tests["frame_count"].sum() and {"features", "top_component", "t_mean"} <= set(tests)
    assert all(supervox.open(url).compute().attrs["kind"] for url in project.artifacts().values())
    (project.catalog / "trials.csv").unlink()
    project.run(recipe="gmm-ubm")
    assert_same_scores(listed, project.scores())


def test_a_models_sessions_pool_their_statistics(project):
    sessions = [f"synthetic-f10-{take}" for take in range(4)]
    project.edit(
        "enroll", lambda _: pl.DataFrame({"model": ["all"] * 3 + ["one"], "session": [*sessions[:3], sessions[0]]})
    )
    project.edit("trials", lambda _: pl.DataFrame({"model": ["all", "one"], "session": [sessions[3]] * 2}))
    project.run({"backend": "cosine", "nap.rank": 0, "supervectors.relevance": 4})
    ubm, statistics, models = (
        supervox.open(project.artifacts()[f"{name}.f"]).compute() for name in ("ubm", "eval_statistics", "models")
    )
    for model, enrolled in (("all", sessions[:3]), ("one", sessions[:1])):
        pooled = statistics.sel(session=enrolled).sum("session")
        expected = (pooled["centred"] / (pooled["count"] + 4) * np.sqrt(ubm["weights"] / ubm["variances"])).values
        np.testing.assert_allclose(
            models["vector"].sel(model=model), expected.ravel() / np.linalg.norm(expected), atol=1e-6
        )


def test_a_cohort_svm_never_trains_against_its_own_speaker(project):
    project.run({"norm.method": "t"})
    cohort, negatives = (
        supervox.open(project.artifacts()[f"{name}.f"]).compute() for name in ("t_cohort", "negatives")
    )
    scores = cohort["weight"].values @ negatives["vector"].values.T + cohort["bias"].values[:, None]
    own = np.equal.outer(*([name[:-2] for name in each.values] for each in (cohort["model"], negatives["session"])))
    assert scores[~own].max() == pytest.approx(-1, abs=1e-4)
    assert scores[own].mean() > -0.5


@pytest.mark.parametrize("spread", [False, True])
def test_nap_takes_pairs_from_catalog_columns(project, monkeypatch, spread):
    if spread:
        monkeypatch.setattr("supervox.spaces.nap._MAX_WHOLE_BYTES", 0)
        monkeypatch.setattr("supervox.spaces.nap._TASK_SESSIONS", (10, 10))
    rules = [{"same": ["speaker"], "different": ["channel"]}, {"same": ["channel", "speaker"], "weight": -1}]
    project.run({"nap.pairs": rules})
    ubm, nap, statistics = (
        supervox.open(project.artifacts()[f"{name}.m"]).compute() for name in ("ubm", "nap", "background_statistics")
    )
    vectors = (
        statistics["centred"] / (statistics["count"] + 16) * np.sqrt(ubm["weights"] / ubm["variances"])
    ).values.reshape(40, -1)
    rows = pl.DataFrame({"session": statistics["session"].values.tolist()}).join(
        project.table("sessions"), on="session", maintain_order="left"
    )
    speaker, channel = (np.equal.outer(rows[name].to_numpy(), rows[name].to_numpy()) for name in ("speaker", "channel"))
    weights = speaker * np.where(channel, -1, 1)
    exact = np.linalg.eigvalsh(vectors.T @ (np.diag(weights.sum(1)) - weights) @ vectors)[::-1]
    np.testing.assert_allclose(nap["eigenvalue"], exact[:4], rtol=1e-3)
