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

import polars as pl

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
    """Wall time from an empty store, and the peak memory of the largest process."""
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "supervox", "run", "i3a-2008", catalog, "--workers", str(workers)]
        began = time.monotonic()
        process = subprocess.Popen(
            [*command, "--store", f"{folder}/store", "--out", f"{folder}/out"], stdout=sys.stderr
        )
        _, status, usage = os.wait4(process.pid, 0)
        assert status == 0
        return {"seconds": time.monotonic() - began, "gigabytes": usage.ru_maxrss * 1024 / 1e9}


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
        for name in ("sessions", "enroll", "trials"):
            copies = []
            for number, catalog in enumerate(map(os.path.abspath, catalogs)):
                table = pl.read_csv(Path(catalog, f"{name}.csv"))
                ids = pl.col({"session", "speaker", "recording", "model"}.intersection(table.columns))
                paths = {"path": f"{catalog}/" + pl.col("path")} if name == "sessions" else {}
                copies.append(table.with_columns(ids + f"-{number}", **paths))
            pl.concat(copies).write_csv(Path(folder, f"{name}.csv"))
        large = run(folder, 2)
    return {"all": large, "ratios": {name: large[name] / small[name] for name in small}}


if __name__ == "__main__":
    print(json.dumps(first := workers(sys.argv[1])), flush=True)
    if sys.argv[2:]:
        print(json.dumps(hours(sys.argv[1:], first["two"])))
