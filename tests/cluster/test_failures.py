"""Whatever goes wrong, nothing wrong is stored, and running again gives the same scores."""

import os
import platform
import random
import resource
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path

import polars as pl
import psutil
import pytest
from distributed import Security
from services.machines import clean_environment, machine, wait_until
from services.proxy import Proxy
from services.s3 import BUCKET
from threadpoolctl import threadpool_info

import supervox
from supervox import SupervoxError
from supervox.cluster.pool import Pool
from supervox.storage.files import Location
from supervox.store.store import Store

PACKAGE = Path(supervox.__file__).parent
KILLED_RUNS = int(os.environ.get("SUPERVOX_KILLED_RUNS", 3))


def records(project):
    """Each with its inode, which changes if it is written again."""
    return {file.name: file.stat().st_ino for file in project.store.glob("records/[!.]*")}


def assert_sound(project):
    store = Store(Location.of(project.store))
    for key in records(project):
        store.read(store.find(key))


@pytest.mark.parametrize("seed", range(KILLED_RUNS))
def test_workers_or_the_driver_killed_at_random_moments(fresh, reference, cli, seed):
    rng, kept, killed = random.Random(seed), {}, []
    victims = [["worker", "worker"], ["driver"], rng.sample(["worker", "driver"], 2)][seed % 3]
    moments = sorted(rng.sample(range(1, len(records(reference)) - 4), len(victims)))
    start = partial(subprocess.Popen, [*cli, *fresh.arguments(), "--workers", "2"], stdout=subprocess.DEVNULL)
    driver = start()
    try:
        for victim, moment in zip(victims, moments, strict=True):
            wait_until(lambda: len(records(fresh)) >= moment or driver.poll() is not None)  # noqa: B023
            time.sleep(rng.uniform(0, 0.02))
            with suppress(psutil.NoSuchProcess, IndexError):  # the run was quicker
                workers = psutil.Process(driver.pid).children()
                (driver if victim == "driver" else rng.choice(workers)).kill()
                killed.append(victim)
                if victim == "driver":
                    driver.wait()
                    wait_until(lambda: not any(map(_alive, workers)))  # noqa: B023
                    assert_sound(fresh)
                    kept, driver = records(fresh), start()
        assert driver.wait(300) == 0
    finally:
        driver.kill()
    assert killed and fresh.scores().equals(reference.scores())
    assert fresh.artifacts()["system"][-64:] == reference.artifacts()["system"][-64:]
    assert kept.items() <= records(fresh).items()


def _alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != "zombie"


def test_a_full_disk(fresh, reference):
    soft, hard = resource.getrlimit(resource.RLIMIT_FSIZE)
    fresh.client.wait_for_workers(2)
    fresh.client.run(resource.setrlimit, resource.RLIMIT_FSIZE, (20_000, hard))
    try:
        with pytest.raises(SupervoxError, match=r"Cannot write to the store .*too large"):
            fresh.run()
        wait_until(
            lambda: not any(fresh.client.run(lambda dask_worker: len(dask_worker.state.all_running_tasks)).values())
        )
    finally:
        fresh.client.run(resource.setrlimit, resource.RLIMIT_FSIZE, (soft, hard))
    assert_sound(fresh)
    assert not list(fresh.store.rglob("*.partial"))
    fresh.run()
    assert fresh.scores().equals(reference.scores())


def test_a_store_that_goes_away_for_a_while(fresh, reference, cli, s3):
    fresh.store = f"s3://{BUCKET}/goes-away"
    with Proxy(s3.port) as proxy:
        environment = os.environ | s3.environment | {"AWS_ENDPOINT_URL": proxy.endpoint}
        with subprocess.Popen([*cli, *fresh.arguments(), "--workers", "2"], env=environment) as driver:
            wait_until(lambda: sum(method == "PUT" and "records" in path for method, path in proxy.requests[:]) > 8)
            proxy.stop()
            time.sleep(2)
            assert driver.poll() is None
            proxy.start()
    assert driver.returncode == 0 and fresh.scores().equals(reference.scores())


