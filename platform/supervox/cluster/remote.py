"""Clusters that others run: a scheduler's address, a user's own client, and Dask Gateway."""

import logging
import ssl
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial

import dask.config
from dask.utils import parse_timedelta
from distributed import Client, LocalCluster, Security
from distributed.utils import silence_logging_cmgr

from supervox.cluster.batch_systems import has_queued_jobs
from supervox.cluster.description import Gateway, Remote
from supervox.cluster.needs import other_software, software
from supervox.cluster.watch import Cluster
from supervox.errors import SupervoxError

_PATIENCE = 60
_PATIENCE_WITH_A_LAUNCHER = 1800  # it may have to start machines


def adopt(client: Client, wait: float | None = None) -> Cluster:
    if client.asynchronous or client.status != "running":
        raise SupervoxError("The client must be connected to its scheduler, and not asynchronous")
    _require_software(client)
    launcher = client.cluster
    in_batch_jobs = hasattr(launcher, "job_cls")
    usual = _PATIENCE if in_batch_jobs or isinstance(launcher, LocalCluster | None) else _PATIENCE_WITH_A_LAUNCHER
    patience = wait or parse_timedelta(dask.config.get("distributed.scheduler.no-workers-timeout", None)) or usual
    return Cluster(client, patience, partial(has_queued_jobs, launcher) if in_batch_jobs else lambda: False)


@contextmanager
def remote_cluster(remote: Remote) -> Iterator[Cluster]:
    with silence_logging_cmgr(logging.CRITICAL):
        client = _connect(remote)
        try:
            yield adopt(client, remote.wait)
        finally:
            with suppress(TimeoutError):  # the scheduler is gone
                client.close(timeout=2)


@contextmanager
def gateway_cluster(gateway: Gateway) -> Iterator[Cluster]:
    """Gateway makes a key for each cluster itself, and takes the user's login from Dask's configuration."""
    try:
        import dask_gateway
    except ImportError:
        raise SupervoxError("Dask Gateway needs a package more. Install supervox[gateway]") from None
    least, most = gateway.workers
    try:
        cluster = dask_gateway.GatewayCluster(gateway.address, gateway.proxy_address, **gateway.options)
    except Exception as error:  # aiohttp's, the gateway's own, or a ValueError about the options
        raise SupervoxError(f"The gateway did not start a cluster: {error}") from None
    with silence_logging_cmgr(logging.CRITICAL), cluster, closing(cluster.get_client(set_as_default=False)) as client:
        _require_software(client)
        if least == most:
            cluster.scale(most)
        else:
            cluster.adapt(minimum=least, maximum=most)
        yield Cluster(client, gateway.wait, most_workers=most)


def _connect(remote: Remote) -> Client:
    try:
        security = _security(remote)
        secure = security.get_tls_config_for_role("client")["cert"] is not None
        address = remote.address if "://" in remote.address else f"{'tls' if secure else 'tcp'}://{remote.address}"
        if address.startswith("tls") and not secure:
            raise SupervoxError(f"{address} needs a certificate. Name one under [tls] in a cluster file")
        return Client(address, security=security, set_as_default=False)
    except (OSError, RuntimeError, ValueError) as error:
        raise SupervoxError(
            f"Cannot connect to the scheduler at {remote.address}: {error.__cause__ or error}"
        ) from None


def _security(remote: Remote) -> Security:
    if (tls := remote.tls) is None:
        return Security()  # from Dask's configuration
    security = Security(True, tls_ca_file=tls.ca, tls_client_cert=tls.certificate, tls_client_key=tls.key)
    try:
        security.get_connection_args("client")
    except OSError as error:
        fault = "they are not a matching set of PEM files" if isinstance(error, ssl.SSLError) else error.strerror
        raise SupervoxError(f"Cannot use the TLS files {', '.join(path for _, path in tls if path)}: {fault}") from None
    return security


def _require_software(client: Client) -> None:
    """Asked outright, because a task from other software might not even unpickle. The scheduler unpickles them too."""
    try:
        found = {"The scheduler": client.run_on_scheduler(software)}
    except (ImportError, AttributeError) as error:
        found = {"The scheduler": error}
    found |= {f"The worker at {at}": each for at, each in client.run(software, on_error="return").items()}
    for who, each in found.items():
        if each != software() and not isinstance(each, OSError):  # that one has just left
            raise other_software(who, each, software())
