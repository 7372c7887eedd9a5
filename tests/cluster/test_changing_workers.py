"""A user's own client, whose workers are threads of this process and so come and go cheaply."""

import os
import threading
import time
from functools import partial
from urllib.request import ProxyHandler, build_opener

import dask.config
import numpy as np
import pytest
from distributed import Client, LocalCluster, get_worker
from services.machines import wait_until

from supervox import SupervoxError
from supervox.cluster import remote
from supervox.cluster.dask_internals import import_jobqueue
from supervox.cluster.pool import Pool
from supervox.cluster.scheduler import own_scheduler
from supervox.cluster.task import RecomputedError, WorkerRequirements, check_worker
from supervox.storage.files import Location

LOOPBACK = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}


@pytest.fixture
def own():
    with (
        LocalCluster(
            n_workers=0,
            threads_per_worker=1,
            processes=False,
            protocol="tcp",
            memory_limit="64GB",
            scheduler_kwargs={"dashboard": False},
            **LOOPBACK,
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


def ignore():
    pass


def resize(client, workers):
    client.cluster.scale(workers)
    client.sync(client.cluster._correct_state)


@pytest.mark.parametrize("method", ["map", "reduce"])
def test_late_workers_get_work_and_the_graph_stays_small(own, method):
    def name():
        time.sleep(0.005)
        return [get_worker().name]

    def advance():
        sizes.append(sum(task.state != "released" for task in list(own.cluster.scheduler.tasks.values())))
        if len(sizes) == 20:
            resize(own, 3)

    sizes = []
    threading.Timer(0.1, own.cluster.scale, [1]).start()
    with Pool(own) as pool:
        result = getattr(pool, method)((partial(name) for _ in range(300)), advance)
        names = result.result() if method == "reduce" else [each for [each] in result]
        assert pool.worker_memory() > 1 << 30
    assert len(names) == 300 and len(set(names)) == 3 and max(sizes) < 200


def test_a_task_meant_for_a_worker_that_left_goes_to_its_successor(own):
    with Pool(own) as pool:
        future = pool.submit(partial(abs, -1), "tcp://127.0.0.1:1")
        wait_until(lambda: own.cluster.scheduler.unrunnable, 5)
        resize(own, 1)
        assert future.result(timeout=8) == 1


def test_a_cluster_left_without_workers_ends_in_an_error(own, monkeypatch):
    monkeypatch.setattr(remote, "_PATIENCE", 0.3)
    resize(own, 1)
    with pytest.raises(SupervoxError, match="no workers for"), Pool(own) as pool:
        pool.run_concurrently(
            [partial(pool.map, (partial(time.sleep, 0.01) for _ in range(99)), partial(resize, own, 0))]
        )


def test_a_users_own_jobs_may_wait_in_the_queue_but_not_vanish(program, tmp_path):
    program("sbatch", "echo Submitted batch job 7"), program("scancel", "")
    program("squeue", f"echo >>{tmp_path}/asked; [ $(wc -l <{tmp_path}/asked) -gt 3 ] || echo 7")
    with (
        import_jobqueue("slurm").SLURMCluster(cores=1, memory="1GB", scheduler_options=LOOPBACK) as cluster,
        Client(cluster, set_as_default=False) as client,
        dask.config.set({"distributed.scheduler.no-workers-timeout": "0.2s"}),
    ):
        resize(client, 1)
        with pytest.raises(SupervoxError, match="no workers for"), Pool(client) as pool:
            pool.submit(partial(os.getpid)).result()
    assert (tmp_path / "asked").read_text() == "\n" * 4


@pytest.mark.parametrize("steady", [True, False])
def test_an_array_that_is_lost_must_come_back_the_same(own, steady):
    resize(own, 1)
    with Pool(own) as pool:
        array = pool.submit_once(partial(lambda: np.full(3, 1.0 if steady else time.time())))
        array.result()
        own.sync(own.cluster.workers[0].close)
        resize(own, 2)
        total = pool.submit(partial(np.sum, array))
        assert total.result() == 3 if steady else isinstance(total.exception(), RecomputedError)


def test_workers_must_see_the_drivers_store_and_audio(fresh):
    private = f"/proc/self/fd/{os.dup2(opened := os.open(fresh.folder, os.O_RDONLY), 900)}"  # as a node's own disk is
    try:
        with pytest.raises(SupervoxError, match=f"does not see the store {private}/store as the driver.*every node"):
            fresh.run(store=f"{private}/store")
        assert not list(fresh.store.glob("records/*"))
        with pytest.raises(SupervoxError, match=r"does not see .*sessions.csv"), Pool(fresh.client) as pool:
            pool.require([Location(f"{private}/catalog/sessions.csv")])
            pool.map([partial(os.getpid)], ignore)
        with Pool(fresh.client) as pool:
            pool.require([Location(f"{private}/a-bad-session.wav")])
            assert pool.map([partial(abs, -1)], ignore) == [1]
    finally:
        os.close(opened), os.close(900)


def test_a_late_worker_must_have_the_same_software():
    with pytest.raises(SupervoxError, match=r"runs supervox \w{8}, Dask .* but the driver runs another"):
        check_worker(WorkerRequirements("another", "a pool"))


def test_a_dashboard_is_served_when_asked_for(client):
    pages = dask.config.set({"distributed.scheduler.http.routes": ["distributed.http.health"]})  # undoes `client`
    with pages, own_scheduler("127.0.0.1:0", host="127.0.0.1") as asked:
        server = asked.cluster.scheduler.http_server
        assert server.address == "127.0.0.1"
        assert build_opener(ProxyHandler({})).open(f"http://127.0.0.1:{server.port}/health").read() == b"ok"
