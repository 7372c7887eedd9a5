"""Locations on real servers and in archives, and what becomes of their faults."""

import pickle
import shutil
import tarfile
import threading
import time
import traceback
import zipfile
from unittest.mock import Mock

import pytest
import soundfile
from services.proxy import Proxy, every
from services.s3 import BUCKET, SECRET
from services.web import http_server

from supervox.corpus.audio.decoding import read_header
from supervox.extractors.files import survey
from supervox.storage import faults
from supervox.storage.faults import StorageError
from supervox.storage.files import Location
from supervox.storage.overlap import ahead, overlapped
from supervox.store.store import Store


@pytest.fixture(autouse=True)
def _nothing_reached_yet(monkeypatch):
    monkeypatch.setattr(faults, "answered", set())
    monkeypatch.setattr(faults, "_given_up", {})
    monkeypatch.setattr(faults, "PATIENCE_SECONDS", 20)


@pytest.fixture
def contents(tmp_path, rng):
    """Files in tmp_path/corpus, by their paths."""
    files = {f"audio/{name}.bin": rng.bytes(20_000) for name in [*range(9), "a b#話"]}
    (tmp_path / "corpus/audio").mkdir(parents=True)
    for name, data in files.items():
        (tmp_path / "corpus" / name).write_bytes(data)
    return files


@pytest.fixture(params=["s3", "http"])
def served(request, tmp_path, contents):
    """That folder behind a proxy, as its location and the proxy."""
    if request.param == "http":
        with http_server(tmp_path) as port, Proxy(port) as proxy:
            yield Location(f"{proxy.endpoint}/corpus"), proxy
        return
    s3, prefix = request.getfixturevalue("s3"), f"{BUCKET}/{tmp_path.name}"
    s3.files.pipe({f"{prefix}/{name}": data for name, data in contents.items()})
    with Proxy(s3.port) as proxy:
        yield Location(f"s3://{prefix}", s3.options | {"endpoint_url": proxy.endpoint}), proxy


@pytest.mark.parametrize(
    ("folder", "path", "joined"),
    [
        ("s3://b/c", "../d.wav", "s3://b/d.wav"),
        ("http://[::1]:80/c?token=1", "a#1.wav", "http://[::1]:80/c/a%231.wav?token=1"),
        ("zip://c::s3://b/x.zip", "d.wav", "zip://c/d.wav::s3://b/x.zip"),
        ("s3://b/c", "tar://d.wav::x.tar", "tar://d.wav::s3://b/c/x.tar"),
        ("simplecache::s3://b/c", "d.wav", "simplecache::s3://b/c/d.wav"),
    ],
)
def test_joining(folder, path, joined):
    assert (Location(folder) / path).url == joined


@pytest.mark.parametrize(
    "url", ["ftp://me:hush@h/a", "s3://me:hu/sh@h/a", "http://h/a?sig=hush", "zip://b::ftp://me:hush@h/a"]
)
def test_a_location_never_shows_a_secret(url):
    shown = f"{Location(url, {'secret': 'hush'})} {Location(url, {'secret': 'hush'})!r}"
    assert "hu" not in shown and "://h/a" in shown


def test_passing_faults_are_retried_and_never_taken_for_absence(served, contents):
    folder, proxy = served
    assert not (folder / "absent").exists()
    proxy.fault = every(3)
    files = [folder / name for name in contents]
    assert overlapped(Location.read, files) == list(contents.values())
    proxy.fault = every(1, [503, 503, "drop", "drop", None])
    assert all(overlapped(Location.exists, files[:4]))


def test_storage_that_goes_away_is_waited_for_even_by_a_new_worker(served, contents):
    folder, proxy = served
    file = folder / "audio/0.bin"
    file.state()
    sent = pickle.dumps(file)
    faults.answered.clear()
    proxy.stop()
    (back := threading.Timer(1.5, proxy.start)).start()
    assert pickle.loads(sent).read() == contents["audio/0.bin"]
    back.join()


def test_storage_that_stays_away_is_not_a_missing_file(served, monkeypatch):
    folder, proxy = served
    monkeypatch.setattr(faults, "PATIENCE_SECONDS", 0.2)
    proxy.fault = lambda *_: 503
    for request in ((folder / "audio/0.bin").exists, lambda: survey([folder / "a"]), lambda: Store(folder).find("key")):
        with pytest.raises(StorageError, match=r"Gave up on .*HTTP 503"):
            request()


def test_a_header_that_cannot_be_fetched_is_not_bad_audio(tmp_path, rng, monkeypatch):
    soundfile.write(tmp_path / "a.flac", rng.normal(0, 0.1, 8000), 8000)
    monkeypatch.setattr(faults, "PATIENCE_SECONDS", 0)
    with http_server(tmp_path) as port, Proxy(port) as proxy, Location(f"{proxy.endpoint}/a.flac").open(32) as file:
        proxy.fault = lambda *_: 503 if len(proxy.requests) > 3 else None
        with pytest.raises(StorageError):
            read_header(file)


