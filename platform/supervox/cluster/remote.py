"""Clusters that others run: a scheduler's address, a user's own client, and Dask Gateway."""

import logging
import ssl
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress

import dask.config
from dask.utils import parse_timedelta
from distributed import Client, LocalCluster, Security

from supervox.cluster.batch_systems import BATCH_SYSTEMS
from supervox.cluster.dask_internals import is_connected, silence_logging_cmgr, submitted_jobs
from supervox.cluster.description import Gateway, Remote
from supervox.cluster.startup import Cluster
from supervox.cluster.task import software, software_mismatch
from supervox.errors import SupervoxError

_PATIENCE = 60
_PATIENCE_WITH_A_LAUNCHER = 1800  # it may have to start machines


def adopt(client: Client, wait: float | None = None) -> Cluster:
    """Take a connected client as a cluster, once its software is found to be the driver's."""
    if client.asynchronous or not is_connected(client):
        raise SupervoxError("The client must be connected to its scheduler, and not asynchronous")
    _require_software(client)
    batch_system, _ = submitted_jobs(client.cluster)
    usual = _PATIENCE if batch_system or isinstance(client.cluster, LocalCluster | None) else _PATIENCE_WITH_A_LAUNCHER
    patience = wait or parse_timedelta(dask.config.get("distributed.scheduler.no-workers-timeout", None)) or usual
    return Cluster(client, patience, lambda: _has_queued_jobs(client))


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
        raise SupervoxError("Dask Gateway needs the package dask-gateway. Install supervox[gateway]") from None
    minimum, maximum = gateway.workers
    try:
        cluster = dask_gateway.GatewayCluster(gateway.address, gateway.proxy_address, **gateway.options)
    except Exception as error:  # aiohttp's, the gateway's own, or a ValueError about the options
        raise SupervoxError(f"The gateway did not start a cluster: {error}") from None
    with silence_logging_cmgr(logging.CRITICAL), cluster, closing(cluster.get_client(set_as_default=False)) as client:
        _require_software(client)
        if minimum == maximum:
            cluster.scale(maximum)
        else:
            cluster.adapt(minimum=minimum, maximum=maximum)
        yield Cluster(client, gateway.wait, max_workers=maximum)


def _has_queued_jobs(client: Client) -> bool:
    """Whether a user's own dask-jobqueue cluster has jobs left. Where the batch system cannot say, it is believed."""
    kind, numbers = submitted_jobs(client.cluster)
    live = BATCH_SYSTEMS[kind].live_jobs() if numbers and kind in BATCH_SYSTEMS else None
    return bool(numbers if live is None else numbers & live)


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
    """Ask outright, because a task from other software might not even unpickle, on a worker or on the scheduler."""
    try:
        found = {"The scheduler": client.run_on_scheduler(software)}
    except (ImportError, AttributeError) as error:
        found = {"The scheduler": error}
    found |= {f"The worker at {at}": answer for at, answer in client.run(software, on_error="return").items()}
    for who, answer in found.items():
        if answer != software() and not isinstance(answer, OSError):  # that one has just left
            raise software_mismatch(who, answer, software())
