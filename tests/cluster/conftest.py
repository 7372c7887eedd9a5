import shutil
import sys

import pytest
import tomli_w
from conftest import absent
from services import machines


@pytest.fixture(scope="session")
def namespaces():
    if not machines.possible():
        absent("The right to make namespaces")


@pytest.fixture
def fresh(project):
    """The baseline's catalog with nothing stored, and no labels, which would only add the drawing of a report."""
    shutil.rmtree(project.store)
    project.edit("trials", lambda trials: trials.drop("label"))
    return project


@pytest.fixture
def cluster_file(tmp_path):
    def write(**settings):
        (file := tmp_path / "cluster.toml").write_text(tomli_w.dumps(settings))
        return file

    return write


@pytest.fixture
def program(tmp_path, monkeypatch):
    """Put a shell script on the PATH."""
    (folder := tmp_path / "bin").mkdir()
    monkeypatch.setenv("PATH", str(folder), prepend=":")

    def write(name, script):
        (folder / name).write_text(f"#!/bin/sh\n{script}\n")
        (folder / name).chmod(0o755)
        return folder / name

    return write


@pytest.fixture(scope="session")
def cli():
    return [sys.executable, "-m", "supervox"]