def test_lasting_faults_get_a_quick_plain_message(served):
    folder, proxy = served
    proxy.fault = lambda *_: 403
    with pytest.raises(StorageError, match="is denied"):
        (folder / "audio/0.bin").exists()
    assert len(proxy.requests) <= 2
    proxy.stop()
    began = time.monotonic()
    with pytest.raises(StorageError, match=r"Cannot reach .*refused"):
        (folder / "audio/0.bin").exists()
    assert time.monotonic() - began < 20
    proxy.start()


def test_what_s3_refuses_is_named_without_the_credentials(s3, monkeypatch):
    for name, value in s3.environment.items():
        monkeypatch.setenv(name, value)
    for url, options, message in [
        (f"s3://{BUCKET}/a", s3.options | {"secret": SECRET + "x"}, "denied.*SignatureDoesNotMatch"),
        ("s3://no-such-bucket/a", s3.options, "no such bucket"),
        (f"s3://{BUCKET}/a", {"profile": "absent"}, "denied.*ProfileNotFound"),
        (f"s3://{BUCKET}/a", s3.options | {"secrte": SECRET}, "Cannot use.*secrte"),
        ("s3://bad bucket/a", s3.options, "Cannot use"),
    ]:
        with pytest.raises(StorageError, match=message) as error:
            Location(url, options).read()
        assert SECRET not in "".join(traceback.format_exception(error.value))


@pytest.mark.parametrize(("url", "message"), [("abfs://a/b", "not installed.*adlfs"), ("s4://a/b", "is called s4")])
def test_storage_without_a_driver(url, message):
    with pytest.raises(StorageError, match=message):
        Location(url).exists()


@pytest.mark.parametrize(("status", "outcome"), [(503, "done"), (401, "denied"), (400, "Cannot use")])
def test_any_drivers_exception_is_judged_by_its_status(status, outcome):
    class DriverError(Exception):
        def __init__(self):
            super().__init__("https://host/a?signature=hush")
            self.code = status

    request = Mock(side_effect=[DriverError(), DriverError(), "done"])
    try:
        found = faults.patiently(request, "gs://bucket", "gs://bucket/a")
    except StorageError as error:
        found = str(error)
    assert outcome in found and "hush" not in found and request.call_count == (3 if status == 503 else 1)


def test_a_survey_lists_a_folder_and_agrees_with_single_requests(served, contents):
    folder, proxy = served
    files = [folder / name for name in contents]
    states = survey([*files, folder / "audio/absent"])
    assert len(proxy.requests) == (3 if folder.url.startswith("s3") else len(files) + 2)
    assert states == {file: file.state() for file in files} | {folder / "audio/absent": "no such file"}
    if folder.url.startswith("s3"):
        assert folder.files() == sorted(contents)


@pytest.mark.parametrize("kind", ["zip", "tar", "gztar"])
@pytest.mark.parametrize("ranges", [None, True, False])
def test_archives_are_indexed_once_and_shared_by_threads(tmp_path, contents, kind, ranges):
    archive = shutil.make_archive(tmp_path / "packed", kind, tmp_path / "corpus")
    with http_server(tmp_path, ranges) as port, Proxy(port) as proxy:
        where = archive if ranges is None else archive.replace(str(tmp_path), proxy.endpoint)
        folder = Location.of(f"{kind[-3:]}://::{where}")
        assert overlapped(lambda name: (folder / name).read(), list(contents)) == list(contents.values())
        assert folder.files() == sorted(contents) and not (folder / "absent").exists()
        assert (folder / "audio/0.bin").state().size == 20_000
        assert len(proxy.requests) <= 6 + len(contents) * bool(ranges)


def test_a_changed_or_damaged_archive(tmp_path):
    member, versions = Location.of(f"zip://a::{tmp_path}/x.zip"), set()
    for text in (b"first", b"other"):
        with zipfile.ZipFile(tmp_path / "new.zip", "w") as archive:
            archive.writestr("a", text)
        (tmp_path / "new.zip").replace(tmp_path / "x.zip")
        assert member.read() == text
        versions.add(member.state().version)
    assert len(versions) == 2
    whole = (tmp_path / "x.zip").read_bytes()
    for data in (whole.replace(b"other", b"wrong") + b" ", whole[:40]):
        (tmp_path / "x.zip").write_bytes(data)
        with pytest.raises(OSError, match="damaged"):
            member.read()


def test_links_in_a_tar_and_on_disk(tmp_path, contents):
    (tmp_path / "corpus/link.bin").symlink_to("audio/0.bin")
    (tmp_path / "corpus/audio/circle").symlink_to("..")
    with tarfile.open(tmp_path / "x.tar", "w") as archive:
        archive.add(tmp_path / "corpus", "c")
    assert Location.of(f"tar://c/link.bin::{tmp_path}/x.tar").read() == contents["audio/0.bin"]
    assert Location.of(tmp_path / "corpus").files() == sorted([*contents, "link.bin"])


def test_reading_ahead_overlaps_requests_within_a_bound_of_bytes():
    together = threading.Barrier(4, timeout=20)
    assert sorted(each.result() for each in ahead(lambda _: together.wait(), range(4), lambda _: 1)) == [0, 1, 2, 3]
    begun = []
    for number, reading in enumerate(ahead(begun.append, range(9), lambda _: 100 << 20)):
        reading.result()
        assert len(begun) == number + 1
