"""The time of one warm `System.verify` on 30 s of samples, and of `supervox --help`.

uv run python tests/benchmarks/latency.py SYSTEM --speech ../shared/speech/dev
"""

import argparse
import statistics
import subprocess
import sys
import timeit
from pathlib import Path

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

import supervox

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("system", help="an `i3a-2008`, published or in an output folder")
    parser.add_argument("--speech", type=Path, required=True)
    options = parser.parse_args()
    paths = pl.read_csv(options.speech / "sessions.csv").filter(role="eval")["path"][::40]
    system, sounds = (
        supervox.System.open(options.system),
        (supervox.read_audio(options.speech / each) for each in paths),
    )
    model = system.enroll(next(sounds))
    tests = np.split(np.concatenate([samples for samples, _ in sounds])[:2_400_000], 10)
    system.verify(model, (tests[0], 8000))
    with threadpool_limits(1):
        times = [timeit.timeit(lambda test=test: system.verify(model, (test, 8000)), number=1) for test in tests * 10]
    print(f"verify: median {1000 * statistics.median(times):.1f} ms, least {1000 * min(times):.1f} ms")
    command = [Path(sys.executable).with_name("supervox"), "--help"]
    times = timeit.repeat(lambda: subprocess.run(command, check=True, capture_output=True), number=1, repeat=10)
    print(f"--help: median {statistics.median(times):.2f} s")
