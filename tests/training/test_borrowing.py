import shutil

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
