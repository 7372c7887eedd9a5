"""The whole job from an empty store, beside the same job on SciPy and scikit-learn, on all cores."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import polars as pl
from peers import PeerUnavailableError

from supervox.scoring.metrics import Roc


def measure(command, environment):
    """Wall time, and the peak memory in GB of the largest process in the tree."""
    began = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, *command], env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    assert process.returncode == 0, f"{command} ended with {process.returncode}"
    return time.perf_counter() - began, usage.ru_maxrss * 1024 / 1e9


def whole_job(speech, environment):
    copier, chain = speech.parent / "cross_channel.py", speech.parents[1] / "peers/peer_chain.py"
    if not (copier.exists() and chain.exists()):
        raise PeerUnavailableError(f"{copier} or {chain} is absent")
    with tempfile.TemporaryDirectory() as scratch:
        catalog, store, out, peer_out = (Path(scratch, name) for name in ("catalog", "store", "out", "peer"))
        measure([copier, speech, catalog], environment)
        command = ["-m", "supervox", "run", "i3a-2008", catalog, "--store", store, "--out", out]
        ours, memory = measure(command, environment)
        repeated, _ = measure(command, environment)
        theirs, peer_memory = measure([chain, catalog, peer_out], environment)
        trials = pl.read_csv(peer_out / "scores.csv")
        targets, nontargets = (trials.filter(label=each)["score"].to_numpy() for each in ("target", "nontarget"))
        details = {
            "repeated_seconds": repeated,
            "peak_gb": memory,
            "peer_peak_gb": peer_memory,
            "eer": json.loads((out / "metrics.json").read_text())["eer"],
            "peer_eer": float(Roc.of(targets, [nontargets]).hull().equal_error_rate()),
        }
    return {"supervox": ours, "scipy-scikit-learn": theirs}, details
