import importlib.util
import json
import re
import shlex
import sys
from contextlib import ExitStack
from pathlib import Path

import jsonschema
import polars as pl
import pytest
import yaml
from conftest import absent
from projects import SMALL
from services.machines import clean_environment, machine
from services.s3 import BUCKET, LISTENERS, S3, SECRET, find_weed, prepare_server

import supervox
from supervox import SupervoxError

EXAMPLE = Path(__file__).parents[2] / "deploy/kubernetes.toml"
CLUSTER = {"kind": "kubernetes", "image": "supervox", "workers": 2, "volume": {"claim": "results", "path": "/mnt"}}
UPLOAD = """
import sys, s3fs, tenacity
files = s3fs.S3FileSystem()
for step in (lambda: files.makedirs(sys.argv[2], exist_ok=True), lambda: files.put(sys.argv[1], sys.argv[2], True)):
    tenacity.Retrying(stop=tenacity.stop_after_delay(90), wait=tenacity.wait_fixed(0.2), reraise=True)(step)
"""


def submit(cluster, source="i3a-2008", **options):
    options = {"store": f"s3://{BUCKET}/store", "out": "out"} | options
    return supervox.submit("run", source, f"s3://{BUCKET}/catalog", cluster=cluster, **options)


def pods(job):
    cluster = job["spec"]["cluster"]["spec"]
    return cluster["scheduler"]["spec"], cluster["worker"]["spec"], job["spec"]["job"]["spec"]


def closed(schema):
    """The API server drops a field that its schema lacks, which would hide a misspelling."""
    if not isinstance(schema, dict):
        return schema
    shut = {"additionalProperties": False} if isinstance(schema.get("properties"), dict) else {}
    return shut | {name: closed(value) for name, value in schema.items()}


def as_the_kubelet_would(container, secret, **given):
    def value(entry):
        if "value" in entry:
            return entry["value"]
        if "fieldRef" in (source := entry["valueFrom"]):
            return given[entry["name"]]
        assert source["secretKeyRef"]["name"] == secret["metadata"]["name"]
        return secret["stringData"][source["secretKeyRef"]["key"]]

    variables = given | {entry["name"]: value(entry) for entry in container["env"]}
    expanded = r"\$\$|\$\((\w+)\)"
    return [
        re.sub(expanded, lambda at: variables[at[1]] if at[1] else "$", each) for each in container["command"]
    ], variables


@pytest.fixture
def created(program, tmp_path):
    """What a stand-in for kubectl was asked to create."""
    file = shlex.quote(str(tmp_path / "created"))
    program("kubectl", f'case "$*" in *create*) cat >>{file}; printf "\\n---\\n" >>{file};; *get*) echo the-uid;; esac')
    return lambda: list(filter(None, yaml.safe_load_all((tmp_path / "created").read_text())))


def test_manifests_fit_the_operators_schema(cluster_file):
    if (package := importlib.util.find_spec("dask_kubernetes")) is None:
        absent("dask-kubernetes")
    [file] = Path(package.origin).parent.glob("operator/deployment/helm/*/crds/daskjob.yaml")
    schema = closed(yaml.load(file.read_text(), yaml.CSafeLoader)["spec"]["versions"][0]["schema"]["openAPIV3Schema"])
    schema["properties"] |= {
        "apiVersion": {"const": "kubernetes.dask.org/v1"},
        "kind": {"const": "DaskJob"},
        "metadata": {},
    }
    more = {"namespace": "speech", "service_account": "reader", "dashboard": 8787, "pod": {"nodeSelector": {"a": "b"}}}
    for cluster in (EXAMPLE, cluster_file(**CLUSTER, **more)):
        job = yaml.safe_load(submit(cluster, dry_run=True).script)
        jsonschema.Draft4Validator(schema).validate(job)
        assert re.fullmatch("[a-z][a-z0-9-]{,52}", job["metadata"]["name"])
    pods(job)[1]["containers"][0]["volumeMount"] = []
    assert not jsonschema.Draft4Validator(schema).is_valid(job)


def test_the_key_is_in_a_secret_that_goes_with_the_cluster(created, cluster_file):
    submission = submit(cluster_file(**CLUSTER, namespace="speech"))
    job, secret = created()
    assert job["metadata"]["name"] == submission.job and "PRIVATE KEY" not in submission.script
    assert "PRIVATE KEY" in secret["stringData"]["tls.key"]
    assert [(each["kind"], each["uid"]) for each in secret["metadata"]["ownerReferences"]] == [
        ("DaskCluster", "the-uid")
    ]
    assert submission.cancel == f"kubectl --namespace speech delete daskjob {submission.job}"


