import json
import time
import warnings
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
import zarr

import supervox
from supervox import SupervoxError
from supervox.storage.files import Location
from supervox.store import encoding
from supervox.store.kinds import KINDS, VECTORS
from supervox.store.lease import Lease
from supervox.store.store import Store

ARRAYS = {"session": ["007", "话者"], "vector": np.float32([[0, 0, 0], [1, 2, 3]])}


@pytest.fixture
def store(tmp_path):
    return Store(Location.of(tmp_path))


@pytest.mark.parametrize("remote", [False, True])
def test_round_trip_in_several_chunks(tmp_path, monkeypatch, remote):
    monkeypatch.setattr(encoding, "_CHUNK_BYTES", 16)
    store = Store(Location.of(f"memory:/{tmp_path}" if remote else tmp_path))
    digest = store.put(VECTORS, ARRAYS, {})
    assert "vector/c/1/0" in store.header(digest).attributes["files"]
    found = store.read(digest)
    assert found["session"].tolist() == ARRAYS["session"]
    np.testing.assert_array_equal(found["vector"], ARRAYS["vector"])


def test_the_name_follows_from_the_content_even_with_many_writers(store):
    with ThreadPoolExecutor(8) as threads:
        [digest] = set(threads.map(lambda _: store.put(VECTORS, ARRAYS, {}), range(16)))
    assert store.read(digest)["vector"].sum() == 6
    assert digest != store.put(VECTORS, ARRAYS | {"vector": ARRAYS["vector"] + 1}, {})
    assert digest != store.put(VECTORS, ARRAYS, {"settings": {"relevance": 8}})


@pytest.mark.parametrize("path", ["zarr.json", "vector/c/0/0", "session/c/0"])
@pytest.mark.parametrize("fault", ["delete", "truncate", "flip"])
def test_damage_is_an_error(store, tmp_path, path, fault):
    digest = store.put(VECTORS, ARRAYS, {})
    file = tmp_path / "artifacts" / digest / path
    data = file.read_bytes()
    file.unlink()
    if fault != "delete":
        file.write_bytes(data[:-1] if fault == "truncate" else bytes([data[0] ^ 1]) + data[1:])
    with pytest.raises(SupervoxError, match=f"{path} is missing or damaged"):
        store.read(digest)


def test_a_record_counts_only_if_its_artifact_is_there(store, tmp_path):
    digest = store.put(VECTORS, ARRAYS, {})
    assert store.find("key") is None
    store.record("key", digest)
    assert store.find("key") == digest
    (tmp_path / "artifacts" / digest / "zarr.json").unlink()
    assert store.find("key") is None
    (tmp_path / "records/key").write_bytes(b"\xff")
    assert store.find("key") is None


def test_an_unfinished_artifact_has_no_root(store, tmp_path, monkeypatch):
    write = Path.write_bytes

    def fill_disk(path, data):
        if "vector" in path.parts:
            raise OSError(28, "No space left on device")
        return write(path, data)

    monkeypatch.setattr(Path, "write_bytes", fill_disk)
    with pytest.raises(SupervoxError, match="no space left"):
        store.put(VECTORS, ARRAYS, {})
    assert not list(tmp_path.glob("artifacts/*/zarr.json"))


def test_nothing_malformed_is_stored(store):
    for change in ({"vector": np.full((2, 3), np.nan)}, {"session": ["one"]}, {"extra": []}):
        with pytest.raises(ValueError, match="vectors"):
            store.put(VECTORS, ARRAYS | change, {})


def test_a_newer_format_is_refused_by_name(store):
    with pytest.raises(SupervoxError, match=r"format 2.*format 1"):
        store.read(store.put(VECTORS, ARRAYS, {"supervox_format": 2}))


def test_a_lease_lists_what_is_held_and_ends_with_the_run(store, tmp_path):
    with Lease(store, seconds=0.3) as lease:
        digest = lease.hold(store.put(VECTORS, ARRAYS, {}))
        [file] = tmp_path.glob("leases/*.json")
        deadline = time.time() + 10
        while not (claim := json.loads(file.read_text()))["artifacts"] and time.time() < deadline:
            time.sleep(0.01)
        assert claim["artifacts"] == [digest] and claim["expires"] < time.time() + 1
    assert not file.exists()


def test_plain_xarray_opens_every_artifact_without_a_warning(baseline):
    for folder in [*baseline.store.glob("artifacts/*"), baseline.out / "scores.zarr"]:
        with warnings.catch_warnings(action="error"):
            plain = xr.open_zarr(folder, chunks=None).load()
        assert str(baseline.folder) not in json.dumps(plain.attrs)
        if plain.attrs.get("kind") in ("features", "ubm", "svm_models"):
            for name, values in supervox.open(folder).variables.items():
                np.testing.assert_array_equal(values.values.tolist(), plain[name].values.tolist())


def test_open_joins_parts_lazily(baseline):
    datasets = {name: supervox.open(url) for name, url in baseline.artifacts().items()}
    features = datasets["features"]
    assert features["features"].chunks and len(features["features"].chunks[0]) > 2
    assert sorted(features["session"].values) == sorted(baseline.table("sessions")["session"])
    assert features["frame_count"].sum() == features.sizes["frame"]
    assert features["frame_count"].attrs["sample_dimension"] == "frame"
    statistics = datasets["background_statistics.f"]
    counts = features["frame_count"].sel(session=statistics["session"])
    np.testing.assert_allclose(statistics["count"].sum("component"), counts, rtol=1e-5)
    assert datasets["ubm.f"].attrs["settings"]["frontend"]["normalisation"] == "warp"
    assert datasets["scores"].sizes["trial"] == len(baseline.scores())


@pytest.mark.parametrize("seed", range(8))
def test_zarr_reads_every_kind_as_it_was_written(tmp_path, monkeypatch, seed):
    monkeypatch.setattr(encoding, "_CHUNK_BYTES", 100)
    rng, store = np.random.default_rng(seed), Store(Location.of(tmp_path))
    for kind in list(KINDS.values())[seed::8]:
        sizes = defaultdict(lambda: int(rng.integers(12)))
        arrays = {
            each.name: rng.choice(
                ["", "é", "007", "话 者"] if each.dtype == "str" else 99, [sizes[n] for n in each.dimensions]
            )
            for each in kind.variables
        }
        digest = store.put(kind, arrays, {})
        group = zarr.open_group(tmp_path / "artifacts" / digest, mode="r")
        for name, values in arrays.items():
            assert group[name][...].tolist() == store.read(digest)[name].tolist() == values.tolist()
