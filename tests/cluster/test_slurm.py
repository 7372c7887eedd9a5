import json
import re
import signal
import sys

import psutil
import pytest
from conftest import absent
from services.machines import wait_until
from services.slurm import installed, slurm_cluster

SLURM = {"kind": "slurm", "walltime": "10m"}
TASK = """
import os, sys
from functools import partial
from supervox.cluster.pool import Pool
with Pool(cluster=sys.argv[1]) as pool:
    pool.submit(partial(os.getpid)).result()
"""


@pytest.fixture(scope="module")
def slurm(namespaces, tmp_path_factory):
    if not installed():
        absent("SLURM")
    with slurm_cluster(tmp_path_factory.mktemp("slurm")) as cluster:
        yield cluster


def keys_in(folder):
    return [key for key in folder.glob("supervox-jobs-*/key.json") if key.stat().st_size]


def test_a_submitted_run_outlives_its_workers_and_gives_the_local_scores(slurm, fresh, reference, cluster_file, cli):
    # The first job has to compile its kernels, so it is in mid-task at its lifetime however fast the machine.
    setup = "if mkdir kernels; then export NUMBA_CACHE_DIR=$PWD/kernels; fi"
    file = cluster_file(**SLURM, jobs=1, cores=2, lifetime="1s", setup=setup, driver={"walltime": "10m"})
    fresh.out = fresh.folder / "it's $(all) text"
    said = slurm.run(*cli, "submit", *fresh.arguments(), "--cluster", file, cwd=fresh.folder)
    assert re.fullmatch(r"Submitted job (\d+)\.\nFollow it:  tail -F .*\.log'\nCancel it:  scancel \1\n", said)

    [key] = wait_until(lambda: keys_in(fresh.folder))
    assert (key.stat().st_mode & 0o777, key.parent.stat().st_mode & 0o777) == (0o600, 0o700)
    port = json.loads(key.read_text())["scheduler"].rpartition(":")[2]
    assert slurm.node.refuses_without_a_certificate("127.0.0.1", port)

    [log] = fresh.out.glob("logs/driver-*.log")
    wait_until(lambda: re.search("Wrote|Error", log.read_text()), 300)
    assert "Wrote 16 scores" in log.read_text()
    assert fresh.scores().equals(reference.scores())
    wait_until(lambda: not slurm.jobs())
    assert slurm.jobs("--states=COMPLETED").count("supervox-worker") >= 1  # retired, where the last are cancelled
    assert slurm.jobs("--states=all").count("supervox-worker") >= 2
    assert not list(fresh.folder.glob("supervox-jobs-*"))


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_driver_leaves_no_job_and_no_key(slurm, cluster_file, tmp_path, stop):
    file = cluster_file(**SLURM, jobs=3, interface="lo", directives=["--hold"])
    with slurm.start(sys.executable, "-c", TASK, file, cwd=tmp_path) as entered:
        wait_until(lambda: len(slurm.jobs()) == 3)
        assert keys_in(tmp_path)
        psutil.Process(entered.pid).children()[0].send_signal(stop)
        entered.communicate()
    assert entered.returncode != 0
    wait_until(lambda: not slurm.jobs(), 20)
    assert not keys_in(tmp_path)


def test_jobs_that_cannot_start_a_worker_end_the_run_with_their_log(slurm, cluster_file, tmp_path):
    file = cluster_file(**SLURM, jobs=3, python="/no/such/python")
    with slurm.start(sys.executable, "-c", TASK, file, cwd=tmp_path) as driver:
        message = driver.communicate(timeout=120)[1].partition("SupervoxError: Worker jobs keep ending")[2]
    assert "/no/such/python: No such file" in message
    assert list(tmp_path.glob("supervox-jobs-*/worker-1.log")) and not keys_in(tmp_path)
