import os
import socket
import ssl
import time
from contextlib import nullcontext
from functools import partial
from operator import attrgetter
from urllib.error import HTTPError
from urllib.request import ProxyHandler, build_opener

import numpy as np
import psutil
import pytest
from distributed import Client, Security
from threadpoolctl import threadpool_info

from supervox import SupervoxError
from supervox.cluster.pool import Pool
from supervox.store.uploading import in_the_background, more_to_do


def ignore():
    pass


@pytest.mark.parametrize("count", [1, 8, 9, 150])
def test_map_and_reduce_keep_their_order(client, count):
    steps = []
    with Pool(client) as pool:
        calls = [partial(str, f"{number},") for number in range(count)]
        assert pool.reduce(calls, partial(steps.append, 1)).result() == "".join(pool.map(calls, ignore))
        assert pool.map(calls, ignore) == [f"{number}," for number in range(count)]
    assert len(steps) == count


def test_arrays_from_another_worker_arrive_aligned(client):
    client.wait_for_workers(2)
    here, there = client.nthreads()
    with Pool(client) as pool:
        arrays = [pool.submit(partial(np.ones, size), here) for size in range(300, 316)]
        assert all(pool.submit(partial(attrgetter("flags.aligned").__call__, each), there).result() for each in arrays)


def test_a_failing_branch_stops_the_others(client):
    with pytest.raises(ZeroDivisionError), Pool(client) as pool:
        endless = (partial(time.sleep, 0.01) for _ in iter(int, 1))
        pool.run_concurrently([partial(pool.map, endless, ignore), partial(pool.map, [partial(divmod, 1, 0)], ignore)])


def test_everything_listens_on_loopback_only(client):
    processes = [psutil.Process(), *map(psutil.Process, client.run(os.getpid).values())]
    listening = [each for process in processes for each in process.net_connections() if each.status == "LISTEN"]
    assert len(listening) >= 3
    assert {each.laddr.ip for each in listening} == {"127.0.0.1"}


def test_no_connection_without_the_runs_certificate(client):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    for address in (client.scheduler.address, *client.nthreads()):
        assert address.startswith("tls://127.0.0.1:")
        plain = socket.create_connection(("127.0.0.1", int(address.rpartition(":")[2])), timeout=5)
        with pytest.raises((ssl.SSLError, ConnectionError)), context.wrap_socket(plain) as anonymous:
            anonymous.recv(1)
    with pytest.raises((OSError, RuntimeError)):
        Client(client.scheduler.address, security=Security.temporary(), timeout=1, set_as_default=False)


def test_no_web_page_is_served(client):
    port = client.cluster.scheduler.http_server.port
    with pytest.raises(HTTPError, match="404"):
        build_opener(ProxyHandler({})).open(f"http://127.0.0.1:{port}/json/identity.json", timeout=5)


def test_workers_use_one_thread_and_are_replaced_when_they_die(monkeypatch):
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "32")
    with Pool(workers=1) as pool:
        assert {each["num_threads"] for each in pool.submit(partial(threadpool_info)).result()} == {1}
        first = pool.submit(partial(os.getpid)).result()
        psutil.Process(first).kill()
        assert pool.map([partial(np.add, 1, 2)], ignore) == [3]
        second = pool.submit(partial(os.getpid)).result()
    assert first != second and not psutil.pid_exists(second)


def test_workers_that_keep_dying_end_in_an_error():
    with pytest.raises(SupervoxError, match="keep dying"), Pool(workers=1) as pool:
        pool.map([partial(os._exit, 1)], ignore)


@pytest.mark.parametrize("last", [True, False])
def test_a_worker_begins_its_next_task_only_during_a_tasks_last_upload(last):
    def upload():
        with nullcontext() if last else more_to_do(), in_the_background(), in_the_background():
            time.sleep(1)
        return time.time()

    with in_the_background(), Pool(workers=1) as pool:  # outside a task, it does nothing
        uploading = pool.submit(partial(upload), priority=1)
        began = pool.submit(partial(time.time)).result()
        assert (began < uploading.result()) == last