def test_a_job_that_cannot_get_its_key_is_deleted(program, cluster_file, tmp_path):
    program("kubectl", f'echo "$1" >>{tmp_path}/calls; if [ "$1" = get ]; then echo forbidden >&2; exit 1; fi')
    with pytest.raises(SupervoxError, match="kubectl failed: forbidden"):
        submit(cluster_file(**CLUSTER))
    assert (tmp_path / "calls").read_text().split() == ["create", "get", "delete"]


@pytest.mark.parametrize("option", ["out", "store"])
@pytest.mark.parametrize("path", ["/tmp/x", "../x", "/mnt/../x", "/mnt2", "~/x"])
def test_results_may_not_be_lost_with_the_pod(cluster_file, option, path):
    with pytest.raises(SupervoxError, match="lost with the pod"):
        submit(cluster_file(**CLUSTER), dry_run=True, **{option: path})


def test_the_containers_commands_finish_a_job_on_machines_that_share_only_s3(
    namespaces, created, cluster_file, fresh, reference
):
    if find_weed() is None:
        absent("SeaweedFS (`weed`)")
    submission = submit(cluster_file(**CLUSTER), settings=SMALL, out="$(HOME) $$")
    job, secret = created()
    storage = S3(9000).environment | {"AWS_ENDPOINT_URL": "http://10.0.0.1:9000"}
    (hosts := fresh.folder / "hosts").write_text(f"127.0.0.1 localhost\n10.0.0.2 {submission.job}-scheduler\n")
    (volume := fresh.folder / "volume").mkdir()
    scheduler, worker, runner = pods(job)

    with ExitStack() as started, ExitStack() as network, (fresh.folder / "log").open("w") as log:
        hub = network.enter_context(machine())
        hub.run("sh", "-c", "ip link add name switch up type bridge && ip addr add 10.0.0.1/24 dev switch")
        ports = {name: 9001 + number for number, name in enumerate(LISTENERS)} | {"s3.port": 9000}
        server = prepare_server(fresh.folder / "s3", ports, "10.0.0.1")
        private_tmp = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs none /tmp && exec "$@"', "boot"]
        started.enter_context(hub.start(*private_tmp, *server, cwd=fresh.folder / "s3", stdout=log, stderr=log))

        def start(pod, number):
            node, [container] = network.enter_context(machine()), pod["containers"]
            hub.cable(node, f"port{number}", address := f"10.0.0.{number}")
            node.run("mount", "--bind", hosts, "/etc/hosts")
            if pod is runner:
                node.run("mount", "--bind", volume, container["workingDir"])
            node.run("mount", "-t", "tmpfs", "none", fresh.folder)  # hides the audio
            given = {"POD_IP": address, "DASK_WORKER_NAME": f"worker-{number}"} | clean_environment() | storage
            command, variables = as_the_kubelet_would(container, secret, **given)
            variables["HOME"] = variables["TMPDIR"] = str(fresh.folder)
            folder = container.get("workingDir", "/")
            return node, started.enter_context(node.start(*command, cwd=folder, env=variables, stdout=log, stderr=log))

        servers = [start(pod, number)[0] for number, pod in enumerate([scheduler, worker, worker], 2)]
        hub.run(sys.executable, "-c", UPLOAD, fresh.catalog, BUCKET, env=clean_environment() | storage)
        assert start(runner, 5)[1].wait(300) == 0, (fresh.folder / "log").read_text()[-3000:]
        for node in servers:  # only Dask's own port, which requires the key, is open to others
            addresses = [line.split()[3] for line in node.run("ss", "-Hltn").splitlines()]
            assert len([each for each in addresses if not each.startswith("127.0.0.1:")]) == 1
        assert hub.refuses_without_a_certificate("10.0.0.2", 8786)

    out = volume / "$(HOME) $$"
    assert pl.read_csv(out / "scores.csv").equals(reference.scores())
    assert json.loads((out / "artifacts.json").read_text())["system"].startswith(f"s3://{BUCKET}/store/")
    assert not any(text in (fresh.folder / "log").read_text() + submission.script for text in (SECRET, "PRIVATE KEY"))
