"""A change recomputes what depends on it, and nothing else."""

import os
import shutil

import polars as pl
import pytest
import soundfile

from supervox.cluster import local

SCORING = {"z_moments", "score_pairs"}
MODELS = {"embed", "enrol_svm"} | SCORING
BACK_END = {"space_node", "gram_rows", "svm_node", "z_norm_node", "normalised_node", "system_node"} | MODELS


def recomputed(project, settings=None):
    return set(project.stages_computed_by(lambda: project.run(settings))) - {"digest_files"}


def test_a_moved_corpus_recomputes_nothing_and_a_repeat_starts_no_worker(project, baseline, monkeypatch):
    assert recomputed(project) == set()
    monkeypatch.delattr(local, "local_cluster")
    assert project.stages_computed_by(lambda: project.run(client=None)) == []
    assert project.scores().equals(baseline.scores())


def test_the_resolved_recipe_repeats_the_run(project, baseline):
    assert set(project.stages_computed_by(lambda: project.run(recipe=baseline.out / "resolved-recipe.toml"))) <= {
        "digest_files"
    }


@pytest.mark.parametrize(
    ("settings", "stages"),
    [
        ({"supervectors.relevance": 16.0}, set()),
        ({"norm.method": "none"}, {"system_node", "score_pairs"}),
        ({"norm.z_cohort.max_size": 20}, {"embed", "z_norm_node", "normalised_node", "system_node"} | SCORING),
        ({"nap.rank": 3}, {"find_nuisance"} | BACK_END),
        ({"ubm.passes": 3}, {"em_pass", "accumulate", "find_nuisance"} | BACK_END),
    ],
)
def test_a_changed_setting(project, settings, stages):
    assert recomputed(project, settings) == stages


def test_a_changed_label(project):
    project.edit("trials", lambda table: table.with_columns(pl.col("label").reverse()))
    project.edit("sessions", lambda table: table.with_columns(channel=pl.lit("tel")))
    assert recomputed(project) == set()
    project.edit(
        "sessions", lambda table: table.with_columns(pl.col("speaker").replace("synthetic-f00", "synthetic-f01"))
    )
    assert recomputed(project) == {"find_nuisance", "impostors_node"} | BACK_END


def test_a_file_changed_under_the_same_size_and_time(project, baseline):
    project.run()
    path = project.audio("synthetic-f10-1")
    before = path.stat()
    soundfile.write(path, soundfile.read(path)[0][::-1], 8000)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    stages = project.stages_computed_by(project.run)
    assert stages.count("extract") == 1 and set(stages) <= {"digest_files", "extract", "accumulate"} | MODELS
    changed = project.scores().filter(abs(pl.col("score") - baseline.scores()["score"]) > 1e-3)
    assert changed["session"].unique().to_list() == ["synthetic-f10-1"]


def test_a_linked_file_is_followed(project):
    target = project.folder / "elsewhere.wav"
    project.audio("synthetic-f10-1").rename(target)
    project.audio("synthetic-f10-1").symlink_to(target)
    assert recomputed(project) == set()
    shutil.copy(project.audio("synthetic-f11-1"), target)
    assert "extract" in recomputed(project)


def test_new_tests_leave_the_training_alone(project):
    row = pl.DataFrame({"session": "new", "path": "audio/synthetic-f10-1.wav", "role": "eval", "end": "4"})
    project.edit("sessions", lambda table: pl.concat([table, row], how="diagonal"))
    trial = pl.DataFrame({"model": "synthetic-f10", "session": "new", "label": "target"})
    project.edit("trials", lambda table: pl.concat([table, trial]))
    assert recomputed(project) == {"extract", "accumulate", "embed", "score_pairs"}


def test_a_deleted_artifact_is_rebuilt(project, baseline):
    shutil.rmtree(project.store / "artifacts" / baseline.artifacts()["nap.f"][-64:])
    assert recomputed(project) == {"find_nuisance"}
    assert project.scores().equals(baseline.scores())
