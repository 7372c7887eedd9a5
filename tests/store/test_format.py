import json
import shutil
from pathlib import Path

import pytest
from store.specification import specification

import supervox
from supervox import SupervoxError
from supervox.hashing import sha256

PROJECT = Path(__file__).parents[2]


def test_the_docs_hold_the_schemas():
    assert (PROJECT / "docs/reference/format.md").read_text().endswith(specification())


@pytest.mark.parametrize("fixture", sorted(PROJECT.glob("tests/fixtures/format-*.tar.xz")), ids=lambda path: path.name)
def test_every_stored_format_opens_whole_and_scores_as_it_did(fixture, tmp_path):
    shutil.unpack_archive(fixture, tmp_path, filter="data")
    expected = json.loads((tmp_path / "expected.json").read_text())
    assert all(supervox.verify_store(tmp_path / name).is_empty() for name in ("store", "system", "gallery.zip"))
    for digest in supervox.list_artifacts(tmp_path / "store").unique(["kind", "stage"])["artifact"]:
        assert supervox.open(tmp_path / "store/artifacts" / digest).compute().attrs["kind"]
    for url in (tmp_path / "system", tmp_path / "store/artifacts" / expected["system"]):
        system = supervox.System.open(url)
        match = system.identify(system.gallery(tmp_path / "gallery.zip"), tmp_path / "probe.wav")
        assert match.candidates == pytest.approx(expected["candidates"], abs=0.01)
        assert match.threshold.value == pytest.approx(expected["threshold"], abs=0.01)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda root: root["attributes"].update(supervox_format=2), "has format 2, and this supervox reads format 1"),
        (lambda root: root["attributes"].update(kind="hologram"), "of the kind hologram"),
        (lambda root: root["attributes"]["files"].update({"means/c/../../../secret": "0" * 64}), "not a valid"),
        (lambda root: root["consolidated_metadata"]["metadata"]["means"].update(data_type="object"), "not a valid"),
        (lambda root: root["consolidated_metadata"]["metadata"]["means"].update(shape=[10**15, 47]), "not a valid"),
        (lambda root: root.pop("attributes"), "not a valid"),
    ],
)
def test_a_root_is_held_against_the_schema_whatever_its_digest(baseline, tmp_path, change, message):
    source = Path(baseline.artifacts()["ubm.f"])
    change(root := json.loads((source / "zarr.json").read_text()))
    shutil.copytree(source, forged := tmp_path / "artifacts" / sha256(data := json.dumps(root).encode()))
    (forged / "zarr.json").write_bytes(data)
    with pytest.raises(SupervoxError, match=message):
        supervox.open(forged).compute()


def test_no_link_is_followed_out_of_an_artifact(baseline, tmp_path):
    source = Path(baseline.artifacts()["ubm.f"])
    chunk = shutil.copytree(source, copy := tmp_path / "artifacts" / source.name) / "means/c/0/0"
    chunk.unlink(), chunk.symlink_to(source / "means/c/0/0")
    assert supervox.verify_store(copy)["problem"].to_list() == ["a link to a file elsewhere"]
    with pytest.raises(SupervoxError, match="missing or damaged"):
        supervox.open(copy).compute()
