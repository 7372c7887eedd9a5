"""The example plug-in, built and installed as any package is, and the guide's extractor beside it."""

import json
import os
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
from projects import SMALL

import supervox
from supervox import SupervoxError

DOCS = Path(__file__).parents[1] / "docs"
BACK_END, EXTRACTOR = re.findall(r"(?ms)^```python\n(.*?)^```", (DOCS / "guides/plugins.md").read_text())

# It runs in a process of its own, since this one must stay without the plug-ins.
PROGRAM = """
import json, sys
import polars as pl
import supervox
from supervox.cluster.local import local_cluster

small, found = json.loads(sys.argv[1]), {}
plain = {"backend": "euclidean", "norm.method": "none", "supervectors.unit_length": False}
fused = {
    "calibration.folds": 2,
    "fuse.svm": {},
    "fuse.distance": {"backend": "euclidean", "norm": {"method": "zt"}},
    "fuse.moments": {"vectors": "frame_moments", "backend": "euclidean", "frontend": {"normalisation": "none"}},
}
with local_cluster(1) as client:
    on = {"store": "store", "client": client}
    supervox.run("i3a-2008", "catalog", out="built-in", settings=small, **on)
    found["planned"] = supervox.plan("i3a-2008", "catalog", store="store", settings=small | plain).to_dicts()
    supervox.run("i3a-2008", "catalog", out="plain", settings=small | plain, **on)
    found["eer"] = supervox.run("i3a-2008", "catalog", out="out", settings=small | fused, **on).attrs["metrics"]["eer"]
    decisions = supervox.identify("out", "catalog", out="named", probes="catalog/trials.csv", **on)
    supervox.publish("out", "system.zip", with_models=True, client=client)
    supervox.publish("plain", "plain.zip", client=client)
    supervox.score("system.zip", "catalog", store="theirs", out="scored", client=client)

system, probe = supervox.System.open("system.zip"), "synthetic-m11-2"
match = system.identify(system.gallery(), f"catalog/audio/{probe}.wav")
found["identified"] = [match.score, match.threshold.value]
found["expected"] = [float(decisions["score"].sel(session=probe)), decisions.attrs["threshold"]["value"]]
model = system.enroll("catalog/audio/synthetic-m11-0.wav", gender="m")
found["verified"] = system.verify(model, f"catalog/audio/{probe}.wav")
urls = json.load(open("plain/artifacts.json"))
points = (supervox.open(urls[f"{name}.m"])["vector"] for name in ("models", "tests"))
found["distance"] = float(((next(points).sel(model="synthetic-m11") - next(points).sel(session=probe)) ** 2).sum())
print(json.dumps(found))
"""


@pytest.fixture
def site_packages(tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", tmp_path / "dist"]
    subprocess.run(build, cwd=DOCS / "examples/plugin", check=True, capture_output=True)
    [wheel] = (tmp_path / "dist").iterdir()
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(folder := tmp_path / "site-packages")
    (folder / "moments.py").write_text(EXTRACTOR)
    (metadata := folder / "moments-1.dist-info").mkdir()
    (metadata / "METADATA").write_text("Metadata-Version: 2.1\nName: moments\nVersion: 1\n")
    (metadata / "entry_points.txt").write_text("[supervox.extractors]\nframe_moments = moments:FrameMoments\n")
    return folder


def test_the_guide_shows_the_example():
    assert (DOCS / "examples/plugin/supervox_euclidean.py").read_text().endswith(BACK_END)


def test_plug_ins_work_everywhere_and_are_refused_by_name_where_absent(project, baseline, site_packages):
    def python(*arguments):
        environment = os.environ | {"PYTHONPATH": str(site_packages)}
        return subprocess.run(
            [sys.executable, *arguments], cwd=project.folder, env=environment, capture_output=True, text=True
        )

    def score(folder):
        rows = (line.split(",") for line in (project.folder / folder / "scores.csv").read_text().splitlines())
        return next(float(row[2]) for row in rows if row[:2] == ["synthetic-m11", "synthetic-m11-2"])

    done = python("-c", PROGRAM, json.dumps(SMALL))
    assert done.returncode == 0, done.stderr
    found = json.loads(done.stdout)
    built_in = json.loads((project.folder / "built-in/artifacts.json").read_text())
    assert built_in["system"][-64:] == baseline.artifacts()["system"][-64:]
    assert {step["stage"] for step in found["planned"] if step["tasks"]} == {"tests", "models", "scores"}
    assert score("plain") == pytest.approx(-found["distance"], rel=1e-4)
    assert found["eer"] < 0.15 and score("scored") == score("out") == pytest.approx(found["verified"], abs=1e-3)
    np.testing.assert_allclose(found["identified"], found["expected"], atol=1e-3)

    published, places = project.folder / "plain.zip", {"store": project.store, "out": project.folder / "refused"}
    for use in (
        lambda: supervox.System.open(published),
        lambda: supervox.System.open(project.folder / "system.zip"),
        lambda: supervox.score(published, project.catalog, **places),
        lambda: supervox.verify_store(published),
        lambda: project.run({"backend": "euclidean"}),
    ):
        with pytest.raises(SupervoxError, match=r"back end euclidean is not installed|Install the plug-in euclidean"):
            use()

    module = site_packages / "supervox_euclidean.py"
    module.write_text(module.read_text() + "\n    version = 2\n")
    refusal = python("-m", "supervox", "score", "plain.zip", "catalog", "--store", "theirs", "--out", "later").stderr
    assert "made by version 1 of the back end euclidean, and version 2 is installed" in refusal
