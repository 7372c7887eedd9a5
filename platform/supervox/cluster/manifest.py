"""A DaskJob for the Dask operator, whose own default commands no longer exist in Dask."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from supervox.cluster.description import Kubernetes
from supervox.cluster.scheduler import ALLOWED_FAILURES
from supervox.cluster.supervisor import ALLOCATOR, ONE_THREAD
from supervox.errors import SupervoxError, listing
from supervox.storage.documents import merge

type Manifest = dict[str, Any]

_PORT = 8786
_USER = 1000  # as in deploy/Dockerfile
_SCHEDULER_MEMORY = 4 << 30
_EVERY_ROLE = {
    "DASK_DISTRIBUTED__COMM__REQUIRE_ENCRYPTION": "True",
    "HOME": "/tmp",  # the pod's own, and all that it can write besides the volume
}
_SCHEDULER = {"DASK_DISTRIBUTED__SCHEDULER__ALLOWED_FAILURES": str(ALLOWED_FAILURES)}
_NO_PAGES = {"DASK_DISTRIBUTED__SCHEDULER__HTTP__ROUTES": "[]"}
# Tasks hold their own memory, which Dask could not spill, so a paused worker would never resume.
_WORKER = {f"DASK_DISTRIBUTED__WORKER__MEMORY__{step}": "False" for step in ("TARGET", "SPILL", "PAUSE")} | {
    "DASK_DISTRIBUTED__WORKER__HTTP__ROUTES": "[]",
    "DASK_DISTRIBUTED__WORKER__PROFILE__ENABLED": "False",
}


def secret_name(job: str) -> str:
    return f"{job}-tls"


def dask_job(cluster: Kubernetes, name: str, words: Sequence[str]) -> Manifest:
    """The runner runs `supervox WORDS`. The key is in a Secret, which the manifest only names."""
    address = f"tls://{name}-scheduler:{_PORT}"
    own_address = ["--protocol", "tls", "--host", "$(POD_IP)"]
    pages = ["--dashboard"] if cluster.dashboard else ["--no-dashboard"]
    scheduler = ["dask", "scheduler", *own_address, "--port", str(_PORT), *pages]
    scheduler += ["--dashboard-address", cluster.dashboard or "127.0.0.1:0"]
    worker = ["dask", "worker", address, *own_address, "--name", "$(DASK_WORKER_NAME)", "--no-nanny", "--nthreads", "1"]
    worker += ["--memory-limit", str(cluster.memory), "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    # Kubernetes would expand $(NAME), and reads $$ as $.
    runner = ["supervox", *(word.replace("$", "$$") for word in words), f"--cluster={address}"]
    patience = {
        "DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT": f"{cluster.wait:g}s",
        "DASK_DISTRIBUTED__SCHEDULER__NO_WORKERS_TIMEOUT": f"{cluster.wait:g}s",
    }

    def pod(role: str, command: list[str], variables: Mapping[str, str], cores: int, memory: int) -> Manifest:
        resources = {"cpu": str(cores), "memory": f"{math.ceil(memory / 2**20)}Mi"}
        container = {
            "name": role,
            "image": cluster.image,
            "command": command,
            "env": _environment(name, role, {"DASK_SCHEDULER_ADDRESS": address, **variables}),
            "resources": {"requests": resources, "limits": dict(resources)},
        }
        return _pod(cluster, container)

    pods = {
        "scheduler": pod(
            "scheduler", scheduler, _SCHEDULER | ({} if cluster.dashboard else _NO_PAGES), 1, _SCHEDULER_MEMORY
        ),
        "worker": pod("worker", worker, _WORKER | ALLOCATOR | ONE_THREAD, 1, cluster.memory),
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
                "valueFrom": {"secretKeyRef": {"name": secret_name(job), "key": key}},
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
    container["volumeMounts"] = mounts
    container["securityContext"] = {
        "readOnlyRootFilesystem": True,
        "allowPrivilegeEscalation": False,
        "capabilities": {"drop": ["ALL"]},
    }
    user = {"runAsNonRoot": True, "runAsUser": _USER, "fsGroup": _USER, "fsGroupChangePolicy": "OnRootMismatch"}
    spec: Manifest = {"securityContext": user | {"seccompProfile": {"type": "RuntimeDefault"}}}
    if cluster.service_account:
        spec["serviceAccountName"] = cluster.service_account
    if own := cluster.pod.keys() & {"containers", "volumes"}:
        raise SupervoxError(f"[pod] cannot set {listing(sorted(own))}, which supervox fills in")
    return merge(spec, cluster.pod) | {"containers": [container], "volumes": volumes}
