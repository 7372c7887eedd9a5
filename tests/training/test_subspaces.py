"""I-vectors, ISV, augmentation and the choice of negatives, in whole runs."""

import numpy as np
import polars as pl
import pytest
from sklearn.svm import SVC

import supervox
from supervox import SupervoxError
from supervox.corpus.audio.copies import split_id
from supervox.corpus.catalog import read_catalog
from supervox.recipes.loading import load_recipe
from supervox.training.training_sets import select_training_sets

IVECTORS = {"vectors": "ivectors", "ivectors": {"rank": 12, "passes": 3}, "nap.rank": 0, "projection.whiten": True}
ISV = {"isv": {"rank": 4, "passes": 2}}
COPIES = {"augment": {"copies": 1, "speeds": [0.9]}}


@pytest.mark.parametrize(
    "settings",
    [
        IVECTORS | {"backend": "plda", "norm.method": "as"},
        IVECTORS | {"backend": "sparse", "sparse.atoms.seconds": 2, "norm.method": "none"},
        ISV | {"backend": "linear_gmm", "norm.method": "at"},
        ISV | COPIES | {"backend": "svm", "svm.negatives.augmented": True},
    ],
    ids=lambda settings: settings["backend"],
)
def test_a_plan_a_run_and_its_published_system_agree(project, assert_same_scores, settings):
    takes = pl.col("session").str.replace("0$", "1")
    project.edit("enroll", lambda table: pl.concat([table, table.with_columns(takes)]))
    project.edit("trials", lambda table: table.filter(~pl.col("session").str.ends_with("1")))
    assert project.plan(settings)["tasks"].sum() > 0
    assert project.run(settings).attrs["metrics"]["eer"] < 0.3
    assert project.plan(settings)["tasks"].sum() == 0
    supervox.publish(project.out, published := project.folder / "system", client=project.client)
    assert not any(b"synthetic-f0" in file.read_bytes() for file in published.rglob("*") if file.is_file())
    system, trials = supervox.System.open(published), project.scores().filter(model="synthetic-f10")
    model = system.enroll([project.audio(f"synthetic-f10-{take}") for take in (0, 1)], gender="f")
    found = [system.verify(model, project.audio(session)) for session in trials["session"]]
    assert_same_scores(trials.with_columns(score=pl.Series(found)), project.scores())


def test_an_extractor_can_be_borrowed_only_with_its_ubm(project):
    project.run(settings := IVECTORS | {"backend": "cosine"}, out=(theirs := project.folder / "theirs"))
    history = supervox.open(project.run(settings).attrs["artifacts"]["extractor.f"])["log_ratio"].values
    assert len(history) == 3 and (np.diff(history) > 0).all()
    expected, borrowing = project.scores(), settings | {"borrow.ivectors": str(theirs), "ivectors.passes": 9}
    assert project.stages_computed_by(lambda: project.run(borrowing)) == ["system_node"]
    assert project.scores().equals(expected)
    with pytest.raises(SupervoxError, match="the UBM is"):
        project.run(borrowing | {"ubm.passes": 1})
    with pytest.raises(SupervoxError, match="vectors is ivectors there and supervectors here"):
        project.run({"backend": "cosine", "borrow.backend": str(theirs)})


def test_copies_stay_with_their_speaker_and_out_of_what_judges(baseline):
    sessions = read_catalog(baseline.catalog).sessions.filter(role="background", gender="f")
    everywhere = (
        IVECTORS | COPIES | {"nap.rank": 2, "backend": "plda", "norm.t_cohort.augmented": True, "norm.method": "s"}
    )
    [sets] = select_training_sets(load_recipe("i3a-2008", everywhere), sessions, None, ["synthetic-f03"]).values()
    cohort = [name for sessions in sets.t_cohort.values() for name in sessions]
    for used in (sets.extractor, sets.nap["session"], sets.back_end, sets.projection, cohort):
        assert len(used) == 9 * 4 * 3 and not any("f03" in name for name in used)
    assert len(sets.ubm) == 40 and len(sets.z_cohort) == 36
    copies = [name for name in sets.back_end if "~" in name]
    assert (sets.background.speakers(copies) == sets.background.speakers([split_id(name)[0] for name in copies])).all()
    assert all((sets.back_end[name] == sets.back_end[split_id(name)[0]]) != ("~x0.9" in name) for name in copies)


def test_augmenting_recomputes_no_original(project):
    assert not {"extract", "em_pass"} & set(project.stages_computed_by(lambda: project.run(COPIES)))
    assert supervox.open(project.artifacts()["augmented_features"]).sizes["session"] == 160


def test_the_negatives_that_are_kept_support_most(project, baseline):
    project.run({"svm.keep": 15})
    every, kept = (supervox.open(each.artifacts()["negatives.f"]).compute() for each in (baseline, project))
    names, vectors, uses = every["session"].values.astype(str), every["vector"].values, np.zeros(40)
    for name, target in zip(names, vectors, strict=True):
        others = np.flatnonzero(~np.char.startswith(names, name[:-1]))
        fitted = SVC(kernel="linear", C=1e6, tol=1e-6).fit([*vectors[others], target], np.arange(37) == 36)
        uses[others[fitted.support_[:-1]]] += 1
    chosen = np.isin(names, kept["session"].values.astype(str))
    assert chosen.sum() == 15 and uses[chosen].min() >= uses[~chosen].max()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"backend": "plda"}, "needs vectors = ivectors or embeddings"),
        ({"projection.lda": 3}, "need vectors = ivectors or embeddings"),
        (ISV | {"backend": "gmm"}, "such as linear_gmm"),
        (IVECTORS | {"ivectors.rank": 40}, "ivectors.rank is 40, but the background allows at most 39"),
        (IVECTORS | {"projection.lda": 10}, "projection.lda is 10, but the background allows at most 9"),
        ({"isv.rank": 31}, "isv.rank is 31, but the background allows at most 30"),
        ({"augment.speeds": [1.0]}, "must differ from 1"),
        (COPIES | {"backend": "gmm"}, "copies that no stage would use"),
        ({"vectors": "embeddings"}, "has no embeddings"),
    ],
)
def test_what_cannot_work_is_refused(baseline, tmp_path, settings, message):
    with pytest.raises(SupervoxError, match=message):
        baseline.run(settings, store=tmp_path / "store", out=tmp_path)


def test_best_is_calibrated(project):
    small = {"calibration.folds": 2, "calibration.enrol_sessions": 1, "part_minutes": 30, "ubm.passes": 1}
    result = project.run(small, "best")
    assert result.attrs["calibrated"] and result.attrs["metrics"]["eer"] < 0.1
    weights = supervox.open(result.attrs["artifacts"]["calibration"])["weight"].values
    assert len(weights) == 4 and np.ptp(weights) == 0 < weights[0]
