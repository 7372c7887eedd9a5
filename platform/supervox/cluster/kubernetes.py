"""Sending a whole run to Kubernetes, as a manifest for the Dask operator that the user's own kubectl creates."""

import json
import posixpath
import secrets
import shlex
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import PurePosixPath
from typing import Any

import yaml
from distributed import Security
from tenacity import RetryError, Retrying, retry_if_not_result, stop_after_delay, wait_fixed

from supervox.cluster.description import Kubernetes, Volume
from supervox.cluster.scheduler import ALLOWED_FAILURES
from supervox.cluster.submission import Submission
from supervox.cluster.supervisor import ALLOCATOR, ONE_THREAD
from supervox.errors import SupervoxError, listing
from supervox.storage import merge

type Manifest = dict[str, Any]

_PORT = 8786
_USER = 1000  # as in deploy/Dockerfile
_EVERY_ROLE = {
    "DASK_DISTRIBUTED__COMM__REQUIRE_ENCRYPTION": "True",
    "HOME": "/tmp",  # the pod's own, and all that it can write besides the volume
}
_SCHEDULER = {"DASK_DISTRIBUTED__SCHEDULER__ALLOWED_FAILURES": str(ALLOWED_FAILURES)}
# Tasks hold their own memory, which Dask could not spill, so a paused worker would never resume.
_WORKER = {f"DASK_DISTRIBUTED__WORKER__MEMORY__{step}": "False" for step in ("TARGET", "SPILL", "PAUSE")} | {
    "DASK_DISTRIBUTED__WORKER__HTTP__ROUTES": "[]",
    "DASK_DISTRIBUTED__WORKER__PROFILE__ENABLED": "False",
}
_BY_HAND = """\
# `supervox submit` also makes a key for this job. To apply the manifest yourself, make one first:
#   openssl req -x509 -newkey rsa:2048 -nodes -days 365 -subj /CN=supervox -keyout tls.key -out tls.crt
#   {} create secret tls {} --key tls.key --cert tls.crt && rm tls.key tls.crt
"""


def submit_to_kubernetes(
    cluster: Kubernetes, words: Sequence[str], store: str, out: str, *, dry_run: bool
) -> Submission:
    """Create a DaskJob whose runner runs `supervox WORDS`, and the Secret that holds its key."""
    _require_lasting(cluster.volume, store, out)
    kubectl = ["kubectl", *(["--namespace", cluster.namespace] if cluster.namespace else [])]
    name = f"supervox-{words[0]}-{secrets.token_hex(3)}"
    job = json.loads(json.dumps(_dask_job(cluster, name, words), default=str))  # no value twice, so no YAML aliases
    script = _BY_HAND.format(shlex.join(kubectl), _secret_name(name)) + yaml.safe_dump(job, sort_keys=False)
    if dry_run:
        return Submission(script)
    cancel = [*kubectl, "delete", "daskjob", name]
    _call([*kubectl, "create", "--filename", "-"], script)
    try:
        _call([*kubectl, "create", "--filename", "-"], json.dumps(_secret(name, _await_cluster(kubectl, name))))
    except BaseException:
        with suppress(SupervoxError):
            _call(cancel)
        raise
    return Submission(script, name, shlex.join([*kubectl, "logs", "--follow", f"{name}-runner"]), shlex.join(cancel))


def _require_lasting(volume: Volume, store: str, out: str) -> None:
    if "://" in out:
        raise SupervoxError(f"--out must be a folder in the volume, such as {volume.path}/out")
    for option, path in {"--out": out, "--store": store.removeprefix("file://")}.items():
        inside = PurePosixPath(posixpath.normpath(posixpath.join(volume.path, path))).is_relative_to(volume.path)
        if "://" not in path and (path.startswith("~") or not inside):
            raise SupervoxError(
                f"{option} {path} would be lost with the pod. Name a folder in the volume, {volume.path}"
            )
    if "://" not in store and not volume.workers:
        raise SupervoxError("The workers do not mount the volume, so --store must be an object store's URL")


def _await_cluster(kubectl: list[str], name: str) -> str:
    """The uid of the job's cluster, which the operator deletes when the runner ends."""
    query = [*kubectl, "get", "daskcluster", name, "--ignore-not-found", "--output", "jsonpath={.metadata.uid}"]
    try:
        return Retrying(retry=retry_if_not_result(bool), stop=stop_after_delay(60), wait=wait_fixed(1))(_call, query)
    except RetryError:
        raise SupervoxError(
            "The Dask operator did not take the job up. Ask your administrator whether it is running"
        ) from None


def _secret(name: str, owner: str) -> Manifest:
    """A Secret with a new TLS key. Kubernetes deletes it with its owner, the job's cluster."""
    keys = Security.temporary().get_tls_config_for_role("client")
    cluster = {"apiVersion": "kubernetes.dask.org/v1", "kind": "DaskCluster", "name": name, "uid": owner}
    return {
        "apiVersion": "v1",
        "kind": "Secret",
        "type": "kubernetes.io/tls",
        "metadata": {"name": _secret_name(name), "ownerReferences": [cluster]},
        "stringData": {"tls.crt": keys["cert"], "tls.key": keys["key"]},
    }


def _call(command: list[str], text: str = "") -> str:
    try:
        done = subprocess.run(command, input=text, capture_output=True, text=True)
    except FileNotFoundError:
        raise SupervoxError("There is no kubectl here. Install it, or print the manifest with --dry-run") from None
    if done.returncode:
        raise SupervoxError(f"kubectl failed: {done.stderr.strip()}")
    return done.stdout.strip()


def _secret_name(job: str) -> str:
    return f"{job}-tls"


