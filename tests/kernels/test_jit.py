import errno
import importlib
import sys

import pytest
from numba.core.caching import IndexDataCacheFile


@pytest.fixture
def new_process(tmp_path, monkeypatch):
    """A kernel as a process that has just started sees it."""
    (tmp_path / "twice.py").write_text("from supervox.kernels.jit import kernel\ntwice = kernel(lambda x: 2 * x)")
    monkeypatch.syspath_prepend(tmp_path)
    module = importlib.import_module("twice")
    yield lambda: importlib.reload(module).twice
    del sys.modules["twice"]


def test_nodes_that_compile_at_once_keep_their_code_apart(new_process, tmp_path):
    assert new_process()(1) == 2
    [index] = tmp_path.rglob("*.nbi")
    first = index.read_bytes()
    index.unlink()  # the second node looked before the first wrote
    assert new_process()(0.25) == 0.5
    index.write_bytes(first)  # and the first wrote last
    later = new_process()
    assert type(later(1)) is int and sum(later.stats.cache_hits.values()) == 1


def test_a_kernel_runs_when_its_cache_is_on_a_full_disk(new_process, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(IndexDataCacheFile, "_open_for_write", full)
    assert new_process()(1) == 2
