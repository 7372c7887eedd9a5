"""The whole job from an empty store, beside the same job on SciPy and scikit-learn, on all cores."""

import json
import tempfile
from pathlib import Path

import polars as pl
from overhead import shares
from peers import PeerUnavailableError
from processes import measure, supervox

from supervox.scoring.metrics import Roc


def whole_job(speech, environment):
    copier, chain = speech.parent / "cross_channel.py", speech.parents[1] / "peers/peer_chain.py"
    if not (copier.exists() and chain.exists()):
        raise PeerUnavailableError(f"{copier} or {chain} is absent")
    with tempfile.TemporaryDirectory() as scratch:
        catalog, out, peer_out = (Path(scratch, name) for name in ("catalog", "out", "peer"))
        measure(copier, speech, catalog, environment=environment)
        job = "run", "i3a-2008", catalog, "--out", out, "--store"
        supervox("demo", "--out", Path(scratch, "demo"), environment=environment)  # compiles the kernels
        ours, repeated = (supervox(*job, Path(scratch, "store"), environment=environment) for _ in range(2))
        profile = shares([*job, Path(scratch, "profiled")], Path(scratch), environment)
        theirs = measure(chain, catalog, peer_out, environment=environment)
        trials = pl.read_csv(peer_out / "scores.csv")
        targets, nontargets = (trials.filter(label=each)["score"].to_numpy() for each in ("target", "nontarget"))
        details = {
            "repeated_seconds": repeated.seconds,
            "peak_gb": ours.gigabytes,
            "peer_peak_gb": theirs.gigabytes,
            "shares": profile,
            "eer": json.loads((out / "metrics.json").read_text())["eer"],
            "peer_eer": float(Roc.of(targets, [nontargets]).hull().equal_error_rate()),
        }
    return {"supervox": ours.seconds, "scipy-scikit-learn": theirs.seconds}, details
