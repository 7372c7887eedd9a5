import os
import shutil
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest

from supervox import devices
from supervox.cluster.local import local_cluster
from supervox.corpus.audio.synthetic import write_corpus
from supervox.report import plots

os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
sys.path.insert(0, str(Path(__file__).parent))  # for `projects` and `services`

from projects import Project

REAL_GPU = find_spec("cupy") is not None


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


@pytest.fixture
def stand_in_gpu(monkeypatch):
    """For this process, and for workers that it starts."""
    if REAL_GPU:
        pytest.skip("CuPy itself is in use")
    monkeypatch.syspath_prepend(folder := str(Path(__file__).with_name("services") / "stand_in_gpu"))
    monkeypatch.setenv("PYTHONPATH", folder, prepend=os.pathsep)
    yield
    for name in ("cupy", "cupyx", "supervox.models._gpu_posteriors"):
        sys.modules.pop(name, None)
    devices._cuda.cache_clear()


@pytest.fixture
def gpu(request):
    """The real one where CuPy is installed."""
    if not REAL_GPU:
        request.getfixturevalue("stand_in_gpu")


@pytest.fixture(params=["cpu", "cuda"])
def device(request, gpu):
    with devices.using(request.param):
        yield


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
