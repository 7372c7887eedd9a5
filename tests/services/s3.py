"""A real S3 server on loopback: SeaweedFS, with dummy credentials."""

import json
import os
import shutil
import socket
import subprocess
import time
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import s3fs

KEY, SECRET = "DUMMYKEYID7QX", "dummy-secret-4f9c1e"
BUCKET = "bucket"

LISTENERS = [f"{part}.port{suffix}" for part in ("master", "volume", "filer", "s3") for suffix in ("", ".grpc")]


def find_weed():
    """The server's program, or None."""
    places = [Path.home() / ".cache/supervox-services/seaweedfs/bin", os.environ.get("PATH", "")]
    return shutil.which("weed", path=os.pathsep.join(map(str, places)))


@dataclass(frozen=True)
class S3:
    port: int

    @property
    def endpoint(self):
        return f"http://127.0.0.1:{self.port}"

    @property
    def environment(self):
        """Leads a process to this server, and to no other source of credentials."""
        return {
            "AWS_ENDPOINT_URL": self.endpoint,
            "AWS_ACCESS_KEY_ID": KEY,
            "AWS_SECRET_ACCESS_KEY": SECRET,
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        }

    @property
    def options(self):
        """The same, as fsspec's storage options."""
        return {"key": KEY, "secret": SECRET, "endpoint_url": self.endpoint}

    @property
    def files(self):
        return s3fs.S3FileSystem(**self.options, use_listings_cache=False, max_concurrency=1)


def prepare_server(folder, ports, host="127.0.0.1"):
    """The command to run in `folder`, given a port for each of LISTENERS."""
    (folder / "data").mkdir(parents=True)
    user = {"name": "test", "credentials": [{"accessKey": KEY, "secretKey": SECRET}], "actions": ["Admin"]}
    (folder / "s3.json").write_text(json.dumps({"identities": [user]}))
    # By default a bucket's first write waits for seven volumes.
    (folder / "master.toml").write_text("[master.volume_growth]\ncopy_1 = 1\n")
    return [
        find_weed(), "server", "-dir=data", f"-ip={host}", f"-ip.bind={host}", "-master.telemetry=false",
        "-master.peers=none", "-master.volumeSizeLimitMB=4096", "-volume.max=40", "-volume.minFreeSpace=0",
        "-filer.localSocket=filer.sock", "-s3", "-s3.config=s3.json", "-s3.port.iceberg=0", "-s3.localSocket=s3.sock",
        *(f"-{name}={port}" for name, port in ports.items()),
    ]  # fmt: skip


@contextmanager
def s3_server(folder):
    """Serve an empty BUCKET, keeping its data in `folder`."""
    folder = Path(folder)
    ports = dict(zip(LISTENERS, _free_ports(len(LISTENERS)), strict=True))
    command = prepare_server(folder, ports)
    with (folder / "log").open("wb") as log, subprocess.Popen(command, cwd=folder, stdout=log, stderr=log) as process:
        try:
            server = S3(ports["s3.port"])
            _await(server, process, folder / "log")
            yield server
        finally:
            process.kill()  # a graceful stop takes half a minute
            for name, port in ports.items():  # no option moves these
                Path(f"/tmp/seaweedfs-{name.replace('.port.', '-')}-{port}.sock").unlink(missing_ok=True)


def _free_ports(count):
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


def _await(server, process, log):
    deadline = time.monotonic() + 90
    while process.poll() is None and time.monotonic() < deadline:
        with suppress(OSError):
            socket.create_connection(("127.0.0.1", server.port)).close()
            server.files.makedirs(BUCKET, exist_ok=True)
            server.files.pipe_file(f"{BUCKET}/ready", b"ready")
            server.files.rm_file(f"{BUCKET}/ready")
            return
        time.sleep(0.1)
    raise RuntimeError(f"SeaweedFS did not start:\n{log.read_text()[-2000:]}")
