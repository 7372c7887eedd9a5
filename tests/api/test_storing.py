import json
import os
import shutil
import stat

import pytest
import xarray as xr
from typer.testing import CliRunner

import supervox
from supervox import SupervoxError
from supervox.cli import app
from supervox.storage.files import Location
from supervox.store.lease import Lease
from supervox.store.store import Digest, Store


def digest(url):
    return Digest(url[-64:])


def command(*words):
    return CliRunner().invoke(app, ["store", *map(str, words)], catch_exceptions=False)


def computed(project, **options):
    return set(project.stages_computed_by(lambda: project.run(**options))) - {"digest_files"}


def test_list_and_show(baseline):
    listed, urls = supervox.list_artifacts(baseline.store), baseline.artifacts()
    assert listed["bytes"].sum() == sum(
        each.stat().st_size for each in baseline.store.glob("artifacts/**/*") if each.is_file()
    )
    assert f"{listed['bytes'].sum():,}" in command("list", baseline.store).output
    shown = json.loads(command("show", urls["nap.f"]).output)
    assert shown["settings"]["rank"] == 4 and shown["arrays"]["direction"] == {"rank": 4, "element": 16 * 47}
    space = supervox.show_artifact(baseline.store / "artifacts" / shown["parents"]["space"])
    assert space["parents"]["ubm"] == digest(urls["ubm.f"]) and shown["ancestors"]["features"] > 1
    with pytest.raises(SupervoxError, match="is not a store"):
        supervox.list_artifacts(baseline.catalog)


def test_which_artifacts_hold_or_derive_from_a_speaker(baseline):
    def relations(speaker, **options):
        found = dict(
            supervox.list_artifacts(baseline.store, speaker=speaker, **options)["artifact", "relation"].iter_rows()
        )
        return [
            found.get(digest(baseline.artifacts()[name]))
            for name in ("features", "ubm.f", "ubm.m", "models.f", "scores")
        ]

    assert relations("synthetic-f00") == ["holds", "derives", None, "derives", "derives"]
    assert relations("synthetic-m10", catalog=baseline.catalog) == ["holds", None, None, None, "derives"]
    with pytest.raises(SupervoxError, match="--catalog"):
        relations("synthetic-m10")


def test_verify_names_each_fault_and_after_a_repair_a_run_rebuilds(project, baseline):
    assert command("verify", project.store).exit_code == 0
    artifacts = {
        kind: supervox.list_artifacts(project.store, kind=kind)["artifact"] for kind in ("statistics", "nap", "gram")
    }
    swapped = [
        f"artifacts/{artifacts['statistics'][0]}/{name}/c/0/0" + "/0" * (name == "centred")
        for name in ("count", "centred")
    ]
    records = [f"records/{each.name}" for each in sorted(project.store.glob("records/*"))[:2]]
    for pair in (swapped, records):
        first, second = (project.store / path for path in pair)
        data = first.read_bytes()
        first.write_bytes(second.read_bytes()), second.write_bytes(data)
    (project.store / (root := f"artifacts/{artifacts['nap'][0]}/zarr.json")).unlink()
    (project.store / (metadata := f"artifacts/{artifacts['gram'][0]}/product/zarr.json")).write_text("{")
    faults = dict(supervox.verify_store(project.store)["path", "problem"].iter_rows())
    assert faults == dict.fromkeys(swapped, "swapped with another file") | dict.fromkeys(records, "altered") | {
        root: "missing",
        metadata: "truncated or altered",
    }
    assert (
        command("verify", project.store).exit_code == 1 and command("verify", project.store, "--repair").exit_code == 0
    )
    assert computed(project) == {"accumulate", "find_nuisance", "gram_rows"}
    assert project.scores().equals(baseline.scores()) and supervox.verify_store(project.store).is_empty()


def test_a_copy_of_a_run_resumes_and_spares_all_its_computing(project, baseline):
    shutil.rmtree(project.store)
    supervox.copy_store(baseline.artifacts()["nap.f"], project.store)
    assert "svm" not in supervox.list_artifacts(project.store)["kind"]
    next(project.store.glob("artifacts/*/means/c/0/0")).write_bytes(b"cut")
    copied = supervox.copy_store(baseline.out, project.store)
    assert 0 < copied.already_there < copied.artifacts and supervox.verify_store(project.store).is_empty()
    assert computed(project) == set()


