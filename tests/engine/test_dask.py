import threading
from functools import partial

import pytest

from supervox import SupervoxError
from supervox.cluster.pool import Pool
from supervox.engine import dask
from supervox.engine.progress import Bar
from supervox.storage.files import Location
from supervox.store.lease import Lease
from supervox.store.parts import Piece
from supervox.store.store import Digest, Store
from supervox.system.leaf import mark_speakers
from supervox.system.normalised import t_moments

JOBS = [mark_speakers(sessions=("s",), speakers=[number]) for number in range(23)]


@pytest.fixture
def engine(client, tmp_path):
    store = Store(Location.of(tmp_path))
    with Pool(client) as pool, Lease(store) as lease:
        yield dask.DaskEngine(store=store, pool=pool, lease=lease)


def test_many_jobs_share_tasks_and_keep_their_order_when_some_are_stored(engine, monkeypatch):
    monkeypatch.setattr(dask, "_LOOK_UPS", 4)
    monkeypatch.setattr(dask, "jobs_per_task", lambda _: 3)
    engine.run("some", JOBS[:6] + JOBS[10::3])
    digests = engine.run("all", JOBS)
    assert [engine.store.read(each)["speaker"].item() for each in digests] == list(range(23))
    assert engine.bars[1].finished and engine.bars[1].stored == 11


def test_branches_run_at_once_and_compute_what_they_share_once(engine):
    start = threading.Barrier(3, timeout=30)

    def branch(jobs):
        start.wait()
        return engine.run("shared", jobs)

    lists = JOBS[:15], JOBS[::-1], JOBS[5:20]
    for jobs, digests in zip(lists, engine.together(partial(branch, jobs) for jobs in lists), strict=True):
        assert [[engine.store.read(each)["speaker"].item()] for each in digests] == [
            job.arguments["speakers"] for job in jobs
        ]
    assert all(bar.finished for bar in engine.bars) and sum(bar.total - bar.stored for bar in engine.bars) == 23


def test_a_branch_that_waits_for_a_failed_job_fails_too(engine):
    failing = partial(
        engine.run, "failing", [t_moments(t_norm=Digest("0" * 64), tests=Piece(Digest("1" * 64), ("s",)))]
    )
    with pytest.raises(SupervoxError, match="missing or damaged"):
        engine.together([failing, failing])


def test_a_stage_with_a_guessed_total_ends_as_computed():
    for steps in (0, 5):
        bar = Bar("NAP", 1, 0, lambda _: None)
        for _ in range(steps):
            bar.advance_short_of_end()
        assert not bar.finished
        bar.finish()
        assert (bar.done, bar.total, bar.stored) == (steps + 1, steps + 1, 0)
