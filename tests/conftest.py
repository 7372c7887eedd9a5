import json
import os
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import supervox
from supervox.cluster.local import local_cluster
from supervox.corpus.synthetic import write_corpus
from supervox.report import plots

os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
sys.path.insert(0, str(Path(__file__).parent))  # for `services`

SMALL = {"ubm.components": 16, "ubm.passes": 2, "nap.rank": 4, "part_minutes": 0.7}


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(autouse=True)
def _no_drawing(request, monkeypatch):
    """Drawing a report takes longer than the small runs that it describes. Tests of figures are marked `draws`."""
    if not request.node.get_closest_marker("draws"):
        for name in ("render", *(name for name in vars(plots) if name.endswith("_plot"))):
            monkeypatch.setattr(plots, name, lambda *_, **__: b"")


def absent(what):
    """CI has everything, so there a test never skips."""
    (pytest.fail if os.environ.get("SUPERVOX_REQUIRE_SHARED") else pytest.skip)(f"{what} is absent")


@pytest.fixture(scope="session")
def shared():
    """Other people's speech and format samples, which lie beside the checkout."""
    folder = Path(__file__).parents[2] / "shared"
    if not (folder / "speech").is_dir():
        absent("../shared")
    return folder


@pytest.fixture(scope="session")
def s3(tmp_path_factory):
    """A real S3 server with one bucket. Each test keeps to a prefix of its own."""
    from services.s3 import find_weed, s3_server

    if find_weed() is None:
        absent("SeaweedFS (`weed`)")
    with s3_server(tmp_path_factory.mktemp("s3")) as server:
        yield server


@pytest.fixture(scope="session")
def client():
    with local_cluster(2) as client:
        yield client


@dataclass
class Project:
    """A synthetic catalog with a store, as a user has them."""

    folder: Path
    client: object

    def __post_init__(self):
        self.catalog, self.store, self.out = (self.folder / name for name in ("catalog", "store", "out"))

    def run(self, settings=None, recipe="i3a-2008", **options):
        options = {"store": self.store, "out": self.out, "client": self.client} | options
        return supervox.run(recipe, self.catalog, settings=SMALL | (settings or {}), **options)

    def arguments(self, command="run"):
        settings = [word for name, value in SMALL.items() for word in ("--set", f"{name}={value}")]
        return [command, "i3a-2008", self.catalog, "--store", self.store, "--out", self.out, *settings]

    def table(self, name):
        return pl.read_csv(self.catalog / f"{name}.csv", infer_schema=False)

    def edit(self, name, change):
        change(self.table(name)).write_csv(self.catalog / f"{name}.csv")

    def audio(self, session):
        return self.catalog / "audio" / f"{session}.wav"

    def scores(self):
        return pl.read_csv(self.out / "scores.csv", schema_overrides={"model": pl.String, "session": pl.String})

    def artifacts(self):
        return json.loads((self.out / "artifacts.json").read_text())

    def stages_computed_by(self, action):
        """The stage of each artifact that the action adds to the store."""
        before = set(self.store.glob("artifacts/*"))
        action()
        added = set(self.store.glob("artifacts/*")) - before
        stages = [json.loads((each / "zarr.json").read_text())["attributes"]["stage"] for each in added]
        return sorted(stage for stage in stages if stage != "index")


@pytest.fixture(scope="session")
def baseline(tmp_path_factory, client):
    """A finished run. Tests only read it."""
    project = Project(tmp_path_factory.mktemp("baseline"), client)
    write_corpus(project.catalog, background=10, evaluation=4, sessions=4, seconds=6)
    project.run()
    return project


@pytest.fixture
def project(baseline, tmp_path):
    """A copy of the finished run, to change at will."""
    copy = Project(tmp_path, baseline.client)
    shutil.copytree(baseline.catalog, copy.catalog)
    shutil.copytree(baseline.store, copy.store)
    return copy


@pytest.fixture(scope="session")
def assert_same_scores():
    """Trial by trial, to 1e-4 of the scores' spread."""

    def check(found, expected):
        both = found.join(expected, on=["model", "session"], how="left")
        assert len(both) and not both["score_right"].has_nulls()
        np.testing.assert_allclose(both["score"], both["score_right"], rtol=0, atol=1e-4 * expected["score"].std())

    return check
