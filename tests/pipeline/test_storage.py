"""Catalogs and audio away from the local disk."""

import shutil
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from supervox import SupervoxError


class QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


def test_over_http(project, baseline):
    folder = project.catalog
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(QuietHandler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            project.catalog = f"http://127.0.0.1:{server.server_port}"
            project.run(store=project.folder / "empty")
            (folder / "audio/synthetic-f10-1.wav").unlink()
            with pytest.raises(SupervoxError, match="no such file: synthetic-f10-1"):
                project.run()
        finally:
            server.shutdown()
    assert project.scores().equals(baseline.scores())


def test_in_a_zip_file(project, baseline):
    archive = shutil.make_archive(project.folder / "corpus", "zip", project.folder, "catalog")
    project.catalog = f"zip://catalog::{archive}"
    project.run(store=f"file://{project.folder}/empty")
    assert project.scores().equals(baseline.scores())
