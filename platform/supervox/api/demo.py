"""`demo`: the whole pipeline on synthetic voices."""

from typing import Any

from supervox.api.engine import Dataset
from supervox.api.run import run
from supervox.corpus.audio import synthetic
from supervox.report.run_files import claim_folder
from supervox.storage import Url

DEMO_SETTINGS = {"ubm.components": 32, "nap.rank": 8, "part_minutes": 5}


def demo(out: Url = "supervox-demo", **options: Any) -> Dataset:
    """Generate synthetic voices in `out`, and run a small `i3a-2008` on them. The options are those of `run`."""
    folder = claim_folder(out)
    catalog = folder / "synthetic-corpus"
    synthetic.write_corpus(catalog)
    return run("i3a-2008", catalog, store=folder / "store", out=folder, settings=DEMO_SETTINGS, **options)
