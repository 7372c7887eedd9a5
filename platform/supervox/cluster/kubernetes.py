"""Sending a whole run to Kubernetes, through the user's own kubectl."""

import json
import posixpath
import secrets
import shlex
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from pathlib import PurePosixPath

import yaml
from distributed import Security
from tenacity import Retrying, retry_if_not_result, stop_after_delay, wait_fixed

from supervox.cluster.description import Kubernetes
from supervox.cluster.manifest import Manifest, dask_job, secret_name
from supervox.cluster.submission import Submission
from supervox.errors import SupervoxError

_OPERATOR_SECONDS = 60
_BY_HAND = """\
# `supervox submit` also makes a key for this job. To apply the manifest yourself, make one first:
#   openssl req -x509 -newkey rsa:2048 -nodes -days 365 -subj /CN=supervox -keyout tls.key -out tls.crt
#   {} create secret tls {} --key tls.key --cert tls.crt && rm tls.key tls.crt
"""


def submit_to_kubernetes(
    cluster: Kubernetes, words: Sequence[str], store: str, out: str, *, dry_run: bool
) -> Submission:
    """Create a DaskJob whose runner runs `supervox WORDS`, and the Secret that holds its key."""
    _require_lasting(cluster, store, out)
    kubectl = ["kubectl", *(["--namespace", cluster.namespace] if cluster.namespace else [])]
    name = f"supervox-{words[0]}-{secrets.token_hex(3)}"
    job = json.loads(json.dumps(dask_job(cluster, name, words), default=str))  # no value twice, so no YAML aliases
    script = _BY_HAND.format(shlex.join(kubectl), secret_name(name)) + yaml.safe_dump(job, sort_keys=False)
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


def _require_lasting(cluster: Kubernetes, store: str, out: str) -> None:
    volume = cluster.volume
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
    uid: str = Retrying(
        retry=retry_if_not_result(bool),
        stop=stop_after_delay(_OPERATOR_SECONDS),
        wait=wait_fixed(1),
        retry_error_callback=lambda _: "",
    )(_call, [*kubectl, "get", "daskcluster", name, "--ignore-not-found", "--output", "jsonpath={.metadata.uid}"])
    if not uid:
        raise SupervoxError("The Dask operator did not take the job up. Ask your administrator whether it is running")
    return uid


def _secret(name: str, owner: str) -> Manifest:
    """A Secret with a new TLS key. Kubernetes deletes it with its owner, the job's cluster."""
    keys = Security.temporary().get_tls_config_for_role("client")
    cluster = {"apiVersion": "kubernetes.dask.org/v1", "kind": "DaskCluster", "name": name, "uid": owner}
    return {
        "apiVersion": "v1",
        "kind": "Secret",
        "type": "kubernetes.io/tls",
        "metadata": {"name": secret_name(name), "ownerReferences": [cluster]},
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
