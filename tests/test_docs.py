"""The manual's Python examples, run as they stand."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

DOCS = Path(__file__).parents[1] / "docs"


def examples(page):
    blocks = re.findall(r"(?ms)^```python\n(.*?)^```", (DOCS / page).read_text())
    assert blocks
    return "\n".join(blocks)


def test_every_link_leads_to_a_file_and_a_heading():
    links = [
        (page, *link)
        for page in (*DOCS.rglob("*.md"), *DOCS.parent.glob("*.md"))
        for link in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text())
    ]
    assert len(links) > 50
    for page, path, anchor in links:
        target = page.parent / (path or page.name)
        assert target.exists(), (page, path)
        headings = re.findall(r"(?m)^#+ (.*)", target.read_text().lower()) if anchor else [""]
        assert anchor in (re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings), (page, path, anchor)


def test_the_python_guide(project, monkeypatch):
    monkeypatch.chdir(project.folder)
    exec(examples("guides/python.md"), names := {})
    assert names["match"].speaker == "eve" and names["same"] > names["other"] and names["accuracy"] > 0.7


def test_xarray_and_zarr_alone_read_a_run(baseline):
    """CI also runs this in an environment that has nothing else."""
    python = os.environ.get("SUPERVOX_PLAIN_PYTHON", sys.executable)
    checks = """
import sys
assert "supervox" not in sys.modules
assert ubm["means"].shape == (16, 47) and scores["score"].size == 96 and vectors["vector"].shape == (12, 16 * 47)
"""
    subprocess.run(
        [python, "-W", "error", "-c", examples("reference/format.md") + checks], cwd=baseline.folder, check=True
    )


def test_submitting_from_python(project, monkeypatch):
    monkeypatch.chdir(project.folder)
    shutil.copy(DOCS.parent / "deploy/slurm.toml", ".")
    for name in ("sbatch", "squeue", "scancel"):
        Path(name).write_text("#!/bin/sh\necho Submitted batch job 41\n")
        Path(name).chmod(0o755)
    monkeypatch.setenv("PATH", str(project.folder), prepend=":")
    exec("import supervox\n" + examples("guides/clusters.md"), names := {})
    assert "41" in names["job"].cancel