def test_gc_shows_first_and_spares_the_kept_the_leased_the_recent_and_what_is_not_its_own(project):
    project.run({"nap.rank": 3}, out=project.folder / "old")
    old = json.loads((project.folder / "old/artifacts.json").read_text())
    project.run()
    foreign = [
        project.store / "notes.txt",
        project.store / "artifacts/mine/zarr.json",
        project.store / "artifacts" / digest(old["nap.m"]) / "notes.txt",
    ]
    for file in foreign:
        file.parent.mkdir(exist_ok=True)
        file.write_text("mine")
    assert supervox.collect_garbage(project.store, project.out).is_empty()
    before = sorted(project.store.rglob("*"))
    assert "Nothing was deleted" in command("gc", project.store, "--keep", project.out, "--recent-hours", 0).output
    assert sorted(project.store.rglob("*")) == before

    lease = Lease(Store(Location.of(project.store)))
    lease.hold(digest(old["models.f"]))
    with lease:
        gone = supervox.collect_garbage(project.store, project.out, delete=True, recent_hours=0)["artifact"]
    assert digest(old["nap.m"]) in gone and digest(old["nap.f"]) not in gone
    assert all(file.exists() for file in foreign) and not (project.store / "artifacts" / digest(old["scores"])).exists()
    assert supervox.verify_store(project.store).is_empty() and computed(project) == set()
    with pytest.raises(SupervoxError, match="not a run or an artifact of the store"):
        supervox.collect_garbage(project.store, project.folder / "mistyped", delete=True)


def test_a_run_reads_through_another_store_and_writes_only_its_own(project, baseline):
    shutil.rmtree(project.store)
    before = {each: each.stat().st_mtime_ns for each in baseline.store.rglob("*")}
    assert computed(project, settings={"norm.method": "none"}, read_through=baseline.store) == {
        "system_node",
        "score_pairs",
    }
    assert {each: each.stat().st_mtime_ns for each in baseline.store.rglob("*")} == before
    expected = project.scores()
    supervox.export("zarr", project.out, vectors := project.folder / "tests.zarr", artifact="tests.f")
    assert xr.open_zarr(vectors)["vector"].shape == (12, 16 * 47)
    supervox.score(project.out, project.catalog, store=project.store, out=project.out, client=project.client)
    assert project.scores().equals(expected)
    with pytest.raises(SupervoxError, match="not a store to read through"):
        project.run(read_through=project.folder / "mistyped")


def test_files_follow_the_umask_and_the_folders_group(baseline, tmp_path):
    group = next(
        (each for each in [*os.getgroups(), *[12345] * (os.getuid() == 0)] if each != os.getgid()), os.getgid()
    )
    os.chown(tmp_path, -1, group)
    tmp_path.chmod(0o2775)
    before = os.umask(0o002)
    try:
        supervox.run(
            "i3a-2008",
            baseline.catalog,
            store=tmp_path / "store",
            out=tmp_path / "out",
            read_through=baseline.store,
            workers=1,
            settings={"ubm.components": 16, "ubm.passes": 2, "nap.rank": 3, "part_minutes": 0.7},
        )
    finally:
        os.umask(before)
    found = {(each.is_dir(), stat.S_IMODE(each.stat().st_mode), each.stat().st_gid) for each in tmp_path.rglob("*")}
    assert found == {(True, 0o2775, group), (False, 0o664, group)}


def test_a_systems_pieces_stay_and_travel_with_it_though_scoring_does_not_need_them(project):
    project.run({"backend": "cosine", "nap.rank": 0})
    system, piece, expected = *map(project.artifacts().get, ("system", "background_statistics.f")), project.scores()

    def score(store):
        options = {"store": store, "out": project.out, "client": project.client}
        supervox.score(store / "artifacts" / system[-64:], project.catalog, **options)
        assert project.scores().equals(expected)

    supervox.collect_garbage(project.store, system, delete=True, recent_hours=0)
    supervox.copy_store(system, copy := project.folder / "copy")
    for store in (project.store, copy):
        assert supervox.open(store / "artifacts" / piece[-64:]).compute().sizes["session"] == 40
        score(store)
    shutil.rmtree(piece)
    score(project.store)
    assert "background_statistics.f" not in project.artifacts()
