"""A whole job on disk, then with its audio and store on S3 behind a delay. The target is a ratio of 1.5.

    python tests/benchmarks/remote.py CATALOG [--delay-ms 50] [-- --set ubm.components=32 ...]

The server and the proxy run on the same cores as the job, so their work counts against it.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from services.proxy import Proxy
from services.s3 import BUCKET, S3, s3_server


def timed(catalog, store, out, settings, environment):
    command = [sys.executable, "-m", "supervox", "run", "i3a-2008", catalog, "--store", store, "--out", out, *settings]
    began = time.perf_counter()
    subprocess.run(command, env=os.environ | environment, check=True, stdout=sys.stderr)
    return round(time.perf_counter() - began, 1)


def kind(method, path):
    found = re.search("records|leases|artifacts|list-type", path)
    return f"{method} {found[0] if found else 'corpus'}"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("catalog", type=Path)
    parser.add_argument("settings", nargs="*")
    parser.add_argument("--delay-ms", type=float, default=50)
    options = parser.parse_intermixed_args()
    os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
    with tempfile.TemporaryDirectory() as scratch:
        local = timed(options.catalog, f"{scratch}/store", f"{scratch}/local", options.settings, {})
        with s3_server(f"{scratch}/s3") as s3, Proxy(s3.port, options.delay_ms / 1000) as proxy:
            s3.files.put(str(options.catalog), f"{BUCKET}/corpus", recursive=True, batch_size=8)
            places = f"s3://{BUCKET}/corpus", f"s3://{BUCKET}/store", f"{scratch}/remote"
            remote = timed(*places, options.settings, S3(proxy.port).environment)
            requests = Counter(kind(*request) for request in proxy.requests)
        assert Path(scratch, "local/scores.csv").read_bytes() == Path(scratch, "remote/scores.csv").read_bytes()
    result = {"local_seconds": local, "s3_seconds": remote, "ratio": round(remote / local, 2), "requests": requests}
    print(json.dumps(result, indent=2))


if __name__ == "__main__":
    main()