def _dask_job(cluster: Kubernetes, name: str, words: Sequence[str]) -> Manifest:
    """A DaskJob whose runner runs `supervox WORDS`. It names the Secret with its key, and holds no key itself.

    Every command is spelt out, because the operator's own defaults no longer exist in Dask.
    """
    address = f"tls://{name}-scheduler:{_PORT}"
    own_address = ["--protocol", "tls", "--host", "$(POD_IP)"]
    scheduler = [
        "dask", "scheduler", *own_address, "--port", str(_PORT),
        "--dashboard" if cluster.dashboard else "--no-dashboard",
        "--dashboard-address", cluster.dashboard or "127.0.0.1:0",
    ]  # fmt: skip
    worker = [
        "dask", "worker", address, *own_address, "--name", "$(DASK_WORKER_NAME)", "--no-nanny", "--nthreads", "1",
        "--memory-limit", str(cluster.memory), "--no-dashboard", "--dashboard-address", "127.0.0.1:0",
    ]  # fmt: skip
    # Kubernetes would expand $(NAME), and reads $$ as $.
    runner = ["supervox", *(word.replace("$", "$$") for word in words), f"--cluster={address}"]
    patience = {
        "DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT": f"{cluster.wait:g}s",
        "DASK_DISTRIBUTED__SCHEDULER__NO_WORKERS_TIMEOUT": f"{cluster.wait:g}s",
    }

    def pod(role: str, command: list[str], variables: Mapping[str, str], cores: int, memory: int) -> Manifest:
        resources = {"cpu": str(cores), "memory": f"{-(-memory // 2**20)}Mi"}
        container = {
            "name": role,
            "image": cluster.image,
            "command": command,
            "env": _environment(name, role, {"DASK_SCHEDULER_ADDRESS": address, **variables}),
            "resources": {"requests": resources, "limits": dict(resources)},
        }
        return _pod(cluster, container)

    pages = {} if cluster.dashboard else {"DASK_DISTRIBUTED__SCHEDULER__HTTP__ROUTES": "[]"}
    pods = {
        "scheduler": pod("scheduler", scheduler, _SCHEDULER | pages, cores=1, memory=4 << 30),
        "worker": pod("worker", worker, _WORKER | ALLOCATOR | ONE_THREAD, cores=1, memory=cluster.memory),
        "client": pod("client", runner, patience, cluster.driver.cores, cluster.driver.memory),
    }
    service = {
        "type": "ClusterIP",
        "selector": {"dask.org/cluster-name": name, "dask.org/component": "scheduler"},
        "ports": [{"name": "tcp-comm", "protocol": "TCP", "port": _PORT, "targetPort": "tcp-comm"}],
    }
    return {
        "apiVersion": "kubernetes.dask.org/v1",
        "kind": "DaskJob",
        "metadata": {"name": name} | ({"namespace": cluster.namespace} if cluster.namespace else {}),
        "spec": {
            # Restarting would hold the workers while a mistake repeats itself.
            "job": {"spec": pods["client"] | {"restartPolicy": "Never"}},
            "cluster": {
                "spec": {
                    "scheduler": {"spec": pods["scheduler"], "service": service},
                    "worker": {"replicas": cluster.workers, "spec": pods["worker"]},
                }
            },
        },
    }


def _environment(job: str, role: str, variables: Mapping[str, str]) -> list[Manifest]:
    """Dask takes PEM text in place of a file's name, so the key needs no file that others could read."""
    keys = {"CA_FILE": "tls.crt", f"{role.upper()}__CERT": "tls.crt", f"{role.upper()}__KEY": "tls.key"}
    return [
        {"name": "POD_IP", "valueFrom": {"fieldRef": {"fieldPath": "status.podIP"}}},
        *({"name": name, "value": value} for name, value in (_EVERY_ROLE | dict(variables)).items()),
        *(
            {
                "name": f"DASK_DISTRIBUTED__COMM__TLS__{setting}",
                "valueFrom": {"secretKeyRef": {"name": _secret_name(job), "key": key}},
            }
            for setting, key in keys.items()
        ),
    ]


def _pod(cluster: Kubernetes, container: Manifest) -> Manifest:
    role = container["name"]
    mounts = [{"name": "tmp", "mountPath": "/tmp"}]
    volumes: list[Manifest] = [{"name": "tmp", "emptyDir": {}}]
    if role == "client" or (role == "worker" and cluster.volume.workers):
        mounts.append({"name": "data", "mountPath": cluster.volume.path})
        volumes.append({"name": "data", "persistentVolumeClaim": {"claimName": cluster.volume.claim}})
    if role == "client":
        container["workingDir"] = cluster.volume.path
    if role == "scheduler":
        container["ports"] = [{"name": "tcp-comm", "containerPort": _PORT, "protocol": "TCP"}]
    elif cluster.secrets:
        container["envFrom"] = [{"secretRef": {"name": secret}} for secret in cluster.secrets]
    container |= {
        "volumeMounts": mounts,
        "securityContext": {
            "readOnlyRootFilesystem": True,
            "allowPrivilegeEscalation": False,
            "capabilities": {"drop": ["ALL"]},
        },
    }
    user = {"runAsNonRoot": True, "runAsUser": _USER, "fsGroup": _USER, "fsGroupChangePolicy": "OnRootMismatch"}
    spec: Manifest = {"securityContext": user | {"seccompProfile": {"type": "RuntimeDefault"}}}
    if cluster.service_account:
        spec["serviceAccountName"] = cluster.service_account
    if own := cluster.pod.keys() & {"containers", "volumes"}:
        raise SupervoxError(f"[pod] cannot set {listing(sorted(own))}, which supervox fills in")
    return merge(spec, cluster.pod) | {"containers": [container], "volumes": volumes}
