"""How `i3a-2008` scales with workers and with hours of audio.

    uv run python tests/benchmarks/growth.py CATALOG [CATALOG]...

The first catalog gives the speed-up from one worker to two, beside that of two bare E-step processes. All are
then run as one corpus. Make them with ../shared/speech/cross_channel.py and different seeds.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from processes import join_catalogs, supervox

E_STEP = """
import sys, time, numpy as np
from supervox.models.gmm import Gmm
rng = np.random.default_rng(0)
gmm = Gmm(np.full(512, 1 / 512), rng.normal(0, 0.7, (512, 47)), np.full((512, 47), 0.5))
frames = rng.standard_normal((16384, 47), np.float32)
gmm.moments(frames)
time.sleep(max(0, float(sys.argv[1]) - time.time()))
passes, end = 0, time.monotonic() + 10
while time.monotonic() < end:
    passes += bool(gmm.moments(frames))
print(passes)
"""


def run(catalog, workers):
    """From an empty store."""
    with tempfile.TemporaryDirectory() as folder:
        places = "--store", f"{folder}/store", "--out", f"{folder}/out"
        usage = supervox("run", "i3a-2008", catalog, "--workers", workers, *places)
    return {"seconds": usage.seconds, "gigabytes": usage.gigabytes}


def bare_passes(processes):
    command, one_thread = (
        [sys.executable, "-c", E_STEP, str(time.time() + 3)],
        os.environ | {"OPENBLAS_NUM_THREADS": "1"},
    )
    running = [subprocess.Popen(command, stdout=subprocess.PIPE, env=one_thread) for _ in range(processes)]
    return sum(int(each.communicate()[0]) for each in running)


def workers(catalog):
    passes, one, two = [bare_passes(1), bare_passes(2)], run(catalog, 1), run(catalog, 2)
    bare = (passes[1] + bare_passes(2)) / (passes[0] + bare_passes(1))
    return {"one": one, "two": two, "speed_up": one["seconds"] / two["seconds"], "bare_speed_up": bare}


def hours(catalogs, small):
    with tempfile.TemporaryDirectory() as folder:
        large = run(join_catalogs(catalogs, Path(folder)), 2)
    return {"all": large, "ratios": {name: large[name] / small[name] for name in small}}


if __name__ == "__main__":
    print(json.dumps(first := workers(sys.argv[1])), flush=True)
    if sys.argv[2:]:
        print(json.dumps(hours(sys.argv[1:], first["two"])))
