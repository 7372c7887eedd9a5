import shutil

import polars as pl
import pytest

import supervox
from supervox import SupervoxError


def test_borrowed_stages_are_not_trained_and_stay_with_the_system(project, baseline):
    supervox.publish(baseline.out, theirs := project.folder / "theirs.zip", client=project.client)
    shutil.rmtree(project.store)
    stages = ("ubm", "nap", "backend", "norm")
    project.run({f"borrow.{stage}": str(theirs) for stage in stages})
    assert project.scores().equals(baseline.scores())
    assert not {"sample", "statistics"} & set(supervox.show_artifact(project.artifacts()["nap.f"])["ancestors"])
    theirs.unlink()
    with pytest.raises(SupervoxError, match="which the store lacks"):
        project.run(recipe=project.out / "resolved-recipe.toml", store=project.folder / "empty")
    supervox.score(project.out, project.catalog, store=project.store, out=project.out, client=project.client)
    assert project.scores().equals(baseline.scores())
    assert not any(b"theirs" in file.read_bytes() for file in project.store.rglob("zarr.json"))

    project.run({"borrow.ubm": {gender: baseline.artifacts()[f"ubm.{gender}"] for gender in "fm"}, "ubm.passes": 7})
    assert project.scores().equals(baseline.scores())


@pytest.mark.parametrize(
    ("stage", "piece", "settings", "message"),
    [
        ("ubm", "system", {"frontend.normalisation": "cms"}, "frontend.normalisation is warp there and cms here"),
        ("ubm", "system", {"ubm.components": 8}, "ubm.components is 16 there and 8 here"),
        ("nap", "system", {"ubm.passes": 1}, "the UBM is [0-9a-f]{64} there and [0-9a-f]{64} here"),
        ("backend", "system", {"nap.rank": 0}, "the NAP is [0-9a-f]{64} there and absent here"),
        ("norm", "system", {"svm.negatives.max_size": 30}, "made for the back end [0-9a-f]{64}, and this recipe has"),
        ("ubm", "ubm.f", {}, "one artifact, and the recipe has a branch for each gender"),
        ("ubm", "nap.f", {"ubm.by_gender": False}, "gives nap, where this recipe needs ubm"),
    ],
)
def test_a_mismatch_is_refused_with_both_values(project, baseline, stage, piece, settings, message):
    with pytest.raises(SupervoxError, match=message):
        project.run(settings | {f"borrow.{stage}": baseline.artifacts()[piece]})


@pytest.mark.parametrize("published", [True, False])
def test_a_system_with_borrowed_stages_is_published_without_the_lenders_names(project, baseline, published):
    lender = project.folder / "theirs.zip" if published else baseline.out
    if published:
        supervox.publish(baseline.out, lender, client=project.client)
    project.edit("sessions", lambda table: table.filter(~pl.col("speaker").str.contains("[fm]0[0-2]")))
    project.run({f"borrow.{stage}": str(lender) for stage in ("ubm", "nap", "backend", "norm")})
    supervox.publish(project.out, ours := project.folder / "ours", client=project.client)
    assert not any(b"synthetic-" in file.read_bytes() for file in ours.rglob("*") if file.is_file())
    supervox.score(ours, project.catalog, store=project.folder / "new", out=project.out, client=project.client)
    assert project.scores().equals(baseline.scores())


@pytest.mark.parametrize("lender", ["folder", "anonymous", "artifact"])
@pytest.mark.parametrize("backend", ["svm", "sparse"])
def test_a_borrowed_back_end_leaves_out_the_same_speakers_as_its_own_run(project, assert_same_scores, backend, lender):
    """The borrower's background lacks the first speakers, so that all the others have other numbers."""
    later = [f"synthetic-{gender}{number:02}" for gender in "fm" for number in range(3, 10)]
    settings = {"backend": backend, "ubm.by_gender": False, "sparse.background.max_size": 20, "sparse.atoms.seconds": 2}
    project.run(settings | {"norm.z_cohort.where.speaker": later}, out=(theirs := project.folder / "theirs"))
    expected = pl.read_csv(theirs / "scores.csv")
    borrowed = dict.fromkeys(("borrow.ubm", "borrow.nap", "borrow.backend"), str(theirs))
    if lender == "anonymous":
        supervox.publish(theirs, published := project.folder / "theirs.zip", client=project.client)
        borrowed = dict.fromkeys(borrowed, str(published))
    elif lender == "artifact":
        root = project.store / "artifacts" / supervox.show_artifact(theirs)["parents"]["//"]
        borrowed["borrow.backend"] = str(root.with_name(supervox.show_artifact(root)["parents"]["inner"]))
    project.edit("sessions", lambda table: table.filter(pl.col("speaker").is_in(later) | (pl.col("role") == "eval")))
    project.run(settings | borrowed)
    assert_same_scores(project.scores(), expected)
