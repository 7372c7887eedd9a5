"""Timing whole commands, and corpora large enough for them."""

import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl


@dataclass(frozen=True)
class Usage:
    seconds: float
    gigabytes: float  # of the largest process in the tree
    said: str = field(repr=False)


def measure(*arguments, environment=None):
    """Run Python with these arguments."""
    with tempfile.TemporaryFile("w+") as log:
        began = time.perf_counter()
        process = subprocess.Popen([sys.executable, *map(str, arguments)], env=environment, stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        seconds, process.returncode = time.perf_counter() - began, os.waitstatus_to_exitcode(status)
        log.seek(0)
        said = log.read()
    assert process.returncode == 0, f"{arguments} ended with {process.returncode}:\n{said[-2000:]}"
    return Usage(seconds, usage.ru_maxrss * 1024 / 1e9, said)


def supervox(*arguments, environment=None):
    return measure("-m", "supervox", *arguments, environment=environment)


def join_catalogs(catalogs, folder):
    """Write one catalog in which no two of them share a speaker or a session."""
    folder.mkdir(exist_ok=True)
    for name in ("sessions", "enroll", "trials"):
        copies = []
        for number, catalog in enumerate(map(os.path.abspath, catalogs)):
            table = pl.read_csv(Path(catalog, f"{name}.csv"), infer_schema=False)
            ids = pl.col({"session", "speaker", "recording", "model"}.intersection(table.columns))
            paths = {"path": f"{catalog}/" + pl.col("path")} if name == "sessions" else {}
            copies.append(table.with_columns(ids + f"-{number}", **paths))
        pl.concat(copies).write_csv(folder / f"{name}.csv")
    return folder
