from dataclasses import replace

import polars as pl
import pytest

import supervox
from supervox.cluster import local, startup
from supervox.cluster.description import Local
from supervox.extractors import files
from supervox.extractors.factors import factor_pass

SMALL = {"ubm.components": 16, "ubm.passes": 2, "nap.rank": 4, "part_minutes": 0.7}


def plan(project, recipe="i3a-2008", settings=None, **options):
    options = {"store": project.store} | options
    steps = supervox.plan(recipe, project.catalog, settings=SMALL | (settings or {}), **options)
    return {step["stage"]: step for step in steps.to_dicts()}


def missing(steps):
    return {name for name, step in steps.items() if step["stored"] < step["results"]}


def test_an_empty_store_is_left_alone_and_the_estimates_are_near(project, monkeypatch):
    monkeypatch.delattr(local, "local_cluster")
    monkeypatch.setattr(files, "_MAX_DRY_RUN_JOBS", 0)
    steps, stored = plan(project, store=project.folder / "new"), plan(project)
    assert not (project.folder / "new").exists()
    assert missing(steps) | {"Z cohort"} == set(steps) == set(stored)  # that cohort is the negatives again
    assert all(
        steps[name]["tasks"] == stored[name]["results"] for name in ("features", "background statistics", "scores")
    )
    chunks = sum(each.stat().st_size for each in project.store.glob("artifacts/*/*/c/**/*") if each.is_file())
    assert 0.6 < sum(step["bytes"] for step in steps.values()) / chunks < 1.6
    assert all(steps[name]["core_hours"] > 0 and 2e8 < steps[name]["memory"] < 1e9 for name in missing(steps))


def test_it_finds_just_what_a_change_would_recompute(project):
    before = sorted(project.store.rglob("*"))
    assert missing(plan(project)) <= {"files"}
    assert missing(plan(project, settings={"norm.z_cohort.max_size": 20})) - {"files"} == {
        "Z cohort",
        "Z-norm of models",
        "scores",
    }
    project.edit(
        "sessions", lambda table: table.with_columns(end=pl.when(pl.col("session") == "synthetic-f10-1").then(4))
    )
    changed = plan(project)
    assert changed["features"]["tasks"] == 1 and not missing(changed) & {"UBM passes", "NAP", "Gram matrix"}
    assert sorted(project.store.rglob("*")) == before


@pytest.mark.parametrize("recipe", ["gmm-ubm", "i3a-2008-fused", "sparse", "gmm-per-speaker"])
def test_every_back_end_can_be_planned(project, recipe):
    steps = plan(project, recipe, {"calibration.folds": 2})
    assert steps["scores"]["tasks"] > 0 and steps["scores"]["bytes"] > 0


def test_a_trained_system_plans_only_its_scoring(project, baseline):
    steps = supervox.plan(baseline.out, project.catalog, store=project.folder / "new")
    assert "scores" in steps["stage"] and "UBM passes" not in steps["stage"]


def test_work_too_large_for_a_worker_is_refused_before_any_starts(project, monkeypatch):
    monkeypatch.delattr(local, "local_cluster")
    (cluster := project.folder / "cluster.toml").write_text('kind = "slurm"\njobs = 1\nmemory = "600 MB"\n')
    with pytest.raises(supervox.SupervoxError, match=r"A worker needs about .* GB for the stage .* has 0.6 GB"):
        project.run({"ubm.components": 8192}, client=None, cluster=cluster, store=project.folder / "new")
    assert not (project.folder / "new/artifacts").exists()


def test_this_machine_runs_fewer_workers_rather_than_refuse(monkeypatch):
    monkeypatch.setattr(startup, "default_workers", lambda: 16)
    monkeypatch.setattr(startup, "machine_memory", lambda: 32 << 30)
    assert [startup.with_room_for(size << 30, Local()).workers for size in (1, 5, 99)] == [16, 6, 1]
    assert startup.with_room_for(5 << 30, Local(workers=16)).workers == 16


def test_only_the_stages_that_will_run_need_room(project, monkeypatch):
    settings = {"vectors": "ivectors", "backend": "cosine", "ivectors.rank": 8, "ivectors.passes": 1}
    project.run(settings)
    monkeypatch.setattr(factor_pass, "cost", replace(factor_pass.cost, memory=lambda _: 1e15))
    workers = {"client": None, "workers": 1}
    supervox.score(project.out, project.catalog, store=project.folder / "new", out=project.folder / "scored", **workers)
    project.run(settings | {"norm.method": "t"}, **workers)
    with pytest.raises(supervox.SupervoxError, match="for the stage i-vector passes"):
        project.run(settings | {"ivectors.passes": 2}, **workers)
