"""A scheduler in the driver's process, behind mutual TLS with a key made for the run."""

import logging
from collections.abc import Iterator
from contextlib import closing, contextmanager

import dask.config
from distributed import Client, LocalCluster, Security

from supervox.cluster.supervisor import WorkerConfig

ALLOWED_FAILURES = 6  # Dask blames every task that a dead worker had been given

_CONFIG = {
    "distributed.worker.http.routes": [],
    "distributed.worker.profile.enabled": False,
    "distributed.scheduler.work-stealing-interval": "100ms",
    "distributed.scheduler.allowed-failures": ALLOWED_FAILURES,
    "distributed.scheduler.no-workers-timeout": None,  # it cannot tell a queue from a failure
}


@contextmanager
def own_scheduler(dashboard: str | None, **where: str | None) -> Iterator[Client]:
    """A client whose `cluster` has no workers yet. `where` is the `host` or `interface` to listen on."""
    with (
        dask.config.set(_CONFIG),
        dask.config.set({} if dashboard else {"distributed.scheduler.http.routes": []}),  # pages ask for no certificate
        LocalCluster(
            n_workers=0,
            protocol="tls",
            security=Security.temporary(),
            dashboard_address=dashboard or "127.0.0.1:0",
            scheduler_kwargs={"dashboard": bool(dashboard)},
            silence_logs=logging.CRITICAL,
            **where,
        ) as cluster,
        closing(Client(cluster, set_as_default=False)) as client,
    ):
        yield client


def worker_config(client: Client, **options: object) -> WorkerConfig:
    """How a worker joins the scheduler that `own_scheduler` started. `options` are for Dask's `Worker`."""
    keys = {name: getattr(client.security, name) for name in ("tls_ca_file", "tls_worker_cert", "tls_worker_key")}
    return WorkerConfig(client.scheduler_info(n_workers=0)["address"], keys, options, _CONFIG)
