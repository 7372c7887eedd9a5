import shutil
import sys

import pytest
import tomli_w
from conftest import Project, absent
from services import machines

from supervox.corpus.audio.synthetic import write_corpus


@pytest.fixture(scope="session")
def namespaces():
    if not machines.possible():
        absent("The right to make namespaces")


@pytest.fixture(scope="session")
def reference(tmp_path_factory, client):
    """A finished local run, as small as will do: one branch, and no labels, which would only add a drawing."""
    project = Project(tmp_path_factory.mktemp("reference"), client)
    write_corpus(project.catalog, background=3, evaluation=2, sessions=3, seconds=6)
    project.edit("sessions", lambda sessions: sessions.drop("gender"))
    project.edit("trials", lambda trials: trials.drop("label"))
    project.run()
    return project


@pytest.fixture
def fresh(reference, tmp_path):
    """The same catalog, with nothing stored."""
    project = Project(tmp_path, reference.client)
    shutil.copytree(reference.catalog, project.catalog)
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
