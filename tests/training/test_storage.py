"""Whole runs with the catalog, the audio and the store away from the local disk."""

import os
import shutil
import subprocess
import sys
import time
from collections import Counter

import polars as pl
import pytest
from services.proxy import Proxy, every
from services.s3 import BUCKET, KEY, S3, SECRET
from services.web import http_server

import supervox
from supervox import SupervoxError


def command(arguments, environment):
    return subprocess.Popen(
        [sys.executable, "-m", "supervox", *map(str, arguments)],
        env=os.environ | environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def test_over_unreliable_http_with_a_token(project, baseline):
    folder = project.catalog
    with http_server(folder, ranges=False) as port, Proxy(port) as proxy:
        project.catalog, proxy.fault = f"{proxy.endpoint}?token=hush-hush", every(25)
        project.run()
        assert project.scores().equals(baseline.scores())
        (folder / "audio/synthetic-f10-1.wav").unlink()
        with pytest.raises(SupervoxError, match="no such file: synthetic-f10-1") as error:
            project.run()
    assert all(path.endswith("?token=hush-hush") for _, path in proxy.requests) and "hush" not in str(error.value)
    assert not any(b"hush" in file.read_bytes() for file in project.folder.rglob("*") if file.is_file())


@pytest.mark.parametrize("kind", ["zip", "gztar"])
def test_in_an_archive(project, baseline, kind):
    archive = shutil.make_archive(project.folder / "corpus", kind, project.folder, "catalog")
    shutil.rmtree(project.catalog)
    project.catalog = f"{kind[-3:]}://catalog::{archive}"
    assert set(project.stages_computed_by(lambda: project.run(store=f"file://{project.store}"))) <= {"digest_files"}
    assert project.scores().equals(baseline.scores())


def test_a_file_of_many_segments_is_fetched_once_a_task(project):
    cuts = pl.DataFrame({"session": ["cut-0", "cut-1", "cut-2"], "start": ["0", "2", "4"], "end": ["2", "4", "6"]})
    with http_server(project.catalog) as port, Proxy(port) as proxy:
        cuts = cuts.with_columns(path=pl.lit(f"{proxy.endpoint}/audio/synthetic-f10-1.wav"), role=pl.lit("eval"))
        project.edit("sessions", lambda table: pl.concat([table, cuts], how="diagonal"))
        project.edit("trials", lambda _: cuts.select("session", model=pl.lit("synthetic-f10")))
        project.run({"least_speech_seconds": 0.3})
    assert project.scores()["score"].n_unique() == 3
    assert Counter(method for method, _ in proxy.requests)["GET"] == 2  # for its digest, and for its features


def test_real_speech_on_s3_through_errors_and_an_outage_without_showing_credentials(s3, shared, client, tmp_path):
    mini, prefix, out = shared / "speech/mini", f"{BUCKET}/{tmp_path.name}", tmp_path / "out"
    settings = {"ubm.components": 32, "nap.rank": 8}
    supervox.run("i3a-2008", mini, store=tmp_path / "store", out=tmp_path / "local", settings=settings, client=client)
    s3.files.put(str(mini), f"{prefix}/catalog", recursive=True)
    arguments = ["run", "i3a-2008", f"s3://{prefix}/catalog", "--store", f"s3://{prefix}/store", "--out", out]
    arguments += [f"--set={name}={value}" for name, value in settings.items()]
    with Proxy(s3.port, delay=0.002) as proxy:
        proxy.fault = every(60)
        process = command([*arguments, "--workers", 2], S3(proxy.port).environment)
        while len(proxy.requests) < 500 and process.poll() is None:
            time.sleep(0.01)
        proxy.stop()
        time.sleep(2)
        proxy.start()
        log = process.communicate()[0]
    assert process.returncode == 0 and "Traceback" not in log, log
    assert (out / "scores.csv").read_text() == (tmp_path / "local/scores.csv").read_text()
    written = [log.encode(), *s3.files.cat(s3.files.find(f"{prefix}/store")).values()]
    written += [file.read_bytes() for file in out.rglob("*") if file.is_file()]
    assert not any(secret.encode() in data for data in written for secret in (KEY, SECRET))


def test_a_store_that_denies_us_gets_one_line(s3, project):
    project.store = f"s3://{BUCKET}/denied"
    process = command(project.arguments(), s3.environment | {"AWS_SECRET_ACCESS_KEY": "wrong-secret"})
    [line] = process.communicate()[0].splitlines()
    assert process.returncode == 1 and "denied" in line and "wrong-secret" not in line and KEY not in line
