"""Open-set identification on real speech: every second speaker is enrolled, then the others, and the two are pooled.

uv run python tests/benchmarks/open_set.py --speech ../shared/speech/dev --store STORE [--only WORDS]...
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

import supervox
from supervox.cluster.local import default_workers, local_cluster
from supervox.scoring.metrics import Roc
from supervox.scoring.open_set import rate_at_equal_errors

WITH_NAP = {"nap.rank": 64}
SHORT = {"sparse.atoms.seconds": 4, "sparse.atoms.most": 4}
METHODS = {
    "sparse": ("sparse", {}),
    "sparse-alone": ("sparse-alone", {}),
    "SVMs alone": ("sparse-alone", {"backend": "svm"}),
    "sparse-alone, grouped": ("sparse-alone", {"sparse.grouped": True}),
    "four short atoms, evenly spaced": ("sparse-alone", SHORT | {"sparse.atoms.choice": "even"}),
    "four short atoms, distinct": ("sparse-alone", SHORT | {"sparse.atoms.choice": "distinct"}),
    "four atoms, merged": ("sparse-alone", SHORT),
    "sparse-2011": ("sparse-2011", {}),
    "sparse-2011 with NAP": ("sparse-2011", WITH_NAP),
    "sparse-2011 with NAP and background": (
        "sparse-2011",
        WITH_NAP | {"sparse.background.max_size": 300, "sparse.atoms.most": 12},
    ),
    "gmm-per-speaker": ("gmm-per-speaker", {}),
    "GMM-UBM, raw": ("sparse-2011", {"backend": "gmm"}),
    "i3a-2008": ("i3a-2008", {}),
}


def pooled_figures(speech, recipe, settings, **options):
    sessions, enrolment = pl.read_csv(speech / "sessions.csv"), pl.read_csv(speech / "enroll.csv")
    models = (
        enrolment.join(sessions, on="session").select("gender", "model", "speaker").unique().sort("gender", "model")
    )
    halves = []
    with tempfile.TemporaryDirectory() as folder:
        for gallery in (models[::2], models[1::2]):
            enrolment.join(gallery, on="model", how="semi").write_csv(listed := Path(folder, "gallery.csv"))
            lists = {"enroll": listed, "probes": speech / "trials.csv"}
            supervox.identify(recipe, speech, out=(out := Path(folder, "out")), settings=settings, **lists, **options)
            halves.append(
                pl.read_csv(out / "decisions.csv")
                .join(sessions.select("session", "speaker"), on="session")
                .with_columns(
                    known=pl.col("speaker").is_in(gallery["speaker"].implode()),
                    right=pl.col("speaker") == pl.col("model").replace_strict(gallery["model"], gallery["speaker"]),
                )
            )
    known, unknown = pl.concat(halves).filter("known"), pl.concat(halves).filter(~pl.col("known"))
    sides = known["score"].to_numpy(), known["right"].to_numpy(), unknown["score"].to_numpy()
    return {
        "eer": float(Roc.of(sides[0], [sides[2]]).hull().equal_error_rate()),
        "ir_eer": rate_at_equal_errors(*sides),
        "ir_max": np.mean(sides[1]),
        "false_alarms": unknown["accepted"].mean(),
        "identified": (known["accepted"] & known["right"]).mean(),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--speech", type=Path, required=True)
    parser.add_argument("--store", required=True)
    parser.add_argument("--only", action="append", choices=METHODS, metavar="WORDS")
    parser.add_argument("--false-alarm-rate", type=float)
    options = parser.parse_args()
    with local_cluster(default_workers()) as client:
        for name in options.only or METHODS:
            given = {"store": options.store, "client": client, "false_alarm_rate": options.false_alarm_rate}
            figures = pooled_figures(options.speech, *METHODS[name], **given)
            print(f"{name:38}", "  ".join(f"{key} {value:6.2%}" for key, value in figures.items()), flush=True)


if __name__ == "__main__":
    main()