class StockCluster(ExitStack):
    """Dask's own commands, behind TLS files."""

    def __init__(self, folder):
        super().__init__()
        keys = Security.temporary()
        (folder / "tls.pem").write_text(keys.tls_client_key + keys.tls_client_cert)
        self._folder, self.file = folder, folder / "cluster.toml"
        self.scheduler = self._start("scheduler", "--port", "0")

    def _start(self, role, *words, **variables):
        command = [sys.executable, "-m", f"distributed.cli.dask_{role}", *words, "--scheduler-file", "scheduler.json"]
        command += ["--host", "127.0.0.1", "--protocol", "tls", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        command += ["--tls-ca-file", "tls.pem", "--tls-cert", "tls.pem"]
        process = subprocess.Popen(command, cwd=self._folder, env=os.environ | variables)
        self.enter_context(process), self.callback(process.kill)
        return process

    def worker(self, **variables):
        return self._start("worker", "--no-nanny", "--nthreads", "1", **variables)

    def await_workers(self, count):
        wait_until(lambda: (found := self._folder / "scheduler.json").exists() and found.read_text().endswith("}"))
        self.address = (self._folder / "scheduler.json").read_text().split('"address": "')[1].partition('"')[0]
        tls = '[tls]\nca = "tls.pem"\ncertificate = "tls.pem"'
        self.file.write_text(f'kind = "scheduler"\naddress = "{self.address}"\n{tls}')
        with Pool(cluster=self.file) as pool:
            wait_until(lambda: len(workers := pool._client().nthreads()) == count and workers)
            return [pool.submit(partial(threadpool_info), each).result() for each in pool._client().nthreads()]


@pytest.mark.skipif(platform.machine() != "x86_64", reason="names an x86 processor")
def test_two_runs_at_once_on_workers_that_round_differently(fresh, reference, assert_same_scores):
    ours = {library.get("architecture") for library in threadpool_info()}
    another = "Prescott" if "Nehalem" in ours else "Nehalem"
    with StockCluster(fresh.folder) as cluster, ThreadPoolExecutor() as threads:
        cluster.worker(OMP_NUM_THREADS="32"), cluster.worker(OPENBLAS_CORETYPE=another)
        libraries = [library for worker in cluster.await_workers(2) for library in worker]
        assert {each["num_threads"] for each in libraries} == {1}
        assert len({each.get("architecture") for each in libraries} - {None}) >= 2
        other = threads.submit(fresh.run, client=None, cluster=cluster.file, out=fresh.folder / "other")
        fresh.run(), other.result()
    assert_sound(fresh)
    assert_same_scores(fresh.scores(), reference.scores())
    assert_same_scores(pl.read_csv(fresh.folder / "other/scores.csv"), reference.scores())
    settled = fresh.run()["score"].values
    assert not fresh.stages_computed_by(fresh.run) and (fresh.run()["score"].values == settled).all()


def test_a_running_scheduler_that_refuses_differs_or_is_killed(fresh, reference):
    edited = shutil.copytree(PACKAGE, fresh.folder / "edited/supervox", ignore=shutil.ignore_patterns("*.nb?"))
    (edited / "errors.py").write_text((PACKAGE / "errors.py").read_text() + "\n")
    with StockCluster(fresh.folder) as cluster, ThreadPoolExecutor() as threads:
        run = partial(fresh.run, client=None, cluster=cluster.file)
        cluster.worker(), cluster.await_workers(1)
        with pytest.raises(SupervoxError, match="needs a certificate"):
            run(cluster=cluster.address)

        stranger = cluster.worker(PYTHONPATH=str(edited.parent))
        with pytest.raises(SupervoxError, match=r"runs supervox .* Install the same versions"):
            cluster.await_workers(2)
        stranger.kill(), stranger.wait()

        running = threads.submit(run)
        wait_until(lambda: len(records(fresh)) > 3 or running.done())
        cluster.scheduler.send_signal(signal.SIGKILL)
        with pytest.raises(SupervoxError, match="connection to the scheduler was lost"):
            running.result(20)
    assert_sound(fresh)
    fresh.run()
    assert fresh.scores().equals(reference.scores())


def test_a_read_only_install_with_no_home_keeps_kernels_in_a_private_folder(namespaces, tmp_path):
    script = """
import numpy, supervox.cluster.pool, supervox.frontend.normalise as normalise, functools
with supervox.cluster.pool.Pool(workers=1) as pool:
    print(pool.submit(functools.partial(normalise.warp, numpy.eye(9, dtype="f4"), 5)).result().shape)
"""
    variables = {"HOME": PACKAGE, "TMPDIR": tmp_path, "PYTHONPATH": PACKAGE.parent}
    with machine() as node:
        node.run("mount", "--bind", "-o", "ro", PACKAGE, PACKAGE)
        assert node.run(sys.executable, "-c", script, env=clean_environment() | variables) == "(9, 9)\n"
    [cache] = tmp_path.glob("supervox-kernels-*")
    assert cache.stat().st_mode & 0o777 == 0o700 and list(cache.rglob("*.nbc"))
